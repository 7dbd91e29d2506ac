"""Limits on a file's size, and its text."""

import io
import zipfile
from pathlib import Path

from charset_normalizer import from_bytes

from .errors import InputError, LimitError

MAX_FILE_BYTES = 32 * 2**20
MAX_UNPACKED_BYTES = 128 * 2**20
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "latin_1", "cp932"]


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    check_size(data)
    return data


def check_size(data: bytes) -> None:
    if not data.strip():
        raise InputError("The file is empty.")
    if len(data) > MAX_FILE_BYTES:
        raise LimitError(f"The file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")


def zip_members(data: bytes) -> list[str]:
    """The names in a zip container such as brml, rasx or xlsx, or none for any other file."""
    if not data.startswith(b"PK\x03\x04"):
        return []
    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    except zipfile.BadZipFile as error:
        raise InputError("The file is a damaged zip container.") from error
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise LimitError(f"The file unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB.")
    return [member.filename for member in members]


def text_of(data: bytes) -> str:
    return str(from_bytes(data, threshold=1, cp_isolation=ENCODINGS).best() or "")

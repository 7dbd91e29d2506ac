"""Limits on a file's size, and its text."""

import io
import zipfile
from codecs import BOM_UTF8
from copy import copy
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes
from pydantic_core import from_json

from .errors import InputError, LimitError

MAX_FILE_BYTES = 32 * 2**20
MAX_UNPACKED_BYTES = 128 * 2**20
MAX_MEMBERS = 10_000
MAX_FIELDS, MAX_STRUCTURE_FIELDS = 4_200_000, 1_500_000
# Each byte as a separator, a space or part of a word. A line ends at its line feed.
BYTE_CLASSES = bytes(
    ord("," if byte in b"\n\t\v\f\x1c\x1d\x1e,;|<=" else " " if byte <= 32 else "x")
    for byte in range(256)
)
MAX_JSON_VALUES, MAX_JSON_BRANCHES = 2_100_000, 500_000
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


def check_fields(data: bytes, limit: int = MAX_FIELDS) -> None:
    """Refuses text that would take gigabytes once it is cut into numbers, words or XML nodes."""
    check_field_count(_count_fields(data), limit)


def check_field_count(count: int, limit: int = MAX_FIELDS) -> None:
    if count > limit:
        raise LimitError(f"The file has more than {limit} values or cells, the limit.")


def _count_fields(data: bytes) -> int:
    classes = data.translate(BYTE_CLASSES, b"\0")  # without its zeros, UTF-16 reads like ASCII
    return classes.count(b",") + classes.count(b"x ")


def check_markup(data: bytes) -> None:
    if b"<!ENTITY" in data.replace(b"\0", b""):
        raise InputError("The file defines XML entities, which no instrument writes.")


def zip_members(data: bytes) -> dict[str, int]:
    """The names and sizes in a zip container such as brml, rasx or xlsx. Other files have none."""
    if not data.startswith(b"PK\x03\x04"):
        return {}
    if data.count(b"PK\x01\x02") > MAX_MEMBERS:
        raise LimitError(f"The container holds more than {MAX_MEMBERS} files, the limit.")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members, fields = archive.infolist(), 0
            if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
                raise LimitError(f"The file unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB.")
            for member in members:
                content = _unpack(archive, member)
                check_markup(content)
                check_field_count(fields := fields + _count_fields(content))
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and the codecs each have errors of their own
        raise InputError("The file is a damaged zip container.") from error
    return {member.filename: member.file_size for member in members}


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Readers trust the stated size, though zipfile may inflate gigabytes before it cuts to it."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("The zip container is packed with a method other than deflate.")
    roomier = copy(member)
    roomier.file_size += 1
    with archive.open(roomier) as file:
        content = file.read(roomier.file_size)
    if len(content) != member.file_size:
        raise InputError("The zip container misstates the size of its content.")
    return content


def text_of(data: bytes) -> str:
    return str(from_bytes(data, threshold=1, cp_isolation=ENCODINGS).best() or "")


def parse_json(data: bytes) -> Any:
    """Parsed, JSON can take thirty times its size, so its parts are counted first."""
    if data.count(b",") > MAX_JSON_VALUES or sum(map(data.count, b"[{:")) > MAX_JSON_BRANCHES:
        raise LimitError(
            f"The JSON is past the limit of {MAX_JSON_VALUES} values, "
            f"or {MAX_JSON_BRANCHES} lists, objects and keys."
        )
    try:
        return from_json(data.removeprefix(BOM_UTF8))  # which also refuses deep nesting
    except ValueError as error:
        raise InputError(f"The JSON cannot be read: {error}.") from error

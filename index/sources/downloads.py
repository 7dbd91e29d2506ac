"""The downloads folder, and files that arrive in it across dropped connections and kills."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
from filelock import FileLock, Timeout

from ...materials.errors import NotReadyError, StorageError
from ..files import sync
from .network import DownloadError, Network, PassingError, RefusalError, shown

KEPT_SECONDS = 7 * 24 * 3600
CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


@contextmanager
def claimed_folder(downloads: Path, name: str) -> Iterator[Path]:
    """A source's own folder, which no other import touches meanwhile."""
    folder = downloads / name
    try:
        downloads.mkdir(parents=True, exist_ok=True)
        _remove_unused(downloads)
        with _lock(folder):
            folder.mkdir(exist_ok=True)
            yield folder
    except Timeout as error:
        raise NotReadyError("Another import of this source is running.") from error
    except OSError as error:
        raise StorageError(f"{folder} cannot be used: {error.strerror or error}.") from error


def download(network: Network, url: str, path: Path) -> None:
    """Makes `path` the server's current file, fetching only what is missing."""
    while not network.persist(lambda: _fetch(network, url, path)):
        pass


def damaged(path: Path, cause: object) -> DownloadError:
    """Deletes a download that cannot be read, or the server would call it current for ever."""
    path.unlink(missing_ok=True)
    return DownloadError(f"The download of {path.name} cannot be read, and was deleted: {cause}.")


def read_note(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}


def write_note(path: Path, note: dict[str, Any]) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(note))
    sync(draft)
    draft.replace(path)


def _lock(folder: Path) -> FileLock:
    return FileLock(f"{folder}.lock", timeout=0, thread_local=False)  # type: ignore[return-value]


def _remove_unused(downloads: Path) -> None:
    for folder in filter(Path.is_dir, list(downloads.iterdir())):
        with suppress(Timeout, FileNotFoundError), _lock(folder):
            used = max((file.stat().st_mtime for file in folder.rglob("*")), default=0)
            if used < time.time() - KEPT_SECONDS:
                shutil.rmtree(folder)


def _fetch(network: Network, url: str, path: Path) -> bool:
    """Whether the file is whole. An attempt that gained ground does not count as a failure."""
    part, note = Path(f"{path}.part"), Path(f"{path}.json")
    known = read_note(note).get(url, {})
    offset = _size(part) if known else 0
    headers = {"Accept-Encoding": "identity"}
    for name, value in known.items():
        if path.exists():
            headers[CONDITIONS[name]] = value
        elif offset:
            headers |= {"Range": f"bytes={offset}-", "If-Range": value}
    try:
        with network.stream(url, headers) as response:
            status, validator = response.status_code, _validator(response)
            if status == 304 and path.exists():
                note.touch()
                return True
            if status == 200:
                path.unlink(missing_ok=True)
                part.write_bytes(b"")
                write_note(note, {url: validator})
            elif status != 206 or not offset:
                raise RefusalError(f"{shown(url)} answered {status}, and sent no file.", status)
            elif validator not in ({}, known) or not response.headers.get(
                "Content-Range", ""
            ).startswith(f"bytes {offset}-"):
                part.unlink()
                raise PassingError(f"{shown(url)} sent a part that does not fit the rest.")
            _append(network, response, part)
    except RefusalError as error:
        if error.status != 416 or not offset:
            raise
        part.unlink()
        return False
    except PassingError:
        if _size(part) > offset and read_note(note).get(url):
            return False
        raise
    sync(part)
    part.replace(path)
    return True


def _append(network: Network, response: httpx.Response, part: Path) -> None:
    start, length = _size(part), response.headers.get("Content-Length")
    total = start + int(length) if length else None
    with (
        part.open("ab") as file,
        network.bar(initial=start, total=total, unit="B", unit_scale=True) as bar,
    ):
        for chunk in response.iter_bytes():
            file.write(chunk)
            file.flush()
            bar.update(len(chunk))


def _validator(response: httpx.Response) -> dict[str, str]:
    """The header that names this version byte for byte, if there is one."""
    if response.headers.get("Content-Encoding", "identity") != "identity":
        return {}
    values = ((name, response.headers.get(name, "")) for name in CONDITIONS)
    return next(({name: value} for name, value in values if value and value[:2] != "W/"), {})


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0

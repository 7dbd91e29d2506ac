"""HTTP requests that wait when they are told to, and fail with a message."""

import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from importlib.metadata import version
from typing import Any, TypeVar

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type
from tqdm import tqdm

from ...materials.errors import InputError, MatclipError

Result = TypeVar("Result")
FIRST_PAUSE = 1.0  # seconds, doubled after each failure
LONGEST_PAUSE = 900.0
ATTEMPTS, ATTEMPTS_WHEN_BUSY = 5, 10
TIMEOUT = httpx.Timeout(120, connect=15)
BUSY = (429, 503)
FAULTY = (408, 500, 502, 504)


class DownloadError(MatclipError):
    """A provider cannot be reached, or does not answer as it should."""


class RefusalError(DownloadError):
    """An answer that asking again would not change."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class PassingError(DownloadError):
    """A fault that may be gone in a while. `pause` is how many seconds the server asked for."""

    def __init__(self, message: str, busy: bool = False, pause: float = 0) -> None:
        super().__init__(message)
        self.busy, self.pause = busy, pause


class Network:
    def __init__(self, progress: bool = False) -> None:
        self.progress = progress
        self._client = httpx.Client(
            headers={"User-Agent": f"matclip/{version('matclip')}"},
            timeout=TIMEOUT,
            follow_redirects=True,
        )

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def stream(
        self, url: str, headers: Mapping[str, str] | None = None
    ) -> Iterator[httpx.Response]:
        """One attempt."""
        try:
            with self._client.stream("GET", url, headers=headers) as response:
                check_status(url, response.status_code, response.headers)
                yield response
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects) as error:
            raise DownloadError(f"{shown(url)} leads nowhere: {_cause(error)}.") from error
        except httpx.HTTPError as error:
            raise PassingError(f"{shown(url)} could not be read: {_cause(error)}.") from error

    def get(self, url: str) -> bytes:
        def attempt() -> bytes:
            with self.stream(url) as response:
                return response.read()

        return self.persist(attempt)

    def persist(self, attempt: Callable[[], Result]) -> Result:
        retrying = Retrying(
            retry=retry_if_exception_type(PassingError),
            wait=_pause,
            stop=_is_hopeless,
            before_sleep=self._announce,
            retry_error_callback=_give_up,
        )
        return retrying(attempt)

    def bar(self, **settings: Any) -> tqdm:
        return tqdm(desc="Downloading", disable=not self.progress, **settings)

    def _announce(self, state: RetryCallState) -> None:
        if self.progress:
            tqdm.write(f"{_fault(state)} Trying again in {_pause(state):.0f} s.", sys.stderr)


def check_status(url: str, status: int, headers: Mapping[str, str]) -> None:
    message = f"{shown(url)} answered {status} {httpx.codes.get_reason_phrase(status)}."
    if status in BUSY + FAULTY:
        raise PassingError(message, status in BUSY, _seconds(headers.get("Retry-After", "")))
    if status >= 400:
        raise RefusalError(message, status)


def checked_url(text: str) -> str:
    """An address that a user typed. It is shown and stored, so it must hold no secret."""
    try:
        url = httpx.URL(text)
    except (httpx.InvalidURL, ValueError):
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        raise InputError("Give an address as http(s)://host/path, with no password or query.")
    return str(url.copy_with(fragment=None)).rstrip("/")


def shown(url: str) -> str:
    return url.partition("?")[0]


def _cause(error: Exception) -> str:
    return str(error).rstrip(".") or type(error).__name__


def _seconds(retry_after: str) -> float:
    if re.fullmatch(r"\d+(\.\d+)?", retry_after):
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return mktime_tz(date) - time.time() if date else 0


def _fault(state: RetryCallState) -> PassingError:
    return state.outcome.exception()  # type: ignore[union-attr, return-value]


def _pause(state: RetryCallState) -> float:
    return max(_fault(state).pause, FIRST_PAUSE * 2 ** (state.attempt_number - 1))


def _is_hopeless(state: RetryCallState) -> bool:
    attempts = ATTEMPTS_WHEN_BUSY if _fault(state).busy else ATTEMPTS
    return state.attempt_number >= attempts or _pause(state) > LONGEST_PAUSE


def _give_up(state: RetryCallState) -> None:
    fault = _fault(state)
    asked = f" It asks for a pause of {fault.pause:.0f} s." if fault.pause > 0 else ""
    raise DownloadError(f"{fault}{asked} Run the import again to resume it.") from fault

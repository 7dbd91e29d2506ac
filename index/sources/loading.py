"""What every source hands to the importer."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ...materials.errors import InputError
from ..entry import Loader


@dataclass(frozen=True)
class Source:
    """Loaders run in other processes, perhaps on other hosts, so each carries its own data."""

    loaders: Iterable[tuple[str, Loader]]  # each with its id
    total: int
    skipped: list[tuple[str, str]] = field(default_factory=list)  # a file, and the reason


@contextmanager
def foreign_record() -> Iterator[None]:
    """A record of the wrong shape is skipped, and does not end the import."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"A field is missing, or has the wrong shape or type: {error}") from error

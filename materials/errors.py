"""Errors whose message is meant for the user."""


class MatclipError(Exception):
    """Base of every error that names a cause the user can act on."""


class InputError(MatclipError, ValueError):
    """The input cannot be understood, or is ambiguous."""


class LimitError(InputError):
    """The input is past a stated limit."""


class NotFoundError(MatclipError, LookupError):
    """The catalogue has no such entry."""


class NotReadyError(MatclipError):
    """There is no catalogue, index or checkpoint to answer from."""


class StorageError(MatclipError):
    """The data folder is full, read-only or damaged. What was searchable still is."""

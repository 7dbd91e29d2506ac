"""Optional dependencies."""

from importlib import import_module
from typing import Any

from .errors import NotReadyError


def require(module: str, extra: str) -> Any:
    """The module, or an error that names the extra which brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise NotReadyError(
            f"This needs {error.name}. Install MatCLIP with its extra: pip install '.[{extra}]'"
        ) from error

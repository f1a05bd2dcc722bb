"""The one exception for bad input, and the message for a missing extra."""

from importlib import import_module
from types import ModuleType


class MinicnnError(ValueError):
    """Input that minicnn cannot use. The message names the file or layer, and the cause."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MinicnnError(
            f"this needs {module}, which cannot be imported ({error}); "
            f'in a checkout of minicnn, run: pip install ".[{extra}]"'
        ) from error

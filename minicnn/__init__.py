"""A small, fast forward-pass engine for 1D CNNs, and a bearing-fault classifier that runs on it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from .diagnosis import Bearing, Diagnosis, diagnose, order_track
    from .errors import MinicnnError
    from .exporter import export, verify
    from .metadata import Normalisation
    from .model import Model, load
    from .recordings import Recording, read
    from .stream import Monitor
    from .verdict import Prediction

__all__ = [
    "Bearing",
    "Diagnosis",
    "MinicnnError",
    "Model",
    "Monitor",
    "Normalisation",
    "Prediction",
    "Recording",
    "diagnose",
    "export",
    "load",
    "order_track",
    "read",
    "verify",
]

# Imported on first use, so that a device pays at start-up only for what it calls.
_HOMES = {
    "diagnosis": ("Bearing", "Diagnosis", "diagnose", "order_track"),
    "errors": ("MinicnnError",),
    "exporter": ("export", "verify"),
    "metadata": ("Normalisation",),
    "model": ("Model", "load"),
    "recordings": ("Recording", "read"),
    "stream": ("Monitor",),
    "verdict": ("Prediction",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f".{home}", __name__), name)
            return globals()[name]
    raise AttributeError(f"module 'minicnn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

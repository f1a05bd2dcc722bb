"""Checks on what callers pass in."""

import math
from numbers import Real
from typing import Any

import numpy as np

from ..errors import MinicnnError
from ..graph import Array
from ..model import as_numbers


def positive(name: str, value: Any) -> float:
    value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value  # as loadmat gives
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise MinicnnError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def numbers(name: str, values: Any) -> Array:
    try:
        return as_numbers(values.view(np.uint8) if getattr(values, "dtype", None) == np.bool_ else values)
    except MinicnnError as error:
        raise MinicnnError(f"{name}: {error}") from None

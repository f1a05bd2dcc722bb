"""Checks on what callers pass in."""

import math
from numbers import Real
from typing import Any

import numpy as np

from ..errors import MinicnnError
from ..graph import Array


def positive(name: str, value: Any) -> float:
    value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value  # as loadmat gives
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise MinicnnError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def numbers(name: str, values: Any) -> Array:
    try:
        array = values.astype(float).filled(np.nan) if hasattr(values, "filled") else np.asarray(values)
    except ValueError as error:
        raise MinicnnError(f"{name} must form an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise MinicnnError(f"{name} must be floats or integers, not {array.dtype}")
    return array

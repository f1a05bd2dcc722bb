"""The verdict on one window."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np

from ..graph import Array

if TYPE_CHECKING:
    from ..stream import Alarm, Drift

UNFAMILIAR = "unfamiliar signal"
NO_CLASSES = "the model has no classes"


@dataclass(slots=True, eq=False, repr=False)
class Prediction:
    """Where no verdict can be trusted, `label` and `is_fault` are None and `reason` says why."""

    label: str | None
    confidence: float  # the label's probability; 0 without a label
    is_fault: bool | None  # None also if the model names no healthy class
    reason: str | None
    failed_sensors: dict[str, str]  # by name: "dead", "stuck", "clipped" or "not finite"
    probabilities: Array  # in the order of the classes; NaN where a sensor failure leaves no verdict
    outputs: Array  # the network's own, flattened
    distance: float | None  # from the training data, if the model has the check
    offsets: list[float]  # each sensor's mean
    levels: list[float]  # each sensor's standard deviation

    # Set by a monitor.
    time: float | None = None  # of the window's end, in seconds
    alarms: tuple["Alarm", ...] = ()  # that this window raised or cleared
    drift: tuple["Drift", ...] = ()  # of sensors that began or ceased to drift

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Prediction):
            return NotImplemented
        pairs = ((getattr(self, field.name), getattr(other, field.name)) for field in fields(self))
        return all(
            np.array_equal(a, b, equal_nan=True) if isinstance(a, np.ndarray | list | float) else a == b
            for a, b in pairs
        )

    def __repr__(self) -> str:
        names = ("label", "confidence", "is_fault") if self.label is not None else ("label", "reason")
        extras = [name for name in ("failed_sensors", "time", "alarms") if getattr(self, name)]
        values = {name: getattr(self, name) for name in (*names, *extras)}
        shown = (f"{name}={round(v, 4) if isinstance(v, float) else v!r}" for name, v in values.items())
        return f"Prediction({', '.join(shown)})"

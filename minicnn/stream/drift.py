"""Each sensor's offset and level, and how far they have moved since the monitor started."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log2

from ..verdict import Prediction

READINGS = 7  # in one median
CALM = 0.5  # a drift ends at this share of the limit at which it began


@dataclass(frozen=True)
class Drift:
    """A sensor begins to drift when its offset has moved by its first level, or its level twofold."""

    sensor: str
    drifting: bool
    time: float
    offset: float
    level: float  # the standard deviation
    first_offset: float
    first_level: float


class DriftTracker:
    """Looks at one window in `stride`, and takes medians, so that a knock is no drift."""

    def __init__(self, sensors: Sequence[str], stride: int) -> None:
        self.latest: dict[str, Drift] = {}
        self._stride = stride
        self._windows = 0
        self._readings: dict[str, list[tuple[float, float]]] = {name: [] for name in sensors}

    def update(self, prediction: Prediction, time: float) -> tuple[Drift, ...]:
        """The sensors that begin or cease to drift with this window."""
        self._windows += 1
        if self._windows % self._stride:
            return ()
        changes: tuple[Drift, ...] = ()
        offsets, levels = prediction.offsets.tolist(), prediction.levels.tolist()
        for channel, (name, readings) in enumerate(self._readings.items()):
            if levels[channel] > 0 and name not in prediction.failed_sensors:
                readings.append((offsets[channel], levels[channel]))
                if len(readings) == READINGS:
                    changes += self._report(name, time)
        return changes

    def _report(self, name: str, time: float) -> tuple[Drift, ...]:
        offset, level = (sorted(values)[READINGS // 2] for values in zip(*self._readings[name], strict=True))
        self._readings[name].clear()
        last = self.latest.get(name) or Drift(name, False, time, offset, level, offset, level)
        moved = max(abs(offset - last.first_offset) / last.first_level, abs(log2(level / last.first_level)))
        drifting = moved > (CALM if last.drifting else 1)
        self.latest[name] = Drift(name, drifting, time, offset, level, last.first_offset, last.first_level)
        return (self.latest[name],) if drifting != last.drifting else ()

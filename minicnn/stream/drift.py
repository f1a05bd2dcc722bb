"""Each sensor's offset and level, and how far they have moved since the monitor started."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, log2

from ..verdict import Prediction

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
    """Takes the median over each `period` windows, so that a knock is no drift."""

    def __init__(self, sensors: Sequence[str], period: int) -> None:
        self.latest: dict[str, Drift] = {}
        self._sensors = sensors
        self._period = period
        self._recent: list[tuple[list[float], list[float], dict[str, str]]] = []

    def update(self, prediction: Prediction, time: float) -> tuple[Drift, ...]:
        """The sensors that begin or cease to drift with this window."""
        self._recent.append((prediction.offsets, prediction.levels, prediction.failed_sensors))
        if len(self._recent) < self._period:
            return ()
        changes = [self._report(channel, name, time) for channel, name in enumerate(self._sensors)]
        self._recent.clear()
        return tuple(filter(None, changes))

    def _report(self, channel: int, name: str, time: float) -> Drift | None:
        sound = [
            (offsets[channel], levels[channel])
            for offsets, levels, failed in self._recent
            if name not in failed and levels[channel] > 0 and isfinite(levels[channel])
        ]
        if len(sound) <= self._period // 2:
            return None
        offset, level = (sorted(values)[len(sound) // 2] for values in zip(*sound, strict=True))
        last = self.latest.get(name) or Drift(name, False, time, offset, level, offset, level)
        moved = max(abs(offset - last.first_offset) / last.first_level, abs(log2(level / last.first_level)))
        drifting = moved > (CALM if last.drifting else 1)
        self.latest[name] = Drift(name, drifting, time, offset, level, last.first_offset, last.first_level)
        return self.latest[name] if drifting != last.drifting else None

"""Alarms: a condition must last before it raises one, and be gone for longer before that clears."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..verdict import UNFAMILIAR, Prediction


@dataclass(frozen=True)
class Alarm:
    kind: str  # "fault", "unfamiliar" or "sensor"
    raised: bool  # False when it clears
    time: float
    cause: str  # the commonest before it was raised: a class, or a sensor's failure
    sensor: str | None = None


class Latch:
    """One alarm, as a leaky bucket: `to_raise` bad windows fill it, and `to_clear` good ones empty it."""

    def __init__(self, kind: str, sensor: str | None, to_raise: int, to_clear: int) -> None:
        self.kind, self.sensor = kind, sensor
        self.alarm: Alarm | None = None
        self.fill = 0
        self._inflow, self._leak, self._full = to_clear, to_raise, to_raise * to_clear
        self._causes: Counter[str] = Counter()

    def update(self, cause: str | None, time: float) -> Alarm | None:
        """Count one window, bad if it has a cause. Returns the alarm if that raises or clears it."""
        if cause is not None:
            self.fill = min(self.fill + self._inflow, self._full)
            if self.alarm is None:
                self._causes[cause] += 1
                if self.fill == self._full:
                    self.alarm = Alarm(self.kind, True, time, self._causes.most_common(1)[0][0], self.sensor)
                    return self.alarm
        elif self.fill:
            self.fill = max(self.fill - self._leak, 0)
            if not self.fill:
                self._causes.clear()
                ended, self.alarm = self.alarm, None
                return ended and replace(ended, raised=False, time=time)
        return None


class Alarms:
    """One latch for faults, one for unfamiliar signals, and one for each sensor."""

    def __init__(self, sensors: Sequence[str], to_raise: int, to_clear: int) -> None:
        self._fault = Latch("fault", None, to_raise, to_clear)
        self._unfamiliar = Latch("unfamiliar", None, to_raise, to_clear)
        self._sensors = {name: Latch("sensor", name, to_raise, to_clear) for name in sensors}
        self._sensors_in_doubt = False

    @property
    def active(self) -> list[Alarm]:
        latches = (self._fault, self._unfamiliar, *self._sensors.values())
        return [latch.alarm for latch in latches if latch.alarm]

    def update(self, prediction: Prediction, time: float) -> tuple[Alarm, ...]:
        """The alarms that this window raises or clears."""
        fault = unfamiliar = None
        failed = prediction.failed_sensors
        # A window counts only for what it can show: a sensor that falls off must not clear a fault.
        if prediction.label is not None:
            fault = self._fault.update(prediction.label if prediction.is_fault else None, time)
        if prediction.reason == UNFAMILIAR:
            unfamiliar = self._unfamiliar.update(UNFAMILIAR, time)
        elif self._unfamiliar.fill and (prediction.label is not None or not failed):
            unfamiliar = self._unfamiliar.update(None, time)
        if not (fault or unfamiliar or failed or self._sensors_in_doubt):
            return ()
        sensors = [latch.update(failed.get(name), time) for name, latch in self._sensors.items()]
        self._sensors_in_doubt = any(latch.fill for latch in self._sensors.values())
        return tuple(filter(None, (fault, unfamiliar, *sensors)))

"""From a live stream to verdicts and alarms."""

from .alarms import Alarm
from .drift import Drift
from .monitor import Monitor
from .resampler import Resampler, resample

__all__ = ["Alarm", "Drift", "Monitor", "Resampler", "resample"]

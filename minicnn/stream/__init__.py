"""From a live stream to verdicts and alarms."""

from .resampler import Resampler, resample

__all__ = ["Resampler", "resample"]

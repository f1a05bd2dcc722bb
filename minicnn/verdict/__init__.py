"""From a window of raw samples to a verdict, or to the reason why there is none."""

from .judge import Judge
from .prediction import UNFAMILIAR, Prediction

__all__ = ["UNFAMILIAR", "Judge", "Prediction"]

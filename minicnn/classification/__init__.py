"""From a whole recording to one verdict: a monitor's predictions, and a vote among them."""

from .timeline import Speed, Timeline, follow
from .vote import Verdict, vote

__all__ = ["Speed", "Timeline", "Verdict", "follow", "vote"]

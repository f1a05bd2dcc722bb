"""What every format's reader returns: the file's columns, before any is chosen."""

from dataclasses import dataclass, field

import numpy as np

from ..graph import Array


@dataclass(frozen=True)
class Timing:
    """What a file says about when its samples were taken."""

    rate: float | None = None
    gaps: tuple[int, ...] = ()  # the samples that follow a break in time
    doubt: str = ""  # why there is no rate, where the file seems to hold one


@dataclass(eq=False)
class Column:
    name: str  # "" if the file gives none
    values: Array = field(default_factory=lambda: np.empty(0, np.float32))  # (n,), as stored
    timing: Timing = Timing()
    kind: str = "signal"  # else why it is none: "time", "counter", "text" or "empty"
    spare: bool = False  # a signal that is read only when asked for
    full_name: str = ""  # with the structs around it
    zero: float = 0.0  # a sample is (value - zero) * scale
    scale: float = 1.0

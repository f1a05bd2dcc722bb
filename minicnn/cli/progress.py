"""A progress bar on standard error that needs no library."""

import shutil
import sys
from time import monotonic

_WIDTH = 20
_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 5.0  # between lines, where standard error is a file or a pipe


class Progress:
    """Follows `total` items. Leaving the `with` block, or `clear`, takes the bar off the screen."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._done, self._name = -1, ""
        self._on_terminal = sys.stderr.isatty()
        self._drawn = 0  # characters
        self._due = monotonic() + (0 if self._on_terminal else _LOG_SECONDS)

    def begin(self, name: str) -> None:
        self._done, self._name = self._done + 1, printable(name)
        self.update(0)

    def update(self, share: float) -> None:
        """How much of the current item is done, from 0 to 1."""
        if monotonic() < self._due:
            return
        overall = (self._done + share) / self._total
        bar = "#" * round(overall * _WIDTH)
        line = f"[{bar:-<{_WIDTH}}] {overall:4.0%} {self._done + 1}/{self._total} {self._name}"
        if self._on_terminal:
            line = line[: shutil.get_terminal_size().columns - 1].ljust(self._drawn)
            self._drawn = len(line)
        print(line, end="\r" if self._on_terminal else "\n", file=sys.stderr, flush=True)
        self._due = monotonic() + (_REDRAW_SECONDS if self._on_terminal else _LOG_SECONDS)

    def clear(self) -> None:
        if self._drawn:
            print(" " * self._drawn, end="\r", file=sys.stderr, flush=True)
            self._drawn, self._due = 0, 0.0

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()


def printable(text: str) -> str:
    """File and channel names may hold control characters, or bytes that are no text."""
    return "".join(character if character.isprintable() else "?" for character in text)

"""A step as its kernel sees it."""

from typing import Any

from ..steps import Address, Space, Table
from .simd import Int, Pointer


class Fields:
    """Reads the fields that `steps.py` declares: an address or table is a Pointer, the rest Int or Float."""

    def __init__(self, kind: type, step: Pointer, spaces: Pointer, window: Int, windows: Int) -> None:
        self.windows = windows  # how many to do at once, from `window` on
        self._spaces, self._window = spaces, window
        word = step + 1
        for name, declared in kind.__annotations__.items():
            setattr(self, name, self._read(declared, word))
            word += 3 if declared is Address else 1

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the step has no field {name!r}")

    def _read(self, declared: type, word: Pointer) -> Any:
        if declared is Address:
            space, offset, stride = ((word + i).integer() for i in range(3))
            return self._base(space) + (offset + self._window * stride)
        if declared is Table:
            return self._base(word.v.integer(Space.PROGRAM)) + word.integer()
        return word.scalar() if declared is float else word.integer()

    def _base(self, space: Int) -> Pointer:
        builder = space.v.builder
        return Pointer(space.v, builder.load((self._spaces + space).llvm))

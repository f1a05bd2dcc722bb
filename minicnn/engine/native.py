"""Calling the machine code on a program, wherever that code came from."""

import ctypes
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from ..graph import Array
from .program import ENTRY_WORDS, WHOLE, Program, aligned_zeros, arranged

# minicnn_run(entry, arena, inputs, outputs, count). ctypes lets go of the GIL while it runs.
RunFunction = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 4, ctypes.c_int64)

# An array's data pointer follows the object's header, as NumPy's ABI fixes. Reading it there takes
# 0.1 microseconds, and `array.ctypes.data` takes 1.
_pointer_at, _HEADER = ctypes.c_void_p.from_address, object.__basicsize__
_ONE = ctypes.c_int64(1)


class LayerTime(NamedTuple):
    names: list[str]
    algorithm: str
    macs: int
    macs_done: int
    seconds: float


class NativeRunner:
    def __init__(self, run: Any, program: Program) -> None:
        self.program, self._run = program, run
        self._whole, self._output_shape = self._entry(WHOLE), program.output_shape
        self._idle_arenas: list[tuple[Array, ctypes.c_void_p]] = []  # each concurrent call takes its own

    def _entry(self, number: int) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.program.words.ctypes.data + 4 * ENTRY_WORDS * number)

    def _arena(self) -> tuple[Array, ctypes.c_void_p]:
        try:
            return self._idle_arenas.pop()
        except IndexError:
            memory = aligned_zeros(self.program.arena_floats, np.float32)
            return memory, ctypes.c_void_p(memory.ctypes.data)

    def one(self, window: Array) -> Array:
        out, arena = np.empty(self._output_shape, np.float32), self._arena()
        self._run(
            self._whole, arena[1], _pointer_at(id(window) + _HEADER), _pointer_at(id(out) + _HEADER), _ONE
        )
        self._idle_arenas.append(arena)
        return out

    def many(self, windows: Array, out: Array | None = None, entry: int = WHOLE) -> Array:
        if out is None:
            out = np.empty((len(windows), *self._output_shape), np.float32)
        arena = self._arena()
        ends = _pointer_at(id(windows) + _HEADER), _pointer_at(id(out) + _HEADER)
        self._run(self._entry(entry), arena[1], *ends, len(windows))
        self._idle_arenas.append(arena)
        return out

    def trace(self, windows: Array) -> dict[str, Array]:
        """Steps through the very program that `one` runs, on the route that each window takes."""
        found: dict[str, Array] = {}
        for i, window in enumerate(windows):
            arena, layers, pointers = self._prepare(window)
            for layer in layers:
                self._run(self._entry(layer.entry), *pointers, _ONE)
                if layer.output:
                    offset, shape, order = layer.output
                    if layer.names[-1] not in found:
                        found[layer.names[-1]] = np.full((len(windows), *shape), np.nan, np.float32)
                    found[layer.names[-1]][i] = arranged(
                        arena[offset : offset + np.prod(shape, dtype=int)], shape, order
                    )
        return found

    def profile(self, window: Array, seconds: float = 0.3) -> list[LayerTime]:
        """Each layer's median time, less that of an empty call. Layers run in order, so caches are as in use."""
        _, layers, pointers = self._prepare(window)
        calls = [(self._whole, ctypes.c_int64(0))] + [(self._entry(layer.entry), _ONE) for layer in layers]
        rounds: list[list[float]] = []
        while len(rounds) < 5 or rounds[-1][-1] - rounds[0][0] < seconds:
            clock = [perf_counter()]
            for entry, count in calls:
                self._run(entry, *pointers, count)
                clock.append(perf_counter())
            rounds.append(clock)
        empty, *times = np.median(np.diff(rounds), axis=0).tolist()
        return [LayerTime(*layer[:4], max(0.0, t - empty)) for layer, t in zip(layers, times, strict=True)]

    def _prepare(self, window: Array) -> tuple[Array, Any, list[Any]]:
        """A private arena, the layers of the window's route, and the pointers that run them."""
        arrays = (
            aligned_zeros(self.program.arena_floats, np.float32),
            np.ascontiguousarray(window, np.float32).reshape(self.program.input_shape),
            np.empty(self._output_shape, np.float32),
        )
        pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]  # they keep the arrays alive
        route = self._run(self._whole, *pointers, _ONE)
        return arrays[0], self.program.routes[min(route, 1)], pointers

"""Calling the machine code on a program, wherever that code came from."""

import ctypes
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from math import prod
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from ..graph import Array
from .program import ENTRY_WORDS, WHOLE, LayerInfo, Program, aligned_zeros, arranged

# minicnn_run(entry, arena, inputs, outputs, count). ctypes lets go of the GIL while it runs. Callers
# pass ctypes values; declaring the argument types too would double the cost of a call.
RunFunction = ctypes.CFUNCTYPE(ctypes.c_int64)


class LayerTime(NamedTuple):
    names: list[str]
    algorithm: str
    macs: int
    macs_done: int
    seconds: float


def _address(array: Array) -> Any:
    """Valid while the array lives. NumPy's ABI puts it right after the object's header; `array.ctypes`
    takes twenty times as long to find it."""
    return ctypes.c_void_p.from_address(id(array) + object.__basicsize__)


class _Workspace:
    """An arena, with a window and its outputs at known addresses: copying costs less than asking for one."""

    def __init__(self, run: Any, program: Program) -> None:
        self._run, self._program = run, program
        self.arena = aligned_zeros(program.arena_floats, np.float32)
        self.window = aligned_zeros(prod(program.input_shape), np.float32).reshape(program.input_shape)
        self.outputs = np.zeros(program.output_shape, np.float32)
        self.batch_of_outputs = self.outputs[None]
        self._words, self._arena = _address(program.words), _address(self.arena)
        self.run_whole = self.bind(WHOLE, self.window, self.outputs, 1)

    def bind(self, entry: int, inputs: Array, outputs: Array, count: int) -> Callable[[], int]:
        start = ctypes.c_void_p(self._words.value + 4 * ENTRY_WORDS * entry)
        return partial(
            self._run, start, self._arena, _address(inputs), _address(outputs), ctypes.c_int64(count)
        )

    def layers(self, window: Array) -> list[tuple[LayerInfo, Callable[[], int]]]:
        """Each layer of the route that this window takes, and the call that runs it."""
        self.window[...] = window
        route = self._program.routes[min(self.run_whole(), 1)]
        return [(layer, self.bind(layer.entry, self.window, self.outputs, 1)) for layer in route]


class NativeRunner:
    def __init__(self, run: Any, program: Program) -> None:
        self.program = program
        self._new_workspace = partial(_Workspace, run, program)
        self._idle: list[_Workspace] = []  # each concurrent call takes its own

    def _take(self) -> _Workspace:
        try:
            return self._idle.pop()
        except IndexError:
            return self._new_workspace()

    def one(self, window: Array, batched: bool = False) -> Array:
        space = self._take()
        space.window[...] = window
        space.run_whole()
        outputs = (space.batch_of_outputs if batched else space.outputs).copy()
        self._idle.append(space)
        return outputs

    def many(self, windows: Array, out: Array | None = None, entry: int = WHOLE) -> Array:
        if windows.shape[1:] != self.program.input_shape:
            raise ValueError(
                f"the program takes windows of {self.program.input_shape}, not {windows.shape[1:]}"
            )
        windows = np.ascontiguousarray(windows, np.float32)
        if out is None:
            out = np.empty((len(windows), *self.program.output_shape), np.float32)
        space = self._take()
        space.bind(entry, windows, out, len(windows))()
        self._idle.append(space)
        return out

    def trace(self, windows: Array) -> dict[str, Array]:
        """Steps through the very program that `one` runs, on the route that each window takes."""
        space, found = self._new_workspace(), defaultdict(list)
        for window in windows:
            for layer, run_layer in space.layers(window):
                run_layer()
                if layer.output:
                    offset, shape, order = layer.output
                    values = arranged(space.arena[offset : offset + prod(shape)], shape, order)
                    found[layer.names[-1]].append(values.copy())
        return {name: np.array(values) for name, values in found.items()}

    def profile(self, window: Array, seconds: float = 0.3) -> list[LayerTime]:
        """Each layer's median time, less that of an empty call. They run in order, as in real use."""
        space = self._new_workspace()
        layers, calls = zip(*space.layers(window), strict=True)
        empty_call = space.bind(WHOLE, space.window, space.outputs, 0)
        rounds: list[list[float]] = []
        while len(rounds) < 5 or rounds[-1][-1] - rounds[0][0] < seconds:
            clock = []
            for call in (empty_call, empty_call, *calls):
                call()
                clock.append(perf_counter())
            rounds.append(clock)
        empty, *times = np.median(np.diff(rounds), axis=0).tolist()
        return [
            LayerTime(layer.names, layer.algorithm, layer.macs, layer.macs_done, max(0.0, t - empty))
            for layer, t in zip(layers, times, strict=True)
        ]

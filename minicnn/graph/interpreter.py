"""The NumPy back end: runs a graph node by node on the reference operators."""

from functools import partial
from math import prod

import numpy as np

from .graph import INPUT, Graph
from .node import Array
from .reference import OPERATORS

CHUNK_VALUES = 2**20  # of all layers together, so that a long batch needs constant memory


class Interpreter:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._calls = [
            (node.name, partial(OPERATORS[node.op], **node.arguments), node.inputs) for node in graph.nodes
        ]
        self._chunk = max(1, CHUNK_VALUES // sum(map(prod, graph.shapes.values())))

    def trace(self, windows: Array) -> dict[str, Array]:
        values = {INPUT: windows}
        with np.errstate(all="ignore"):  # as in PyTorch, an overflow shows in the result
            for name, call, inputs in self._calls:
                values[name] = call(*[values[source] for source in inputs])
        return values

    def one(self, window: Array, batched: bool = False) -> Array:
        outputs = self.many(np.asarray(window, np.float32).reshape(1, *self._graph.input_shape))
        return outputs if batched else outputs[0, ...]

    def many(self, windows: Array, out: Array | None = None) -> Array:
        if out is None:
            out = np.empty((len(windows), *self._graph.output_shape), np.float32)
        for start in range(0, len(windows), self._chunk):
            chunk, results = windows[start : start + self._chunk], out[start : start + self._chunk]
            results[:] = self.trace(chunk)[self._graph.output]
            finite = np.isfinite(chunk)
            if not finite.all():
                results[~finite.reshape(len(chunk), -1).all(1)] = np.nan
        return out

"""What a back end gives a model: a runner for a graph."""

from typing import Protocol

from .graph import INPUT, Array, Graph


class Runner(Protocol):
    """Runs one graph on C-ordered float32 windows of its input shape. Safe for concurrent callers.

    A window that holds NaN or infinity gives NaN in every output.
    """

    def one(self, window: Array) -> Array: ...

    def many(self, windows: Array, out: Array | None = None) -> Array: ...

    def trace(self, windows: Array) -> dict[str, Array]:
        """The output of each layer that this runner really computes; fused layers show only their last."""


class Backend(Protocol):
    name: str

    def runner(self, graph: Graph, signal: str = INPUT) -> Runner:
        """`signal` names the tensor that enters the network proper, after any normalising nodes."""


class NumpyBackend:
    name = "numpy"

    def runner(self, graph: Graph, signal: str = INPUT) -> Runner:
        from .graph.interpreter import Interpreter

        return Interpreter(graph)


def choose(name: str) -> Backend:
    return NumpyBackend()

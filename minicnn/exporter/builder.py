"""The graph under construction, and the tensors that both front ends build it from.

A source computes on a batch and a graph on one window. A `Tensor` keeps the source's shape and
follows the batch through it, so that whatever would mix windows is noticed and refused.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from math import prod
from typing import Any

import numpy as np

from ..errors import MinicnnError
from ..graph import INPUT, Array, Graph, Node, Shape

MIXES_WINDOWS = "it mixes the windows of a batch, and each window must be computed on its own"


class Unsupported(Exception):
    """The operation cannot be expressed exactly in the graph's operators. The message says why."""


def insist(condition: object, cause: str) -> None:
    if not condition:
        raise Unsupported(cause)


def refusal(causes: dict[str, str]) -> MinicnnError:
    lines = "".join(f"\n  {layer}: {cause}" for layer, cause in causes.items())
    return MinicnnError(f"these layers cannot be exported:{lines}")


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value that depends on the input. Values that do not are plain arrays and numbers."""

    builder: "Builder"
    node: str  # holds one window's values in order, in any shape: reshapes are made only on demand
    shape: Shape  # as the source sees it
    batch_axis: int  # windows follow each other along it; -1 if a refused layer has lost track of them

    __array_ufunc__ = None  # so that `array * tensor` comes here

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def window_shape(self) -> Shape:
        """The shape if the batch were one window."""
        return self.builder.for_one_window(self.shape, self.batch_axis)

    @property
    def has_one_row_a_window(self) -> bool:
        return self.batch_axis == 0 and self.shape[:1] == (self.builder.batch,)

    @property
    def node_shape(self) -> Shape:
        return self.builder.graph.shapes[self.node]

    def laid_out(self, shape: Sequence[int]) -> str:
        """A node with these values in exactly this shape."""
        if tuple(shape) == self.node_shape:
            return self.node
        return self.builder.add("reshape", self.node, shape=list(shape))

    def own_axis(self, axis: int) -> int:
        """`axis` counted from the front, for an operation that works along it."""
        axis %= self.ndim
        insist(axis != self.batch_axis or self.builder.batch == 1, MIXES_WINDOWS)
        return axis

    def by_window(self, values: Array) -> Array:
        """The source's values for this tensor, as one row a window."""
        batch = self.builder.batch
        outer = prod(self.shape[: self.batch_axis])
        return values.reshape(outer, batch, -1).swapaxes(0, 1).reshape(batch, -1)

    def __add__(self, other: Any) -> "Tensor":
        return binary("add", self, other)

    def __sub__(self, other: Any) -> "Tensor":
        return binary("subtract", self, other)

    def __rsub__(self, other: Any) -> "Tensor":
        return binary("subtract", other, self)

    def __mul__(self, other: Any) -> "Tensor":
        return binary("multiply", self, other)

    def __truediv__(self, other: Any) -> "Tensor":
        return binary("divide", self, other)

    def __rtruediv__(self, other: Any) -> "Tensor":
        return binary("divide", other, self)

    def __neg__(self) -> "Tensor":
        return self * -1

    __radd__ = __add__
    __rmul__ = __mul__


Operand = Tensor | Array | float


def binary(op: str, a: Operand, b: Operand) -> Tensor:
    """A broadcasting operator. At least one side is a Tensor."""
    for x, other in ((a, b), (b, a)) if op in ("add", "multiply") else ((a, b),):
        neutral = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}.get(op)
        if isinstance(x, Tensor) and isinstance(other, int | float) and other == neutral:
            return x
    shape = np.broadcast_shapes(shape_of(a), shape_of(b))
    builder, batch_axis = common_batch([a, b], len(shape))
    if all(x.shape == shape if isinstance(x, Tensor) else np.size(x) == 1 for x in (a, b)):
        layout = next(x.node_shape for x in (a, b) if isinstance(x, Tensor))
        nodes = [
            x.laid_out(layout)
            if isinstance(x, Tensor)
            else builder.add("constant", value=np.reshape(x, (1,) * len(layout)))
            for x in (a, b)
        ]
    else:
        nodes = [builder.operand(x, shape, batch_axis) for x in (a, b)]
    return builder.tensor(builder.add(op, *nodes), shape, batch_axis)


def shape_of(x: Operand) -> Shape:
    return x.shape if isinstance(x, Tensor) else np.shape(x)


def common_batch(operands: Sequence[Operand], ndim: int) -> tuple["Builder", int]:
    """Where the batch is in the result of an operation on several operands."""
    tensors = [x for x in operands if isinstance(x, Tensor)]
    builder = tensors[0].builder
    if builder.batch == 1:
        return builder, 0
    axes = {x.batch_axis + ndim - x.ndim for x in tensors}
    insist(len(axes) == 1, MIXES_WINDOWS)
    return builder, axes.pop()


class Builder:
    """Collects nodes under numbers. `finish` drops the unused ones and gives the rest the user's names."""

    def __init__(self, input_shape: Shape, batch: int) -> None:
        self.graph = Graph(input_shape)
        self.batch = batch
        self.input = Tensor(self, INPUT, (batch, *input_shape), 0)
        self.scope = ""  # the user's layer that is being translated
        self.probes: dict[str, tuple[Hashable, Tensor]] = {}  # node -> the source's value that it equals
        self._scopes: dict[str, str] = {}
        self._layers: list[tuple[str, str, bool]] = []  # name, output node, whether it computed that node
        self._refusals: dict[str, tuple[str, str, list[str]]] = {}  # node -> layer, cause, input nodes
        self._unavoidable: list[str] = []

    def add(self, op: str, *inputs: str, **arguments: Any) -> str:
        try:
            node = self.graph.apply(str(len(self.graph.nodes)), op, *inputs, **arguments)
        except MinicnnError as error:
            raise Unsupported(str(error).partition("): ")[2]) from None
        self._scopes[node] = self.scope
        return node

    def producer(self, x: Tensor) -> Node | None:
        return None if x.node == INPUT else self.graph.nodes[int(x.node)]

    def tensor(self, node: str, shape: Sequence[int], batch_axis: int) -> Tensor:
        return Tensor(self, node, tuple(shape), batch_axis if self.batch > 1 else 0)

    def for_one_window(self, shape: Sequence[int], batch_axis: int) -> Shape:
        return tuple(size // self.batch if axis == batch_axis else size for axis, size in enumerate(shape))

    def graph_axes(self, shape: Sequence[int], batch_axis: int) -> list[int]:
        """The axes that a node keeps: all but the batch, unless other axes have been folded into it."""
        return [axis for axis, size in enumerate(shape) if axis != batch_axis or size != self.batch]

    def operand(self, x: Operand, result_shape: Shape, batch_axis: int) -> str:
        """A node for one of the operands of a result, with the same axes as the result's node."""
        ndim = len(result_shape)
        kept = self.graph_axes(result_shape, batch_axis)
        if isinstance(x, Tensor):
            shape = (1,) * (ndim - x.ndim) + x.window_shape
            return x.laid_out([shape[axis] for axis in kept])
        value = np.array(x, np.float32, ndmin=ndim)
        if value.shape[batch_axis] > 1:
            value, *others = np.split(value, self.batch, batch_axis)
            insist(all(np.array_equal(value, other, equal_nan=True) for other in others), MIXES_WINDOWS)
        return self.add("constant", value=value.reshape([value.shape[axis] for axis in kept]))

    def probe(self, key: Hashable, x: Tensor) -> None:
        """Note that the source's value `key` is x, so that the two can be compared."""
        self.probes.setdefault(x.node, (key, x))

    def name(self, layer: str, output: Tensor, first_node: int) -> None:
        """The user's `layer`, which began when the graph had `first_node` nodes, gave this output."""
        self._layers.append((layer, output.node, output.node != INPUT and int(output.node) >= first_node))

    def refuse(
        self, layer: str, cause: str, inputs: Sequence[Tensor], shape: Shape, always: bool = False
    ) -> Tensor:
        """A stand-in for a result that cannot be computed, so that later layers are still examined.

        `finish` reports the cause if the output depends on the stand-in, or `always`.
        """
        candidates = [axis for axis, size in enumerate(shape) if size and size % self.batch == 0]
        batch_axis = min(candidates, key=lambda axis: shape[axis] != self.batch, default=-1)
        size = max(1, prod(self.for_one_window(shape, batch_axis)))
        node = self.add("pad", self.add("constant", value=np.zeros(1)), axis=0, padding=[0, size - 1])
        self._refusals[node] = (layer, cause, [x.node for x in inputs])
        if always:
            self._unavoidable.append(node)
        return self.tensor(node, shape, batch_axis)

    def finish(self, output: Tensor) -> tuple[Graph, dict[str, str]]:
        """The graph, and its name for each of the numbered nodes that it kept."""
        one_row_a_window = output.has_one_row_a_window
        self.scope = ""
        last = output.laid_out(output.shape[1:]) if one_row_a_window else output.node
        if self.batch == 1 and not one_row_a_window:  # a final squeeze() has taken the batch
            last = output.laid_out(output.shape)
        nodes = self._needed_for(last)
        self._report_refusals(nodes)
        if self.batch > 1 and not one_row_a_window:
            raise MinicnnError(
                f"the output for {self.batch} windows of shape {self.graph.input_shape} has shape "
                f"{output.shape}, which is not one row a window; is the input shape right?"
            )
        names = self._names(nodes)
        renamed = (replace(n, name=names[n.name], inputs=tuple(names[i] for i in n.inputs)) for n in nodes)
        return Graph(self.graph.input_shape, renamed), names

    def layer_outputs(self) -> dict[str, str]:
        """The numbered node of each of the user's layers, containers and Dropout included."""
        return {layer: node for layer, node, _ in reversed(self._layers)}

    def _needed_for(self, output: str) -> list[Node]:
        needed = {output, *self._unavoidable}
        for node in reversed(self.graph.nodes):
            if node.name in needed:
                needed.update(self._refusals[node.name][2] if node.name in self._refusals else node.inputs)
        return [node for node in self.graph.nodes if node.name in needed]

    def _report_refusals(self, nodes: list[Node]) -> None:
        causes: dict[str, str] = {}
        for layer, cause, _ in (self._refusals[n.name] for n in nodes if n.name in self._refusals):
            if cause:
                causes.setdefault(layer, cause)
        if causes:
            raise refusal(causes)

    def _names(self, nodes: list[Node]) -> dict[str, str]:
        """A layer's output takes the layer's name, innermost first; other nodes are `layer.operator`."""
        names = {INPUT: INPUT}
        kept = {node.name for node in nodes}
        outputs = ((node, layer) for layer, node, computed in self._layers if computed and node in kept)
        others = ((node.name, f"{self._scopes[node.name]}.{node.op}".lstrip(".")) for node in nodes)
        spellings: dict[str, Iterator[str]] = {}
        taken = {INPUT}
        for node, wish in chain(outputs, others):
            if node not in names:
                numbered = spellings.setdefault(
                    wish, chain([wish], map(f"{wish}#".__add__, map(str, count(2))))
                )
                names[node] = next(name for name in numbered if name not in taken)
                taken.add(names[node])
        return names

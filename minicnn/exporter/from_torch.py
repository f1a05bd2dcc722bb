"""The PyTorch front end: replays the trace on real tensors, and translates what depends on the input."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import partial
from operator import getitem
from typing import Any

import numpy as np
import torch
from torch import fx, nn

from ..errors import MinicnnError
from ..graph import Array, Shape
from . import aten, layers, tracing
from .builder import Tensor, insist
from .source import BATCH, Source, choose_output

# Some of these would unroll into operators that the graph has, at a cost that nobody wants.
REFUSED_MODULES = {
    (nn.RNNBase, nn.RNNCellBase): layers.RECURRENT,
    (nn.MultiheadAttention, nn.TransformerEncoderLayer): "attention is not supported",
}
LEAVES_PYTORCH = "Python code reads values that depend on the input (control flow on data, item or numpy)"


class TorchSource(Source):
    name = "PyTorch"

    def __init__(self, module: nn.Module, input_shape: Shape, output: int | str | None, size: int) -> None:
        self._module = tracing.private_copy(module)
        self._dtype = tracing.dtype_of(self._module)
        with tracing.quietly():
            example, results = self._first_run(input_shape)
            super().__init__(input_shape, len(example))
            self._key = choose_output({k: tuple(v.shape) for k, v in results.items()}, output, size)
            self._traced, calls = tracing.record(self._module, self._forward, example.clone())
            self._finish(_Translator(self, self._traced, calls).output_for(example))

    def _first_run(self, input_shape: Shape) -> tuple[torch.Tensor, dict[Any, torch.Tensor]]:
        """Some modules take only one window at a time."""
        failures = []
        for batch in (BATCH, 1):
            example = self._tensor(np.random.default_rng(0).standard_normal((batch, *input_shape)))
            try:
                return example, tracing.tensors_in(self._module(example.clone()))
            except Exception as error:
                failures.append(error)
        raise MinicnnError(
            f"the module fails on windows of shape {input_shape}: {type(failures[0]).__name__}: {failures[0]}"
        ) from failures[0]

    def _tensor(self, windows: Array) -> torch.Tensor:
        return torch.tensor(windows, dtype=self._dtype)

    def _forward(self, x: torch.Tensor) -> torch.Tensor:
        return tracing.tensors_in(self._module(x))[self._key]

    def outputs(self, windows: Array) -> Array:
        with tracing.quietly():
            return self._in_batches(lambda batch: self._forward(self._tensor(batch)).numpy(), windows)

    def _values(self, batch: Array, keys: Iterable[Hashable]) -> dict[Hashable, Array]:
        recorder = _Recorder(self._traced, keys)
        with tracing.quietly():
            recorder.run(self._tensor(batch))
        return recorder.values


def _results(result: Any) -> list[torch.Tensor]:
    return list(tracing.tensors_in(result).values())


class _Recorder(fx.Interpreter):
    def __init__(self, traced: fx.GraphModule, keys: Iterable[Hashable]) -> None:
        super().__init__(traced)
        self._keys = set(keys)
        self.values: dict[Hashable, Array] = {}

    def run_node(self, node: fx.Node) -> Any:
        result = super().run_node(node)
        for index, tensor in enumerate(_results(result)):
            if (node, index) in self._keys:
                self.values[node, index] = tensor.numpy().copy()  # a later layer may work in place
        return result


class _Translator(fx.Interpreter):
    """Real tensors are told apart by identity, which is how writes in place reach the views that share them."""

    def __init__(self, source: TorchSource, traced: fx.GraphModule, calls: list[tracing.Call]) -> None:
        super().__init__(traced, garbage_collect_values=False)
        self.extra_traceback = False
        self._source, self._builder = source, source.builder
        self._known: dict[int, Any] = {}  # id of a real tensor that depends on the input -> its Tensor
        self._views: dict[int, tuple[fx.Node, int]] = {}  # id of a view -> the node and result that made it
        self._stale: set[int] = set()  # views of something that has since been overwritten
        self._state: set[int] = set()  # the module's own tensors
        self._graph_sizes: list[int] = []  # before each node of the trace
        nodes = list(traced.graph.nodes)
        self._scopes: dict[fx.Node, tracing.Call] = {}
        self._refused: dict[fx.Node, tuple[tracing.Call, str]] = {}
        self._endings: dict[fx.Node, list[tracing.Call]] = {}
        self._positions = {node: position for position, node in enumerate(nodes)}
        for call in calls:  # inner ones first
            causes = [cause for kinds, cause in REFUSED_MODULES.items() if isinstance(call.module, kinds)]
            for position in call.nodes:
                self._scopes.setdefault(nodes[position], call)
                if causes:
                    self._refused[nodes[position]] = call, causes[0]
            if call.name and call.output:
                self._endings.setdefault(nodes[call.nodes[-1]], []).append(call)

    def output_for(self, example: torch.Tensor) -> Any:
        self._known[id(example)] = self._builder.input
        return self._operand(self.run(example))

    def run_node(self, node: fx.Node) -> Any:
        self._graph_sizes.append(len(self._builder.graph.nodes))
        if node.op != "call_function" or node.target is getitem:
            result = super().run_node(node)
            if node.op == "get_attr":
                self._state.add(id(result))
            return result
        result = self._run_operator(node)
        for call in self._endings.get(node, ()):
            self._name(call)
        return result

    def _run_operator(self, node: fx.Node) -> Any:
        operator: Any = node.target
        name = _name_of(node)
        arguments, options, inputs = self._operands(node)  # before an in-place operator overwrites them
        result = super().run_node(node)
        tensors = _results(result)
        if "empty" in name:
            result.zero_()
        if getattr(operator, "is_view", False):
            self._views |= {id(tensor): (node, index) for index, tensor in enumerate(tensors)}
        random = torch.Tag.nondeterministic_seeded in getattr(operator, "tags", ()) and "rrelu" not in name
        if random and node not in self._refused:
            results = [
                self._builder.refuse(self._layer(node), layers.RANDOM, inputs, tuple(t.shape))
                for t in tensors
            ]
        elif not inputs or name in aten.SHAPE_ONLY:
            results = [None] * len(tensors)
        elif not tensors:
            self._builder.refuse(self._layer(node), LEAVES_PYTORCH, inputs, (), always=True)
            return result
        else:
            results = self._translated(node, arguments, options, inputs, tensors)
        in_place = operator._schema.is_mutable and node.args and result is self.env.get(node.args[0])  # type: ignore[arg-type]
        for index, (tensor, value) in enumerate(zip(tensors, results, strict=True)):
            if isinstance(value, Tensor):
                self._builder.probe((node, index), value)
            if in_place and torch.Tag.inplace_view not in operator.tags:
                self._write(tensor, value, node)
            else:
                self._remember(tensor, value)
        return result

    def _translated(
        self, node: fx.Node, arguments: Any, options: Any, inputs: list[Tensor], tensors: list[torch.Tensor]
    ) -> list[Any]:
        name = _name_of(node)
        shapes = [tuple(tensor.shape) for tensor in tensors]
        entry = aten.OPERATORS.get(name) or aten.OPERATORS.get(name.removesuffix("_"))
        self._builder.scope = self._scopes[node].name if node in self._scopes else ""

        def translate() -> Any:
            dtype = tensors[0].dtype
            is_mask = dtype == torch.bool and name in aten.MASKS
            insist(
                is_mask or dtype in (torch.float32, torch.float64), f"computing in {dtype} is not supported"
            )
            return entry(shapes if name in aten.SPLITS else shapes[0], *arguments, **options)  # type: ignore[misc]

        if node in self._refused:
            return [
                self._builder.refuse(self._layer(node), self._refused[node][1], inputs, s) for s in shapes
            ]
        return self._source.translated(
            self._layer(node), name.strip("_"), entry and translate, inputs, shapes
        )

    def _layer(self, node: fx.Node) -> str:
        call = self._refused[node][0] if node in self._refused else self._scopes.get(node)
        return f"{call.name or 'forward'} ({type(call.module).__name__})" if call else "forward"

    def _operands(self, node: fx.Node) -> tuple[Any, Any, list[Tensor]]:
        """The node's arguments as the builder takes them, and those among them that depend on the input."""
        operands = {source: self._operand(self.env[source]) for source in node.all_input_nodes}
        arguments, options = fx.map_arg((node.args, node.kwargs), operands.__getitem__)  # type: ignore[misc]
        return arguments, options, [x for x in operands.values() if isinstance(x, Tensor)]

    def _operand(self, tensor: Any) -> Any:
        if id(tensor) in self._stale:
            self._stale.remove(id(tensor))
            node, index = self._views[id(tensor)]
            arguments, options, inputs = self._operands(node)
            results = (
                self._translated(node, arguments, options, inputs, _results(self.env[node]))
                if inputs
                else None
            )
            self._remember(tensor, results and results[index])
        if id(tensor) in self._known or not isinstance(tensor, torch.Tensor):
            return self._known.get(id(tensor), tensor)
        return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True).copy()

    def _remember(self, tensor: torch.Tensor, value: Any) -> None:
        if isinstance(value, Tensor):
            self._known[id(tensor)] = value
        else:
            self._known.pop(id(tensor), None)

    def _write(self, tensor: torch.Tensor, value: Any, writer: fx.Node) -> None:
        """An in-place operator has given `tensor` this value: tell what it is a view of, and the other views."""
        if id(tensor) in self._views:
            node, _ = self._views[id(tensor)]
            arguments, _, inputs = self._operands(node)
            parent = self.env[node.args[0]]  # type: ignore[index]
            part = value if isinstance(value, Tensor) else tensor.numpy().copy()
            inputs += [value] if isinstance(value, Tensor) else []
            if inputs:
                whole = partial(aten.written_back, _name_of(node), part, *arguments)
                updated = self._source.translated(
                    self._layer(writer), "writing in place", whole, inputs, [tuple(parent.shape)]
                )
                self._write(parent, updated[0], writer)
        elif id(tensor) in self._state and isinstance(value, Tensor):
            cause = "it keeps state from one call to the next"
            self._builder.refuse(self._layer(writer), cause, [value], (), always=True)
        self._mark_views_stale(tensor)
        self._stale.discard(id(tensor))
        self._remember(tensor, value)

    def _mark_views_stale(self, tensor: torch.Tensor) -> None:
        changed = {id(tensor)}
        for view, (node, _) in self._views.items():  # a view comes after what it views
            if id(self.env[node.args[0]]) in changed:  # type: ignore[index]
                changed.add(view)
        self._stale |= changed

    def _name(self, call: tracing.Call) -> None:
        tensor = self.env[call.output]  # type: ignore[index]
        output = self._operand(tensor)
        if not isinstance(output, Tensor) or output.batch_axis < 0:
            return
        first_node = self._graph_sizes[call.nodes[0]]
        only_reshapes = self._positions[call.output] in call.nodes and first_node == len(
            self._builder.graph.nodes
        )  # type: ignore[index]
        if only_reshapes and output.has_one_row_a_window:  # so that Flatten, too, has a node
            output = self._known[id(tensor)] = replace(output, node=output.laid_out(output.shape[1:]))
            self._builder.probe((call.output, 0), output)
        self._builder.name(call.name, output, first_node)


def _name_of(node: fx.Node) -> str:
    return getattr(node.target, "overloadpacket", node.target).__name__

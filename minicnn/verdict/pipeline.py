"""One graph for all that a verdict needs, because a node costs a tenth of a NumPy call."""

from dataclasses import replace
from math import prod

import numpy as np

from ..graph import INPUT, Graph
from ..metadata import Familiarity
from ..modelfile import ModelFile
from .normalise import add_normalisation
from .prediction import Layout
from .sensors import SensorCheck

CONFIDENCE, DISTANCE, MARGIN = -3, -2, -1  # the margin is the sensor screen's


class Pipeline:
    """Raw window -> one flat row. It holds what `layout` names, then three single values."""

    def __init__(self, contents: ModelFile, check: SensorCheck) -> None:
        network, metadata = contents.graph, contents.metadata
        self.graph = graph = Graph(network.input_shape)
        samples = self._reshaped(INPUT, check.shape)
        signal, offsets, levels = add_normalisation(graph, samples, metadata.normalisation)
        margin = check.add_screen(graph, samples)

        self.signal = self._reshaped(signal, network.input_shape)
        names = {INPUT: self.signal} | {node.name: f"network.{node.name}" for node in network.nodes}
        for node in network.nodes:
            graph.add(replace(node, name=names[node.name], inputs=tuple(names[x] for x in node.inputs)))
        outputs = self._flat(names[network.output])

        self._parts: list[str] = []
        probabilities = self._probabilities(outputs, contents)
        self.layout = Layout(*map(self._append, (probabilities, outputs, offsets, levels)))
        familiarity = metadata.familiarity
        distance = self._distance(names[familiarity.layer], familiarity) if familiarity else None
        confidence = probabilities and graph.apply("confidence", "max", probabilities, axis=0)
        zero = graph.apply("zero", "constant", value=np.zeros(1))
        for name in confidence, distance, margin:
            self._append(name or zero)
        graph.apply("row", "concat", *self._parts, axis=0)

    def _probabilities(self, outputs: str, contents: ModelFile) -> str | None:
        graph = self.graph
        last = next((node.op for node in reversed(contents.graph.nodes) if node.op != "reshape"), None)
        if graph.shapes[outputs] != (1,):
            if last in ("softmax", "sigmoid") or _sums_to_one(contents):
                return outputs
            return graph.apply("probabilities", "softmax", outputs, axis=0)  # undoes a log-softmax too
        if last != "sigmoid":
            if not contents.metadata.classes:
                return None  # a regression
            outputs = graph.apply("second_class", "sigmoid", outputs)
        one = graph.apply("one", "constant", value=np.ones(1))
        first_class = graph.apply("first_class", "subtract", one, outputs)
        return graph.apply("probabilities", "concat", first_class, outputs, axis=0)

    def _distance(self, features: str, familiarity: Familiarity) -> str:
        graph = self.graph
        point = graph.apply("point", "linear", self._flat(features), weight=familiarity.projection)
        centres = graph.apply("centres", "constant", value=familiarity.centres)
        gaps = graph.apply("gaps", "subtract", self._reshaped(point, (1, *graph.shapes[point])), centres)
        distances = graph.apply("distances", "sum", graph.apply("squares", "multiply", gaps, gaps), axis=1)
        return graph.apply("distance", "min", distances, axis=0)

    def _append(self, name: str | None) -> slice:
        start = self._width()
        if name:
            self._parts.append(self._flat(name))
        return slice(start, self._width())

    def _width(self) -> int:
        return sum(self.graph.shapes[part][0] for part in self._parts)

    def _flat(self, name: str) -> str:
        return self._reshaped(name, (prod(self.graph.shapes[name]),))

    def _reshaped(self, name: str, shape: tuple[int, ...]) -> str:
        if self.graph.shapes[name] == shape:
            return name
        return self.graph.apply(f"reshape.{len(self.graph.nodes)}", "reshape", name, shape=list(shape))


def _sums_to_one(contents: ModelFile) -> bool:
    """Whether the stored outputs are probabilities already, as those of averaged softmaxes are."""
    outputs = contents.check_outputs.reshape(-1, prod(contents.graph.output_shape))
    return bool(outputs.size and outputs.min() >= 0 and np.abs(outputs.sum(1) - 1).max() < 1e-5)

"""From PyTorch or ONNX to a model file."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import modelfile
from ..errors import MinicnnError
from ..files import PathLike
from ..graph import Graph
from ..graph.interpreter import Interpreter
from ..metadata import Familiarity, Metadata, Normalisation


def to_graph(source: Any, input_shape: Sequence[int]) -> Graph:
    from .from_torch import TorchSource

    return TorchSource(source, tuple(input_shape), None, None).graph


def export(
    source: Any,
    path: PathLike,
    input_shape: Sequence[int],
    classes: Sequence[str] | None = None,
    channels: Sequence[str] | None = None,
    sample_rate: float | None = None,
    *,
    healthy_class: str | None = None,
    normalisation: Normalisation | None = None,
    tolerates_dead_sensors: bool = False,
    familiarity: Familiarity | None = None,
) -> None:
    from dataclasses import replace

    from .from_torch import TorchSource

    network = TorchSource(source, tuple(input_shape), None, classes and len(classes) or None)
    if familiarity:
        familiarity = replace(familiarity, layer=network.layer_nodes[familiarity.layer])
    healthy_class = healthy_class or next(
        (c for c in classes or () if c.lower() in ("normal", "healthy")), None
    )
    metadata = Metadata(
        tuple(classes) if classes else None,
        tuple(channels) if channels else None,
        sample_rate,
        healthy_class,
        normalisation or Normalisation(),
        tolerates_dead_sensors,
        familiarity,
    )
    inputs = np.random.default_rng(0).standard_normal((4, *input_shape), np.float32)
    outputs = network.outputs(inputs).reshape(4, *network.graph.output_shape).astype(np.float32)
    if not abs(Interpreter(network.graph).many(inputs) - outputs).max() <= 1e-4 * max(1, abs(outputs).max()):
        raise MinicnnError("the graph does not agree with PyTorch")
    modelfile.write(path, modelfile.ModelFile(network.graph, metadata, inputs, outputs))

"""The model file: one .npz without pickles. `docs/model-file.md` gives the format."""

import json
from dataclasses import asdict, dataclass

import numpy as np

from .files import PathLike, atomic_write
from .graph import Array, Graph, Node
from .metadata import Familiarity, Metadata, Normalisation

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class ModelFile:
    graph: Graph
    metadata: Metadata
    check_inputs: Array  # (N, *input_shape), synthetic
    check_outputs: Array  # what the source gave for them


def write(path: PathLike, contents: ModelFile) -> None:
    arrays = {"check_inputs": contents.check_inputs, "check_outputs": contents.check_outputs}
    metadata = asdict(contents.metadata)
    if metadata["familiarity"]:
        arrays |= {
            f"familiarity.{key}": metadata["familiarity"].pop(key) for key in ("projection", "centres")
        }
    nodes = []
    for i, node in enumerate(contents.graph.nodes):
        nodes.append({**vars(node), "weights": list(node.weights)})
        arrays |= {f"{i}.{key}": array for key, array in node.weights.items()}
    header = {"input_shape": contents.graph.input_shape, "nodes": nodes, "metadata": metadata}
    arrays["format_version"] = np.array(FORMAT_VERSION)
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with atomic_write(path) as file:
        np.savez(file, **arrays)


def read(path: PathLike) -> ModelFile:
    with np.load(path, allow_pickle=False) as arrays:
        header = json.loads(arrays["header"].tobytes())
        graph = Graph(header["input_shape"])
        for i, node in enumerate(header["nodes"]):
            weights = {key: arrays[f"{i}.{key}"] for key in node["weights"]}
            graph.add(Node(node["name"], node["op"], tuple(node["inputs"]), node["attrs"], weights))
        metadata = {k: tuple(v) if isinstance(v, list) else v for k, v in header["metadata"].items()}
        metadata["normalisation"] = Normalisation(**metadata["normalisation"])
        if metadata["familiarity"]:
            tables = {key: arrays[f"familiarity.{key}"] for key in ("projection", "centres")}
            metadata["familiarity"] = Familiarity(**metadata["familiarity"], **tables)
        return ModelFile(graph, Metadata(**metadata), arrays["check_inputs"], arrays["check_outputs"])

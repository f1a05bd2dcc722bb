"""From PyTorch or ONNX to a model file, and the proof that the file computes the same.

Importing this needs neither PyTorch nor ONNX: a device verifies a file by the outputs that it stores.

    front ends   from_torch (tracing, replay, aten, checkpoints) and from_onnx (onnx_ops), each a `source`
    shared       layers, pointwise and axes, which turn a `tensor` into the nodes of a `builder`
    checks       comparison, used by exporting and by verifying
"""

from .comparison import LayerCheck, Verification
from .exporting import export, to_graph
from .verifying import verify

__all__ = ["LayerCheck", "Verification", "export", "to_graph", "verify"]

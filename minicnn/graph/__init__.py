"""A network as a graph: its nodes, their shape rules, and the NumPy reference that defines them."""

from .graph import INPUT, Graph
from .node import Array, Node, Shape

__all__ = ["INPUT", "Array", "Graph", "Node", "Shape"]

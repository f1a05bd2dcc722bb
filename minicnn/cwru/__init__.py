"""The recordings of the Case Western Reserve University Bearing Data Center."""

from .catalogue import CATALOGUE, CLASSES, SENSORS, Entry

__all__ = ["CATALOGUE", "CLASSES", "SENSORS", "Entry"]

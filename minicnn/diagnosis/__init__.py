"""Finding a defect in a bearing that no model has seen, from its geometry and the shaft's speed."""

from .bearing import Bearing
from .tracking import order_track

__all__ = ["Bearing", "order_track"]

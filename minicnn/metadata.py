"""What a model file says about its network beside the layers: labels, sensors and normalisation."""

from dataclasses import dataclass

from .graph import Array


@dataclass(frozen=True)
class Normalisation:
    """How raw samples become the network's input. It must be what the network was trained with.

    "fixed": (x - mean) / std, by channel.
    "window": the window's own mean is removed; then / std, or by the window's own std if `std` is None.
    "running": an exponential running mean and variance with weight `alpha`.
    """

    kind: str = "none"
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    alpha: float = 0.001


@dataclass(frozen=True, eq=False)
class Familiarity:
    """A window is unfamiliar if its features lie further than `threshold` from every centre.

    The distance is the squared length of `projection @ features - centre`.
    """

    layer: str  # the node whose output, flattened, is the features
    projection: Array  # (dimensions, features)
    centres: Array  # (centres, dimensions)
    threshold: float


@dataclass(frozen=True)
class Metadata:
    classes: tuple[str, ...] | None = None
    channels: tuple[str, ...] | None = None
    sample_rate: float | None = None
    healthy_class: str | None = None
    normalisation: Normalisation = Normalisation()
    tolerates_dead_sensors: bool = False  # trained with sensors dropped to zero after normalising
    familiarity: Familiarity | None = None

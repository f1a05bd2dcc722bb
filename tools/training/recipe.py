"""Everything that decides a training run, apart from the data."""

from dataclasses import dataclass

AUGMENTATIONS = ("speed", "peaks", "colour", "gain", "noise", "dropout")
NORMALISATIONS = ("level", "standardise", "fixed", "none")
WINDOWS = {"BearingCNN": 1024, "WDCNN": 2048, "PlainCNN": 1000, "MSCNN": 1000}  # each network's usual one


@dataclass(frozen=True)
class Recipe:
    window: int = 1024
    steps: int = 4000  # at most: training stops early once validation no longer improves
    batch: int = 64
    learning_rate: float = 4e-3  # at its highest
    weight_decay: float = 0.05
    augment: tuple[str, ...] = AUGMENTATIONS  # crops are always random
    # "level": each window's mean is removed, then it is divided by the training data's std.
    # "standardise": by its own mean and std. "fixed": by the training data's mean and std.
    normalisation: str = "level"
    familiarity: bool = True  # teach and calibrate the "unfamiliar signal" check
    seed: int = 0


@dataclass(frozen=True)
class Preset:
    network: str
    recipe: Recipe
    sensors: tuple[str, ...] | None = None  # of CWRU; None for the simulator


PRESETS = {
    "cwru": Preset("BearingCNN", Recipe(steps=12_000), ("DE", "FE")),
    "cwru-de": Preset("BearingCNN", Recipe(steps=8000), ("DE",)),
    "demo": Preset("WDCNN", Recipe(window=2048, steps=2000)),
}

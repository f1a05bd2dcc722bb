"""From a split to a trained, calibrated network, and from that to its files."""

import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

import minicnn
from minicnn.errors import MinicnnError
from minicnn.files import atomic_write
from minicnn.metadata import Familiarity

from ..networks import Classifier
from . import familiarity
from .batches import Batches, measure_normalisation, normalise
from .dataset import Dataset, windows
from .fit import History, Learner, fit
from .recipe import Recipe
from .splits import Split

Network = Callable[[int, int, int], Classifier]  # of channels, classes and length
FEATURES = "features"


@dataclass(frozen=True)
class Trained:
    network: Classifier
    dataset: Dataset
    recipe: Recipe
    input_shape: tuple[int, int]
    normalisation: minicnn.Normalisation
    familiarity: Familiarity | None
    history: History

    def export(self, path: Path, healthy: str | None = None) -> minicnn.Model:
        """Write the model file, which export checks against PyTorch, and open it."""
        minicnn.export(
            self.network,
            path,
            self.input_shape,
            self.dataset.classes,
            self.dataset.channels,
            self.dataset.sample_rate,
            healthy_class=healthy,
            normalisation=self.normalisation,
            tolerates_dead_sensors="dropout" in self.recipe.augment and self.input_shape[0] > 1,
            familiarity=self.familiarity,
        )
        return minicnn.load(path)

    def write_checkpoint(self, path: Path) -> None:
        with atomic_write(path) as file:
            torch.save(self.network.state_dict(), file)

    def write_onnx(self, path: Path) -> None:
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # PyTorch's, about its own internals
            program = torch.onnx.export(
                self.network,
                (torch.zeros(2, *self.input_shape),),
                input_names=["input"],
                output_names=["logits"],
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                dynamo=True,
                verbose=False,
            )
        assert program is not None
        with atomic_write(path) as file:
            file.write(program.model_proto.SerializeToString())


def train(network: Network, dataset: Dataset, split: Split, recipe: Recipe) -> Trained:
    """Seeded: the same data, recipe, machine and number of threads give the same weights."""
    declared = measure_normalisation(split.train, recipe)
    random = np.random.default_rng(recipe.seed)
    batches, held_out = (
        Batches(clips, dataset.band, declared, recipe, random) for clips in (split.train, split.validation)
    )
    with torch.random.fork_rng():
        torch.manual_seed(recipe.seed)
        learner = _learner(network, batches.shape, len(dataset.classes), recipe)
        history = fit(learner, batches, held_out)
        check = _calibrate(learner, batches, held_out)
    return Trained(learner.network, dataset, recipe, batches.shape, declared, check, history)


def _learner(network: Network, shape: tuple[int, int], classes: int, recipe: Recipe) -> Learner:
    channels, length = shape
    try:
        module = network(channels, classes, length)
    except RuntimeError:
        raise MinicnnError(f"a window of {length} samples is too short for this network") from None
    if not recipe.familiarity:
        return Learner(module, None)
    width = familiarity.features_of(module, FEATURES, [np.zeros((1, *shape), np.float32)]).shape[1]
    return Learner(module, familiarity.Neighbourhoods(width, classes))


def _calibrate(learner: Learner, batches: Batches, held_out: Batches) -> Familiarity | None:
    if learner.neighbourhoods is None:
        return None
    network, recipe = learner.network, batches.recipe
    rounds = range(int(np.clip(recipe.steps // 25, 10, 300)))  # of 64 windows: a few % of the training time

    def sample(source: Batches, share: int) -> tuple[torch.Tensor, torch.Tensor]:
        drawn = (source.draw(64) for _ in rounds[::share])
        pairs = [(familiarity.features_of(network, FEATURES, [x]), torch.from_numpy(y)) for x, y in drawn]
        return torch.cat([features for features, _ in pairs]), torch.cat([labels for _, labels in pairs])

    strangers = (batches.strangers(64, familiarity.LOUDEST) for _ in rounds)
    clean = normalise(windows(held_out.clips, recipe.window, most=2000)[0], held_out.declared)
    return familiarity.settle(
        FEATURES,
        learner.neighbourhoods,
        *sample(batches, 1),
        strangers=familiarity.features_of(network, FEATURES, strangers),
        clean=familiarity.features_of(network, FEATURES, [clean]),
        disturbed=sample(held_out, 2)[0],
    )

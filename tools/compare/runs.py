"""Training runs that are kept on disk, so that a stopped comparison loses only the one in progress."""

import hashlib
import json
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

import minicnn
from minicnn.files import atomic_write

from ..networks import BearingCNN, Classifier
from ..training import evaluation, pipeline, presets
from ..training.dataset import Clip, Dataset, windows
from ..training.recipe import Recipe
from ..training.splits import Split

Row = dict[str, Any]
Table = tuple[str, list[Row]]  # a title, and rows whose keys are the header

# Random crops and nothing else, as in the published work; and always a verdict.
PLAIN = Recipe(steps=1000, augment=(), familiarity=False)


@dataclass(frozen=True)
class Run:
    model: minicnn.Model
    network: Classifier
    cpu_seconds: float


class Runs:
    def __init__(self, data: Path, out: Path, effort: float) -> None:
        self.data, self.effort, self._folder = data, effort, out / "runs"

    @cached_property
    def ten_classes(self) -> Dataset:
        return presets.cwru(self.data, ("DE", "FE"))

    def kept(self, name: str, split: Split, settings: object, compute: Callable[[Path], Row]) -> Row:
        """`compute(stem)`, once for this name, these samples and these settings."""
        stem = self._stem(name, split, settings)
        record = stem.with_suffix(".json")
        if not record.exists():
            print(f"training {name}", file=sys.stderr, flush=True)
            result = compute(stem)
            with atomic_write(record) as file:  # last, so that it marks a finished run
                file.write(json.dumps(result).encode())
        return json.loads(record.read_bytes())

    def train(
        self,
        name: str,
        dataset: Dataset,
        split: Split,
        recipe: Recipe,
        network: pipeline.Network = BearingCNN,
    ) -> Run:
        recipe = replace(recipe, steps=max(1, round(recipe.steps * self.effort)))

        def compute(stem: Path) -> Row:
            trained = pipeline.train(network, dataset, split, recipe)
            trained.write_checkpoint(stem.with_suffix(".pt"))
            trained.export(stem.with_suffix(".npz"))
            return {"cpu_seconds": trained.history.cpu_seconds}

        result, stem = self.kept(name, split, recipe, compute), self._stem(name, split, recipe)
        model = minicnn.load(stem.with_suffix(".npz"))
        module = network(model.input_shape[0], len(dataset.classes), recipe.window)
        module.load_state_dict(torch.load(stem.with_suffix(".pt"), weights_only=True))
        return Run(model, module.eval(), result["cpu_seconds"])

    def by_load(self, dataset: Dataset, recipe: Recipe = PLAIN) -> tuple[Run, Split]:
        """BearingCNN on 0 and 1 hp. Several studies share these runs."""
        split = presets.by_load(dataset, recipe.window)
        name = f"BearingCNN {'+'.join(dataset.channels or ())} x {recipe.window}"
        return self.train(name, dataset, split, recipe), split

    def _stem(self, name: str, split: Split, settings: object) -> Path:
        clips = (*split.train, *split.validation, *split.test)
        data = [(Path(clip.file).name, clip.label, clip.samples.shape) for clip in clips]
        digest = hashlib.sha1(repr((data, settings)).encode()).hexdigest()[:10]
        return self._folder / f"{re.sub('[^A-Za-z0-9+]+', '-', name)}-{digest}"


def score(model: minicnn.Model, clips: Sequence[Clip]) -> float:
    return evaluation.accuracy(model, *windows(clips, model.input_shape[1]))

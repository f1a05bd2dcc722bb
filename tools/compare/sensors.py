"""One, two and three sensors, and three ways to fuse them. Every score is of an exported model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import minicnn
from minicnn.cwru import CLASSES, SENSORS

from ..training import evaluation, presets
from ..training.dataset import Dataset, windows
from ..training.disturbances import add_noise
from .fusion import Attended, Averaged
from .runs import PLAIN, Row, Run, Runs, Table


def tables(runs: Runs) -> Iterator[Table]:
    yield "Sensors, ten classes", list(_rows(runs, runs.ten_classes))
    # The healthy recordings have no base sensor.
    yield "Sensors, nine fault classes", list(_rows(runs, presets.cwru(runs.data, SENSORS, CLASSES[1:])))


def _rows(runs: Runs, dataset: Dataset) -> Iterator[Row]:
    singles = []
    for sensor in range(len(dataset.channels or ())):
        alone = _sensors(dataset, sensor, sensor + 1)
        singles.append(runs.by_load(alone)[0])
        yield _row(alone, "", singles[-1].model)
    for count in range(2, len(singles) + 1):
        joined = _sensors(dataset, 0, count)
        stacked, split = runs.by_load(joined)
        yield _row(joined, "stacked", stacked.model)
        yield _row(joined, "averaged", _averaged(singles[:count], stacked.model))
        yield _row(joined, "attention", runs.train("attention", joined, split, PLAIN, Attended).model)


def _sensors(dataset: Dataset, start: int, stop: int) -> Dataset:
    clips = [replace(clip, samples=clip.samples[start:stop]) for clip in dataset.clips]
    return replace(dataset, clips=clips, channels=(dataset.channels or ())[start:stop])


def _averaged(singles: Sequence[Run], stacked: minicnn.Model) -> minicnn.Model:
    """Each sensor's level is measured on its own, so the stacked model's normalisation is theirs too."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "averaged.npz")
        module, declared = Averaged([run.network for run in singles]), stacked.contents.metadata.normalisation
        minicnn.export(module, path, stacked.input_shape, stacked.classes, normalisation=declared)
        return minicnn.load(path)


def _row(dataset: Dataset, fusion: str, model: minicnn.Model) -> Row:
    x, labels = windows(presets.by_load(dataset, PLAIN.window).test, PLAIN.window)
    return {
        "sensors": "+".join(dataset.channels or ()),
        "fusion": fusion,
        "% right": evaluation.accuracy(model, x, labels),
        "with noise at 0 dB": evaluation.accuracy(model, add_noise(x, 0, np.random.default_rng(0)), labels),
    }

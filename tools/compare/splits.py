"""How much the choice of split decides the score."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import mean

import numpy as np

from ..training.dataset import Dataset
from ..training.presets import CWRU_RATE
from ..training.splits import Split, in_time, split
from .runs import PLAIN, Runs, Table, score

LOCATIONS = ("IR", "OR", "Ball")
SIZES = ("007", "014", "021")


def tables(runs: Runs) -> Iterator[Table]:
    dataset = runs.ten_classes

    def trained_on(name: str, parts: Split, data: Dataset = dataset) -> float:
        return score(runs.train(name, data, parts, PLAIN).model, parts.test)

    by_file = replace(dataset, clips=[replace(clip, group=clip.file) for clip in dataset.clips])
    run, by_load = runs.by_load(dataset)
    bearings = {size: trained_on(f"bearing {size}", *_by_bearing(dataset, size)) for size in SIZES}
    results = [
        ("random windows, which overlap", trained_on("random", _random_windows(dataset)), 97.8),
        ("time-ordered", trained_on("time-ordered", _time_ordered(dataset)), 71.2),
        ("by file", trained_on("by file", split(by_file, PLAIN.window)), ""),
        ("by load", score(run.model, by_load.test), 93.4),
        *((f"by bearing: location of the 0.{size} inch faults", bearings[size], "") for size in SIZES),
        ("by bearing: mean of the three (chance is 33.3)", mean(bearings.values()), ""),
    ]
    yield "Splits", [dict(zip(("split", "% right", "published"), row, strict=True)) for row in results]


def _random_windows(dataset: Dataset) -> Split:
    """The usual mistake, on purpose: a test window shares each of its halves with a neighbour."""
    window = PLAIN.window
    pieces = [
        clip.cut(start, start + window)
        for clip in dataset.clips
        for start in range(0, len(clip) - window + 1, window // 2)
    ]
    pieces = [pieces[i] for i in np.random.default_rng(0).permutation(len(pieces))]
    fifth = len(pieces) // 5
    return Split(pieces[2 * fifth :], pieces[:fifth], pieces[fifth : 2 * fifth])


def _time_ordered(dataset: Dataset) -> Split:
    rest, test = in_time(dataset.clips, PLAIN.window)
    return Split(*in_time(rest, PLAIN.window), test)


def _by_bearing(dataset: Dataset, held_out: str) -> tuple[Split, Dataset]:
    """Each fault size is another physical bearing. There is only one healthy one, so it is left out."""
    clips = [
        replace(clip, label=LOCATIONS.index(location), group=size)
        for clip in dataset.clips
        for location, _, size in [dataset.classes[clip.label].partition("_")]
        if size
    ]
    train, validation = in_time([clip for clip in clips if clip.group != held_out], PLAIN.window)
    test = [clip for clip in clips if clip.group == held_out]
    return Split(train, validation, test), Dataset(clips, LOCATIONS, dataset.channels, CWRU_RATE)

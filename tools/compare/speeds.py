"""Trained on a square-wave speed profile, tested on a sawtooth one. All of it is simulated."""

from collections.abc import Iterator
from itertools import count, product

import minicnn
from minicnn import simulator

from ..networks import NETWORKS
from ..training.dataset import Clip, Dataset
from ..training.recipe import WINDOWS
from ..training.splits import Split
from . import classical
from .methods import RECIPES
from .runs import PLAIN, Row, Runs, Table, score

MACHINE = simulator.DEMO_MACHINE
LOW_RPM, HIGH_RPM = 900, 1800
SECONDS = 8.0
FAULTS = [(None, 0.0), *product(("inner", "outer", "ball"), (0.5, 1.0, 2.0))]  # part and severity


def tables(runs: Runs) -> Iterator[Table]:
    rows: dict[str, Row] = {}

    def record(method: str, column: str, right: float) -> None:
        rows.setdefault(method, {"method": method})[column] = right

    for column, grouped in ("4 grouped classes", True), ("10 separate classes", False):
        dataset, split = _simulated(grouped, tracked=False)
        for name, window in WINDOWS.items():
            run = runs.train(name, dataset, split, RECIPES[name, window], NETWORKS[name])
            record(name, column, score(run.model, split.test))
        for name in classical.METHODS:
            record(name, column, classical.result(runs, name, dataset, split, {"": split.test})["scores"][""])
        dataset, split = _simulated(grouped, tracked=True)
        run = runs.train("BearingCNN tracked", dataset, split, PLAIN)
        record("BearingCNN, order-tracked", column, score(run.model, split.test))
    for name, row in rows.items():
        row["published"] = "31 to 35" if name in classical.METHODS else "near 85" if name in NETWORKS else ""
    yield "Speed profiles, % right (simulated)", list(rows.values())


def _simulated(grouped: bool, tracked: bool) -> tuple[Dataset, Split]:
    names = [f"{part or 'healthy'}{'' if grouped or not part else f' {size:g}'}" for part, size in FAULTS]
    classes, seeds, rate = tuple(dict.fromkeys(names)), count(), MACHINE.sample_rate

    def clips(profile: str) -> Iterator[Clip]:
        rpm = simulator.speed_profile(profile, SECONDS, rate, LOW_RPM, HIGH_RPM)
        for name, (part, severity) in zip(names, FAULTS, strict=True):
            seed = next(seeds)
            x = simulator.simulate(MACHINE, part, severity=severity, rpm=rpm, seed=seed)[None]
            x = minicnn.order_track(x, rate, rpm=rpm, reference_rpm=LOW_RPM) if tracked else x
            yield Clip(x, classes.index(name), f"{profile} {seed}", profile)

    split = Split([*clips("square"), *clips("square")], list(clips("square")), list(clips("sawtooth")))
    return Dataset([*split.train, *split.validation, *split.test], classes, None, rate), split

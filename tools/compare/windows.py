"""BearingCNN at five window lengths, split by load."""

from collections.abc import Iterator
from dataclasses import replace

from .runs import PLAIN, Runs, Table, score

PUBLISHED = {256: 89.2, 512: 91.8, 1024: 93.4, 2048: 92.1, 4096: 88.7}


def tables(runs: Runs) -> Iterator[Table]:
    rows = []
    for window, published in PUBLISHED.items():
        run, split = runs.by_load(runs.ten_classes, replace(PLAIN, window=window))
        rows.append({"window": window, "% right": score(run.model, split.test), "published": published})
    yield "Windows", rows

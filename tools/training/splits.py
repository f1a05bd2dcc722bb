"""Training, validation and test data that share no sample, and as little else as the data allow."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from minicnn.errors import MinicnnError

from .dataset import Clip, Dataset

SHARE = 0.2  # held out for the test, and then of the rest for validation


@dataclass(frozen=True)
class Split:
    train: list[Clip]
    validation: list[Clip]
    test: list[Clip]
    description: str = ""


def split(dataset: Dataset, window: int, seed: int = 0, test_groups: Sequence[str] = ()) -> Split:
    """Each class is split by group if it can be, else by file, else in time."""
    clips = [clip for clip in dataset.clips if len(clip) >= window]
    _require_classes(dataset, clips, f"has no recording of a whole window ({window:,} samples)")
    random = np.random.default_rng(seed)
    if test_groups:
        rest, test = _named_groups(clips, test_groups)
        _require_classes(dataset, rest, "has no recording outside the test groups")
        how_test = f"groups {', '.join(test_groups)}"
    else:
        rest, test, how_test = _hold_out(dataset, clips, window, random)
    train, validation, how_validation = _hold_out(dataset, rest, window, random)
    description = f"Test: {how_test}. Validation: {how_validation}."
    if unused := {clip.file for clip in dataset.clips} - {clip.file for clip in clips}:
        description += (
            f" Left out, as shorter than a window: {len(unused)} of the files, such as {min(unused)}."
        )
    return Split(train, validation, test, description)


def in_time(clips: Sequence[Clip], window: int, share: float = SHARE) -> tuple[list[Clip], list[Clip]]:
    """The start and the end of each clip, with a gap of one window between them."""
    starts, ends = [], []
    for clip in clips:
        boundary = len(clip) - max(window, round(share * len(clip)))
        if boundary < 2 * window:
            starts.append(clip)
        else:
            starts.append(clip.cut(0, boundary - window))
            ends.append(clip.cut(boundary, len(clip)))
    return starts, ends


def _named_groups(clips: list[Clip], groups: Sequence[str]) -> tuple[list[Clip], list[Clip]]:
    wanted = set(map(str.casefold, groups))
    known = sorted({clip.group.casefold() for clip in clips})
    if unknown := wanted.difference(known):
        raise MinicnnError(f"there is no group {min(unknown)!r}; the groups are {', '.join(known[:20])}")
    return (
        [clip for clip in clips if clip.group.casefold() not in wanted],
        [clip for clip in clips if clip.group.casefold() in wanted],
    )


def _hold_out(
    dataset: Dataset, clips: list[Clip], window: int, random: np.random.Generator
) -> tuple[list[Clip], list[Clip], str]:
    rest: list[Clip] = []
    held: list[Clip] = []
    ways = {}
    for way in "by group", "by file", "in time, with a gap":
        if way.startswith("by"):
            kept, taken = _whole_units(clips, way.removeprefix("by "), random)
        else:
            kept, taken = in_time(clips, window)
        served = {clip.label for clip in taken}
        if served:
            own_groups = all(clip.group == clip.file for clip in taken)
            ways["by file" if own_groups and way == "by group" else way] = served
        held += taken
        rest += [clip for clip in kept if clip.label in served]
        clips = [clip for clip in kept if clip.label not in served]
    _require_classes(
        dataset, held, f"is too short to split: it needs 3 files, or {5 * window:,} samples in one"
    )
    described = (
        way if len(ways) == 1 else f"{way} ({', '.join(dataset.classes[label] for label in sorted(labels))})"
        for way, labels in ways.items()
    )
    return rest, held, "; ".join(described)


def _whole_units(clips: list[Clip], kind: str, random: np.random.Generator) -> tuple[list[Clip], list[Clip]]:
    """Hold out whole groups or files until each class has its share. A class keeps at least one."""
    unit_of = attrgetter(kind)
    labels_of = defaultdict(set)
    for clip in clips:
        labels_of[unit_of(clip)].add(clip.label)
    units = sorted(labels_of)
    total = Counter(label for labels in labels_of.values() for label in labels)
    taken: Counter[int] = Counter()
    chosen = set()
    for unit in (units[i] for i in random.permutation(len(units))):
        labels = labels_of[unit]
        needed = any(taken[label] < max(1, round(SHARE * total[label])) for label in labels)
        if needed and all(total[label] - taken[label] > 1 for label in labels):
            chosen.add(unit)
            taken.update(labels)
    return [c for c in clips if unit_of(c) not in chosen], [c for c in clips if unit_of(c) in chosen]


def _require_classes(dataset: Dataset, clips: list[Clip], problem: str) -> None:
    if missing := set(range(len(dataset.classes))) - {clip.label for clip in clips}:
        raise MinicnnError(f"class {dataset.classes[min(missing)]} {problem}")

"""The validation that training recipes are chosen on: `python -m benchmarks.recipe data/cwru`.

BearingCNN is trained on 0 hp and scored on 1 hp, and the other way round. The ends of the training
files would be too easy to tell recipes apart, and 2 and 3 hp are the test, so they are never scored.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import torch

from tools.networks import BearingCNN
from tools.training import evaluation, pipeline, presets
from tools.training.dataset import Dataset, windows
from tools.training.recipe import AUGMENTATIONS, Recipe
from tools.training.splits import Split, in_time

from .timing import report


def scores(dataset: Dataset, recipe: Recipe, trained_at: str, scored_at: str) -> dict[str, float]:
    own, other = ([clip for clip in dataset.clips if clip.group == load] for load in (trained_at, scored_at))
    trained = pipeline.train(BearingCNN, dataset, Split(*in_time(own, recipe.window), test=[]), recipe)
    with TemporaryDirectory() as folder:
        model = trained.export(Path(folder, "model.npz"))
    x, labels = windows(other, recipe.window)
    right = {name: evaluation.accuracy(model, y, labels) for name, y in evaluation.conditions(model, x)}
    return right | {f"no verdict: {kind}": n for kind, n in evaluation.refused_strangers(model, x).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of CWRU files, as `minicnn fetch` leaves them")
    parser.add_argument("--without", nargs="+", choices=AUGMENTATIONS, default=())
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    augment = tuple(name for name in AUGMENTATIONS if name not in args.without)
    recipe = Recipe(steps=args.steps, augment=augment, seed=args.seed)
    dataset = presets.cwru(args.folder, ("DE", "FE"))

    both_ways = defaultdict(list)
    for loads in presets.TRAINING_LOADS, presets.TRAINING_LOADS[::-1]:
        for name, score in scores(dataset, recipe, *loads).items():
            both_ways[name].append(score)
    print("% right through predict: the mean of 0 to 1 hp and 1 to 0 hp; no verdict counts as wrong")
    for name, pair in both_ways.items():
        report(f"{name} ({pair[0]:.1f}, {pair[1]:.1f})", mean(pair), "%")


if __name__ == "__main__":
    main()

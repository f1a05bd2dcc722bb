"""A CWRU model on 2 and 3 hp under disturbances: `python -m benchmarks.accuracy data/cwru`."""

import argparse
from pathlib import Path

import numpy as np

import minicnn
from minicnn.cwru import CATALOGUE, CLASSES
from tools.training import evaluation, presets
from tools.training.dataset import Clip, windows
from tools.training.disturbances import mix_above

from .timing import report

TARGETS = {  # for `cwru`
    "clean": 99.5,
    "offset +0.3": 99.5,
    "gain x2": 99,
    "noise at 0 dB": 98.8,
    "noise at -4 dB": 96,
    "sensor DE dead": 97,
    "sensor FE dead": 97,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of CWRU files, as `minicnn fetch` leaves them")
    parser.add_argument("--model", default="cwru")
    args = parser.parse_args()
    model = minicnn.load(args.model)
    sensors, window = model.judge.sensors, model.input_shape[1]
    dataset = presets.cwru(args.folder, sensors)
    x, labels = windows(presets.by_load(dataset, window).test, window)

    print(f"% right of {len(x):,} windows through predict; no verdict counts as wrong")
    targets = TARGETS if len(sensors) > 1 else {}
    for name, changed in evaluation.conditions(model, x):
        report(name, evaluation.accuracy(model, changed, labels), "%", at_least=targets.get(name))
    # If the recordings' rates gave the class away, this would cost accuracy.
    mixed = mix_above(x, dataset.band, np.random.default_rng(0))
    report("top of the band swapped between classes", evaluation.accuracy(model, mixed, labels), "%")

    moved = [
        Clip(minicnn.read(path, model=model).samples, 0, "", "")
        for entry in CATALOGUE.values()
        if (entry.end, entry.sample_rate) == ("DE", presets.CWRU_RATE) and entry.position not in (0, 6)
        if (path := args.folder / f"{entry.number}.mat").exists()
    ]
    if moved:
        outer = [number for number, name in enumerate(CLASSES) if name.startswith("OR")]
        named = np.isin(evaluation.verdicts(model, windows(moved, window)[0]), outer)
        report(f"outer race named at other clock positions, {len(moved)} files", 100 * named.mean(), "%")


if __name__ == "__main__":
    main()

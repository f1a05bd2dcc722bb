"""Small simulated data sets on disk."""

import numpy as np

from minicnn import simulator


def vibration(fault=None, seed=0, seconds=1.0, sensors=1, **options):
    seeds = range(10 * seed, 10 * seed + sensors)
    return np.stack(
        [simulator.simulate(fault=fault, severity=2, seconds=seconds, seed=s, **options) for s in seeds]
    )


def save(path, samples, names=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if names is None:
        np.save(path, samples.T)
    else:
        np.savetxt(path, samples.T, "%.5f", ",", header=",".join(names), comments="")
    return path


def class_folders(root, files=3, **options):
    for label, name in enumerate(("healthy", "outer")):
        for i in range(files):
            save(root / name / f"{i}.npy", vibration(name if label else None, 100 * label + i, **options))
    return root

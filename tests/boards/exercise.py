"""What a model gives through each interface. An emulated board runs this file, and the host compares."""

import sys

import numpy as np

import minicnn


def exercise(model):
    windows = model.contents.check_inputs
    hard = np.repeat(windows[:1], 4, axis=0)
    hard[1] += 20 * hard[1].std()  # an offset and a spike take the route without Toom-Cook
    hard[2, 0, 9] = 200 * hard[2].std()
    hard[3, -1, -1] = np.nan
    stream = np.random.default_rng(0).normal(0, 0.3, (model.input_shape[0], 6 * model.input_shape[1]))
    monitor = minicnn.Monitor(model, 2 * (model.sample_rate or 1000))
    return {
        "batch": model(windows),
        "single": np.stack([model(window) for window in windows]),
        "hard": model(hard),
        "predict": np.stack([model.predict(window).outputs for window in windows]),
        "monitor": np.stack([prediction.outputs for prediction in monitor.push(stream)]),
    }


if __name__ == "__main__":
    folder, backend, *sources = sys.argv[1:]
    if backend == "compiled":
        sys.modules.update(numba=None, llvmlite=None)
    for i, source in enumerate(sources):
        model = minicnn.load(source)
        assert model.backend == backend
        np.savez(f"{folder}/{i}.npz", **exercise(model))

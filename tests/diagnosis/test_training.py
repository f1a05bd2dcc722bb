import pytest

import minicnn
from tools.diagnosis.evaluate import simulated, tally


def test_training_ends_in_a_verified_file(tmp_path):
    pytest.importorskip("torch")
    from tools.diagnosis.train import main

    main([str(tmp_path / "tiny.npz"), "--machines", "64", "--epochs", "2"])
    model, bundled = minicnn.load(tmp_path / "tiny.npz"), minicnn.load("diagnosis")
    assert (model.input_shape, model.classes) == (bundled.input_shape, bundled.classes)
    assert minicnn.verify(model)


def test_the_network_beats_the_plain_score_on_hard_negatives():
    negatives = tally(simulated(10))["simulated hard negatives"]
    assert negatives["network", "wrong"] <= 1 < negatives["plain", "wrong"]

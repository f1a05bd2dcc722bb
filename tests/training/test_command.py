import contextlib
import io
import json

import numpy as np
import pytest

import minicnn
from minicnn import cli
from minicnn.simulator import simulate
from tests.training.recordings import class_folders, vibration

torch = pytest.importorskip("torch")
onnxruntime = pytest.importorskip("onnxruntime")

from tools.networks import BearingCNN  # noqa: E402
from tools.train import main  # noqa: E402
from tools.training.batches import normalise  # noqa: E402

ODD_NAME = "outer $x^$ [a](b)"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """One tiny training run, on two simulated sensors."""
    folder = tmp_path_factory.mktemp("training")
    data, out = class_folders(folder / "data", sensors=2), folder / "out"
    (data / "outer").rename(data / ODD_NAME)
    options = "--rate 12000 --window 512 --steps 1000 --batch 32 --threads 1 --json"
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main([str(data), "--out", str(out), *options.split()]) == 0
    return data, out, json.loads(printed.getvalue())


def test_the_model_file_is_verified_and_classifies_new_recordings(run):
    model = minicnn.load(run[1] / "model.npz")
    assert minicnn.verify(model).passed
    healthy, faulty = (model.predict(vibration(fault, 999, sensors=2)[:, :512]) for fault in (None, "outer"))
    assert (healthy.label, healthy.is_fault, faulty.label, faulty.is_fault) == (
        "healthy",
        False,
        ODD_NAME,
        True,
    )


def test_the_model_survives_a_dead_sensor_and_refuses_a_tone(run):
    model = minicnn.load(run[1] / "model.npz")
    assert model.predict(vibration("outer", 999, sensors=2)[:, :512] * [[0], [1]]).label == ODD_NAME
    assert model.predict(np.sin(0.7 * np.arange(1024)).reshape(2, 512)).reason == "unfamiliar signal"


def test_checkpoint_onnx_and_predict_agree(run):
    model, network = minicnn.load(run[1] / "model.npz"), BearingCNN(2, 2, 512).eval()
    network.load_state_dict(torch.load(run[1] / "checkpoint.pt", weights_only=True))
    raw = np.stack(np.split(vibration("outer", 999, sensors=2)[:, :2560] + 0.3, 5, axis=1))
    x = normalise(raw, model.contents.metadata.normalisation)
    expected = network(torch.from_numpy(x)).detach().numpy()
    session = onnxruntime.InferenceSession(run[1] / "model.onnx")
    np.testing.assert_allclose(session.run(None, {"input": x})[0], expected, atol=1e-3)
    np.testing.assert_allclose([model.predict(window).outputs for window in raw], expected, atol=1e-3)


def test_the_report(run):
    _, out, figures = run
    assert figures["accuracy"]["clean"] > 95 and figures["classes"]["healthy"]["f1"] > 0.95
    assert not set(figures["files"]["train"]) & set(figures["files"]["test"])
    assert r"| outer \$x^\$ \[a\](b) |" in (out / "report.md").read_text()
    assert (out / "report.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--out {out}", "exists; choose another --out"),
        ("--healthy fine", "--healthy must name one of"),
        ("--network wdcnn --window 200", "200 samples is too short for this network"),
        ("--window 20000", "no recording of a whole window"),
        ("--reference-rpm 1800", "needs --tachometer"),
    ],
)
def test_mistakes_get_a_message(run, tmp_path, capsys, options, cause):
    data, out, _ = run
    arguments = [option.format(out=out) for option in options.split()]
    assert main([str(data), "--rate", "12000", "--out", str(tmp_path), *arguments]) == 1
    assert cause in capsys.readouterr().err


def test_an_envelope_model_is_only_ever_given_tracked_envelopes(tmp_path, capsys):
    rows = ["file,label,rpm"]
    for seed, fault in enumerate([None, "outer"] * 3):
        np.save(tmp_path / f"{seed}.npy", simulate(fault=fault, seconds=4, seed=seed))
        rows.append(f"{seed}.npy,{fault or 'healthy'},1800")
    (tmp_path / "all.csv").write_text("\n".join(rows))
    options = "--rate 12000 --reference-rpm 1800 --envelope --network WDCNN --window 1024 --steps 300"
    assert main([str(tmp_path / "all.csv"), "--out", str(tmp_path), "--threads", "1", *options.split()]) == 0
    np.save(tmp_path / "slow.npy", simulate(fault="outer", rpm=900, seconds=6, seed=99))
    model = str(tmp_path / "model.npz")
    classify = ["classify", str(tmp_path / "slow.npy"), "--rate", "12000", "--model", model, "--json"]
    capsys.readouterr()
    assert cli.main([*classify, "--rpm", "900"]) == 0
    assert json.loads(capsys.readouterr().out)["label"] == "outer"
    assert cli.main(classify) == 1
    assert "tracked to 1800 rpm" in capsys.readouterr().err
    with pytest.raises(minicnn.MinicnnError, match="not raw samples"):
        minicnn.Monitor(minicnn.load(model))

import numpy as np
import pytest

import minicnn
from minicnn.cwru import CATALOGUE


@pytest.mark.parametrize(
    ("name", "shape", "channels", "rate"),
    [
        ("femto.csv", (2, 2560), ["4", "5"], 25_600),
        ("2004.02.12.10.32.39", (4, 4096), ["0", "1", "2", "3"], None),
        ("labview.lvm", (3, 2048), ["F", "m_1", "m_2"], pytest.approx(1 / 0.000977)),
        ("esp32_xyz.csv", (3, 200), ["0", "1", "2"], None),
        ("logger_blank_cell.csv", (3, 2000), ["X", "Y", "Z"], pytest.approx(443.4, 0.002)),
        ("mfpt_inner.mat", (1, 146_484), ["gs"], 48_828),
    ],
)
def test_recordings(name, shape, channels, rate, shared_data):
    recording = minicnn.read(shared_data / "recordings" / name)
    assert (recording.samples.shape, recording.channels, recording.sample_rate) == (shape, channels, rate)
    assert np.isnan(recording.samples).sum() == (name == "logger_blank_cell.csv")
    assert recording.gaps == ()


def test_every_cwru_file(shared_data):
    paths = list((shared_data / "cwru").glob("*.mat"))
    assert paths
    for path in paths:
        recording = minicnn.read(path)
        assert recording.sample_rate == CATALOGUE[int(path.stem)].sample_rate
        assert recording.channels in (["DE"], ["DE", "FE"], ["DE", "FE", "BA"])

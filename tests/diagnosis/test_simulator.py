from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import hilbert

from minicnn import MinicnnError
from minicnn.simulator import DEMO_MACHINE, Resonance, simulate, speed_profile


def test_the_seed_decides_the_signal():
    np.testing.assert_array_equal(simulate(fault="ball", seed=1), simulate(fault="ball", seed=1))
    assert not np.array_equal(simulate(fault="ball", seed=1), simulate(fault="ball", seed=2))


@pytest.mark.parametrize(("fault", "order"), [("inner", 5.415), ("outer", 3.585), ("ball", 4.713)])
@pytest.mark.parametrize("rpm", [1200, 1800])
def test_a_defect_strikes_at_its_frequency(fault, order, rpm):
    envelope = np.abs(np.fft.rfft(np.abs(hilbert(simulate(fault=fault, rpm=rpm, seconds=4)))))
    orders = np.arange(len(envelope)) / (4 * rpm / 60)
    near = (orders > 2.5) & (orders < 6.5)
    assert orders[near][envelope[near].argmax()] == pytest.approx(order, rel=0.005)


def test_severity_is_the_peak_of_a_strike():
    quiet = replace(DEMO_MACHINE, noise=0, rumble=0, tones=(), hum=())
    peaks = np.abs(simulate(quiet, "outer", severity=3)).reshape(200, -1).max(1)
    assert np.median(peaks) == pytest.approx(3, rel=0.2)


@pytest.mark.parametrize(
    ("kind", "speeds"),
    [
        ("constant", [20] * 4),
        ("square", [10, 20, 10, 20]),
        ("sawtooth", [10, 15, 10, 15]),
        ("run-up", [10, 12.5, 15, 17.5]),
    ],
)
def test_speed_profiles(kind, speeds):
    assert speed_profile(kind, 4, 1, 10, 20).tolist() == speeds


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (dict(fault="cage"), "one of inner, outer, ball"),
        (dict(rpm=-1), "positive"),
        (dict(machine=replace(DEMO_MACHINE, resonances=(Resonance(9000, 0.1),))), "resonance below"),
    ],
)
def test_what_cannot_be_simulated_is_refused(options, cause):
    with pytest.raises(MinicnnError, match=cause):
        simulate(**options)

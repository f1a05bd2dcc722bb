import numpy as np
import pytest

from minicnn import MinicnnError, order_track
from minicnn.simulator import speed_profile, tachometer

RATE = 12000
RUN_UP = speed_profile("run-up", 3, RATE, 900, 1800)


def tone(order, rpm):
    return np.sin(2 * np.pi * order * (np.cumsum(rpm) - rpm[0]) / (60 * RATE))


def share_at(signal, hz):
    power = np.abs(np.fft.rfft(signal * np.hanning(len(signal)))) ** 2
    centre = round(hz * len(signal) / RATE)
    return power[centre - 3 : centre + 4].sum() / power.sum()


@pytest.mark.parametrize("order", [1, 7.3, 150])
def test_half_speed_becomes_the_same_waveform_as_full_speed(order):
    tracked = order_track(tone(order, np.full(48000, 900.0)), RATE, rpm=900, reference_rpm=1800)
    assert tracked.dtype == np.float32 and len(tracked) == 24000
    np.testing.assert_allclose(tracked[50:-50], tone(order, np.full(24000, 1800.0))[50:-50], atol=5e-3)


@pytest.mark.parametrize(
    "speed",
    [
        dict(rpm=RUN_UP),
        dict(rpm=[900, 1800]),
        dict(tachometer=tachometer(RUN_UP, RATE)),
        dict(tachometer=tachometer(RUN_UP, RATE, 24).astype(np.uint8) * 255, pulses_per_turn=24),
        dict(tachometer=-5 * tachometer(RUN_UP, RATE) + np.random.default_rng(0).normal(0, 0.2, 36000)),
        dict(tachometer=tone(1, RUN_UP)),
    ],
)
def test_a_run_up_becomes_one_line(speed):
    signal = tone(7.3, RUN_UP)
    assert share_at(signal, 7.3 * 25) < 0.1
    assert share_at(order_track(signal, RATE, reference_rpm=1500, **speed), 7.3 * 25) > 0.99


def test_a_missed_pulse_is_counted():
    pulses = tachometer(RUN_UP, RATE)
    edge = np.flatnonzero(np.diff(pulses) > 0)[20]
    pulses[edge : edge + 300] = 0
    tracked = order_track(tone(7.3, RUN_UP), RATE, tachometer=pulses, reference_rpm=1500)
    assert share_at(tracked, 7.3 * 25) > 0.98


def test_what_would_alias_is_removed():
    assert order_track(tone(300, np.full(24000, 900.0)), RATE, rpm=900, reference_rpm=1800).std() < 0.02


def test_a_run_up_may_start_at_rest():
    rpm = speed_profile("run-up", 3, RATE, 0, 1800)
    assert share_at(order_track(tone(7.3, rpm), RATE, rpm=rpm), 7.3 * 15) > 0.99


def test_channels_are_tracked_alike_and_a_gap_stays_local():
    samples = np.stack([tone(3, RUN_UP)] * 2)
    samples[1, 9000] = np.nan
    tracked = order_track(samples, RATE, rpm=RUN_UP, output_rate=6000)
    missing = np.isnan(tracked[1])
    assert abs(tracked.shape[1] - 18000) <= 1 and 0 < missing.sum() < 100
    np.testing.assert_allclose(tracked[0, ~missing], tracked[1, ~missing], atol=1e-6)


@pytest.mark.parametrize(
    ("speed", "cause"),
    [
        (dict(), "either rpm or tachometer"),
        (dict(rpm=1800, tachometer=np.zeros(36000)), "either rpm or tachometer"),
        (dict(rpm=0), "positive"),
        (dict(rpm=[900, np.nan]), "finite"),
        (dict(rpm=1800, reference_rpm=1), "limit"),
        (dict(tachometer=np.zeros(36000)), "0 pulses"),
        (dict(tachometer=np.zeros(5)), "each of the 36,000 samples"),
        (dict(tachometer=np.random.default_rng(0).normal(size=36000)), "irregular"),
    ],
)
def test_a_speed_that_cannot_be_used_is_refused(speed, cause):
    with pytest.raises(MinicnnError, match=cause):
        order_track(np.ones(36000), RATE, **speed)


def test_the_envelope_shows_a_modulation_at_the_same_order_at_any_speed():
    carrier = np.sin(2 * np.pi * 2870 * np.arange(len(RUN_UP)) / RATE)
    signal = 5 + carrier * (1 + 0.8 * tone(3.6, RUN_UP))
    tracked = order_track(signal, RATE, rpm=RUN_UP, reference_rpm=1500, envelope=True, output_rate=1600)
    spectrum = np.abs(np.fft.rfft(tracked - tracked.mean()))
    assert np.fft.rfftfreq(len(tracked), 1 / 1600)[spectrum.argmax()] == pytest.approx(3.6 * 25, abs=0.5)

"""The time of `diagnose` against one Hilbert transform, and what order tracking gains."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import product
from math import log

from scipy.signal import hilbert

import minicnn
from minicnn.diagnosis.bearing import PARTS
from minicnn.diagnosis.features import features
from minicnn.graph import Array
from minicnn.simulator import DEMO_MACHINE, simulate, speed_profile, tachometer

from .timing import interleaved, report

RATE, RPM, BEARING = DEMO_MACHINE.sample_rate, DEMO_MACHINE.rpm, DEMO_MACHINE.bearing
SEEDS = range(2_000_000, 2_000_010)


def speed() -> None:
    short, long, longest = (simulate(fault="inner", seconds=s).astype(float) for s in (2, 20, 200))
    fast = simulate(replace(DEMO_MACHINE, sample_rate=97656), "inner", seconds=1.5)
    diagnose = partial(minicnn.diagnose, rpm=RPM, bearing=BEARING)
    calls = {
        "hilbert": partial(hilbert, short),
        "2 s": partial(diagnose, short, RATE),
        "20 s": partial(diagnose, long, RATE),
        "200 s": partial(diagnose, longest, RATE),
        "1.5 s at 97,656 Hz": partial(diagnose, fast, 97656),
        "order_track, 20 s": partial(minicnn.order_track, long, RATE, rpm=[900, 1800]),
    }
    times = interleaved(calls, rounds=9)
    for name, seconds in times.items():
        report(name, 1000 * seconds, " ms")
    bands = len(features(short, RATE, RPM, BEARING).spectra.bands)
    report("diagnose 2 s / one hilbert", times["2 s"] / times["hilbert"], "x")
    report(f"the same for each of its {bands} bands", times["2 s"] / times["hilbert"] / bands, "x", at_most=3)
    n_log_n = 100 * log(len(longest)) / log(len(short))
    report("200 s / 2 s, against n log n", times["200 s"] / times["2 s"], "x", at_most=round(n_log_n))


def tracking() -> None:
    model = minicnn.load("demo")

    def classified(signal: Array, truth: str | None) -> float:
        labels = [each.label for each in minicnn.Monitor(model).push(signal[None])]
        return labels.count(truth or "healthy") / len(labels)

    profiles = {
        "full speed": speed_profile("constant", 4, RATE, RPM, RPM),
        "half speed": speed_profile("constant", 4, RATE, RPM / 2, RPM / 2),
        "run-up from half to full speed": speed_profile("run-up", 4, RATE, RPM / 2, RPM),
    }
    for name, rpm in profiles.items():
        right: dict[str, float] = defaultdict(float)
        pulses = tachometer(rpm, RATE)
        for fault, seed in product((None, *PARTS), SEEDS):
            signal = simulate(fault=fault, rpm=rpm, seed=seed)
            tracked = minicnn.order_track(signal, RATE, tachometer=pulses, reference_rpm=RPM)
            diagnose = partial(minicnn.diagnose, signal, RATE, bearing=BEARING)
            right["diagnose at the mean speed"] += diagnose(rpm=rpm.mean()).label == fault
            right["diagnose, tracked"] += diagnose(tachometer=pulses).label == fault
            right["demo classifier"] += classified(signal, fault)
            right["demo classifier, tracked"] += classified(tracked, fault)
        for method, total in right.items():
            report(f"{name}: {method}", 100 * total / (4 * len(SEEDS)), "%")


if __name__ == "__main__":
    speed()
    tracking()

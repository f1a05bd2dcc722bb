"""The time of `diagnose` against one Hilbert transform."""

from dataclasses import replace
from functools import partial
from math import log

from scipy.signal import hilbert

import minicnn
from minicnn.diagnosis.features import features
from minicnn.simulator import DEMO_MACHINE, simulate

from .timing import interleaved, report

RATE, RPM, BEARING = DEMO_MACHINE.sample_rate, DEMO_MACHINE.rpm, DEMO_MACHINE.bearing


def main() -> None:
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


if __name__ == "__main__":
    main()

"""What order tracking gains on a simulated machine, for `diagnose` and networks trained at full speed."""

from collections import defaultdict
from itertools import product

import numpy as np
import torch
from scipy.signal import hilbert
from torch import nn

import minicnn
from minicnn.cli.common import print_table
from minicnn.diagnosis.bearing import PARTS
from minicnn.graph import Array
from minicnn.simulator import DEMO_MACHINE, simulate, speed_profile, tachometer
from minicnn.stream import resample

RATE, RPM, BEARING = DEMO_MACHINE.sample_rate, DEMO_MACHINE.rpm, DEMO_MACHINE.bearing
FAULTS = (None, *PARTS)
TEST_SEEDS = range(2_000_000, 2_000_010)
ENVELOPE_RATE, WINDOW = 1500, 512


def envelope_windows(signal: Array, pulses: Array | None = None) -> torch.Tensor:
    envelope = np.abs(hilbert(np.diff(signal, prepend=signal[0])))  # the difference removes shaft tones
    if pulses is None:
        slow = resample(envelope, RATE, ENVELOPE_RATE)
    else:
        slow = minicnn.order_track(
            envelope, RATE, tachometer=pulses, reference_rpm=RPM, output_rate=ENVELOPE_RATE
        )
    windows = torch.from_numpy(slow).unfold(0, WINDOW, WINDOW // 4)[:, None]
    return windows / windows.mean(2, keepdim=True) - 1


def envelope_network() -> nn.Module:
    """Trained at full speed only, on faint to severe defects."""
    torch.manual_seed(0)
    cases = list(product(range(len(FAULTS)), (0.3, 0.5, 1, 2)))
    parts = [
        envelope_windows(simulate(fault=FAULTS[label], severity=severity, seconds=8, seed=seed))
        for seed, (label, severity) in enumerate(cases)
    ]
    windows, labels = (
        torch.cat(parts),
        torch.tensor([label for label, _ in cases]).repeat_interleave(len(parts[0])),
    )
    layers = nn.Conv1d(1, 16, 128, 4), nn.ReLU(), nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(16, 4)
    network = nn.Sequential(*layers)
    optimiser = torch.optim.Adam(network.parameters(), 1e-2)
    for batch in torch.randint(len(windows), (500, 64)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(windows[batch]), labels[batch]).backward()
        optimiser.step()
    return network


def main() -> None:
    torch.set_num_threads(1)
    waveform_model, network = minicnn.load("demo"), envelope_network()
    profiles = {
        "full speed": speed_profile("constant", 4, RATE, RPM, RPM),
        "half speed": speed_profile("constant", 4, RATE, RPM / 2, RPM / 2),
        "run-up": speed_profile("run-up", 4, RATE, RPM / 2, RPM),
    }
    right: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for (profile, rpm), fault, seed, tracked in product(profiles.items(), FAULTS, TEST_SEEDS, (False, True)):
        signal, pulses = simulate(fault=fault, rpm=rpm, seed=seed), tachometer(rpm, RATE) if tracked else None
        steady = (
            minicnn.order_track(signal, RATE, tachometer=pulses, reference_rpm=RPM) if tracked else signal
        )
        diagnosis = minicnn.diagnose(
            signal, RATE, None if tracked else rpm.mean(), BEARING, tachometer=pulses
        )
        verdicts = minicnn.Monitor(waveform_model).push(steady[None])
        answers = {
            "diagnose": [diagnosis.label == fault],
            "network on the envelope": [
                FAULTS[i] == fault for i in network(envelope_windows(signal, pulses)).argmax(1)
            ],
            "demo network on the waveform": [each.label == (fault or "healthy") for each in verdicts],
        }
        for method, outcomes in answers.items():
            right[method + ", tracked" * tracked][profile] += outcomes
    rows = [
        (method, *(f"{np.mean(right[method][name]):.0%}" for name in profiles)) for method in sorted(right)
    ]
    print_table(("right", *profiles), rows, "<>>>")


if __name__ == "__main__":
    main()

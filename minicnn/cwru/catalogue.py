"""What each CWRU recording is. The files themselves hold neither the fault nor the sample rate."""

import csv
from dataclasses import dataclass
from pathlib import Path

SENSORS = ("DE", "FE", "BA")  # drive end, fan end, base
CLASSES = ("Normal", *(f"{part}_{size:03}" for part in ("IR", "OR", "Ball") for size in (7, 14, 21)))


@dataclass(frozen=True)
class Entry:
    number: int  # the official file is {number}.mat
    variable: int  # the number in its variables' names, which is not always the file's
    end: str  # where the faulty bearing sits: "DE" or "FE"; "" if healthy
    fault: str  # "Normal", "IR", "OR" or "Ball"
    diameter: int  # of the defect, in thousandths of an inch
    position: int  # of an outer-race defect, o'clock; else 0
    load: int  # hp
    rpm: int  # nominal
    sample_rate: int
    sha256: str  # of the official file; "" where unknown

    @property
    def condition(self) -> str:
        """Such as "Normal" or "IR_007", whatever the end, position and rate."""
        return f"{self.fault}_{self.diameter:03}" if self.diameter else self.fault

    @property
    def label(self) -> str | None:
        """The class, if this is one of the 40 recordings of the ten-class problem."""
        standard = self.end == "DE" and self.sample_rate == 12_000 and self.position in (0, 6)
        return self.condition if self.condition in CLASSES and (standard or not self.end) else None


def _entries() -> dict[int, Entry]:
    _, *rows = csv.reader(Path(__file__).with_suffix(".csv").read_text(encoding="ascii").splitlines())
    entries = {}
    for number, variable, end, fault, *numbers, sha256 in rows:
        diameter, position, load, rpm, rate = map(int, numbers)
        entries[int(number)] = Entry(
            int(number), int(variable), end, fault, diameter, position, load, rpm, rate, sha256
        )
    return entries


CATALOGUE = _entries()

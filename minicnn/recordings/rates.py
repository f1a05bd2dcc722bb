"""Sample rates that a file states, as a variable or in a line of its header."""

import math
import re
from collections.abc import Iterable, Iterator

from .clock import roundest
from .columns import Timing, words

SECONDS = {
    spelling: seconds
    for seconds, spellings in {
        60.0: "min minutes",
        1.0: "s sec secs second seconds",
        1e-3: "ms msec millis millisecond milliseconds",
        1e-6: "us µs μs usec micros microsecond microseconds",
        1e-9: "ns nsec nanos nanosecond nanoseconds",
    }.items()
    for spelling in spellings.split()
}
_HERTZ = {"hz": 1.0, "sps": 1.0, "khz": 1e3, "ks": 1e3, "ksps": 1e3, "ksa": 1e3, "mhz": 1e6}
_RATE = re.compile(
    r"(^| )(f ?s|sr|srate|sfreq|f ?samp(le)?|odr|samples ?per ?sec(ond)?"
    r"|(samp(le|ling)?|scan|frame|data|acquisition) ?(rate|freq(uency)?))$"
)
_INTERVAL = re.compile(
    r"^(dt|ts|delta ?[xt]|x ?(delta|increment)|increment|t ?interval"
    r"|(samp(le|ling)|time) ?(interval|period|step|increment))$"
)
_LOWEST_BARE_RATE = 1000  # below it, a variable called just "rate" may be the shaft's, as in MFPT's files
_SETTING = re.compile(
    r"(?P<name>[^\W\d][^\d:=,;|\t]*)[\s:=,;|\"]*"
    r"(?:(?P<grouped>[1-9]\d{0,2}(?:[, ']\d{3})+(?:\.\d+)?)(?![\d,]|\s*k)"
    r"|(?P<number>\d*[.,]?\d+(?:e[-+]?\d+)?))(?=[\s,;\"]*(?P<unit>[^\W\d]*))",
    re.IGNORECASE,
)


def rate_from(name: str, value: float, unit: str = "") -> float | None:
    """The sample rate in Hz, if `name` is that of a rate or of a sample interval."""
    name, unit = words(name), unit.lower()
    stem, _, last = name.rpartition(" ")
    if stem and (last in _HERTZ or last in SECONDS) and not _RATE.search(name):
        name, unit = stem.removesuffix(" in"), last
    if not 1e-12 < value < math.inf:
        return None
    if _RATE.search(name) or (name == "rate" and value * _HERTZ.get(unit, 1) >= _LOWEST_BARE_RATE):
        return roundest(value * _HERTZ.get(unit, 1), 1e-12)
    if _INTERVAL.match(name) and (unit in SECONDS or value < 1):
        return roundest(1 / (value * SECONDS.get(unit, 1)), 2e-7)
    return None


def rates_in(lines: Iterable[str]) -> Iterator[float]:
    """The rates in header lines such as "Delta_X  3,9E-5" or "# fs = 25.6 kHz"."""
    for line in lines:
        for found in _SETTING.finditer(line[:200]):
            number = re.sub("[, ']", "", found["grouped"] or "") or found["number"].replace(",", ".")
            if rate := rate_from(found["name"], float(number), found["unit"]):
                yield rate


def stated(rates: Iterable[float]) -> Timing:
    distinct = sorted(set(rates))
    if distinct and distinct[-1] > 1.03 * distinct[0]:  # an interval is often rounded to two digits
        listed = ", ".join(f"{rate:g}" for rate in distinct[:5])
        return Timing(doubt=f"the file states several sample rates ({listed} Hz)")
    return Timing(min(distinct, key=lambda rate: len(repr(rate)), default=None))


def reconcile(said: Timing, measured: Timing) -> Timing:
    """What a file states, held against what its time column shows."""
    if said.rate is None or measured.rate is None:
        rate = said.rate or measured.rate
        return Timing(rate, measured.gaps, "" if rate else said.doubt or measured.doubt)
    ratio = said.rate / measured.rate
    if abs(ratio - 1) < 0.001 or abs(ratio / 1000 - 1) < 0.03:  # or milliseconds, without saying so
        return Timing(said.rate, measured.gaps)
    if abs(ratio - 1) < 0.03:
        return measured
    doubt = f"the file states {said.rate:g} Hz, but its time column shows {measured.rate:g} Hz"
    return Timing(None, measured.gaps, doubt)

"""What a sensor may do to windows (N, channels, length), and signals that come from no machine."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from minicnn.graph import Array

COLOUR_KNOTS = 24
COLOUR_DB = 7.0  # the largest standard deviation of a knot
HUMS = 3
HUM_DB = -20.0, 0.0
GAINS = 0.5, 2.5
SNR_DB = -7.0, 6.0
NOISY_SHARE = 0.7
DROPOUT_SHARE = 0.3


def add_noise(x: Array, snr_db: float | Array, random: Generator) -> Array:
    """White Gaussian noise, `snr_db` below the variance of each channel of each window."""
    level = x.std(-1, keepdims=True) * 10 ** (-snr_db / 20)
    return x + random.standard_normal(x.shape, np.float32) * level.astype(np.float32)


def random_noise(x: Array, random: Generator) -> Array:
    count, channels, _ = x.shape
    loud = random.uniform(*SNR_DB, (count, 1, 1)) + random.uniform(-1, 1, (count, channels, 1))
    faint = random.uniform(10, 60, (count, 1, 1))
    return add_noise(x, np.where(random.random((count, 1, 1)) < NOISY_SHARE, loud, faint), random)


def random_gain(x: Array, random: Generator) -> Array:
    """Half keep their level, so that classes which differ only in it can still be told apart."""
    count, channels, _ = x.shape
    gain = _log_uniform(*GAINS, (count, 1, 1), random) * _log_uniform(0.8, 1.25, (count, channels, 1), random)
    gain[random.random(count) < 0.5] = 1
    return x * (gain * random.choice((-1, 1), (count, 1, 1))).astype(np.float32)


def random_colour(x: Array, random: Generator) -> Array:
    """A smooth random frequency response, as another load or mounting gives."""
    count, channels, length = x.shape
    knots = random.normal(size=(count, channels, COLOUR_KNOTS)) * random.uniform(0, COLOUR_DB, (count, 1, 1))
    places = np.linspace(0, COLOUR_KNOTS - 1, length // 2 + 1)
    decibels = knots @ np.maximum(0, 1 - np.abs(places - np.arange(COLOUR_KNOTS)[:, None]))
    return fft.irfft(fft.rfft(x) * np.exp(decibels.astype(np.float32) * 0.1151), length)


def random_hum(x: Array, random: Generator) -> Array:
    """Stray tones on half of the windows, like those of a drive, which come and go with the load."""
    chosen = random.random(len(x)) < 0.5
    count, channels, length = x[chosen].shape
    hum = tones((count * HUMS, channels, length), random).reshape(count, HUMS, channels, length)
    levels = 10 ** (random.uniform(*HUM_DB, (count, HUMS, channels, 1)) / 20)
    x = x.copy()
    x[chosen] += (hum * levels.astype(np.float32)).sum(1) * x[chosen].std(-1, keepdims=True)
    return x


def random_dropout(x: Array, random: Generator, share: float = DROPOUT_SHARE) -> Array:
    """Zero some sensors of some windows, and never all of a window's."""
    count, channels, _ = x.shape
    if channels == 1:
        return x
    dead = np.where(random.random(count) < share, random.integers(1, channels, count), 0)
    rank = random.random((count, channels)).argsort(1)
    return x * (rank >= dead[:, None])[..., None]


def mix_above(x: Array, band: float, random: Generator) -> Array:
    """Give each window another's spectrum above `band`, at a random level.

    A file's original rate shows up there. Filtering it out would hide that too, but the network would
    then meet, in service, content that it has never seen. This way it learns to ignore it.
    """
    spectrum = fft.rfft(x)
    top = spectrum[..., round(band * spectrum.shape[-1]) :]
    top[:] = top[random.permutation(len(x))] * random.random((len(x), 1, 1), np.float32)
    return fft.irfft(spectrum, x.shape[-1])


def white_noise(shape: tuple[int, ...], random: Generator) -> Array:
    return random.standard_normal(shape, np.float32)


def tones(shape: tuple[int, ...], random: Generator) -> Array:
    """Sines of unit power. In half of the windows, all channels have one frequency."""
    count, channels, length = shape
    frequency = random.uniform(0.001, np.pi, (count, channels, 1))
    frequency = np.where(random.random((count, 1, 1)) < 0.5, frequency[:, :1], frequency)
    angle = frequency * np.arange(length) + random.uniform(0, 2 * np.pi, (count, channels, 1))
    return np.float32(2**0.5) * np.sin(angle.astype(np.float32))


def strangers(shape: tuple[int, ...], loudest: float, random: Generator, coloured: float = 0.25) -> Array:
    """Half tones and half noise, a share of it coloured, from nearly silent up to a std of `loudest`."""
    count, channels, length = shape
    noise = white_noise((count - count // 2, channels, length), random)
    tilt = random.uniform(0, 1, (len(noise), 1, 1)) * (random.random((len(noise), 1, 1)) < coloured)
    noise = fft.irfft(fft.rfft(noise) * np.arange(1, length // 2 + 2) ** -tilt, length)
    x = np.concatenate([noise / noise.std(-1, keepdims=True), tones((count // 2, channels, length), random)])
    level = _log_uniform(0.02, loudest, (count, 1, 1), random)
    return (x * level * _log_uniform(0.6, 1.6, (count, channels, 1), random)).astype(np.float32)


def impostors(x: Array, random: Generator) -> Array:
    """Real windows with the spectrum rolled: as lively as a machine, but with another one's resonances."""
    spectrum = fft.rfft(x)
    bins = spectrum.shape[-1]
    source = (np.arange(bins) + random.integers(bins // 8, bins - bins // 8, (len(x), 1, 1))) % bins
    rolled = np.take_along_axis(spectrum, source, -1)
    rolled[..., 0] = spectrum[..., 0]
    return fft.irfft(rolled, x.shape[-1])


def mimics(x: Array, loudest: float, random: Generator) -> Array:
    """Pure tones near the strongest frequency of real windows: the hardest to tell from them."""
    count, channels, length = x.shape
    peak = np.abs(fft.rfft(x))[..., 1:].max(1).argmax(1)[:, None, None] + 1
    turns = (peak + random.uniform(-5, 5, peak.shape)) * np.arange(length) / length
    level = _log_uniform(0.02, loudest, (count, 1, 1), random) * _log_uniform(
        0.7, 2.8, (count, channels, 1), random
    )
    return (level * np.sin(2 * np.pi * (turns + random.random((count, channels, 1))))).astype(np.float32)


def _log_uniform(low: float, high: float, shape: tuple[int, ...], random: Generator) -> Array:
    return np.exp(random.uniform(np.log(low), np.log(high), shape))

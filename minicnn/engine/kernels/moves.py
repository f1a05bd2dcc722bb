"""Kernels that move values without changing them."""

from collections.abc import Iterator

from ..steps import INTERLEAVED_CHANNELS
from .fields import Fields
from .simd import Emitter, Int


def _exactly(v: Emitter, size: Int) -> Iterator[tuple[Int, int]]:
    """(index, lanes) over `size` values and not one more: these may be the caller's own arrays."""
    done = v.integer(0)
    for lanes in (4 * v.lanes, v.lanes, 1):
        for i in v.range(size & -lanes, done, lanes):
            yield i, lanes
        done = size & -lanes


def copy(v: Emitter, step: Fields) -> None:
    for row in v.range(step.rows):
        source, target = step.source + row * step.source_stride, step.target + row * step.target_stride
        for i, lanes in _exactly(v, step.width):
            (target + i).store((source + i).vector(lanes))


def fill(v: Emitter, step: Fields) -> None:
    for i, lanes in _exactly(v, step.size):
        (step.target + i).store(v.splat(step.value, lanes))


def gather(v: Emitter, step: Fields) -> None:
    for i in v.range(step.size):
        source, target = ((step.moves + (i * 2 + side)).integer() for side in range(2))
        (step.target + target).store((step.source + source).scalar())


def interleave(v: Emitter, step: Fields) -> None:
    lanes = min(v.lanes, 8)  # the overhang of 8 channels stays within the slack
    for channels in v.switch(step.channels, INTERLEAVED_CHANNELS):
        for i in v.range(step.length, step=lanes):
            parts = [(step.source + (c * step.length + i)).vector(lanes) for c in range(channels)]
            while len(parts) > 1:
                parts += parts[: len(parts) % 2]
                both = range(2 * parts[0].llvm.type.count)
                parts = [a.shuffle(both, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
            order = [c * lanes + lane for lane in range(lanes) for c in range(channels)]
            (step.target + i * channels).store(parts[0].shuffle(order))

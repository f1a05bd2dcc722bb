"""Sensor checks, in two stages: a cheap screen made of graph nodes, then a close look at its suspects."""

from functools import cached_property

import numpy as np

from ..backends import NumpyBackend, Runner
from ..graph import INPUT, Array, Graph

DEAD, STUCK, CLIPPED, NOT_FINITE = "dead", "stuck", "clipped", "not finite"
Failures = dict[int, str]  # by channel; empty if all is well

BLOCKS = 8  # parts of a window that the screen compares
SHORTEST_CHECKED = 2 * BLOCKS
SHORTEST_STUCK = 64  # equal samples in a row, and a quarter of the window
FEWEST_CLIPPED = 8  # samples at one limit, and 1% of the window
LARGEST_SAMPLE = 1e17  # beyond this a window's variance overflows float32


class SensorCheck:
    """For windows of one shape. A sensor that swings no more than its `floor`, peak to peak, is dead."""

    def __init__(self, channels: int, length: int, floor: Array) -> None:
        self.shape = channels, length
        self.floor = floor.reshape(channels, 1)

    def add_screen(self, graph: Graph, x: str) -> str:
        """Add a node of shape (1, 1) that is positive unless a block is flat or two share an extreme."""
        channels, length = self.shape
        if length < SHORTEST_CHECKED:
            return graph.apply("screen", "constant", value=np.ones((1, 1)))

        def node(name: str, op: str, *inputs: str, **arguments: object) -> str:
            return graph.apply(f"screen.{name}", op, *inputs, **arguments)

        def constant(name: str, value: Array) -> str:
            return node(name, "constant", value=value)

        size = length // BLOCKS
        if length % BLOCKS:
            x = node("whole_blocks", "slice", x, axis=1, start=0, stop=size * BLOCKS)
        blocks = node("blocks", "reshape", x, shape=[channels, BLOCKS, size])
        high, low = (
            node(f"{op}.flat", "reshape", node(op, op, blocks, axis=2), shape=[channels, BLOCKS])
            for op in ("max", "min")
        )
        swing = node("least_swing", "min", node("swing", "subtract", high, low), axis=1)
        alive = node("alive", "subtract", swing, constant("floor", self.floor))

        below_top = node("below_top", "subtract", node("top", "max", high, axis=1), high)
        above_bottom = node("above_bottom", "subtract", low, node("bottom", "min", low, axis=1))
        short = node("short", "sign", node("gaps", "concat", below_top, above_bottom, axis=0))
        short_blocks = node("short_blocks", "sum", short, axis=1)
        unique = node("unique", "subtract", short_blocks, constant("tie", np.full((1, 1), BLOCKS - 2)))
        return graph.apply("screen", "min", node("margins", "concat", alive, unique, axis=0), axis=0)

    def failures(self, windows: Array) -> list[Failures]:
        """Both stages on their own, for raw samples that never meet the network."""
        margins = self._screen.many(np.ascontiguousarray(windows)).ravel().tolist()
        return [{} if margin > 0 else self.examine(windows[i]) for i, margin in enumerate(margins)]

    def examine(self, window: Array) -> Failures:
        """The close look."""
        found = map(_failure, window, self.floor.ravel().tolist())
        return {channel: failure for channel, failure in enumerate(found) if failure}

    @cached_property
    def _screen(self) -> Runner:
        graph = Graph(self.shape)
        self.add_screen(graph, INPUT)
        return NumpyBackend().runner(graph)  # a compiled folder has no plan for the sensor's own rate


def _failure(samples: Array, floor: float) -> str | None:
    ordered = np.sort(samples)  # NaN goes last
    low, high = float(ordered[0]), float(ordered[-1])
    if not -LARGEST_SAMPLE < low <= high < LARGEST_SAMPLE:
        return NOT_FINITE
    if len(samples) < SHORTEST_CHECKED:
        return None
    if high - low <= floor:
        return DEAD
    counts = _run_lengths(ordered)  # of each value, from the lowest
    stuck_run = max(SHORTEST_STUCK, len(samples) // 4)
    if counts.max() >= stuck_run and _run_lengths(samples).max() >= stuck_run:
        return STUCK
    return CLIPPED if _piled_up(counts, len(samples)) or _piled_up(counts[::-1], len(samples)) else None


def _run_lengths(samples: Array) -> Array:
    is_edge = np.ones(len(samples) + 1, bool)
    np.not_equal(samples[1:], samples[:-1], is_edge[1:-1])
    (edges,) = is_edge.nonzero()
    return edges[1:] - edges[:-1]


def _piled_up(counts: Array, length: int) -> bool:
    """Coarse ADC counts and tones repeat their extreme too, but then its neighbours are about as common."""
    at_limit, *neighbours = counts[:5].tolist()
    return len(counts) >= 8 and at_limit >= max(FEWEST_CLIPPED, length / 100, 4 * max(neighbours))

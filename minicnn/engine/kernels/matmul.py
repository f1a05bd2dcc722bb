"""The register-tile kernel, which does nearly all the work of every network."""

from functools import partial
from typing import Any, NamedTuple

from ..steps import Finish
from .fields import Fields
from .simd import Emitter, Float, Int, Pointer, Variable

PREFETCH_AHEAD = 512  # floats
CACHE_LINE = 16


def matmul(v: Emitter, step: Fields) -> None:
    # Rows go in twos when they are pooled. Tiles differ by one such unit at most, and so do panels.
    pooled = step.finish.equals(Finish.FLOOR_AND_POOL).choose(v.integer(1), 0)
    units, most = (step.rows * step.windows) >> pooled, step.tile_rows >> pooled
    tiles = (units + most - 1) // most
    short, tall_tiles = units // tiles, units % tiles
    narrow, wide_panels = step.vectors // step.panels, step.vectors % step.panels
    # With tiles of two heights, both use a repeat's weights before the next ones evict them.
    repeats = (tall_tiles > 0).choose(v.integer(1), step.repeats)
    tallest = v.cpu.tile_rows(1)
    shapes = [(rows, width) for width in v.cpu.tile_widths for rows in range(1, tallest + 1)]

    weights = Variable(step.weights)
    # Right to left, so that a row's overhang lands where the next row is yet to be written.
    for panel in v.range(-1, step.panels - 1, -1):
        width = (panel < wide_panels).choose(narrow + 1, narrow)
        column = (panel * narrow + panel.at_most(wide_panels)) * v.lanes
        for repeat in v.range((tall_tiles > 0).choose(step.repeats, 1)):
            for part in v.range(2, (tall_tiles > 0).choose(v.integer(0), 1)):
                tall = part.equals(0)
                first = tall.choose(v.integer(0), tall_tiles * (short + 1))
                run = _Run(
                    source=step.source + repeat * step.source_repeat,
                    source_rows=step.source_rows + (first << pooled),
                    target=step.target + (repeat * step.target_repeat + column),
                    target_rows=step.target_rows + first,
                    panel=weights.value,
                    tiles=tall.choose(tall_tiles, tiles - tall_tiles),
                    repeats=repeats,
                    **{name: getattr(step, name) for name in _Run._fields[7:]},
                )
                height = tall.choose(short + 1, short) << pooled
                for rows, vectors in v.switch((width - 1) * tallest + height - 1, shapes):
                    if rows <= v.cpu.tile_rows(vectors):
                        v.outlined(f"tiles_{rows}x{vectors}", partial(_tiles, rows, vectors), *run)
            weights.value += repeats * (step.segments * step.depth + 1) * width * v.lanes


class _Run(NamedTuple):
    """Tiles of one shape against one panel of weights, for each repeat."""

    source: Pointer
    source_rows: Pointer
    target: Pointer
    target_rows: Pointer
    panel: Pointer
    tiles: Int
    repeats: Int
    # The rest are the step's own.
    source_repeat: Int
    target_repeat: Int
    depth: Int
    segments: Int
    segment_stride: Int
    finish: Int
    floor: Float


def _tiles(rows: int, vectors: int, v: Emitter, *arguments: Any) -> None:
    run = _Run(*arguments)
    for repeat in v.range(run.repeats):
        panel = run.panel + repeat * (run.segments * run.depth + 1) * (vectors * v.lanes)
        source, target = run.source + repeat * run.source_repeat, run.target + repeat * run.target_repeat
        for tile in v.range(run.tiles):
            starts = [source + (run.source_rows + (tile * rows + i)).integer() for i in range(rows)]
            sums = _tile(v, run, starts, panel, vectors)
            for finish in v.switch(run.finish, list(Finish)[: 2 if rows % 2 else 3]):
                results = sums
                if finish == Finish.FLOOR_AND_POOL:
                    results = [list(map(Float.at_least, *sums[i : i + 2])) for i in range(0, rows, 2)]
                for i, row in enumerate(results):
                    start = target + (run.target_rows + (tile * len(results) + i)).integer()
                    for j, y in enumerate(row):
                        y = y if finish == Finish.PLAIN else y.at_least(v.splat(run.floor))
                        (start + j * v.lanes).store(y)


def _tile(v: Emitter, run: _Run, starts: list[Pointer], panel: Pointer, vectors: int) -> list[list[Float]]:
    """[row][vector] sums, which stay in registers from the bias to the last weight."""
    sums = [[Variable((panel + j * v.lanes).vector()) for j in range(vectors)] for _ in starts]
    weights = Variable(panel + vectors * v.lanes)
    in_fours = run.depth & -4 if v.cpu.neon else v.integer(0)
    for segment in v.range(run.segments):
        inputs = [start + segment * run.segment_stride for start in starts]
        # NEON multiplies by a lane, so one load of four inputs serves four rounds.
        for k in v.range(in_fours, step=4) if v.cpu.neon else ():
            fours = [(row + k).vector(4) for row in inputs]
            for lane in range(4):
                _accumulate(v, sums, [four.shuffle([lane] * v.lanes) for four in fours], weights)
        for k in v.range(run.depth, in_fours):
            _accumulate(v, sums, [v.splat((row + k).scalar()) for row in inputs], weights)
    return [[total.value for total in row] for row in sums]


def _accumulate(
    v: Emitter, sums: list[list[Variable[Float]]], inputs: list[Float], weights: Variable[Pointer]
) -> None:
    """sums += the outer product of one input a row and the next row of weights."""
    vectors = len(sums[0])
    row = [(weights.value + j * v.lanes).vector() for j in range(vectors)]
    if not v.cpu.neon:
        for line in range(0, vectors * v.lanes, CACHE_LINE):
            (weights.value + (PREFETCH_AHEAD + line)).prefetch()
    pairs = [(i, j) for i in range(len(sums)) for j in range(vectors)]
    # The shorter side stays in registers while the longer one passes through.
    for i, j in pairs if vectors <= len(sums) else sorted(pairs, key=lambda pair: pair[1]):
        sums[i][j].value = inputs[i].fma(row[j], sums[i][j].value)
    weights.value += vectors * v.lanes

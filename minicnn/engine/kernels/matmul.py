"""The register-tile kernel, which does nearly all the work of every network."""

from functools import partial

from ..cpu import MAX_TILE_VECTORS
from ..steps import Finish
from .fields import Fields
from .simd import Emitter, Float, Int, Pointer, Variable

PREFETCH_AHEAD = 512  # floats
CACHE_LINE = 16


def matmul(v: Emitter, step: Fields) -> None:
    # Rows go in twos when they are pooled. Tiles differ by one such unit at most, and so do panels.
    pooled = step.finish.equals(Finish.FLOOR_AND_POOL).choose(v.integer(1), 0)
    units = (step.rows * step.windows) >> pooled
    most = step.tile_rows >> pooled
    tiles = (units + most - 1) // most
    short, tall_tiles = units // tiles, units % tiles
    narrow, wide_panels = step.vectors // step.panels, step.vectors % step.panels
    shapes = [(r, w) for w in range(1, MAX_TILE_VECTORS + 1) for r in range(1, v.cpu.tile_rows(1) + 1)]

    weights = Variable(step.weights)
    for repeat in v.range(step.repeats):
        source = step.source + repeat * step.source_repeat
        # Right to left, so that a row's overhang lands where the next row is yet to be written.
        for panel in v.range(-1, step.panels - 1, -1):
            width = (panel < wide_panels).choose(narrow + 1, narrow)
            target = step.target + repeat * step.target_repeat
            target += (panel * narrow + panel.at_most(wide_panels)) * v.lanes
            for part in v.range(2, (tall_tiles > 0).choose(v.integer(0), 1)):
                is_tall = part.equals(0)
                height = is_tall.choose(short + 1, short) << pooled
                count = is_tall.choose(tall_tiles, tiles - tall_tiles)
                first = is_tall.choose(v.integer(0), tall_tiles * (short + 1))
                arguments = (
                    *(source, step.source_rows + (first << pooled), target, step.target_rows + first),
                    *(weights.value, count, step.depth, step.segments, step.segment_stride),
                    *(step.finish, step.floor),
                )
                for rows, vectors in v.switch((width - 1) * v.cpu.tile_rows(1) + height - 1, shapes):
                    if rows <= v.cpu.tile_rows(vectors):
                        v.outlined(f"tiles_{rows}x{vectors}", partial(_tiles, rows, vectors), *arguments)
            weights.value += (step.segments * step.depth + 1) * width * v.lanes


def _tiles(
    rows: int,
    vectors: int,
    v: Emitter,
    source: Pointer,
    source_rows: Pointer,
    target: Pointer,
    target_rows: Pointer,
    panel: Pointer,
    count: Int,
    depth: Int,
    segments: Int,
    segment_stride: Int,
    finish: Int,
    floor: Float,
) -> None:
    """`count` tiles of rows x vectors against one panel. Needs depth >= 1, and even rows to pool."""
    width = vectors * v.lanes
    for tile in v.range(count):
        sums = [[Variable((panel + j * v.lanes).vector()) for j in range(vectors)] for _ in range(rows)]
        starts = [source + (source_rows + (tile * rows + i)).integer() for i in range(rows)]
        weights = Variable(panel + width)
        for segment in v.range(segments):
            inputs = [start + segment * segment_stride for start in starts]
            in_fours = depth & -4 if v.cpu.neon else v.integer(0)
            # NEON multiplies by a lane, so one load of four inputs serves four rounds.
            for k in v.range(in_fours, step=4):
                fours = [(row + k).vector(4) for row in inputs]
                for lane in range(4):
                    _accumulate(v, sums, [four.shuffle([lane] * v.lanes) for four in fours], weights)
            for k in v.range(depth, in_fours):
                _accumulate(v, sums, [v.splat((row + k).scalar()) for row in inputs], weights)

        for how in v.switch(finish, list(Finish)[: 2 if rows % 2 else 3]):
            results = [[total.value for total in row] for row in sums]
            if how == Finish.FLOOR_AND_POOL:
                results = [list(map(Float.at_least, *results[i : i + 2])) for i in range(0, rows, 2)]
            for i, row in enumerate(results):
                start = target + (target_rows + (tile * len(results) + i)).integer()
                for j, y in enumerate(row):
                    (start + j * v.lanes).store(y if how == Finish.PLAIN else y.at_least(v.splat(floor)))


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

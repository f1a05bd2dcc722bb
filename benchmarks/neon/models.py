"""Each board on paper: llvm-mca for its core, and least-recently-used sets for its caches."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from .machine_code import LINE_BYTES, llvm_tool

ITERATIONS = 200


class Cache(NamedTuple):
    kilobytes: int
    ways: int
    refill: float  # bytes a cycle from the next level: an assumption, on the slow side

    def misses(self, lines: Iterable[int]) -> list[int]:
        """The lines that it must fetch for a window, with the window before it having done the same."""
        sets: list[dict[int, None]] = [{} for _ in range(self.kilobytes * 1024 // LINE_BYTES // self.ways)]
        distinct = [line for line, _ in groupby(lines)]
        for _ in "warm", "count":
            missed = []
            for line in distinct:
                held = sets[line % len(sets)]
                if held.pop(line, True):
                    missed.append(line)
                    if len(held) == self.ways:
                        del held[next(iter(held))]
                held[line] = None
        return missed


class Board(NamedTuple):
    gigahertz: float
    mca_options: tuple[str, ...]
    caches: tuple[Cache, ...]

    def cycles(self, blocks: Sequence[Sequence[str]]) -> list[float]:
        """Of each block of instructions, run again and again with every load a hit in L1."""
        regions = (
            "\n".join(["# LLVM-MCA-BEGIN", *map(_local, block), "# LLVM-MCA-END\n"]) for block in blocks
        )
        options = "-mtriple=aarch64", f"-iterations={ITERATIONS}", "-all-views=0", "-summary-view"
        summary = llvm_tool("llvm-mca", *options, *self.mca_options, text="".join(regions))
        return [int(total) / ITERATIONS for total in re.findall(r"Total Cycles:\s+(\d+)", summary)]

    def peak(self) -> float:
        """Vector FMAs a cycle that this model gives to a loop of nothing else."""
        sums = range(30)
        return len(sums) / self.cycles([[f"fmla v{i}.4s, v30.4s, v31.s[0]" for i in sums]])[0]

    def traffic(self, lines: list[int]) -> list[int]:
        """The bytes that each cache fetches for a window."""
        fetched = []
        for cache in self.caches:
            lines = cache.misses(lines)
            fetched.append(len(lines) * LINE_BYTES)
        return fetched


def _local(instruction: str) -> str:
    """Without its absolute address, and a call as a plain branch: llvm-mca would charge 100 cycles for it."""
    if re.match(r"(bl|blr|ret)\b", instruction):
        return "b ."
    return re.sub(r"(?<= )0x\w+$", ".", instruction)


BOARDS = {
    # LLVM's "cortex-a76" is an alias of its A57 model. The N1 is the same core, which dispatches four.
    "pi5": Board(2.4, ("-mcpu=neoverse-n1", "-dispatch=4"), (Cache(64, 4, 16), Cache(512, 8, 8))),
    "jetson-nano": Board(1.48, ("-mcpu=cortex-a57",), (Cache(32, 2, 8), Cache(2048, 16, 3))),
}

"""What the planner and the kernels need to know about a core."""

import platform
from functools import cache
from typing import NamedTuple


class Cpu(NamedTuple):
    lanes: int  # floats in a vector
    registers: int
    neon: bool
    multiplies: int = 2  # vector multiply-adds a cycle
    latency: int = 4  # cycles from one multiply-add to the next on the same sum
    l2_bytes: int = 512 * 1024
    far_bytes: int = 20  # read in a cycle from beyond the L2 cache
    triple: str = ""  # with the next two, in LLVM's words; empty for the machine that compiles
    name: str = ""
    features: str = ""

    @property
    def tile_widths(self) -> range:
        """In vectors. The widest tiles keep the multipliers busy on a layer with only a row or two."""
        return range(1, self.registers // 4 + 1)

    def tile_rows(self, vectors: int) -> int:
        """The tallest tile of this width whose sums and operands all stay in registers."""
        if self.neon:  # each row holds four inputs in a register of its own
            return min(8, (self.registers - 1 - vectors) // (vectors + 1))
        return min(8, (self.registers - 4) // vectors)


AVX512 = Cpu(16, 32, False, l2_bytes=1024 * 1024)
AVX2 = Cpu(8, 16, False)
SSE = Cpu(4, 16, False)
NEON = Cpu(4, 32, True, far_bytes=8)
BY_LANES = {16: AVX512, 8: AVX2, 4: NEON}

_LINUX_ARM = NEON._replace(triple="aarch64-unknown-linux-gnu")
TARGETS = {
    "pi5": _LINUX_ARM._replace(name="cortex-a76"),
    "pi4": _LINUX_ARM._replace(name="cortex-a72", multiplies=1, latency=7, l2_bytes=1024 * 1024, far_bytes=3),
    "jetson-nano": _LINUX_ARM._replace(
        name="cortex-a57", multiplies=1, latency=9, l2_bytes=2048 * 1024, far_bytes=3
    ),
}


@cache
def host() -> Cpu:
    import llvmlite.binding as llvm

    if platform.machine().lower() in ("aarch64", "arm64"):
        name = llvm.get_host_cpu_name()
        known = [cpu._replace(triple="", name="") for cpu in TARGETS.values() if cpu.name == name]
        return known[0] if known else NEON
    features = llvm.get_host_cpu_features()
    return AVX512 if features.get("avx512f") else AVX2 if features.get("avx") else SSE

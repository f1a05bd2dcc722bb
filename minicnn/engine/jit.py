"""The Numba back end: plan for this CPU, and run on kernels compiled for it."""

import os
import threading
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from ..graph import INPUT, Graph
from . import codegen
from .cache import machine_code
from .cpu import BY_LANES, Cpu, host
from .native import NativeRunner, RunFunction
from .plan import MAX_AMPLIFICATION, plan
from .program import DIRECT

# Toom-Cook may use this much of the 1e-4 by which outputs may differ from PyTorch's.
ROUNDING_ALLOWANCE = 1.5e-5
AMPLIFICATIONS = (MAX_AMPLIFICATION, 17.0, 7.0, 3.5, 0.0)

_compiling = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit a compile that is half done
    os.register_at_fork(
        before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release
    )


class JitBackend:
    """`lanes` holds the kernels to another CPU's vectors and tiles, which LLVM then maps onto this one."""

    name = "numba"

    def __init__(self, lanes: int | None = None) -> None:
        self.lanes = lanes

    @property
    def cpu(self) -> Cpu:
        return host() if self.lanes in (None, host().lanes) else BY_LANES[self.lanes]

    def runner(self, graph: Graph, signal: str = INPUT) -> NativeRunner:
        return self.accurate_runner(graph, signal)[0]

    def accurate_runner(self, graph: Graph, signal: str) -> tuple[NativeRunner, float]:
        """The fastest plan that stays close to the direct sums on a probe, and its bound on amplification."""
        with _compiling:
            _, run = _kernels(self.cpu)
        probe = _probe(graph)
        for amplification in AMPLIFICATIONS:
            runner = NativeRunner(run, plan(graph, self.cpu, signal, amplification))
            fast, direct = runner.many(probe), runner.many(probe, entry=DIRECT)
            scale = np.abs(direct).max(initial=1, where=np.isfinite(direct))
            if np.allclose(fast, direct, rtol=0, atol=ROUNDING_ALLOWANCE * scale, equal_nan=True):
                break
        return runner, amplification


def _probe(graph: Graph) -> Any:
    """Noise, and noise with nearly as large an offset as the guard lets through."""
    noise = np.random.default_rng(0).standard_normal(graph.input_shape, np.float32)
    return np.stack([noise, noise + np.float32(2.5)])


@cache
def _kernels(cpu: Cpu) -> tuple[Any, Any]:
    """The engine that owns the code's memory, and the entry point."""
    code = machine_code(cpu)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), codegen.target_machine(cpu, jit=True))
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine, RunFunction(engine.get_function_address(codegen.SYMBOL))

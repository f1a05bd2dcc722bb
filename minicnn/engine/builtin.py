"""A program as a built-in Python function, for the common call: one contiguous float32 window.

By way of ctypes that call costs 3 microseconds more, a fifth of a small network's time, because the
weights push the interpreter out of the caches. `kernels/binding.py` is the other half.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..graph import Array
from .program import Program, aligned_zeros

# The 8-byte words of an array object. NumPy's ABI fixes them, as every compiled extension relies on them.
TYPE, DATA, RANK, SIZES, DTYPE, FLAGS = 1, 2, 3, 4, 7, 8
_APPLIES = sys.implementation.name == "cpython" and object.__basicsize__ == 16  # 64 bits, and a GIL
_ONE_ARGUMENT = 8  # METH_O


class State(NamedTuple):
    """The words that the machine code reads. The sizes of a batch of one window follow them."""

    busy: int  # the arena is in use; only touched while holding the GIL
    rank: int
    entry: int
    arena: int
    array_type: int
    float32: int
    none: int
    new_outputs: int
    new_batch_of_outputs: int
    # Python's own functions, by address, so that the library links against nothing.
    Py_IncRef: int
    PyObject_CallObject: int
    PyEval_SaveThread: int
    PyEval_RestoreThread: int


class _Owner(np.ndarray):
    """The state's words, which keep alive what they point at."""

    owned: tuple[Any, ...]


def builtin(address: int, program: Program) -> Callable[[Any], Array | None]:
    """The function gives None for any other input, and while another thread is inside it."""
    if not _APPLIES:
        return lambda x: None
    arena, outputs = (
        aligned_zeros(program.arena_floats, np.float32),
        np.zeros(program.output_shape, np.float32),
    )
    objects = np.ndarray, outputs.dtype, None, outputs.copy, outputs[None].copy
    functions = [getattr(ctypes.pythonapi, name) for name in State._fields[-4:]]
    state = [0, len(program.input_shape), program.words.ctypes.data, arena.ctypes.data, *map(id, objects)]
    state += [ctypes.c_uint64.from_buffer(function).value for function in functions]
    owner = np.array([*state, 1, *program.input_shape], np.uint64).view(_Owner)
    owner.owned = program, arena, objects
    new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    return new_function(("PyCFunction_NewEx", ctypes.pythonapi))(_definition(address), owner, None)


@cache
def _definition(address: int) -> Any:
    """A PyMethodDef, which must outlive its functions."""
    definition = (ctypes.c_char_p * 4)(b"minicnn_call", *map(ctypes.c_char_p, (address, _ONE_ARGUMENT)), None)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))  # also while the interpreter shuts down
    return definition

"""The machine code's source: a Numba runner, and one vector kernel for each kind of step."""

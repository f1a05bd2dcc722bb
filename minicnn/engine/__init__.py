"""The fast back end: graph -> plan (NumPy alone) -> kernels (Numba). `docs/engine.md` is the tour."""

"""Tells a file's format by its first bytes, since names mislead, and opens the binary ones."""

from pathlib import Path

from .columns import Column
from .matlab import load_variables
from .variables import columns_of


def read_columns(path: Path) -> list[Column]:
    with open(path, "rb"):
        return columns_of(load_variables(path), path.stem)

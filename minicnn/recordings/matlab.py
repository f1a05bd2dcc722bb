from pathlib import Path
from typing import Any


def load_variables(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    return {k: v for k, v in loadmat(path, simplify_cells=True).items() if not k.startswith("__")}

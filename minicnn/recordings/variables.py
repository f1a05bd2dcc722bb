from typing import Any

import numpy as np

from .columns import Column, Timing
from .cwru_names import name_sensors


def columns_of(variables: dict[str, Any], file_stem: str) -> list[Column]:
    variables = variables.get("bearing", variables)
    timing = Timing(float(variables["sr"]) if "sr" in variables else None)
    columns = [Column(k, v, timing, full_name=k) for k, v in variables.items() if np.ndim(v) == 1]
    return name_sensors(columns, file_stem)

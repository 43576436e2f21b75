"""Compares a model's results with those that are wanted of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Results = Sequence[NDArray[Any]]

ABSOLUTE = 1e-4
RELATIVE = 1e-3
ERROR_HEADING = f"largest error, as a share of {ABSOLUTE:g} + {RELATIVE:g} abs(x)"


def share_of_tolerance(results: Results, wanted: Results) -> float:
    """The largest error over what is allowed for its element; infinite if a run has failed."""
    if not results or [(x.dtype, x.shape) for x in results] != [(x.dtype, x.shape) for x in wanted]:
        return np.inf
    pairs = zip(results, wanted, strict=True)
    return float(np.max([np.max(abs(y - x) / (ABSOLUTE + RELATIVE * abs(x))) for y, x in pairs]))


def verdict(share: float) -> str:
    return f"{share:.1%}{'' if share <= 1 else ' FAILED'}"

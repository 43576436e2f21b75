"""What the package's parameters accept."""

import os
from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from opdock._core import Device, DType


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...
    def __dlpack_device__(self) -> tuple[Any, int]: ...


DeviceLike: TypeAlias = Device | str | None
DTypeLike: TypeAlias = DType | str | np.dtype[Any] | type
Fallback: TypeAlias = Literal["allow", "warn", "error"]
Floats: TypeAlias = float | Sequence[float]
Ints: TypeAlias = int | Sequence[int]
Operand: TypeAlias = ArrayLike | SupportsDLPack
PathLike: TypeAlias = str | os.PathLike[str]

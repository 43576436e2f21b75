"""Dtypes by opdock's names and by NumPy's."""

import functools
from typing import Any

import numpy as np

from opdock._core import DType
from opdock._typing import DTypeLike

NUMPY_NAMES = {
    DType.bool: "bool",
    DType.i8: "int8",
    DType.i16: "int16",
    DType.i32: "int32",
    DType.i64: "int64",
    DType.u8: "uint8",
    DType.u16: "uint16",
    DType.u32: "uint32",
    DType.u64: "uint64",
    DType.f16: "float16",
    DType.bf16: "bfloat16",
    DType.f32: "float32",
    DType.f64: "float64",
}
FLOATS = (DType.f16, DType.bf16, DType.f32, DType.f64)
UNSIGNED = (DType.u8, DType.u16, DType.u32, DType.u64)

_BY_NAME = {name: dtype for dtype, name in NUMPY_NAMES.items()} | dict(DType.__members__)


@functools.lru_cache
def _numpy_name(dtype: np.dtype[Any] | type) -> str:
    """NumPy takes microseconds to spell it."""
    return np.dtype(dtype).name


def as_dtype(dtype: DTypeLike) -> DType:
    """NumPy's short codes are no names here: its 'i8' has 8 bytes, and opdock's 8 bits."""
    if isinstance(dtype, DType):
        return dtype
    name = _numpy_name(dtype) if isinstance(dtype, (np.dtype, type)) else dtype
    if isinstance(name, str) and name in _BY_NAME:
        return _BY_NAME[name]
    raise TypeError(f"opdock has no dtype {name!r}; use one of {', '.join(DType.__members__)}")


def numpy_dtype(dtype: DType) -> np.dtype[Any]:
    if dtype is not DType.bf16:
        return np.dtype(NUMPY_NAMES[dtype])
    try:
        import ml_dtypes
    except ImportError:
        raise TypeError("NumPy has no bf16; cast to f32, or install ml_dtypes") from None
    bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return bfloat16

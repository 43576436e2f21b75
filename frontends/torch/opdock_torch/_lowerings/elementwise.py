"""Elementwise operators that take several of opdock's, and small ones without a decomposition."""

import math
from typing import Any

import torch
from torch import Tensor

from opdock_torch._library import od
from opdock_torch._lowerings.table import aten, lowers, require, widened

_SAME_BITS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


def _as_float(x: Tensor) -> Tensor:
    return x if x.is_floating_point() else x.to(torch.get_default_dtype())


def _on_device(x: Any, dtype: torch.dtype, device: torch.device) -> Tensor:
    if isinstance(x, Tensor):
        return x.to(device, dtype)
    return torch.full((), x, dtype=dtype, device=device)


def _promoted(a: Any, b: Any) -> tuple[Tensor, Tensor]:
    """Both as tensors of one dtype on the device. Either may be a number, or a CPU scalar."""
    dtype = torch.result_type(a, b)
    device = b.device if not isinstance(a, Tensor) or a.is_cpu else a.device
    return _on_device(a, dtype, device), _on_device(b, dtype, device)


@lowers(aten.sign.default, aten.sgn.default)
def sign(x: Tensor) -> Tensor:
    # Unlike opdock's, it gives 0 for NaN.
    return x if x.dtype == torch.bool else (x > 0).to(x.dtype) - (x < 0).to(x.dtype)


@lowers(aten.signbit.default)
def signbit(x: Tensor) -> Tensor:
    return (x.view(_SAME_BITS[x.itemsize]) if x.is_floating_point() else x) < 0


@lowers(aten.trunc.default)
def trunc(x: Tensor) -> Tensor:
    return torch.where(x < 0, x.ceil(), x.floor())


@lowers(aten.round.decimals)
def round_to_decimals(x: Tensor, *, decimals: int) -> Tensor:
    require(x.is_floating_point(), "it rounds integers")
    wide, scale = widened(x), 10.0 ** abs(decimals)
    result = (wide * scale).round() / scale if decimals >= 0 else (wide / scale).round() * scale
    return result.to(x.dtype)


@lowers(aten.atan.default)
def atan(x: Tensor) -> Tensor:
    x = _as_float(x)
    return torch.atan2(x, x.new_ones(()))


@lowers(aten.exp2.default)
def exp2(x: Tensor) -> Tensor:
    return torch.pow(2.0, _as_float(x))


def _logarithm(x: Tensor, base: float) -> Tensor:
    x = _as_float(x)
    wide = widened(x)
    result = wide.log() / math.log(base)
    # Exact at the powers of the base, since callers round it to count bits or digits.
    whole = result.round()
    return torch.where(torch.pow(base, whole) == wide, whole, result).to(x.dtype)


@lowers(aten.log2.default)
def log2(x: Tensor) -> Tensor:
    return _logarithm(x, 2.0)


@lowers(aten.log10.default)
def log10(x: Tensor) -> Tensor:
    return _logarithm(x, 10.0)


@lowers(aten.bitwise_not.default)
def bitwise_not(x: Tensor) -> Tensor:
    require(not x.is_floating_point(), "it has floats")
    return x.logical_not() if x.dtype == torch.bool else -x - 1


@lowers(aten.fmax.default)
def fmax(a: Tensor, b: Tensor) -> Tensor:
    a, b = _promoted(a, b)
    return torch.where((a >= b) | b.isnan(), a, b)


@lowers(aten.fmin.default)
def fmin(a: Tensor, b: Tensor) -> Tensor:
    a, b = _promoted(a, b)
    return torch.where((a <= b) | b.isnan(), a, b)


@lowers(aten.hypot.default)
def hypot(a: Tensor, b: Tensor) -> Tensor:
    a, b = _promoted(a, b)
    require(a.is_floating_point(), "it has integers")
    x, y = widened(a).abs(), widened(b).abs()
    # By the ratio, since the squares may overflow.
    large, small = torch.maximum(x, y), torch.minimum(x, y)
    result = torch.where(small == 0, large, large * (1 + (small / large) ** 2).sqrt())
    return result.masked_fill(x.isinf() | y.isinf(), math.inf).to(a.dtype)


def _floor_quotient(a: Tensor, b: Tensor) -> Tensor:
    """As Python's `//`. `floor(a / b)` is one too large where the quotient rounds up."""
    rest = torch.fmod(a, b)
    quotient = (a - rest) / b - ((rest != 0) & ((rest < 0) != (b < 0))).to(a.dtype)
    floor = quotient.floor()
    floor = floor + (quotient - floor > 0.5).to(a.dtype)
    return torch.where((b == 0) | (quotient == 0), (a / b).trunc(), floor)


def _integer_operands(a: Any, b: Any) -> tuple[Tensor, Tensor]:
    """Leaves a divisor with a zero to the CPU's error, since opdock's operators give a result."""
    dividend, divisor = _promoted(a, b)
    require(not divisor.is_floating_point(), "it has floats")
    # A number is checked on the host, so that nothing waits for the device.
    has_no_zero = b.to(divisor.dtype).all() if isinstance(b, Tensor) else b != 0
    require(dividend.numel() == 0 or bool(has_no_zero), "it divides by zero")
    return dividend, divisor


@lowers(aten.div.Tensor_mode)
def divide(a: Any, b: Any, *, rounding_mode: str | None) -> Tensor:
    if rounding_mode is None:
        return torch.div(a, b)
    dtype = torch.result_type(a, b)
    if not dtype.is_floating_point:
        quotient = od.floor_div if rounding_mode == "floor" else od.trunc_div
        return quotient(*_integer_operands(a, b))
    dividend, divisor = _promoted(a, b)
    if dtype.itemsize == 2 and (divisor.numel() == 1 or not any(divisor.stride())):
        # PyTorch rounds neither such a divisor nor the quotient to halves.
        dividend, divisor = dividend.float(), _on_device(b, torch.float32, dividend.device)
    if rounding_mode == "floor":
        return _floor_quotient(widened(dividend), widened(divisor)).to(dtype)
    return (dividend / divisor).trunc().to(dtype)


@lowers(aten.remainder.Tensor, aten.remainder.Scalar_Tensor)
def remainder(a: Any, b: Any) -> Tensor:
    return od.floor_mod(*_integer_operands(a, b))


@lowers(aten.fmod.Tensor)
def fmod(a: Any, b: Any) -> Tensor:
    return od.trunc_mod(*_integer_operands(a, b))


@lowers(aten.floor_divide.default)
def floor_divide(a: Any, b: Any) -> Tensor:
    return divide(a, b, rounding_mode="floor")


@lowers(aten.equal.default)
def equal(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and bool((a == b).all())


@lowers(aten._assert_async.default, aten._assert_async.msg)
def assert_true(condition: Tensor, message: str = "") -> None:
    require(bool(condition), message)

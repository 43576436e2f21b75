"""Random operators. They follow PyTorch's distributions, but not its CPU generator's numbers."""

from typing import Any

import torch
from torch import Generator, Tensor

from opdock_torch._library import native
from opdock_torch._lowerings.table import aten, lowers, require


def _draw(name: str, like: Tensor, generator: Generator | None) -> Tensor:
    dtype = torch.float64 if like.dtype == torch.float64 else torch.float32
    return native.draw(f"random_{name}", like.shape, dtype, like.device, generator)


def _integers(like: Tensor, generator: Generator | None) -> Tensor:
    """Of 63 random bits each, put together from numbers of f32, which every device has."""
    shape = (3, *like.shape)
    fractions = native.draw("random_uniform", shape, torch.float32, like.device, generator)
    low, middle, high = (fractions * 2**24).long()
    return (high // 2**9 * 2**24 + middle) * 2**24 + low


@lowers(aten.uniform_.default)
def uniform(x: Tensor, low: float, high: float, *, generator: Generator | None = None) -> Tensor:
    require(x.is_floating_point(), "it has no floats")
    require(0 <= high - low <= torch.finfo(x.dtype).max, "its range is empty or too wide")
    if (low, high) == (0, 1):
        return x.copy_(native.draw("random_uniform", x.shape, x.dtype, x.device, generator))
    values = (_draw("uniform", x, generator) * (high - low) + low).to(x.dtype)
    # Rounding may reach the end, which is not in the range.
    return x.copy_(values.masked_fill(values >= high, low))


@lowers(aten.normal_.default)
def fill_normal(
    x: Tensor, mean: float, std: float, *, generator: Generator | None = None
) -> Tensor:
    require(x.is_floating_point() and std >= 0, "it has no floats, or a negative deviation")
    return x.copy_(_draw("normal", x, generator) * std + mean)


@lowers(aten.normal.Tensor_float, aten.normal.float_Tensor, aten.normal.Tensor_Tensor)
def normal(mean: Any, std: Any, *, generator: Generator | None = None) -> Tensor:
    require(bool((std >= 0).all() if isinstance(std, Tensor) else std >= 0), "std is negative")
    return torch.empty_like(mean + std).normal_(generator=generator) * std + mean


@lowers(aten.bernoulli_.float, aten.bernoulli_.Tensor)
def fill_bernoulli(x: Tensor, p: Any, *, generator: Generator | None = None) -> Tensor:
    is_valid = (p >= 0) & (p <= 1)
    require(bool(is_valid.all() if isinstance(p, Tensor) else is_valid), "p is not in [0, 1]")
    return x.copy_(_draw("uniform", x, generator) < p)


@lowers(aten.bernoulli.out)
def bernoulli(p: Tensor, *, generator: Generator | None = None, out: Tensor) -> Tensor:
    return fill_bernoulli(out.resize_(p.shape), p, generator=generator)


@lowers(aten.exponential_.default)
def exponential(x: Tensor, rate: float, *, generator: Generator | None = None) -> Tensor:
    require(x.is_floating_point() and rate > 0, "it has no floats, or no positive rate")
    # Never 0, since samplers divide by it.
    fractions = _draw("uniform", x, generator).clamp_min(2.0**-25 if x.itemsize < 8 else 2.0**-54)
    return x.copy_(torch.log1p(-fractions) / -rate)


@lowers(getattr(aten.random_, "from"))
def fill_integers(
    x: Tensor, low: int, high: int | None, *, generator: Generator | None = None
) -> Tensor:
    # A remainder favours small numbers, by up to the range over 2^63.
    require(high is not None and 0 < high - low <= 2**40, "its range is empty or too wide")
    assert high is not None
    # PyTorch's own kernel says whether the dtype holds the bounds.
    torch.empty(1, dtype=x.dtype, device="cpu").random_(low, high, generator=Generator("cpu"))
    return x.copy_(_integers(x, generator) % (high - low) + low)


@lowers(aten.random_.to)
def fill_integers_below(x: Tensor, high: int, *, generator: Generator | None = None) -> Tensor:
    return fill_integers(x, 0, high, generator=generator)


@lowers(aten.randperm.generator)
def permutation(
    count: int, *, generator: Generator | None = None, dtype: torch.dtype, device: torch.device
) -> Tensor:
    require(dtype == torch.int64, "its dtype may not hold the count")
    return _integers(torch.empty(count, device=device), generator).argsort()


@lowers(aten.multinomial.default)
def multinomial(
    weights: Tensor, count: int, replacement: bool, *, generator: Generator | None = None
) -> Tensor:
    require(weights.dim() in (1, 2) and weights.is_floating_point(), "the weights are no floats")
    require(count > 0 and (replacement or count <= weights.size(-1)), "the count is out of range")
    are_valid = (weights >= 0).all() & weights.isfinite().all() & (weights.sum(-1) > 0).all()
    require(bool(are_valid), "the weights are no distribution")
    weights = weights if weights.itemsize > 2 else weights.float()
    if replacement and count > 1:
        sums = weights.cumsum(-1)
        points = _draw("uniform", sums.new_empty((*sums.shape[:-1], count)), generator)
        # From above 0 up to the total, so that no class of weight 0 is ever the first to reach it.
        return torch.searchsorted(sums, (1 - points) * sums[..., -1:])
    # Each class waits an exponential time at the rate of its weight, and the first ones win.
    times = torch.empty_like(weights).exponential_(generator=generator)
    return (weights / times).topk(count).indices

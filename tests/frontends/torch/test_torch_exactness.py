"""Calls whose plain lowering or decomposition would differ from PyTorch's CPU kernel."""

import functools
import itertools
import math

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

HALVES = [torch.float16, torch.bfloat16]
EXACT = {"rtol": 0, "atol": 0}

truncated = functools.partial(torch.div, rounding_mode="trunc")


def check(device, call, *args, **tolerance):
    ours = [each.to(device, copy=True) if torch.is_tensor(each) else each for each in args]
    assert_close(call(*ours).cpu(), call(*args), equal_nan=True, **tolerance)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize(
    "call",
    [
        torch.mul,
        torch.div,
        torch.floor_divide,
        truncated,
        lambda x, y: x.clone().div_(y),
        lambda x, y: torch.mul(x, y, out=torch.empty_like(x)),
    ],
)
def test_one_element_that_scales_halves_is_not_rounded(device, dtype, call):
    x = torch.tensor([1e-3, 1, 10, 100, 6e4], dtype=dtype)
    for number in (1e5, 1e-8, 1.003, 0.1):
        check(device, call, x, number, **EXACT)
        check(device, call, x, torch.tensor(number), **EXACT)
    check(device, call, x, torch.tensor([100_001]), **EXACT)
    check(device, lambda x, y: call(x, y.expand(5)), x, torch.tensor(100_001), **EXACT)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize(
    "call",
    [
        lambda x, y: y * x,
        lambda x, y: y / x,
        lambda x, y: x.add(y, alpha=2**-10),
        lambda x, y: x.sub(y, alpha=2**-10),
        lambda x, y: x.addcmul(x, y),
        lambda x, y: x.addcdiv(x, y),
        lambda x, y: x.lerp(x * 2, y.item()),
        lambda x, y: x.addcmul(x, x, value=y.item()),
        torch.pow,
        torch.remainder,
    ],
)
def test_one_element_beside_halves_elsewhere_is_treated_as_on_the_cpu(open_device, dtype, call):
    x = torch.tensor([1e-3, 1, 10, 100], dtype=dtype)
    for number in (1e5, 1e-8, 0.1):
        check(open_device("cpu"), call, x, torch.tensor(number))


@pytest.mark.parametrize("dtype", HALVES)
def test_a_number_is_rounded_to_halves_for_a_remainder_or_a_power(device, dtype):
    x = torch.tensor([1, -10, 100, 1000], dtype=dtype)
    for call in (torch.remainder, torch.fmod):
        check(device, call, x, 0.1, **EXACT)
    check(device, torch.remainder, 1000.3, x, **EXACT)
    check(device, torch.pow, -x[:1], 2049, **EXACT)
    check(device, torch.pow, 1.003, x)


@pytest.mark.parametrize(
    "call",
    [
        torch.floor_divide,
        truncated,
        torch.remainder,
        torch.fmod,
        lambda x, y: 5 % y,
        lambda x, y: 5 // y,
        lambda x, y: x.clone().remainder_(y),
        lambda x, y: x // y[1].cpu(),
    ],
)
def test_an_integer_division_by_a_tensors_zero_raises(device, call):
    x = torch.tensor([-7, 5])
    check(device, call, x, torch.tensor([2, -3]))
    for place in ("cpu", device):
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            call(x.to(place), torch.tensor([2, 0], device=place))


@pytest.mark.parametrize("dtype", [torch.int64, torch.int32, torch.float16, torch.float32])
def test_evenly_spaced_values_are_the_cpus(device, dtype):
    end = 1 if dtype.is_floating_point else 10**9 + 7
    for call, args in ((torch.linspace, (0, end, 3001)), (torch.logspace, (0, 9, 7))):
        assert_close(
            call(*args, dtype=dtype, device=device).cpu(), call(*args, dtype=dtype), **EXACT
        )


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample_of_what_is_not_finite(open_device, mode, padding):
    places = [math.nan, math.inf, -math.inf, -5.1, -0.9, 0.1, 0.8, 1.1, 301.3]
    grid = torch.tensor(list(itertools.product(places, places))).double().view(1, 9, 9, 2)
    x = torch.randn(1, 2, 5, 6, dtype=torch.float64)
    x[0, 0, 0, 0] = math.inf
    for aligns in (False, True):
        check(open_device("cpu"), functional.grid_sample, x, grid, mode, padding, aligns)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_max_unpool_refuses_an_index_outside_its_plane(device, rank):
    unpool = getattr(functional, f"max_unpool{rank}d")
    x = torch.tensor([1.0, 2.0]).view(1, 2, *[1] * rank)
    check(device, unpool, x, torch.tensor([1, 0]).view(x.shape), 2)
    for place, index in itertools.product(("cpu", device), (-1, 2**rank)):
        with pytest.raises((IndexError, RuntimeError), match="index"):
            unpool(x.to(place), torch.tensor([index, 0], device=place).view(x.shape), 2).cpu()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("beta", [0, 2])
def test_a_product_with_an_alpha_of_zero_ignores_its_factors(device, dtype, beta):
    x, a = torch.randn(8, 8, dtype=dtype), torch.full((8, 8), math.nan, dtype=dtype)
    for call, args in (
        (torch.addmm, (x, a, a)),
        (torch.addmm, (x[0], a, a)),
        (torch.addmv, (x[0], a, a[0])),
        (torch.addbmm, (x, a[None], a[None])),
        (torch.baddbmm, (x[None], a[None], a[None])),
    ):
        check(device, functools.partial(call, alpha=0, beta=beta), *args)


def test_index_fill_counts_a_negative_index_from_the_end(device):
    x = torch.arange(6.0).view(2, 3)
    for value in (7, torch.tensor(7.0)):
        check(device, torch.index_fill, x, 1, torch.tensor([-1, 0]), value)
    with pytest.raises(IndexError):
        x.to(device).index_fill(1, torch.tensor([-4], device=device), 0).cpu()


@pytest.mark.parametrize("value", [5, 2**63, 2**64 - 1])
def test_a_tensor_is_filled_with_any_uint64(device, value):
    x = torch.full((2,), value, dtype=torch.uint64, device=device)
    others = [torch.full_like(x, value), x.new_full((2,), value), torch.empty_like(x).fill_(value)]
    assert [each.tolist() for each in (x, *others)] == [[value, value]] * 4

"""A repeated call leaves Python for a plan, and gives what it gave before."""

import sys

import opdock_torch
import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

ENOUGH_CALLS = 6


@pytest.fixture(autouse=True)
def no_replays(open_device):
    open_device("cpu")
    torch.accelerator.empty_cache()


def enters_python(call, *args):
    files = []
    sys.setprofile(lambda frame, *_: files.append(frame.f_code.co_filename))
    try:
        call(*args)
    finally:
        sys.setprofile(None)
    return any(each.endswith("_tiers.py") for each in files)


def repeat(call, *args):
    for _ in range(ENOUGH_CALLS):
        call(*args)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.tril(1),
        lambda x: x.clone().triu_(),
        lambda x: x.mT.log2(),
        lambda x: x[:, 1:, ::2, 1:4].tril(),
        lambda x: x[1, :, 2:3].expand(2, 3, 4, 5).cumsum(2),
        lambda x: torch.var_mean(x[:, 1:, :, 1:]),
        lambda x: x.max(1),
        lambda x: x[x.argmax(0)[0, 0]],
        lambda x: functional.conv2d(x, x),
        lambda x: functional.layer_norm(x, (5,)),
        lambda x: torch.ops.aten.gelu_backward(x, x),
    ],
)
def test_a_replay_gives_the_bits_and_the_strides_of_the_lowering(device, call):
    x, other = (torch.rand(2, 3, 4, 5).to(device) for _ in range(2))
    expected = call(x)
    assert enters_python(call, other)
    repeat(call, other)
    assert not enters_python(call, other)
    assert_close(call(x), expected, rtol=0, atol=0, check_stride=True)
    assert_close(expected, call(x.cpu()), check_device=False)


def test_whatever_a_lowering_reads_is_in_the_signature(device):
    x = torch.arange(9).view(3, 3)
    calls = [
        lambda x: x.tril(0),
        lambda x: x.tril(-1),
        lambda x: x.T.tril(0),
        lambda x: x[:, :2].tril(0),
        lambda x: x[:, 1:].tril(0),
        lambda x: x[:, ::2].tril(0),
        lambda x: x.float().tril(0),
        lambda x: x.floor_divide(2),
        lambda x: x.floor_divide(2.0),
        lambda x: x.floor_divide(torch.tensor(3)),
        lambda x: x.floor_divide(torch.tensor(4)),
        lambda x: x.atan(),
    ]
    for call in calls * ENOUGH_CALLS:
        assert_close(call(x.to(device)).cpu(), call(x))
    if device == opdock_torch.device("cpu"):
        torch.set_default_dtype(torch.float64)
        try:
            assert x.to(device).atan().dtype == torch.float64
        finally:
            torch.set_default_dtype(torch.float32)


def test_a_replay_updates_the_statistics_of_a_batch_norm(device):
    theirs, ours = torch.nn.BatchNorm1d(3), torch.nn.BatchNorm1d(3).to(device)
    for _ in range(ENOUGH_CALLS):
        x = torch.randn(5, 3)
        assert_close(ours(x.to(device)).cpu(), theirs(x))
    assert not enters_python(ours, x.to(device))
    theirs(x)
    assert_close(ours.state_dict(), theirs.state_dict(), check_device=False)


def test_targets_that_are_resized_or_shared_are_written_as_before(device):
    for _ in range(ENOUGH_CALLS):
        x = torch.rand(3, 3)
        ours = x.to(device)
        for target in (ours.new_empty(0), torch.empty_like(ours), ours):
            assert torch.tril(ours, out=target) is target
            assert_close(target.cpu(), x.tril())


def test_a_target_with_gaps_keeps_what_is_in_them(device):
    for _ in range(ENOUGH_CALLS):
        x = torch.rand(3, 6)
        ours = x.to(device, copy=True)
        for each in (x, ours):
            each[:, 1::2].tril_()
        assert_close(ours.cpu(), x)


@pytest.mark.parametrize("view", [lambda x: x[1:3], lambda x: x[1:3, ::2]])
def test_a_call_that_reads_the_storage_sees_past_its_argument(device, view):
    for _ in range(ENOUGH_CALLS):
        x = torch.rand(4, 4)
        for offset in (None, 0, 5):
            theirs, ours = (
                torch.as_strided_copy(view(each), (3, 3), (4, 1), offset)
                for each in (x, x.to(device))
            )
            assert_close(ours.cpu(), theirs)


def test_values_are_still_checked(device):
    x, good, bad = (torch.tensor(each, device=device) for each in ([4, 6], [1, 1], [0, 2]))
    for call, error in ((torch.take, "index"), (torch.floor_divide, "ZeroDivision")):
        repeat(call, x, good)
        with pytest.raises((IndexError, RuntimeError), match=error):
            call(x, bad).cpu()


def test_random_numbers_are_drawn_anew(device):
    x = torch.full((64,), 0.5, device=device)
    assert len({tuple(x.bernoulli().tolist()) for _ in range(ENOUGH_CALLS)}) == ENOUGH_CALLS


def test_every_fallback_is_counted(open_device):
    opdock_torch.set_fallback("allow")
    repeat(torch.lgamma, torch.ones(2, device=open_device("cpu")))
    repeat(torch.atan, torch.ones(2).to(open_device("minimal")))
    calls = {each.operator: each.calls for each in opdock_torch.explain()}
    assert calls["aten::lgamma"] == calls["opdock::atan2"] == ENOUGH_CALLS

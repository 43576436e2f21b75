"""Which tier makes a call, and what the fallback policy does about it."""

import math
import warnings

import opdock_torch
import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close


def test_the_policy_error_names_the_operator_and_changes_nothing(device):
    x = torch.tensor([0.5], device=device)
    with pytest.raises(opdock_torch.FallbackError, match=r"aten::erfinv.*set_fallback"):
        x.erfinv_()
    assert x.item() == 0.5 and not opdock_torch.explain()
    with pytest.raises(ValueError, match="'allow', 'warn' or 'error'"):
        opdock_torch.set_fallback("never")


def test_the_policy_warn_warns_once_at_the_callers_line_and_counts_each_call(open_device):
    opdock_torch.set_fallback("warn")
    x = torch.tensor([0.5, 3.0])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            assert_close(x.to(open_device("cpu")).lgamma().cpu(), x.lgamma())
    assert [(w.category, w.filename) for w in caught] == [(opdock_torch.FallbackWarning, __file__)]
    assert opdock_torch.explain() == [("aten::lgamma", "opdock has no operator for it", 2)]
    assert "2  aten::lgamma" in str(opdock_torch.explain(reset=True))
    assert not opdock_torch.explain()


def test_a_kernel_that_the_plugin_lacks_is_a_fallback_too(open_device):
    x = torch.tensor([1.0, 2.0]).to(open_device("minimal"))
    with pytest.raises(opdock_torch.FallbackError, match="opdock::exp"):
        x.exp()
    opdock_torch.set_fallback("allow")
    assert x.exp().tolist() == pytest.approx([math.e, math.e**2])
    assert [(each.operator, each.calls) for each in opdock_torch.explain()] == [("opdock::exp", 1)]


def test_seeds_govern_the_random_numbers_of_a_fallback(open_device):
    opdock_torch.set_fallback("allow")
    rates = torch.full((20,), 50.0, device=open_device("cpu"))
    torch.opdock.manual_seed_all(1)
    first, second = torch.poisson(rates), torch.poisson(rates)
    torch.opdock.manual_seed_all(1)
    assert torch.poisson(rates).equal(first) and not first.equal(second)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, i: x.index_select(0, i(-1)),
        lambda x, i: x.gather(0, i(-1)[None]),
        lambda x, i: x.scatter(0, i(-1)[None], 1.0),
        lambda x, i: x.index_add(0, i(-1), x[:1]),
        lambda x, i: functional.embedding(i(-1), x),
        lambda x, i: functional.cross_entropy(x[:1], i(-1)),
        lambda x, i: x[i(0), i(3)],
        lambda x, i: x.index_put((i(0), i(-4)), x[0, 0]),
    ],
)
def test_an_index_that_pytorch_refuses_is_refused(device, call):
    with pytest.raises((IndexError, RuntimeError), match=r"(?i)index"):
        call(torch.ones(2, 3, device=device), lambda n: torch.tensor([n], device=device)).cpu()


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x @ x,
        lambda x: x.bool() - x.bool(),
        lambda x: x.long() ** -1,
        lambda x: x.long() % 0,
        lambda x: x.mm(x.T.double()),
        lambda x: x.sum((0, 0)),
    ],
)
def test_a_wrong_call_gets_pytorchs_own_error(open_device, call):
    x = torch.ones(2, 3)
    with pytest.raises(RuntimeError) as expected:
        call(x)
    with pytest.raises(RuntimeError) as actual:
        call(x.to(open_device("cpu")))
    assert str(actual.value) == str(expected.value)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.half() == 0.1,
        lambda x: x.sign(),
        lambda x: x[:4].to(torch.uint8),
        lambda x: x[:4].to(torch.uint8) + 300,
        lambda x: x[:4].int() * 0.5,
        lambda x: x // 0.1,
        lambda x: torch.where(x > 0, torch.tensor(0.1, dtype=torch.float64), 0.2),
        lambda x: x.abs().log2(),
        lambda x: x.cummax(0).indices,
        lambda x: functional.interpolate(x[None, None], scale_factor=0.5, mode="nearest"),
    ],
)
def test_corner_cases_are_pytorchs(open_device, call):
    opdock_torch.set_fallback("allow")
    x = torch.tensor([0.1, -1.0, 8.0, 1.0, -0.0, math.inf, math.nan])
    assert_close(call(x.to(open_device("cpu"))).cpu(), call(x), equal_nan=True)


def test_a_transposed_convolution_has_gradients_where_its_output_padding_holds_windows(device):
    def gradients(*tensors):
        leaves = [each.clone().requires_grad_() for each in tensors]
        y = functional.conv_transpose1d(*leaves, padding=1, output_padding=2, dilation=3)
        return torch.autograd.grad(y.square().sum(), leaves)

    tensors = torch.randn(2, 8, 5), torch.randn(8, 3, 2)
    ours = gradients(*(each.to(device) for each in tensors))
    assert_close(ours, gradients(*tensors), check_device=False, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
def test_recurrent_layers_and_their_gradients_match_the_cpu(open_device, kind):
    layer, x = kind(3, 4, 2, bidirectional=True), torch.randn(5, 2, 3)

    def results(device):
        y = layer.to(device)(x.to(device))[0]
        return [
            each.cpu() for each in (y, *torch.autograd.grad(y.square().sum(), layer.parameters()))
        ]

    assert_close(results(open_device("cpu")), results("cpu"))

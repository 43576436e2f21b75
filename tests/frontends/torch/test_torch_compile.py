"""Graphs become plans, and what no plan can hold runs between them."""

import copy
import logging

import opdock
import opdock_torch
import pytest
import torch
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch_networks import Gpt, ResNet


@pytest.fixture
def plans(caplog):
    """Gives the explanation of each plan that has been prepared."""
    torch.compiler.reset()
    caplog.set_level(logging.DEBUG, "opdock_torch")
    ours = lambda: (each for each in caplog.records if each.name == "opdock_torch")  # noqa: E731
    return lambda: [each.getMessage() for each in ours() if each.levelno == logging.DEBUG]


def compiled(function, **options):
    return torch.compile(function, backend="opdock", fullgraph=True, **options)


@pytest.mark.parametrize("kind", [ResNet, Gpt])
def test_each_direction_is_one_plan_that_is_prepared_once(open_device, plans, kind):
    device = open_device("cpu")
    network, batch = compiled(kind().to(device)), [each.to(device) for each in kind.batch()]
    for _ in range(2):
        network(*batch).backward()
    assert len(plans()) == 2


def test_saved_images_keep_the_layout_of_convolutions(open_device):
    def network(x, weight):
        y = torch.conv2d(x, weight).relu()
        return torch.conv2d(y, weight).square().flatten(1), y.sin()

    def run(network, *tensors):
        leaves, saved = [each.clone().requires_grad_() for each in tensors], []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
            flat, image = network(*leaves)
        assert image.is_contiguous()
        return saved, torch.autograd.grad(flat.sum() + image.sum(), leaves)

    tensors = torch.randn(2, 8, 6, 6), torch.randn(8, 8, 3, 3) / 8
    saved, gradients = run(compiled(network), *(each.to(open_device("cpu")) for each in tensors))
    assert {each.stride(1) for each in saved if each.shape == (2, 8, 4, 4)} == {1}
    assert_close(gradients, run(network, *tensors)[1], check_device=False)


def test_a_gradient_uses_the_buffer_that_the_forward_pass_saw(device):
    weight = torch.ones(4, device=device, requires_grad=True)
    x, statistics = torch.full((4,), 2.0, device=device), torch.ones(4, device=device)
    y = compiled(lambda: x * weight * (statistics + 1))()
    # As a batch norm does, this leaves the version alone.
    statistics.data.add_(5)
    y.sum().backward()
    assert weight.grad.tolist() == [4] * 4


def test_two_draws_like_one_tensor_differ(device):
    x = torch.ones(16, device=device, requires_grad=True)
    assert compiled(lambda: x * torch.randn_like(x) - x * torch.randn_like(x))().all()


def test_frozen_parameters_are_fused_and_a_change_to_one_is_seen(plans):
    layers = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8), torch.nn.ReLU())
    fast, x = compiled(layers.eval(), options={"freeze": True}), torch.randn(1, 3, 8, 8)
    with torch.no_grad():
        assert_close(fast(x), layers(x))
        assert "fused_conv" in plans()[0]
        layers[0].weight.mul_(2)
        assert_close(fast(x), layers(x))


@pytest.mark.parametrize("is_on_device", [False, True])
def test_freezing_sees_the_writes_that_have_no_version(open_device, plans, is_on_device):
    opdock_torch.set_fallback("allow")
    place = open_device("cpu") if is_on_device else "cpu"
    layers = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8)).to(place)
    fast, x = compiled(layers, options={"freeze": True}), torch.randn(2, 3, 8, 8).to(place)

    def check(plan_count):
        layers.eval()
        with torch.no_grad():
            for _ in range(2):
                assert_close(fast(x).cpu(), copy.deepcopy(layers).cpu()(x.cpu()))
        assert len(plans()) == plan_count

    check(1)
    layers.train()(x).square().sum().backward()
    check(2)
    torch.optim.AdamW(layers.parameters(), lr=0.1, fused=True).step()
    check(3)


def test_freezing_on_a_device_sees_writes_through_data_and_dlpack(device, plans):
    layer, x = torch.nn.Linear(8, 8).to(device), torch.randn(4, 8).to(device)
    fast = compiled(layer, options={"freeze": True})

    def check(plan_count):
        with torch.no_grad():
            for _ in range(2):
                assert_close(fast(x).cpu(), layer(x).cpu())
        assert len(plans()) == plan_count

    check(1)
    layer.weight.data.mul_(2)
    check(2)
    layer.weight.data[0].copy_(torch.ones(8))
    check(3)
    # By now this call is replayed.
    for _ in range(5):
        torch.ones_like(layer.weight).tril_()
    layer.weight.data.tril_()
    check(4)
    shared = opdock.from_dlpack(layer.weight.detach())
    for value in (1, 2):
        shared[1] = value
        check(5)


def test_freezing_sees_a_change_to_inference_tensors(plans):
    with torch.inference_mode():
        layer, x = torch.nn.Linear(8, 8), torch.randn(4, 8)
        fast = compiled(layer, options={"freeze": True})
        fast(x)
        layer.load_state_dict(torch.nn.Linear(8, 8).state_dict())
        assert_close(fast(x), layer(x))


def test_plans_keep_the_corner_cases_of_eager_calls(plans):
    def function(halves, x, whole, divisor):
        return (
            halves / halves.sum(dtype=torch.float32),
            torch.addmm(x, x / 0, x, alpha=0),
            torch.linspace(0, 10**9 + 7, 2, dtype=torch.int64) + whole // divisor + whole % divisor,
        )

    args = (torch.full((4,), 3e4).half(), torch.randn(2, 2), torch.tensor([-7, 5]))
    fast = compiled(function)
    assert_close(fast(*args, torch.tensor([2, 3])), function(*args, torch.tensor([2, 3])))
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        fast(*args, torch.tensor([2, 0]))


def test_a_checkpoint_has_the_same_dropout_in_both_directions(open_device, plans):
    block = lambda x: torch.nn.functional.dropout(x.sin(), 0.5) * x  # noqa: E731
    x = torch.rand(64).add(1).to(open_device("cpu")).requires_grad_()
    y = compiled(lambda x: checkpoint(block, x, use_reentrant=False))(x)
    on_cpu, is_kept = x.detach().cpu().requires_grad_(), y.cpu() != 0
    expected = on_cpu.sin() * 2 * is_kept * on_cpu
    (y.sum().cpu() + expected.sum()).backward()
    assert_close((y.cpu(), x.grad.cpu()), (expected, on_cpu.grad))
    assert is_kept.any() and not is_kept.all()


def test_views_and_writes_keep_their_meaning(device, plans):
    def edit(x):
        y = x * 2
        y[1:, ::2] = 5
        y.diagonal().add_(1)
        x.mul_(3)
        return y, y.T[1:], y.unfold(1, 3, 1).sum(-1), x[1], y.as_strided((2, 2), (1, 2), 3) + 1

    ours, theirs = (torch.arange(30.0).view(6, 5).to(each)[1:].T for each in (device, "cpu"))
    results = compiled(edit)(ours)
    assert_close([each.cpu() for each in (*results, ours)], [*edit(theirs), theirs])
    results[0].zero_()
    assert not results[1].any() and plans()


def test_a_fallback_splits_the_graph_and_is_counted_in_each_run(open_device, plans):
    function = lambda x: (x * 0.5).erfinv() + 1  # noqa: E731
    x = torch.rand(4)
    with pytest.raises(opdock_torch.FallbackError):
        compiled(function)(x.to(open_device("cpu")))
    opdock_torch.set_fallback("allow")
    for _ in range(2):
        assert_close(compiled(function)(x.to(open_device("cpu"))).cpu(), function(x))
    assert [(each.operator, each.calls) for each in opdock_torch.explain()] == [("aten::erfinv", 2)]
    assert len(plans()) == 2


def test_a_plan_draws_anew_in_each_run_and_follows_the_seed(open_device, plans):
    noisy = compiled(lambda x: x + torch.rand_like(x))
    x = torch.zeros(16, device=open_device("cpu"))
    torch.manual_seed(3)
    first, second = noisy(x), noisy(x)
    torch.manual_seed(3)
    assert noisy(x).equal(first) and not first.equal(second) and len(plans()) == 1


def test_dynamic_shapes_get_a_plan_each(plans):
    function = lambda x: x.reshape(-1).cumsum(0) / x.size(0)  # noqa: E731
    fast = compiled(function, dynamic=True)
    for rows in (3, 5, 3):
        x = torch.randn(rows, 2)
        assert_close(fast(x), function(x))
    assert len(plans()) == 2


def test_an_unknown_option_is_refused():
    with pytest.raises(Exception, match="only the option 'freeze'"):
        compiled(lambda x: x + 1, options={"frozen": True})(torch.ones(1))

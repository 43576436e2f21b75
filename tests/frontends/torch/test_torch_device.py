"""What makes a plugin a whole device: storages, copies, streams, seeds, autocast and files."""

import copy
import io
import itertools
import shutil

import opdock_torch
import pytest
import torch
from torch.testing import assert_close


def test_a_device_keeps_its_index_and_its_name(open_device):
    cpu, other = open_device("cpu"), open_device("reference")
    assert cpu.type == "opdock" and cpu != other
    assert opdock_torch.device("absent,cpu") == cpu
    assert torch.opdock.get_device_name(other) == "reference"
    with torch.opdock.device(other):
        assert torch.ones(1, device="opdock").device == other


def test_a_device_that_was_never_opened_is_refused():
    with pytest.raises(RuntimeError, match=r"opdock:15 is no device yet.*opdock_torch\.device"):
        torch.ones(1, device="opdock:15")
    with pytest.raises(RuntimeError, match="absent"):
        opdock_torch.device("absent")


def test_writes_through_views_reach_their_base(device):
    def edit(x):
        x.T[1].mul_(2)
        x[:, ::2] += 1
        x[1:].copy_(x[0])
        x.diagonal().zero_()
        x.view(torch.int32)[2, 3] = 0x3FC00000
        x[0, :1].expand(5).fill_(7)
        x[x > 6] = -1
        return x

    x = torch.arange(12.0).view(3, 4)
    assert_close(edit(x.to(device)).cpu(), edit(x))


def test_resizing_keeps_the_elements(device):
    x = torch.arange(4, device=device)
    view = x[:2]
    x.resize_(1000)[0] = 9
    assert x[:4].tolist() == [9, 1, 2, 3] and view.tolist() == [9, 1]
    x.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="storage has no bytes"):
        x + 1


def test_an_out_form_resizes_converts_and_refuses_as_on_the_cpu(device):
    x = torch.arange(3, device=device)
    assert torch.add(x, 1, out=torch.empty(0, device=device)).tolist() == [1.0, 2.0, 3.0]
    assert torch.cumsum(x, 0, out=x.new_empty(0)).tolist() == [0, 1, 3]
    with pytest.raises(RuntimeError, match="can't be cast"):
        x.add_(0.5)
    with pytest.raises(RuntimeError, match="doesn't match the broadcast shape"):
        x.add_(x.expand(2, 3))
    assert x.tolist() == [0, 1, 2]


@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.int64, torch.complex64])
def test_copies_go_between_any_two_devices(open_device, dtype):
    # The sample NPU cannot make a strided copy of every dtype.
    opdock_torch.set_fallback("allow")
    devices = ["cpu", *map(open_device, ["cpu", "gpusim", "npu:0", "npu:1"])]
    x = (torch.arange(24) % 5).view(4, 6).to(dtype)
    for source, target in itertools.permutations(devices, 2):
        result = torch.ones(3, 8, dtype=dtype).to(target)
        result[:, ::2].copy_(x.to(source)[:, ::2].T)
        assert_close(result[:, ::2].cpu(), x[:, ::2].T)
        assert_close(result[:, 1::2].cpu(), torch.ones(3, 4, dtype=dtype))


def test_a_lazy_negation_or_conjugation_is_copied(device):
    opdock_torch.set_fallback("allow")
    x = torch.tensor([1 + 2j, 3 - 4j])
    assert_close(x.to(device).conj().cpu(), x.conj())
    assert_close((x.to(device).conj().imag + 1).cpu(), x.conj().imag + 1)


def test_tensors_of_two_devices_do_not_mix(open_device):
    x = torch.ones(2, device=open_device("cpu"))
    for other in (torch.ones(2), x.to(open_device("reference"))):
        with pytest.raises(RuntimeError, match="same device"):
            x + other
    assert (x + torch.tensor(2.0)).tolist() == [3, 3]


def test_streams_and_events_order_work(device):
    x = torch.ones(64, device=device)
    start, end = (torch.Event(device, enable_timing=True) for _ in range(2))
    side, default = torch.Stream(device), torch.accelerator.current_stream(device)
    start.record(default)
    with side:
        assert torch.accelerator.current_stream(device) == side != default
        y = x * 3
        done = side.record_event()
    done.synchronize()
    assert done.query()
    default.wait_stream(side)
    end.record(default)
    assert (y + x).sum().item() == 256
    assert start.elapsed_time(end) > 0


def test_memory_statistics_follow_tensors(device):
    torch.accelerator.reset_peak_memory_stats(device)
    before = torch.accelerator.memory_allocated(device)
    x = torch.empty(1 << 18, device=device)
    assert torch.accelerator.memory_allocated(device) == before + (1 << 20)
    del x
    assert torch.accelerator.memory_allocated(device) == before
    assert torch.accelerator.max_memory_allocated(device) == before + (1 << 20)
    reserved = torch.accelerator.memory_reserved(device)
    torch.accelerator.empty_cache()
    assert torch.accelerator.memory_reserved(device) <= reserved - (1 << 20)


def test_a_full_device_raises_pytorchs_error(open_device):
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 30, device=open_device("npu:0"))


def test_pinned_memory_is_recognised(device):
    pinned = torch.arange(3).pin_memory()
    assert pinned[1:].is_pinned() and not torch.arange(3).is_pinned()
    assert pinned.to(device, non_blocking=True).to("cpu", non_blocking=True).tolist() == [0, 1, 2]


def test_a_seed_gives_the_same_numbers_on_every_device(open_device):
    cpu, gpu = open_device("cpu"), open_device("gpusim")
    torch.manual_seed(7)
    first, state, second = (
        torch.rand(9, device=cpu),
        torch.opdock.get_rng_state(cpu),
        torch.rand(9, device=cpu),
    )
    assert not first.equal(second)
    assert first.cpu().equal(torch.rand(9, device=gpu).cpu())
    assert first.equal(torch.rand(9, device=cpu, generator=torch.Generator(cpu).manual_seed(7)))
    torch.opdock.set_rng_state(state, cpu)
    assert second.equal(torch.rand(9, device=cpu))


@pytest.mark.parametrize(
    ("draw", "mean", "deviation"),
    [
        (lambda x: x.uniform_(-1, 3), 1, 4 / 12**0.5),
        (lambda x: x.normal_(2, 3), 2, 3),
        (lambda x: x.bernoulli_(0.2), 0.2, 0.4),
        (lambda x: x.exponential_(2), 0.5, 0.5),
        (lambda x: x.random_(3, 7), 4.5, 1.25**0.5),
        (lambda x: torch.dropout(x.fill_(1), 0.2, True), 1, 0.5),
        (lambda x: x.new_tensor([1, 0, 3]).multinomial(len(x), True), 1.5, 0.75**0.5),
        (lambda x: x.new_tensor([1, 0, 3]).expand(len(x), 3).multinomial(1), 1.5, 0.75**0.5),
        (lambda x: torch.randperm(len(x), device=x.device).diff().sign(), 0, 1),
    ],
)
def test_random_numbers_have_their_distribution(open_device, draw, mean, deviation):
    values = draw(torch.empty(40_000, device=open_device("cpu"))).float()
    assert values.mean().item() == pytest.approx(mean, abs=0.03 * deviation)
    assert values.std().item() == pytest.approx(deviation, rel=0.03)


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_autocast_lowers_products_and_keeps_losses_in_floats(open_device, half):
    layer = torch.nn.Linear(8, 4).to(open_device("cpu"))
    x = torch.randn(3, 8, device=layer.weight.device)
    with torch.autocast("opdock", half):
        y = layer(x)
        loss = y.softmax(-1)[:, 0].sum()
    loss.backward()
    assert (y.dtype, loss.dtype, layer.weight.grad.dtype) == (half, torch.float32, torch.float32)
    assert_close(y.float(), layer(x), atol=0.03, rtol=0)


def test_saved_tensors_return_to_their_device_and_share_as_before(device):
    x = torch.arange(6.0, device=device)
    file = io.BytesIO()
    torch.save([x, x[2:]], file)
    for whole, part in (torch.load(io.BytesIO(file.getvalue())), copy.deepcopy([x, x[2:]])):
        part.zero_()
        assert whole.device == device and whole.tolist() == [0, 1, 0, 0, 0, 0]
    assert torch.load(io.BytesIO(file.getvalue()), map_location="cpu")[1].tolist() == [2, 3, 4, 5]


def test_a_tensor_prints_its_values_and_its_device(device):
    assert str(torch.tensor([1.5, 2]).to(device)) == f"tensor([1.5000, 2.0000], device='{device}')"


def test_moving_a_module_keeps_its_weights_tied(device):
    layers = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
    layers[1].weight = layers[0].weight
    layers.to(device)
    assert layers[1].weight is layers[0].weight and layers[0].weight.device == device


def test_another_pytorch_is_refused_with_the_cure(python, build_dir, tmp_path):
    package = shutil.copytree(build_dir / "python/opdock_torch", tmp_path / "opdock_torch")
    (package / "torch-version.txt").write_text("1.0.0")
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import opdock_torch"
    message = python("-c", code, status=1).stderr
    assert "compiled for PyTorch 1.0.0" in message and "pip install --force-reinstall" in message


def test_what_a_device_lacks_is_refused(device):
    x = torch.ones(2, 2, device=device)
    opdock_torch.set_fallback("allow")
    for call in (
        x.to_sparse,
        lambda: torch.quantize_per_tensor(x, 0.1, 0, torch.qint8),
        lambda: x.new_empty(0).set_(x.untyped_storage()[4:]) + 1,
    ):
        with pytest.raises((RuntimeError, ValueError, BufferError)):
            call()

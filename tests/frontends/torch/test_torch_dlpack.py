"""Tensors on a device share their memory with other libraries, in both directions."""

import gc

import numpy as np
import opdock
import opdock_torch
import pytest
import torch
from torch.testing import assert_close

NUMBERS = torch.arange(12.0).view(3, 4)


def holder_of(device):
    return opdock.Device(torch.opdock.get_device_name(device))


def test_an_exported_view_is_shared_and_outlives_its_tensor(device):
    x = NUMBERS.to(device)
    theirs = opdock.from_dlpack(x.t()[1:, ::2])
    assert (theirs.device, theirs.strides) == (holder_of(device), (1, 8))
    x += 1
    theirs[0] = -1
    assert x.cpu()[:, 1].tolist() == [-1, 6, -1]
    del x
    torch.zeros(12, device=device)
    assert theirs.numpy().tolist() == [[-1, -1], [3, 11], [4, 12]]


def test_an_imported_view_is_shared_and_outlives_its_tensor(device):
    theirs = opdock.tensor(NUMBERS.numpy(), device=holder_of(device))
    x = torch.from_dlpack(theirs[1:, 1::2], device=device, copy=False)
    copied = torch.from_dlpack(theirs, device=device, copy=True)
    assert (x.device, x.stride()) == (device, (4, 2))
    x[1].neg_()
    theirs[1] = 0
    assert theirs.numpy()[2].tolist() == [8, -9, 10, -11]
    del theirs
    gc.collect()
    assert (x + 1).tolist() == [[1, 1], [-8, -10]]
    assert_close(copied.cpu(), NUMBERS)
    with pytest.raises(RuntimeError, match="not resizable"):
        x.resize_(100)


@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.int64])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_a_tensor_comes_back_as_it_was(device, dtype, shape):
    x = torch.ones(shape, dtype=dtype, device=device)
    for way in (x, opdock.from_dlpack(x), torch.to_dlpack(x)):
        back = torch.from_dlpack(way, device=device)
        assert back.device == device
        assert_close(back.cpu(), x.cpu())


def test_memory_that_pytorch_has_no_name_for_goes_to_its_own_device(open_device):
    first, device = open_device("cpu"), open_device("gpusim")
    assert torch.from_dlpack(opdock.tensor([1.0], device="gpusim")).device == device
    assert torch.from_dlpack(torch.to_dlpack(NUMBERS.to(device))).device == device
    assert torch.from_dlpack(NUMBERS.to(first)).device == first


def test_work_on_another_stream_comes_before_the_consumer(open_device):
    device = open_device("gpusim")
    with torch.Stream(device):
        y = torch.ones(64, 64, device=device) @ torch.ones(64, 64, device=device)
    assert (opdock.from_dlpack(y).numpy() == 64).all()


def test_numpy_shares_a_device_in_host_memory(open_device):
    array = np.zeros(3, np.float32)
    x = torch.from_dlpack(array, device=open_device("cpu"))
    np.from_dlpack(x.add_(2))[0] = 5
    assert array.tolist() == x.tolist() == [5, 2, 2]
    assert torch.from_dlpack(array).is_cpu and np.from_dlpack(torch.ones(1)) == 1


def test_a_write_that_would_not_reach_the_producer_is_refused(open_device):
    opdock_torch.set_fallback("allow")
    array = np.arange(3.0)
    for view in (array[::-1], np.broadcast_to(array, 3)):
        x = torch.from_dlpack(view, device=open_device("cpu"))
        assert x.tolist() == view.tolist()
        with pytest.raises(RuntimeError, match="read-only"):
            x.add_(1)


def test_a_device_that_cannot_share_says_so_or_copies(open_device):
    device = open_device("opencl")
    x = torch.from_dlpack(NUMBERS.numpy(), device=device)
    assert np.from_dlpack(x, device="cpu").tolist() == NUMBERS.tolist()
    for export in (np.from_dlpack, opdock.from_dlpack, torch.to_dlpack):
        with pytest.raises(BufferError, match="lacks the interop extension"):
            export(x)
    with pytest.raises(ValueError, match="without copying"):
        torch.from_dlpack(NUMBERS.numpy(), device=device, copy=False)


def test_what_dlpack_would_lose_is_refused(device):
    x = NUMBERS.to(device)
    for tensor, said in [
        (x.clone().requires_grad_(), "detach"),
        (torch._neg_view(x), "resolve_neg"),
        (torch.view_as_complex(x.view(6, 2)), "no dtype"),
    ]:
        with pytest.raises(BufferError, match=said):
            tensor.__dlpack__()
    with pytest.raises(BufferError, match="takes a copy"):
        torch.from_dlpack(x, device="cpu", copy=False)

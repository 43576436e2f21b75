"""Networks train with no fallback and follow the CPU's losses, eagerly and compiled."""

import functools

import pytest
import torch
from torch_networks import Gpt, ResNet, losses_of

# The sample NPU multiplies in bf16.
TOLERANCES = {"cpu": 1e-4, "gpusim": 1e-4, "opencl": 1e-4, "npu:0": 2e-2}
COMPILE = functools.partial(torch.compile, backend="opdock", fullgraph=True)


@pytest.mark.parametrize("kind", [ResNet, Gpt])
@pytest.mark.parametrize("name", TOLERANCES)
def test_training_follows_the_cpu(open_device, name, kind):
    network, batch, device = kind(), kind.batch(), open_device(name)
    expected = losses_of(network, batch, "cpu")
    assert expected[-1] < 0.97 * expected[0]
    assert losses_of(network, batch, device) == pytest.approx(expected, rel=TOLERANCES[name])
    compiled = losses_of(network, batch, device, COMPILE)
    assert compiled == pytest.approx(expected, rel=TOLERANCES[name])


@pytest.mark.parametrize("kind", [ResNet, Gpt])
def test_compiled_training_takes_cpu_tensors(kind):
    network, batch = kind(), kind.batch()
    expected = losses_of(network, batch, "cpu")
    assert losses_of(network, batch, "cpu", COMPILE) == pytest.approx(expected, rel=1e-4)

"""Networks train, eagerly and compiled, and generate as on the CPU, with no fallback."""

import functools

import pytest
import torch
import transformers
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


def test_a_gpt_of_transformers_generates_the_tokens_of_the_cpu(device):
    config = transformers.GPT2Config(
        vocab_size=32, n_positions=16, n_embd=8, n_layer=1, n_head=2, initializer_range=1.0
    )
    config.bos_token_id = config.eos_token_id = None
    model, prompt = transformers.GPT2LMHeadModel(config).eval(), torch.randint(32, (2, 3))

    def generate(place):
        ids = prompt.to(place)
        options = {"attention_mask": torch.ones_like(ids), "max_new_tokens": 6, "pad_token_id": 0}
        return model.to(place).generate(ids, do_sample=False, **options).tolist()

    expected = generate("cpu")
    assert len(set(expected[0][3:] + expected[1][3:])) > 2
    assert generate(device) == expected


@pytest.mark.parametrize("kind", [torch.optim.Adam, torch.optim.AdamW])
@pytest.mark.parametrize(
    "options", [{"weight_decay": 0.1}, {"amsgrad": True, "maximize": True, "betas": (0.0, 0.5)}]
)
def test_fused_optimizers_follow_the_cpu(device, kind, options):
    start, grads = torch.randn(3, 5), torch.randn(7, 3, 5)

    def trained(device):
        parameter = start.to(device, copy=True).requires_grad_()
        optimizer = kind([parameter], lr=0.1, fused=True, **options)
        for grad in grads:
            parameter.grad = grad.to(device)
            optimizer.step()
        return parameter.cpu()

    torch.testing.assert_close(trained(device), trained("cpu"))

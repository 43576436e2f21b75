"""Times the PyTorch bridge on `cpu` beside PyTorch's own CPU kernels, and beside Inductor.

usage: torch_bridge.py [--threads N] {calls,training,inference}...

It needs opdock-torch, torchvision and transformers. The networks have random weights. The sides
take turns, and each time and each share is the median over the rounds.
"""

import argparse
import copy
import functools
import operator
import statistics
import time
import timeit
import types
from collections.abc import Callable
from typing import Any

import opdock_torch
import torch
import torchvision
import transformers
from torch.nn import functional

Work = Callable[[], Any]

CALLS: dict[str, Callable[[Any], Any]] = {
    "x + x": lambda t: t.x + t.x,
    "x * 2": lambda t: t.x * 2,
    "x.relu_()": lambda t: t.x.relu_(),
    "x.sum(1)": lambda t: t.x.sum(1),
    "x.softmax(1)": lambda t: t.x.softmax(1),
    "x @ x": lambda t: t.x @ t.x,
    "x.view(-1)": lambda t: t.x.view(-1),
    "x.clone()": lambda t: t.x.clone(),
    # These are lowered in Python.
    "x.tril()": lambda t: t.x.tril(),
    "x.argmax(1)": lambda t: t.x.argmax(1),
    "x.cumsum(1)": lambda t: t.x.cumsum(1),
    "x[indices]": lambda t: t.x[t.indices],
    "embedding": lambda t: functional.embedding(t.indices, t.x),
    "cross_entropy": lambda t: functional.cross_entropy(t.x, t.indices),
    "conv2d": lambda t: functional.conv2d(t.images, t.images),
    "max_pool2d": lambda t: functional.max_pool2d(t.images, 2),
    "layer_norm": lambda t: functional.layer_norm(t.x, (4,), t.row, t.row),
    "batch_norm": lambda t: functional.batch_norm(t.images, t.row, t.row),
    "x.tril_()": lambda t: t.x.tril_(),
    "x[:, :2].tril()": lambda t: t.x[:, :2].tril(),
}


def compare(title: str, sides: dict[str, Work], rounds: int, calls: int = 1) -> None:
    """The first side is the peer."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(rounds):
        for name, work in sides.items():
            times[name].append(timeit.timeit(work, number=calls) / calls)
    peer = next(iter(times.values()))
    figures = []
    for name, each in times.items():
        share = statistics.median(map(operator.truediv, each, peer))
        figures.append(f"{name} {statistics.median(each) * 1e3:.4g} ms ({share:.2f})")
    print(f"{title}: {', '.join(figures)}", flush=True)


def time_calls(device: torch.device) -> None:
    tensors = {
        "x": torch.randn(4, 4),
        "row": torch.rand(4),
        "indices": torch.randint(4, (4,)),
        "images": torch.randn(4, 4, 4, 4),
    }
    sides = {
        side: types.SimpleNamespace(**{name: x.to(place) for name, x in tensors.items()})
        for side, place in {"PyTorch": "cpu", "opdock": device}.items()
    }
    for name, call in CALLS.items():
        compare(name, {side: functools.partial(call, t) for side, t in sides.items()}, 9, 2000)


def training_step(
    network: Any, loss_of: Callable[..., Any], batch: list[Any], device: Any, is_compiled: bool
) -> Callable[[], float]:
    network = copy.deepcopy(network).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), lr=1e-4)
    run = torch.compile(network, backend="opdock") if is_compiled else network
    batch = [each.to(device) for each in batch]

    def step() -> float:
        optimizer.zero_grad()
        loss = loss_of(run, *batch)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def time_training(device: torch.device) -> None:
    no_dropout = {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
    config = transformers.GPT2Config(
        vocab_size=8192, n_positions=128, n_embd=256, n_layer=4, n_head=4, **no_dropout
    )
    classification = (
        lambda run, x, labels: functional.cross_entropy(run(x), labels),
        [torch.randn(8, 3, 112, 112), torch.randint(1000, (8,))],
    )
    networks: dict[str, tuple[Any, Callable[..., Any], list[Any]]] = {
        "ResNet-18, 8 images of 112 by 112": (torchvision.models.resnet18(), *classification),
        "MobileNetV2, the same": (torchvision.models.mobilenet_v2(dropout=0), *classification),
        "GPT-2 of 4 layers of 256, 4 texts of 128 tokens": (
            transformers.GPT2LMHeadModel(config),
            lambda run, ids: run(ids, labels=ids).loss,
            [torch.randint(8192, (4, 128))],
        ),
    }
    sides = {"PyTorch": ("cpu", False), "eager": (device, False), "compiled": (device, True)}
    for title, task in networks.items():
        steps = {name: training_step(*task, *side) for name, side in sides.items()}
        for name, step in steps.items():
            print(f"losses, {name}:", *(f"{step():.4f}" for _ in range(3)))
        compare(title, dict(steps), 15)


def time_inference(_: torch.device) -> None:
    networks = {
        "ResNet-50, 1 image": (torchvision.models.resnet50(), torch.randn(1, 3, 224, 224)),
        "BERT-base, 128 tokens": (
            transformers.BertModel(transformers.BertConfig()),
            torch.randint(30000, (1, 128)),
        ),
    }
    compilers: dict[str, dict[str, Any]] = {
        "Inductor, frozen": {},
        "opdock, frozen": {"backend": "opdock", "options": {"freeze": True}},
        "opdock": {"backend": "opdock"},
        # It only traces, which every backend waits for.
        "PyTorch, eager": {"backend": "eager"},
    }
    for title, (network, x) in networks.items():
        sides: dict[str, Work] = {}
        with torch.no_grad():
            expected = network.eval()(x)[0]
            for name, options in compilers.items():
                sides[name] = functools.partial(torch.compile(network, **options), x)
                start = time.perf_counter()
                with torch._inductor.config.patch(freezing="backend" not in options):
                    error = (sides[name]()[0] - expected).abs().max() / expected.abs().max()
                seconds = time.perf_counter() - start
                print(f"first call, {name}: {seconds:.1f} s, off by {error:.1e}", flush=True)
            compare(title, sides, 9)


def main() -> None:
    parts = {"calls": time_calls, "training": time_training, "inference": time_inference}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=list(parts))
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(options.threads)
    opdock_torch.set_fallback("error")
    for part in options.parts:
        parts[part](opdock_torch.device("cpu"))


if __name__ == "__main__":
    main()

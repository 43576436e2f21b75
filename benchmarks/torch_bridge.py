"""Times the PyTorch bridge on `cpu` beside PyTorch's own CPU kernels, and beside Inductor.

usage: torch_bridge.py [--threads N] {calls,training,inference}...

It needs opdock-torch, torchvision and transformers. The networks have random weights. The sides
take turns, and each figure is the best of its rounds.
"""

import argparse
import copy
import functools
import time
import timeit
from collections.abc import Callable
from typing import Any

import opdock_torch
import torch
import torchvision
import transformers

Work = Callable[[], Any]

CALLS: dict[str, Callable[[Any], Any]] = {
    "x + x": lambda x: x + x,
    "x * 2": lambda x: x * 2,
    "x.relu_()": lambda x: x.relu_(),
    "x.sum(1)": lambda x: x.sum(1),
    "x.softmax(1)": lambda x: x.softmax(1),
    "x @ x": lambda x: x @ x,
    "x.view(-1)": lambda x: x.view(-1),
    "x.tril(), lowered in Python": lambda x: x.tril(),
}


def compare(title: str, sides: dict[str, Work], rounds: int, calls: int = 1) -> None:
    """The first side is the peer."""
    best = dict.fromkeys(sides, float("inf"))
    for _ in range(rounds):
        for name, work in sides.items():
            best[name] = min(best[name], timeit.timeit(work, number=calls) / calls)
    peer = next(iter(best.values()))
    figures = (f"{name} {each * 1e3:.4g} ms ({each / peer:.2f})" for name, each in best.items())
    print(f"{title}: {', '.join(figures)}", flush=True)


def time_calls(device: torch.device) -> None:
    x = torch.randn(4, 4)
    for name, call in CALLS.items():
        sides = {"PyTorch": x, "opdock": x.to(device)}
        compare(name, {side: functools.partial(call, y) for side, y in sides.items()}, 9, 2000)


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
    networks: dict[str, tuple[Any, Callable[..., Any], list[Any]]] = {
        "ResNet-18, 8 images of 112 by 112": (
            torchvision.models.resnet18(),
            lambda run, x, labels: torch.nn.functional.cross_entropy(run(x), labels),
            [torch.randn(8, 3, 112, 112), torch.randint(1000, (8,))],
        ),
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
        compare(title, dict(steps), 5)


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
            compare(title, sides | {"PyTorch, eager": functools.partial(network, x)}, 9)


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

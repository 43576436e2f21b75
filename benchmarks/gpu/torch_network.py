"""Runs a network in PyTorch, by the calls that its usual modules make."""

import traceback
from collections.abc import Callable
from typing import Any

import numpy as np
from bench import Bench, Side
from networks import EPSILON, Array, Network


class TorchBuilder:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.weights: list[Any] = []
        self.calls = bench.torch.nn.functional
        self.steps: list[tuple[str, Callable[..., Any], tuple[str, ...]]] = []

    def upload(self, array: Array) -> Any:
        self.weights.append(self.bench.to_torch(array))
        return self.weights[-1]

    def step(self, function: Callable[..., Any], *operands: str) -> str:
        result = f"step_{len(self.steps)}"
        self.steps.append((result, function, operands))
        return result

    def embedding(self, ids: str, table: Array) -> str:
        rows = self.upload(table)
        return self.step(lambda x: self.calls.embedding(x, rows), ids)

    def linear(self, x: str, weight: Array, bias: Array) -> str:
        weights = self.upload(weight), self.upload(bias)
        return self.step(lambda x: self.calls.linear(x, *weights), x)

    def layer_norm(self, x: str, weight: Array, bias: Array) -> str:
        settings = weight.shape, self.upload(weight), self.upload(bias), EPSILON
        return self.step(lambda x: self.calls.layer_norm(x, *settings), x)

    def attention(self, query: str, key: str, value: str, mask: str, heads: list[int]) -> str:
        def attend(added: Any, *whole: Any) -> Any:
            split = [x.view(heads).transpose(1, 2) for x in whole]
            return self.calls.scaled_dot_product_attention(*split, added).transpose(1, 2).flatten(2)

        return self.step(attend, mask, query, key, value)

    def conv_norm(self, x: str, weight: Array, stride: int, scale: Array, shift: Array) -> str:
        window = self.upload(weight), None, stride, weight.shape[2] // 2
        norm = [self.upload(v) for v in (np.zeros_like(scale), np.ones_like(scale), scale, shift)]
        x = self.step(lambda x: self.calls.conv2d(x, *window), x)
        return self.step(lambda x: self.calls.batch_norm(x, *norm, eps=EPSILON), x)

    def add(self, a: str, b: str) -> str:
        return self.step(lambda a, b: a + b, a, b)

    def gelu(self, x: str) -> str:
        return self.step(self.calls.gelu, x)

    def relu(self, x: str) -> str:
        return self.step(self.calls.relu_, x)

    def max_pool(self, x: str) -> str:
        return self.step(lambda x: self.calls.max_pool2d(x, 3, 2, 1), x)

    def spatial_mean(self, x: str) -> str:
        return self.step(lambda x: x.mean((2, 3)), x)


def torch_model(bench: Bench, network: Network, is_compiled: bool) -> Side:
    torch = bench.torch
    builder = TorchBuilder(bench)
    arrays, output = network(builder, bench.small)
    inputs = {name: bench.to_torch(array) for name, array in arrays.items()}

    def forward(given: dict[str, Any]) -> Any:
        values = dict(given)
        for result, function, operands in builder.steps:
            values[result] = function(*[values[name] for name in operands])
        return values[output]

    model = forward
    if is_compiled:
        model = torch.compile(forward, mode="reduce-overhead", fullgraph=True, dynamic=False)
        # As a module's parameters are. Otherwise each replay of the graph would copy them first.
        for weight in builder.weights:
            torch._dynamo.mark_static_address(weight)

    def run() -> Any:
        with torch.inference_mode():
            return model(inputs)

    return bench.torch_side(run)


def compiled_model(bench: Bench, network: Network) -> Side | str:
    """With CUDA graphs; or why that cannot be had, which is no failure of opdock's."""
    try:
        side = torch_model(bench, network, is_compiled=True)
        counters = bench.torch._dynamo.utils.counters["inductor"]
        skips = counters["cudagraph_skips"]
        side.run()
    except Exception as error:
        traceback.print_exc()
        return f"torch.compile failed with {type(error).__name__}; see log.txt"
    if bench.peer_device == "cuda" and counters["cudagraph_skips"] > skips:
        return "torch.compile did without CUDA graphs; see log.txt"
    return side

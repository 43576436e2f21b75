"""The models that are timed."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from exports import exported, gpt2_inputs
from pretrained import (
    Workload,
    download_minilm,
    export_image_network,
    image,
    obtain,
    resnet,
    sentences,
)

PROMPT_TOKENS = 32


def export_mobilenet(target: Path) -> None:
    """With random weights. Its batch norms learn their statistics, so that no layer fades out."""
    import timm
    import torch

    torch.manual_seed(0)
    network = timm.create_model("mobilenetv3_small_100").train()
    with torch.no_grad():
        for _ in range(30):
            network(torch.randn(2, 3, 224, 224))
    export_image_network(network, target)


def mobilenet(folder: Path) -> Workload:
    return Workload("", obtain(folder / "mobilenetv3.onnx", export_mobilenet), image())


def minilm(folder: Path, batch: int = 1) -> Workload:
    return Workload("", obtain(folder / "minilm.onnx", download_minilm), sentences([128] * batch))


def bert(folder: Path) -> Workload:
    return Workload("", exported(folder, "bert-base", "dynamo"), sentences([128]))


def distilgpt2(folder: Path) -> Workload:
    prompt = np.random.default_rng(0).integers(1000, 30000, PROMPT_TOKENS).tolist()
    return Workload("", exported(folder, "distilgpt2", "dynamo"), gpt2_inputs(prompt, 0))


MODELS: dict[str, Callable[[Path], Workload]] = {
    "ResNet-50": lambda folder: next(resnet(50, folder)),
    "MobileNetV3-small": mobilenet,
    "MiniLM": minilm,
    "BERT-base": bert,
    "DistilGPT-2": distilgpt2,
}


def chain(folder: Path, steps: int, elements: int = 8) -> Workload:
    """Adds and multiplies by turns, each step on the result of the one before."""

    def write(target: Path) -> None:
        from onnx import TensorProto, ValueInfoProto, helper, save

        def port(name: str) -> ValueInfoProto:
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, [elements])

        nodes = [
            helper.make_node(("Add", "Mul")[i % 2], [f"x{i}", "y"], [f"x{i + 1}"])
            for i in range(steps)
        ]
        graph = helper.make_graph(nodes, "chain", [port("x0"), port("y")], [port(f"x{steps}")])
        opsets = [helper.make_opsetid("", 17)]
        save(helper.make_model(graph, opset_imports=opsets, ir_version=9), target)

    x, y = np.random.default_rng(0).uniform(0.1, 0.9, (2, elements)).astype(np.float32)
    return Workload("", obtain(folder / f"chain-{steps}-{elements}.onnx", write), {"x0": x, "y": y})

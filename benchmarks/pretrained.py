"""The pretrained models that are measured, fetched by name, and the inputs they are given."""

import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Workload:
    """A model with one set of inputs."""

    name: str
    model: Path
    inputs: Arrays


def download_minilm(target: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), target)


def export_timm(name: str, target: Path) -> None:
    import timm

    export_image_network(timm.create_model(f"hf-hub:timm/{name}", pretrained=True), target)


def export_image_network(network: Any, target: Path) -> None:
    import torch

    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, 3, 224, 224),),
        target,
        input_names=["image"],
        output_names=["logits"],
        external_data=False,
        verbose=False,
    )


def obtain(model: Path, make: Callable[[Path], None]) -> Path:
    """Makes the file unless it is there. An interrupted run leaves no partial model behind."""
    if not model.exists():
        print(f"fetching {model}", file=sys.stderr, flush=True)
        model.parent.mkdir(parents=True, exist_ok=True)
        unfinished = model.with_suffix(".partial.onnx")
        make(unfinished)
        unfinished.replace(model)
    return model


def sentences(lengths: list[int]) -> Arrays:
    """Random word pieces between [CLS] and [SEP], padded to the longest sentence."""
    random = np.random.default_rng(0)
    tokens = np.zeros((len(lengths), max(lengths)), np.int64)
    for row, length in zip(tokens, lengths, strict=True):
        row[:length] = [101, *random.integers(1000, 30000, length - 2), 102]
    return {
        "input_ids": tokens,
        "attention_mask": (tokens != 0).astype(np.int64),
        "token_type_ids": np.zeros_like(tokens),
    }


def image() -> Arrays:
    return {"image": np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)}


def minilm(folder: Path) -> Iterator[Workload]:
    model = obtain(folder / "minilm.onnx", download_minilm)
    yield Workload("MiniLM 1x16", model, sentences([16]))
    yield Workload("MiniLM 1x128", model, sentences([128]))
    yield Workload("MiniLM 4x37, padded", model, sentences([37, 20, 9, 31]))


def resnet(depth: int, folder: Path) -> Iterator[Workload]:
    model = obtain(folder / f"resnet{depth}.onnx", partial(export_timm, f"resnet{depth}.a1_in1k"))
    yield Workload(f"ResNet-{depth} 1x3x224x224", model, image())


MODELS: dict[str, Callable[[Path], Iterator[Workload]]] = {
    "minilm": minilm,
    "resnet18": partial(resnet, 18),
    "resnet50": partial(resnet, 50),
}


def workloads(folder: Path, names: list[str]) -> list[Workload]:
    return [workload for name in names for workload in MODELS[name](folder)]

"""Pretrained PyTorch networks, exported as their users would: with free extents, either way."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pretrained import Arrays, sentences

EXPORTERS = ("torchscript", "dynamo")
GPT2_PAST = [f"past_{kind}_{layer}" for layer in range(6) for kind in ("keys", "values")]


@dataclass(frozen=True)
class Network:
    """`example` is exported; `inputs` has other sizes wherever the model leaves them free."""

    load: Callable[[], Any]
    outputs: list[str]
    example: Arrays
    inputs: Arrays
    free_axes: dict[str, dict[int, str]]
    forward: Callable[[Any, dict[str, Any]], Any] | None = None


def from_transformers(kind: str, name: str) -> Callable[[], Any]:
    def load() -> Any:
        import transformers

        return getattr(transformers, kind).from_pretrained(name)

    return load


def load_resnet() -> Any:
    import timm

    return timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True)


def noise(name: str, *shape: int) -> Arrays:
    return {name: np.random.default_rng(0).standard_normal(shape, np.float32)}


def without_types(tokens: Arrays) -> Arrays:
    return {name: tokens[name] for name in ("input_ids", "attention_mask")}


def gpt2_inputs(tokens: list[int], past: int, batch: int = 1) -> Arrays:
    return {
        "input_ids": np.array([tokens] * batch),
        "attention_mask": np.ones((batch, past + len(tokens)), np.int64),
    } | {name: np.zeros((batch, 12, past, 64), np.float32) for name in GPT2_PAST}


def gpt2_forward(model: Any, given: dict[str, Any]) -> Any:
    from transformers import DynamicCache

    past = [given.pop(name) for name in GPT2_PAST]
    cache = DynamicCache()
    for layer in range(len(past) // 2):
        cache.update(past[2 * layer], past[2 * layer + 1], layer)
    logits = model(**given, past_key_values=cache, use_cache=True).logits
    return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


TEXT = {0: "batch", 1: "length"}
IMAGE = {0: "batch", 2: "height", 3: "width"}

NETWORKS = {
    "resnet18": Network(
        load_resnet,
        ["logits"],
        noise("x", 2, 3, 224, 224),
        noise("x", 1, 3, 224, 224),
        {"x": {0: "batch"}},
        lambda model, given: model(**given),
    ),
    "bert-base": Network(
        from_transformers("BertModel", "google-bert/bert-base-uncased"),
        ["last_hidden_state", "pooler_output"],
        sentences([8, 5]),
        sentences([37, 20, 9]),
        {"input_ids": TEXT, "attention_mask": TEXT, "token_type_ids": TEXT},
    ),
    "distilgpt2": Network(
        from_transformers("GPT2LMHeadModel", "distilbert/distilgpt2"),
        ["logits", *(name.replace("past", "present") for name in GPT2_PAST)],
        gpt2_inputs([464, 3290, 318], 5, 2),
        # "The history of the city begins"
        gpt2_inputs([464, 2106, 286, 262, 1748, 6140], 0),
        {"input_ids": TEXT, "attention_mask": {0: "batch", 1: "total"}}
        | {name: {0: "batch", 2: "past"} for name in GPT2_PAST},
        gpt2_forward,
    ),
    "t5-small-encoder": Network(
        from_transformers("T5EncoderModel", "google-t5/t5-small"),
        ["last_hidden_state"],
        without_types(sentences([8, 5])),
        without_types(sentences([150, 20, 9])),
        {"input_ids": TEXT, "attention_mask": TEXT},
    ),
    "dinov2-small": Network(
        from_transformers("Dinov2Model", "facebook/dinov2-small"),
        ["last_hidden_state", "pooler_output"],
        noise("pixel_values", 2, 3, 56, 70),
        noise("pixel_values", 1, 3, 224, 196),
        {"pixel_values": IMAGE},
    ),
    "detr": Network(
        from_transformers("DetrForObjectDetection", "facebook/detr-resnet-50"),
        ["logits", "pred_boxes"],
        noise("pixel_values", 2, 3, 96, 128),
        noise("pixel_values", 1, 3, 320, 416),
        {"pixel_values": IMAGE},
    ),
    "wav2vec2-base": Network(
        from_transformers("Wav2Vec2ForCTC", "facebook/wav2vec2-base-960h"),
        ["logits"],
        noise("input_values", 2, 4000),
        noise("input_values", 1, 32000),
        {"input_values": TEXT},
    ),
}


def export(network: Network, exporter: str, target: Path) -> None:
    import torch

    names = list(network.example)

    def by_name(model: Any, given: dict[str, Any]) -> Any:
        results = model(**given)
        return tuple(results[name] for name in network.outputs)

    class Flat(torch.nn.Module):  # type: ignore[misc, unused-ignore]
        def __init__(self) -> None:
            super().__init__()
            self.model = network.load()

        def forward(self, *tensors: Any) -> Any:
            return (network.forward or by_name)(self.model, dict(zip(names, tensors, strict=True)))

    options: dict[str, Any] = (
        {"dynamo": True, "dynamic_shapes": (tuple(network.free_axes[name] for name in names),)}
        if exporter == "dynamo"
        else {"dynamo": False, "dynamic_axes": network.free_axes}
    )
    example = tuple(map(torch.from_numpy, network.example.values()))
    with torch.no_grad():
        torch.onnx.export(
            Flat().eval(),
            example,
            target,
            input_names=names,
            output_names=network.outputs,
            verbose=False,
            **options,
        )


def exported(folder: Path, name: str, exporter: str) -> Path:
    """A model may be several files, so its folder gets its name only when they are all there."""
    home = folder / f"{name}-{exporter}"
    if not home.exists():
        print(f"exporting {home}", file=sys.stderr, flush=True)
        unfinished = home.with_suffix(".partial")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        export(NETWORKS[name], exporter, unfinished / "model.onnx")
        unfinished.rename(home)
    return home / "model.onnx"

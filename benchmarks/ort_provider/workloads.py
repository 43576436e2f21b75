"""The models that run through the provider, each with its inputs."""

import importlib.util
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from compressed import files, packages
from cpu.workloads import MODELS
from numpy.typing import NDArray
from pretrained import Arrays, Workload

PAST_TOKENS = 64


def noise(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def whisper(part: str, folder: Path) -> Workload:
    home = folder / "whisper-tiny"
    files.exported_by_optimum(home, "openai/whisper-tiny", "automatic-speech-recognition")
    inputs: Arrays = {"input_features": noise(1, 80, 3000)}
    if part != "encoder_model":
        inputs = {"input_ids": np.array([[50258]])}
        for layer in range(4):
            for name in ("decoder.key", "decoder.value", "encoder.key", "encoder.value"):
                length = PAST_TOKENS if name.startswith("decoder") else 1500
                inputs[f"past_key_values.{layer}.{name}"] = noise(1, 6, length, 64)
    if part == "decoder_model_merged":
        inputs["encoder_hidden_states"] = noise(1, 1500, 384)
        inputs["use_cache_branch"] = np.array([True])
    return Workload("", home / f"{part}.onnx", inputs)


def smollm(tokens: int, past: int, folder: Path) -> Workload:
    if not (folder / "smollm2-int4").exists() and not importlib.util.find_spec("onnxruntime_genai"):
        packages.install_peers()
    inputs: Arrays = {
        "input_ids": np.random.default_rng(0).integers(1000, 30000, (1, tokens)),
        "attention_mask": np.ones((1, past + tokens), np.int64),
    }
    for layer in range(30):
        for name in ("key", "value"):
            inputs[f"past_key_values.{layer}.{name}"] = noise(1, 3, past, 64)
    return Workload("", files.smollm_int4(folder), inputs)


WORKLOADS: dict[str, Callable[[Path], Workload]] = {
    "MiniLM": MODELS["MiniLM"],
    "MiniLM, int8": files.NETWORKS["MiniLM, int8"],
    "ResNet-50": MODELS["ResNet-50"],
    "ResNet-50, int8": files.NETWORKS["ResNet-50, QDQ"],
    "Whisper-tiny, encoder": partial(whisper, "encoder_model"),
    "Whisper-tiny, a token": partial(whisper, "decoder_with_past_model"),
    "Whisper-tiny, a token of the merged file": partial(whisper, "decoder_model_merged"),
    "SmolLM2, int4, a prompt of 32": partial(smollm, 32, 0),
    "SmolLM2, int4, a token": partial(smollm, 1, PAST_TOKENS),
}

"""The models, made by the tools that people use for them."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from cpu.workloads import bert, minilm, mobilenet
from pretrained import Arrays, Workload, obtain, resnet

from compressed.packages import optimum_folder

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def downloaded(repository: str, target: Path) -> Path:
    def download(file: Path) -> None:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(repository, "onnx/model_quantized.onnx"), file)

    return obtain(target, download)


def loaded(model: Path) -> Any:
    """Without the shapes of inner values, which the quantizers' own inference may contradict."""
    import onnx

    proto = onnx.load(model)
    proto.graph.ClearField("value_info")
    return proto


def quantize_dynamically(source: Path, target: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(loaded(source), target, per_channel=True)


def quantize_statically(source: Path, form: str, target: Path) -> None:
    from onnxruntime import quantization

    class Images(quantization.CalibrationDataReader):  # type: ignore[misc, unused-ignore]
        def __init__(self) -> None:
            self.left = list(
                np.random.default_rng(0).standard_normal((4, 1, 3, 224, 224), np.float32)
            )

        def get_next(self) -> Arrays | None:
            return {"image": self.left.pop()} if self.left else None

    # With signed activations, ONNX Runtime's own QOperator kernels for x86 are slow.
    activations = quantization.QuantType.QInt8 if form == "QDQ" else quantization.QuantType.QUInt8
    quantization.quantize_static(
        loaded(source),
        target,
        Images(),
        quantization.QuantFormat[form],
        per_channel=True,
        activation_type=activations,
    )


def quantize_to_int4(source: Path, accuracy_level: int, target: Path) -> None:
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(
        loaded(source), block_size=32, is_symmetric=True, accuracy_level=accuracy_level
    )
    quantizer.process()
    onnx.save(quantizer.model.model, target)


def derived(
    original: Callable[[Path], Workload], name: str, make: Callable[..., None], *settings: object
) -> Callable[[Path], Workload]:
    def workload(folder: Path) -> Workload:
        source = original(folder)
        model = obtain(folder / f"{name}.onnx", partial(make, source.model, *settings))
        return Workload("", model, source.inputs)

    return workload


def int8_minilm(folder: Path) -> Workload:
    model = downloaded("Xenova/all-MiniLM-L6-v2", folder / "minilm-int8.onnx")
    return Workload("", model, minilm(folder).inputs)


def float_resnet(depth: int, folder: Path) -> Workload:
    return next(resnet(depth, folder))


NETWORKS: dict[str, Callable[[Path], Workload]] = {
    "MiniLM, int8": int8_minilm,
    "BERT-base, int8": derived(bert, "bert-int8", quantize_dynamically),
    **{
        f"ResNet-{depth}, {form}": derived(
            partial(float_resnet, depth), f"resnet{depth}-{form}", quantize_statically, form
        )
        for depth in (18, 50)
        for form in ("QDQ", "QOperator")
    },
    "MobileNetV3-small, QDQ": derived(mobilenet, "mobilenetv3-QDQ", quantize_statically, "QDQ"),
    "MiniLM, int4": derived(minilm, "minilm-int4", quantize_to_int4, 0),
    "MiniLM, int4 by int8": derived(minilm, "minilm-int4-int8", quantize_to_int4, 4),
}


def exported(home: Path, command: list[str], packages: Path | None = None) -> Path:
    """Runs a module of Python, whose last argument is a folder to fill. Gives its model."""
    if not home.exists():
        print(f"exporting {home}", file=sys.stderr, flush=True)
        unfinished = home.with_suffix(".partial")
        shutil.rmtree(unfinished, ignore_errors=True)
        environment = os.environ | ({"PYTHONPATH": str(packages)} if packages else {})
        subprocess.run(
            [sys.executable, "-m", *command, unfinished],
            env=environment,
            stdout=sys.stderr,
            check=True,
        )
        unfinished.rename(home)
    return home / "model.onnx"


def smollm_int4(folder: Path) -> Path:
    with tempfile.TemporaryDirectory() as cache:
        builder = ["onnxruntime_genai.models.builder", "-m", SMOLLM, "-p", "int4", "-e", "cpu"]
        options = ["--extra_options", "hf_token=false", "-c", cache, "-o"]
        return exported(folder / "smollm2-int4", builder + options)


def exported_by_optimum(home: Path, model: str, task: str, *options: str) -> Path:
    # The module optimum.exporters.onnx accepts --dtype too, but ignores it.
    command = ["optimum.commands.optimum_cli", "export", "onnx", "-m", model, *options]
    command += ["--task", f"{task}-with-past"]
    return exported(home, command, None if home.exists() else optimum_folder(home.parent))


def smollm_f32(folder: Path) -> Path:
    return exported_by_optimum(folder / "smollm2-optimum", SMOLLM, "text-generation")


def smollm_f16(folder: Path) -> Path:
    home = folder / "smollm2-optimum-f16"
    return exported_by_optimum(home, SMOLLM, "text-generation", "--dtype", "fp16")


def write_gguf(target: Path) -> None:
    """In f32 and without a tokenizer, since the benchmarks give token ids."""
    import gguf
    import transformers

    network = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM).float()
    config = network.config
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    half = config.hidden_size // config.num_attention_heads // 2
    for name, parameter in network.named_parameters():
        values = parameter.detach().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp turns neighbouring elements of a head, and transformers its two halves.
            values = (
                values.reshape(-1, 2, half, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            )
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def smollm_gguf(folder: Path) -> Path:
    def quantize(target: Path) -> None:
        import ctypes

        import llama_cpp

        options = llama_cpp.llama_model_quantize_default_params()
        options.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
        with tempfile.TemporaryDirectory() as scratch:
            write_gguf(whole := Path(scratch) / "f32.gguf")
            if llama_cpp.llama_model_quantize(bytes(whole), bytes(target), ctypes.byref(options)):
                raise RuntimeError("llama.cpp could not quantize the model")

    return obtain(folder / "smollm2-Q4_0.gguf", quantize)


def kokoro(folder: Path) -> Path:
    return downloaded("onnx-community/Kokoro-82M-v1.0-ONNX", folder / "kokoro-int8.onnx")

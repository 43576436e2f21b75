"""Whole models, as ONNX Runtime's optimisers and quantizers save them."""

import functools
import re

import numpy as np
import onnx
import onnxruntime
import pytest
import quantized_models
from graph_writer import GraphWriter
from onnx import TensorProto
from onnx_models import assert_same, ints, model_of, node, onnxruntime_results
from onnxruntime import GraphOptimizationLevel as Level
from quantized_models import IMAGES, U8, check_quantized_result, written_by

TEXT = {
    "ids": ints([3, 9, 0, 7, 2], [5, 1, 1, 0, 0]),
    "segments": ints([0, 0, 1, 1, 1], [0, 1, 1, 0, 0]),
    "mask": ints([1, 1, 1, 1, 1], [1, 1, 1, 0, 0]),
}


def encoder():
    """One layer of BERT, as PyTorch exports it for opset 12."""
    g = GraphWriter()
    ids, segments, mask = (g.input(name, "i8", ["batch", "length"]) for name in TEXT)

    def norm(x):
        centred = g.Sub(x, g.ReduceMean(x, axes=[-1]))
        deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), axes=[-1]), 1e-12))
        return g.Add(
            g.Mul(g.Div(centred, deviation), np.linspace(0.5, 2, 32, dtype="f4")), g.weight(32)
        )

    def linear(x, terms=32, columns=32):
        return g.Add(g.MatMul(x, g.weight(terms, columns)), g.weight(columns))

    def heads(x, order):
        return g.Transpose(g.Reshape(linear(x), ints(0, 0, 2, 16)), perm=order)

    length = g.Unsqueeze(g.Gather(g.Shape(ids), np.int64(1)), axes=[0])
    positions = g.Slice(np.arange(8)[None], ints(0), length, ints(1), ints(1))
    x = g.Add(g.Gather(g.weight(10, 32), ids), g.Gather(g.weight(2, 32), segments))
    x = norm(g.Add(x, g.Gather(g.weight(8, 32), positions)))
    seen = g.Cast(g.Unsqueeze(g.Unsqueeze(mask, axes=[1]), axes=[2]), to=TensorProto.FLOAT)
    scores = g.Div(g.MatMul(heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1])), 4.0)
    weights = g.Softmax(g.Add(scores, g.Mul(g.Sub(1.0, seen), -10000.0)), axis=3)
    attended = g.Transpose(g.MatMul(weights, heads(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
    x = norm(g.Add(linear(g.Reshape(attended, ints(0, 0, 32))), x))
    wide = linear(x, columns=64)
    wide = g.Mul(g.Mul(wide, g.Add(g.Erf(g.Div(wide, 2**0.5)), 1.0)), 0.5)
    x = norm(g.Add(linear(wide, terms=64), x))
    pooled = g.Gemm(g.Gather(x, np.int64(0), axis=1), g.weight(32, 32), g.weight(32))
    return g.model(opset=12, y=g.Identity(x), pooled=g.Tanh(pooled))


def residual_network():
    g = GraphWriter()

    def conv(x, channels=16):
        return g.Conv(x, g.weight(16, channels, 3, 3), g.weight(16), pads=[1] * 4)

    x = g.Clip(conv(g.input("x", "f4", ["batch", 3, 12, 12]), 3), 0.0, 6.0)
    x = g.Relu(g.Add(conv(g.HardSwish(conv(x))), x))
    x = g.Flatten(g.GlobalAveragePool(g.LeakyRelu(conv(x), alpha=0.2)))
    return g.model(y=g.Relu(g.Gemm(x, g.weight(10, 16), g.weight(10), transB=1)))


def save(model, file, level):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(file)
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # That pass, which only x86 has, writes the domain com.microsoft.nchwc.
    without = ["NchwcTransformer"]
    onnxruntime.InferenceSession(model.SerializeToString(), options, disabled_optimizers=without)


def saved_at(level, model):
    return written_by(lambda file: save(model, file, level))


def by_transformer_tool():
    from onnxruntime.transformers import optimizer

    return optimizer.optimize_by_fusion(encoder(), "bert", num_heads=2, hidden_size=32).model


def fused_and_quantized():
    # Shape inference cannot see through the fused nodes.
    options = {"DefaultTensorType": TensorProto.FLOAT}
    return quantized_models.dynamic(
        by_transformer_tool, TEXT, weight_type=U8, extra_options=options
    )[0]


def quantized_network():
    return quantized_models.quantized_model("qdq-by-tensor")[0]


# For each: how it is made, its inputs, nodes that it must have, and kernels that must serve it.
OPTIMISED = {
    "encoder-basic": (
        lambda: saved_at(Level.ORT_ENABLE_BASIC, encoder()),
        TEXT,
        "Softmax",
        "fused_attention fused_matmul",
    ),
    "encoder-extended": (
        lambda: saved_at(Level.ORT_ENABLE_EXTENDED, encoder()),
        TEXT,
        "Attention BiasGelu FusedGemm LayerNormalization",
        "attention fused_matmul layer_norm",
    ),
    "encoder-all": (
        lambda: saved_at(Level.ORT_ENABLE_ALL, encoder()),
        TEXT,
        "Attention",
        "attention fused_matmul layer_norm",
    ),
    "encoder-tool": (
        by_transformer_tool,
        TEXT,
        "Attention BiasGelu EmbedLayerNormalization SkipLayerNormalization",
        "attention fused_matmul layer_norm",
    ),
    "encoder-quantized": (
        fused_and_quantized,
        TEXT,
        "QAttention QEmbedLayerNormalization",
        "attention scaled_matmul",
    ),
    "network-extended": (
        lambda: saved_at(Level.ORT_ENABLE_EXTENDED, residual_network()),
        IMAGES,
        "FusedConv FusedGemm",
        "fused_conv fused_matmul",
    ),
    "network-all": (
        lambda: saved_at(Level.ORT_ENABLE_ALL, residual_network()),
        IMAGES,
        "FusedConv FusedGemm",
        "fused_conv fused_matmul",
    ),
    "network-quantized": (
        lambda: saved_at(Level.ORT_ENABLE_ALL, quantized_network()),
        IMAGES,
        "NhwcMaxPool QLinearConv",
        "quantized_conv",
    ),
}


@functools.cache
def optimised(kind):
    make, inputs, nodes, _ = OPTIMISED[kind]
    model = make()
    assert set(nodes.split()) <= {each.op_type for each in model.graph.node}
    # The tool for transformers narrows the inputs to i32.
    types = {each.name: each.type.tensor_type.elem_type for each in model.graph.input}
    inputs = {
        name: values.astype(onnx.helper.tensor_dtype_to_np_dtype(types[name]))
        for name, values in inputs.items()
    }
    return model, inputs, onnxruntime_results(model, inputs)


@pytest.mark.parametrize("kind", OPTIMISED)
def test_an_optimised_model_gives_the_same_results(run, any_device, kind):
    model, inputs, wanted = optimised(kind)
    results = run(model, inputs, any_device)
    if kind.endswith("quantized"):
        check_quantized_result(results[0], wanted[0])
    else:
        assert_same(results, wanted)


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
@pytest.mark.parametrize("kind", OPTIMISED)
def test_fused_kernels_serve_an_optimised_model(opdock, tmp_path, device, kind):
    model, inputs, _ = optimised(kind)
    onnx.save(model, tmp_path / "model.onnx")
    arguments = []
    for name, values in inputs.items():
        np.save(tmp_path / f"{name}.npy", values)
        arguments += ["--input", f"{name}={tmp_path / name}.npy"]
    text = opdock(
        "run", tmp_path / "model.onnx", *arguments, "--device", device, "--explain"
    ).stdout
    served = set(re.findall(r"^(\w+) +cpu\S* +(?:kernel|adapted)", text, re.MULTILINE))
    assert set(OPTIMISED[kind][3].split()) <= served, text
    assert not served & {"softmax", "gelu", "relu", "minimum", "hard_swish", "hard_sigmoid"}, text


def test_a_file_in_the_ort_format_says_what_to_use(refusal, tmp_path):
    save(residual_network(), tmp_path / "model.ort", Level.ORT_ENABLE_BASIC)
    text = refusal((tmp_path / "model.ort").read_bytes())
    assert "ONNX Runtime's own format (.ort); use the .onnx file" in text


@pytest.mark.parametrize(
    ("domain", "kind", "advice"),
    [
        ("com.microsoft.nchwc", "ReorderInput", "set to ORT_ENABLE_EXTENDED"),
        ("com.ms.internal.nhwc", "GlobalMaxPool", "set to ORT_ENABLE_EXTENDED"),
        ("com.microsoft", "QOrderedGelu", "export the model again with standard operators"),
    ],
)
def test_other_nodes_of_onnx_runtime_say_how_to_export_again(refusal, domain, kind, advice):
    text = refusal(model_of([node(kind, ["x"], ["y"], domain=domain)], IMAGES), IMAGES)
    assert f"{domain}::{kind}, in node" in text
    assert advice in text
    assert "plugin" not in text.lower()

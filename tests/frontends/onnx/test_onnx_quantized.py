"""Quantized files as ONNX Runtime's tools write them, and the kernels that they reach."""

import numpy as np
import pytest
from graph_writer import GraphWriter
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator
from quantized_models import MAKERS, check_quantized_result, quantized_model

RANDOM = np.random.default_rng(0)
FLOAT_PRODUCTS = {"conv", "fused_conv", "matmul", "fused_matmul", "gemm"}


@pytest.mark.parametrize("kind", MAKERS)
def test_results_are_onnx_runtimes(run, any_device, kind):
    model, inputs, wanted = quantized_model(kind)
    check_quantized_result(run(model, inputs, any_device)[0], wanted)


@pytest.mark.parametrize(
    ("kind", "products"),
    [
        ("qdq-by-channel", ["quantized_conv"] * 3 + ["quantized_matmul"]),
        ("qdq-by-tensor", ["quantized_conv"] * 3 + ["quantized_matmul"]),
        ("qdq-symmetric", ["quantized_conv"] * 3 + ["quantized_matmul"]),
        ("qdq-products", ["quantized_matmul"] * 2),
        ("qdq-int4", ["block_matmul"] * 2),
        ("qdq-uint4", ["block_matmul"] * 2),
        ("qoperator", ["quantized_conv"] * 3 + ["quantized_matmul"]),
        ("qoperator-products", ["quantized_matmul"] * 2),
        ("dynamic", ["scaled_matmul"] * 2),
        ("dynamic-convolutions", ["int_conv"] * 3 + ["scaled_matmul"]),
        ("int4", ["block_matmul"] * 2),
        ("int4-by-int8", ["block_matmul_int8"] * 2),
    ],
)
def test_every_product_stays_quantized(kernels_of, kind, products):
    kernels = kernels_of(*quantized_model(kind)[:2])
    assert [name for name in kernels if name in FLOAT_PRODUCTS or name in products] == products


def integers(dtype, *shape):
    """With the ends of the range often, which would saturate a sum of two products in 16 bits."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.clip(RANDOM.integers(low - 200, high + 200, shape), low, high).astype(dtype)


@pytest.mark.parametrize("first", [np.uint8, np.int8])
@pytest.mark.parametrize("second", [np.uint8, np.int8])
def test_integer_results_equal_the_reference(run, any_device, first, second):
    g = GraphWriter()
    inputs = {"a": integers(first, 2, 7, 70), "x": integers(first, 2, 6, 7, 5)}
    for name, array in inputs.items():
        g.input(name, first, array.shape)
    zero = integers(first)
    window = {"pads": [1, 0, 2, 1], "strides": [2, 1]}
    model = g.model(
        dtype="i4",
        by_column=g.MatMulInteger("a", integers(second, 70, 19), zero, integers(second, 19)),
        batched=g.MatMulInteger("a", integers(second, 2, 70, 3)),
        dense=g.ConvInteger("x", integers(second, 5, 6, 3, 2), zero, integers(second), **window),
        grouped=g.ConvInteger("x", integers(second, 4, 3, 3, 3), zero, group=2, **window),
        depthwise=g.ConvInteger(
            "x", integers(second, 6, 1, 3, 3), zero, integers(second), group=6, **window
        ),
    )
    for found, wanted in zip(
        run(model, inputs, any_device), ReferenceEvaluator(model).run(None, inputs), strict=True
    ):
        np.testing.assert_array_equal(found, wanted, strict=True)


NARROW = {
    "INT4": (-8, 8),
    "UINT4": (0, 16),
    "INT2": (-2, 2),
    "UINT2": (0, 4),
    "INT8": (-128, 128),
    "UINT8": (0, 256),
}


def narrow(g, kind, *shape):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, kind))
    return g.constant(RANDOM.integers(*NARROW[kind], shape).astype(dtype))


@pytest.mark.parametrize("kind", NARROW)
@pytest.mark.parametrize(
    ("shape", "of_scales", "attributes"),
    [
        ((64, 21), (2, 21), {"axis": 0, "block_size": 32}),
        ((75, 21), (5, 21), {"axis": 0, "block_size": 16}),
        ((21, 64), (21, 4), {"axis": 1, "block_size": 16}),
        ((64, 21), (21,), {"axis": 1}),
        ((21, 64), (21,), {"axis": 0}),
        ((64, 21), (), {}),
    ],
)
def test_a_quantized_weight_is_multiplied_as_it_is_stored(
    run, kernels_of, kind, shape, of_scales, attributes
):
    g = GraphWriter()
    terms = max(shape)
    inputs = {"x": RANDOM.standard_normal((3, terms), np.float32)}
    scales = np.asarray(RANDOM.uniform(0.01, 0.1, of_scales), "f4")
    weight = g.DequantizeLinear(
        narrow(g, kind, *shape), scales, narrow(g, kind, *of_scales), **attributes
    )
    product = g.Gemm(
        g.input("x", "f4", [3, terms]), weight, g.weight(21), transB=int(shape[0] == 21)
    )
    model = g.model(y=g.Relu(product), opset=25)
    [wanted] = ReferenceEvaluator(model).run(None, inputs)
    np.testing.assert_allclose(run(model, inputs, "cpu")[0], wanted, rtol=1e-4, atol=1e-4)
    assert [name for name in kernels_of(model, inputs) if name != "pad"] == ["block_matmul"]


@pytest.mark.parametrize("kind", ["INT4", "UINT4", "INT2", "UINT2"])
def test_activations_are_held_to_a_narrow_range(run, device, kind):
    g = GraphWriter()
    inputs = {"x": np.linspace(-12, 12, 45, dtype="f4").reshape(3, 15)}
    zero = narrow(g, kind, 3)
    scales = np.array([1, 0.5, 2], "f4")
    steps = g.QuantizeLinear(g.input("x", "f4", [3, 15]), scales, zero, axis=0)
    model = g.model(y=g.DequantizeLinear(steps, scales, zero, axis=0), opset=25)
    np.testing.assert_array_equal(
        run(model, inputs, device)[0], ReferenceEvaluator(model).run(None, inputs)[0]
    )


@pytest.mark.parametrize("whole", [False, True])
def test_weights_of_halves_are_not_widened(run, kernels_of, whole):
    """The model computes in halves too, or casts each weight."""
    g = GraphWriter()
    dtype = "f2" if whole else "f4"
    inputs = {"x": RANDOM.standard_normal((5, 40)).astype(dtype)}
    weight = (RANDOM.standard_normal((24, 40)) / 6).astype("f2")
    stored = weight if whole else g.Cast(weight, to=TensorProto.FLOAT)
    model = g.model(y=g.Relu(g.Gemm(g.input("x", dtype, [5, 40]), stored, transB=1)), dtype=dtype)
    wanted = np.maximum(inputs["x"].astype("f8") @ weight.T.astype("f8"), 0)
    np.testing.assert_allclose(
        run(model, inputs, "cpu")[0], wanted, rtol=np.finfo(dtype).eps, atol=1e-5
    )
    assert [name for name in kernels_of(model, inputs) if "matmul" in name] == ["widening_matmul"]


@pytest.mark.parametrize("odd_one", [None, 0, 300 * 256 - 1])
def test_a_matrix_that_bf16_holds_exactly_is_kept_in_it(run, kernels_of, any_device, odd_one):
    """One element with a low bit keeps it in f32, wherever it lies."""
    bits = RANDOM.standard_normal((300, 256), np.float32).view("u4") & 0xFFFF0000
    if odd_one is not None:
        bits.flat[odd_one] |= 1
    table = bits.view("f4")
    g = GraphWriter()
    stored = g.constant(table)
    rows = g.Gather(stored, g.input("ids", "i8", [3]))
    model = g.model(rows=rows, y=g.Gemm(rows, stored, transB=1), whole=g.Identity(stored))
    inputs = {"ids": np.array([0, 299, 7])}
    found = run(model, inputs, any_device)
    np.testing.assert_array_equal(found[0], table[inputs["ids"]])
    np.testing.assert_allclose(found[1], table[inputs["ids"]] @ table.T, rtol=1e-4, atol=1e-4)
    np.testing.assert_array_equal(found[2], table)
    assert ("widening_matmul" in kernels_of(model, inputs)) == (odd_one is None)

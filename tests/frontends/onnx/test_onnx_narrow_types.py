"""Floats of 8 bits or fewer and integers of under 8, against ml_dtypes and the onnx package."""

import numpy as np
import pytest
from graph_writer import GraphWriter
from ml_dtypes import finfo
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_models import assert_same, floats

FLOATS = [
    name for name, _ in TensorProto.DataType.items() if name[:6] in ("FLOAT8", "FLOAT6", "FLOAT4")
]
SIGNED_FLOATS = [name for name in FLOATS if name != "FLOAT8E8M0"]
E4M3, E5M2, E8M0 = TensorProto.FLOAT8E4M3FN, TensorProto.FLOAT8E5M2, TensorProto.FLOAT8E8M0


def dtype_of(kind):
    return helper.tensor_dtype_to_np_dtype(getattr(TensorProto, kind))


def every_value(kind):
    return np.arange(2 ** finfo(dtype_of(kind)).bits, dtype=np.uint8).view(dtype_of(kind))


def giving(g, *values):
    return g.model({f"y{i}": value for i, value in enumerate(values)}, 28, None)


def near_each_boundary(kind, dtype):
    """Each value and each tie, also beyond the largest, with their neighbours and negatives."""
    values = np.unique(np.abs(every_value(kind).astype("f8")))
    values = values[np.isfinite(values)]
    values = np.append(values, 2 * values[-1] - values[-2])
    points = np.concatenate([values, (values[1:] + values[:-1]) / 2, [np.inf]]).astype(dtype)
    points = np.concatenate([points, np.nextafter(points, 0), np.nextafter(points, np.inf)])
    return np.concatenate([points, -points])


def test_every_code_is_decoded(run, any_device):
    g = GraphWriter()
    values, inputs, wanted = [], {}, []
    for kind in FLOATS:
        # The odd count leaves a part of the last byte free.
        stored = np.append(every_value(kind), every_value(kind)[-2:-1])
        inputs[kind] = stored.view(np.uint8)
        listed = helper.make_tensor(kind + "-listed", getattr(TensorProto, kind), [0], [])
        listed.dims[0] = len(stored)
        is_packed = kind == "FLOAT4E2M1"
        listed.int32_data[:] = (
            numpy_helper.from_array(stored).raw_data if is_packed else inputs[kind].tolist()
        )
        for source in (g.input(kind, stored.dtype, stored.shape), stored, g.Constant(value=listed)):
            values.append(g.Cast(source, to=TensorProto.FLOAT))
            wanted.append(stored.astype("f4"))
    for found, expected in zip(run(giving(g, *values), inputs, any_device), wanted, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
        assert np.array_equal(np.signbit(found[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_casts_round_once_to_even_and_saturate(run, any_device):
    g = GraphWriter()
    values, inputs, wanted = [], {}, []
    for kind in SIGNED_FLOATS:
        largest = float(finfo(dtype_of(kind)).max)
        for dtype in ("f2", "f4", "f8"):
            x = inputs[kind + dtype] = np.append(near_each_boundary(kind, dtype), np.nan).astype(
                dtype
            )
            source = g.input(kind + dtype, dtype, x.shape)
            for saturate in (0, 1):
                values.append(g.Cast(source, to=getattr(TensorProto, kind), saturate=saturate))
                bounded = np.clip(x, -largest, largest) if saturate else x
                wanted.append(bounded.astype(dtype_of(kind)).view(np.uint8))
    assert_same(run(giving(g, *values), inputs, any_device), wanted)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_casts_to_powers_of_two_round_as_asked(run, device, dtype):
    g = GraphWriter()
    x = np.append(np.abs(near_each_boundary("FLOAT8E8M0", dtype)), [0, np.nan]).astype(dtype)
    source = g.input("x", dtype, x.shape)
    # Beyond the range, the standard's text differs from its evaluator.
    bounded = np.clip(x, 2.0**-127, 2.0**127)
    values, wanted = [], []
    for mode in ("up", "down", "nearest"):
        codes = numpy_helper.to_float8e8m0(bounded, round_mode=mode).view(np.uint8)
        values += [g.Cast(source, to=E8M0, round_mode=mode, saturate=on) for on in (1, 0)]
        wanted += [codes, np.where(x == bounded, codes, np.uint8(255))]
    assert_same(run(giving(g, *values), {"x": x}, device), wanted)


def test_narrow_integers_wrap_and_keep_their_bits(run, device):
    g = GraphWriter()
    x = np.arange(-20, 20, dtype=np.int32)
    nibbles = g.Cast(g.input("x", "i4", [40]), to=TensorProto.INT4)
    as_floats = g.Cast(g.BitCast(nibbles, to=TensorProto.FLOAT4E2M1), to=TensorProto.FLOAT)
    unsigned = g.BitCast(nibbles, to=TensorProto.UINT4)
    model = giving(g, nibbles, unsigned, g.BitCast(unsigned, to=TensorProto.INT4), as_floats)
    signed, low_bits = ((x + 8) % 16 - 8).astype("i1"), (x % 16).astype("u1")
    wanted = [signed, low_bits, signed, low_bits.view(dtype_of("FLOAT4E2M1")).astype("f4")]
    assert_same(run(model, {"x": x}, device), wanted)


def test_a_type_follows_its_values_through_views_branches_and_loops(run, device):
    g = GraphWriter()
    x = np.array([[0.5, -448, np.nan], [3, 2**-9, 20]], dtype_of("FLOAT8E4M3FN"))
    moved = g.Pad(g.Transpose(g.input("x", x.dtype, x.shape)), np.int64([0, 0, 1, 0]))
    branch, body = GraphWriter("branch"), GraphWriter("body")
    taken = branch.graph({"taken": branch.Identity(moved)}, x.dtype)
    chosen = g.If(g.input("c", bool, []), then_branch=taken, else_branch=taken)
    body.input("round", "i8", [])
    goes_on = body.Identity(body.input("goes_on", bool, []))
    carried = body.input("carried", x.dtype, [4, 2])
    halved = body.CastLike(body.Mul(body.Cast(carried, to=TensorProto.FLOAT), 0.5), moved)
    rounds = body.graph({"next": goes_on, "halved": halved, "row": body.Identity(carried)}, None)
    last, rows = g.Loop(np.int64(2), None, chosen, body=rounds, outputs=2)
    model = giving(g, g.Cast(last, to=TensorProto.FLOAT), g.IsNaN(rows))

    padded = np.pad(x.T.astype("f4"), [(0, 1), (0, 0)])
    wanted = [(padded / 4).astype(x.dtype).astype("f4"), np.isnan([padded] * 2)]
    assert_same(run(model, {"x": x.view(np.uint8), "c": np.array(True)}, device), wanted, (0, 0))


@pytest.mark.parametrize(
    ("kind", "scales", "kernel"),
    [
        ("FLOAT4E2M1", "f4", "block_matmul"),
        ("FLOAT4E2M1", "FLOAT8E8M0", "block_matmul"),
        ("FLOAT4E2M1", "FLOAT8E4M3FN", "block_matmul"),
        ("FLOAT6E2M3", "FLOAT8E8M0", "block_matmul"),
        ("FLOAT6E3M2", "FLOAT8E8M0", "widening_matmul"),
        ("FLOAT8E4M3FN", "FLOAT8E8M0", "widening_matmul"),
        ("FLOAT8E5M2", None, "widening_matmul"),
        ("FLOAT8E4M3FN", "f4", "matmul"),
    ],
)
def test_a_weight_stays_as_small_as_a_kernel_can_read(run, kernels_of, kind, scales, kernel):
    g = GraphWriter()
    # Only a large weight shows whether a step was computed too soon.
    stored = (floats(64, 2100) * 2).astype(dtype_of(kind))
    factors = g.random.uniform(0.01, 0.2, (2, 2100)).astype("f4")
    if scales in FLOATS:
        factors = factors.astype(dtype_of(scales))
    if scales == "FLOAT8E4M3FN":
        # As in NVFP4, the scales are themselves quantized.
        factors = g.DequantizeLinear(factors, 0.3)
    blocks = {"axis": 0, "block_size": 32, "output_dtype": TensorProto.FLOAT}
    if scales is None:
        weight = g.Cast(stored, to=TensorProto.FLOAT)
    else:
        weight = g.DequantizeLinear(stored, factors, **blocks)
    model = giving(g, g.MatMul(g.input("x", "f4", [3, 64]), weight))
    inputs = {"x": floats(3, 64)}
    wanted = ReferenceEvaluator(model).run(None, inputs)
    assert_same(run(model, inputs, "cpu"), wanted, (1e-4, 1e-4))
    assert kernels_of(model, inputs) == [kernel]


def test_activations_pass_through_narrow_floats(run, any_device):
    g = GraphWriter()
    inputs = {"x": floats(3, 50) * np.float32([[0.01], [3], [30000]])}
    x = g.input("x", "f4", [3, 50])
    scales = np.float32([0.5, 2, 0.25])
    values = []
    for kind in SIGNED_FLOATS:
        zero = np.array([0, 0, 0] if "FLOAT6" not in kind else [0, 1, -2], dtype_of(kind))
        for saturate in (0, 1):
            codes = g.QuantizeLinear(x, scales, zero, axis=0, saturate=saturate)
            values.append(g.DequantizeLinear(codes, scales, zero, axis=0))
    model = giving(g, *values)
    wanted = ReferenceEvaluator(model).run(None, inputs)
    assert_same(run(model, inputs, any_device), wanted, (0, 0))


def branches_that_differ(g, x):
    def branch(to):
        inner = GraphWriter(f"to{to}")
        return inner.graph({f"given{to}": inner.Cast(x, to=to)}, None)

    return g.If(np.array(True), then_branch=branch(E4M3), else_branch=branch(E5M2))


@pytest.mark.parametrize(
    ("write", "problem"),
    [
        (lambda g, x: g.Neg(g.Identity(x)), "float8e4m3fn is not supported for its input"),
        (lambda g, x: g.Abs(g.Cast(x, to=TensorProto.INT4)), "int4 is not supported for its input"),
        (lambda g, x: g.DequantizeLinear(x, 1.0, np.uint8(0)), "float8e4m3fn and a wider type"),
        (lambda g, x: g.QuantizeLinear(1.0, 1.0, x, output_dtype=E5M2), "must have one type"),
        (lambda g, x: g.DequantizeLinear(x, g.Cast(1.0, to=E8M0)), "it needs output_dtype"),
        (lambda g, x: g.BitCast(x, to=TensorProto.INT4), "int4 has 4 bits"),
        (lambda g, x: g.Cast(x, to=E8M0, round_mode="even"), "must be up, down or nearest"),
        (branches_that_differ, "must have one type, but have float8e4m3fn and float8e5m2"),
    ],
)
def test_codes_are_never_taken_for_something_else(write, problem, refusal):
    g = GraphWriter()
    x = g.input("x", dtype_of("FLOAT8E4M3FN"), [])
    assert problem in refusal(giving(g, write(g, x)), {"x": np.uint8(1)})


def test_an_output_must_have_its_declared_narrow_type(refusal):
    g = GraphWriter()
    model = g.model(y=g.Cast(1.0, to=E4M3), dtype="u1")
    assert "declares 'y' as a wider type, but it has float8e4m3fn" in refusal(model)


@pytest.mark.parametrize(
    ("kind", "given", "problem"),
    [
        ("INT4", np.int8([-8, 15]), "holds 15, but each byte must be one int4, from -8 to 7"),
        ("FLOAT4E2M1", np.uint8([200, 0]), "holds 200"),
        ("FLOAT8E5M2", np.float32([1.5, 2]), "x: float8e5m2 in u8[2]"),
    ],
)
def test_an_input_must_hold_codes_of_its_type(kind, given, problem, refusal):
    g = GraphWriter()
    model = giving(g, g.Cast(g.input("x", dtype_of(kind), [2]), to=TensorProto.FLOAT))
    assert problem in refusal(model, {"x": given})

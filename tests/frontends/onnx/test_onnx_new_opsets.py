"""What opsets 27 to 29 bring, at the sizes and corners that the standard's node tests leave out."""

import numpy as np
import pytest
from graph_writer import GraphWriter
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from onnx_models import I32, Weight, X, assert_same, case, floats, ints

f32 = np.float32
WITH_CODEBOOKS = ["iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s"]


class Calls(GraphWriter):
    """Many nodes in one model. An array that `given` wraps is an input."""

    def __init__(self):
        super().__init__()
        self.arrays = {}

    def given(self, array):
        name = f"x{len(self.arrays)}"
        self.arrays[name] = array
        return self.input(name, array.dtype, array.shape)

    def giving(self, values):
        return self.model({f"y{i}": value for i, value in enumerate(values)}, 29, None)


def evaluated(model, inputs):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, inputs)


def number(value):
    return Weight(np.array(value))


def linear_attention(g, rule, tokens, decay_width=1, outputs=2, queries=2, values=0):
    """With two key heads, whose keys are much alike: that is the hard case for a chunk."""
    states = values or 2
    keys = 1 + 0.3 * floats(2, tokens, 2, 4)
    keys /= np.linalg.norm(keys, axis=-1, keepdims=True)
    decay = -np.abs(floats(2, tokens, states * decay_width)) / 20
    decay[0, 3], decay[1, 5] = -np.inf, -1e6
    arrays = [
        floats(2, tokens, queries * 4),
        keys.reshape(2, tokens, 8),
        floats(2, tokens, states * 3),
        floats(2, states, 4, 3),
        decay if "gated" in rule else None,
        g.random.uniform(0.5, 1, (2, tokens, states)).astype(f32) if "delta" in rule else None,
    ]
    return g.LinearAttention(
        *(None if array is None else g.given(array) for array in arrays),
        outputs=outputs,
        update_rule=rule,
        q_num_heads=queries,
        kv_num_heads=2,
        v_num_heads=values,
    )


def test_linear_attention_in_chunks_follows_the_recurrence(run, device):
    g = Calls()
    model = g.giving(
        linear_attention(g, "linear", 70)
        + linear_attention(g, "delta", 129)
        + linear_attention(g, "gated", 70, queries=6)
        + linear_attention(g, "gated", 37, decay_width=4)
        + linear_attention(g, "gated_delta", 133, values=6)
        + linear_attention(g, "gated_delta", 70, decay_width=4, queries=4)
        + linear_attention(g, "gated_delta", 7, decay_width=4, outputs=3)
    )
    assert_same(run(model, g.arrays, device), evaluated(model, g.arrays), (1e-4, 1e-4))


def test_grouped_products_are_right_for_any_routing(run, any_device):
    g = Calls()
    x, weights, bias = floats(23, 6), floats(5, 6, 4), floats(5, 4)
    routings = [
        g.random.integers(0, 5, (23, 3)),
        np.full((23, 2), 4),
        # Each group but the last spills one selection into a second tile.
        np.repeat(np.arange(5), [6, 6, 6, 4, 1])[::-1].reshape(23, 1).astype(np.int32),
    ]
    turned = weights.swapaxes(1, 2)
    model = g.giving(
        [g.GroupedMatMul(g.given(x), weights, g.given(groups), bias) for groups in routings]
        + [g.GroupedMatMul(g.given(x), turned, g.given(routings[0]), bias, transB=1)]
    )
    wanted = [
        np.einsum("mk,mskn->msn", x, weights[groups]) + bias[groups]
        for groups in [*routings, routings[0]]
    ]
    assert_same(run(model, g.arrays, any_device), wanted)


@pytest.mark.parametrize("is_stored", [False, True])
def test_each_gguf_format_is_decoded_exactly(run, device, is_stored):
    g = Calls()
    values = []
    for name, kind in GGUF_FORMATS.items():
        if name.removeprefix("gguf:") in WITH_CODEBOOKS:
            continue
        elements, size = GGUF_BLOCK_SIZES[kind]
        data = g.random.integers(0, 256, 6 * size, np.uint8)
        for dtype in (TensorProto.FLOAT, TensorProto.FLOAT16):
            source = data if is_stored else g.given(data)
            values.append(
                g.DequantizePacked(source, format=name, shape=[3, 2 * elements], output_dtype=dtype)
            )
    assert len(values) == 40
    model = g.giving(values)
    assert_same(run(model, g.arrays, device), evaluated(model, g.arrays), (0, 0))


@pytest.mark.parametrize("name", ["gguf:q4_0", "gguf:q8_0", "gguf:q6_k", "gguf:iq4_nl"])
def test_a_product_reads_a_gguf_weight_in_blocks(run, kernels_of, name):
    g = Calls()
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    # Such bytes make a small and finite scale wherever they lie.
    data = g.random.integers(0, 24, 7 * 512 // elements * size, np.uint8)
    x = g.given(floats(3, 512))
    [few] = evaluated(
        g.giving([g.Gemm(x, g.DequantizePacked(data, format=name, shape=[7, 512]), transB=1)]),
        g.arrays,
    )
    # Only a large weight shows whether a step was computed too soon. This one has two pieces.
    g = Calls()
    weight = g.DequantizePacked(np.tile(data, 300), format=name, shape=[2100, 512])
    model = g.giving([g.Gemm(g.given(floats(3, 512)), weight, transB=1)])
    assert_same(run(model, g.arrays, "cpu"), [np.tile(few, 300)], (1e-4, 1e-4))
    assert kernels_of(model, g.arrays) == ["block_matmul"]


def test_codes_of_every_width_are_packed_and_unpacked(run, device):
    g = Calls()
    groups = [(3, 5), (5, 3), (6, 6), (7, 9), (3, 39), (2, 62), (255, 7), (256, 2), (11, 1)]
    forms = [{"bits": bits} for bits in range(1, 9)]
    forms += [{"radix": radix, "group_size": size} for radix, size in groups]
    values = []
    for form in forms:
        codes = g.random.integers(0, form.get("radix") or 2 ** form["bits"], (2, 131, 3), np.uint8)
        for words in (TensorProto.UINT8, TensorProto.UINT32):
            packed = g.Pack(g.given(codes), axis=1, output_type=words, **form)
            values += [packed, g.Unpack(packed, np.int64(131), axis=-2, **form)]
    model = g.giving(values)
    assert_same(run(model, g.arrays, device), evaluated(model, g.arrays))


def test_a_zero_remainder_has_the_sign_of_the_divisor(run, any_device):
    g = Calls()
    model = g.giving([g.Mod(g.given(f32([0, -0.0, 4, -4])), g.given(f32([-2, 2, -2, 2])))])
    assert np.signbit(run(model, g.arrays, any_device)[0]).tolist() == [True, False, True, False]


def mean_of(*values, dtype):
    array = np.array(values, dtype)
    places = np.zeros(len(values) - 1, np.int64)
    return case("ScatterElements", 29, array[:2], places, array[1:], reduction="mean")


RESULTS = [
    case("LogCumSumExp", 29, floats(2, 1001, 3) * 40, axis=1),
    case("LogCumSumExp", 29, f32([-np.inf, -np.inf, -900, 0, 900, np.inf, np.inf, 1, np.nan, 1])),
    mean_of(2**63 - 1, 2**63 - 2, 2**63 - 4, dtype=np.int64),
    mean_of(2**64 - 1, 2**64 - 2, 5, dtype=np.uint64),
    mean_of(-128, -128, 3, *[-100] * 300, dtype=np.int8),
    mean_of(3e38, 3e38, 2e38, dtype=f32),
    mean_of(3e38, 3e38, -np.inf, dtype=f32),
    case("Gemm", 29, I32, I32[0].T, ints(1, 2, 3, dtype=np.int32), alpha=2.0),
    case("Gemm", 29, X, floats(3, 5), floats(2, 1, 5), transA=1, beta=0.5),
    case("HammingWindow", 29, number(9), periodic=0),
    case("HammingWindow", 28, number(9), periodic=0),
    case("MeanVarianceNormalization", 29, X, axes=[-1], epsilon=0.5),
]


@pytest.mark.parametrize(("model", "inputs", "expect"), RESULTS)
def test_result(model, inputs, expect, run):
    assert_same(run(model, inputs, "reference"), evaluated(model, inputs))


BYTES = np.uint8([1, 2, 9])
HEADS = {"q_num_heads": 2, "kv_num_heads": 2}
LINEAR = {"update_rule": "linear", **HEADS}
LONG = np.zeros((1, 4097, 2), f32)
MISTAKES = [
    case("SwiGLU", 27, X, X, expect="opset 27 does not have it yet"),
    case("SwiGLU", 28, X, X[0], expect="one shape, but have [2, 3, 4] and [3, 4]"),
    case("Gemm", 28, X, X[0].T, expect="must be a matrix"),
    case("Gemm", 29, X[0, 0], X[0].T, floats(1, 3), expect="does not broadcast to a vector"),
    case("ScatterND", 28, X, ints([0]), X[:1], reduction="mean", expect="from opset 29 'mean'"),
    case("Pack", 29, BYTES, bits=3, expect="index 9"),
    case("Pack", 29, BYTES, bits=4, radix=3, expect="either bits, or both radix and group_size"),
    case("Pack", 29, BYTES, radix=2, group_size=2**40, expect="does not fit i64"),
    case("Unpack", 29, BYTES, number(9), bits=3, expect="9 codes take 4 words"),
    case("Unpack", 29, BYTES, number(-1), bits=3, expect="count is -1"),
    case("DequantizePacked", 29, BYTES, format="gguf:q4_0", shape=[32], expect="must be u8[18]"),
    case("DequantizePacked", 29, BYTES, format="gguf:q4_0", shape=[2**40] * 2, expect="a tensor's"),
    case("DequantizePacked", 29, BYTES, format="q4", shape=[32], expect="no format 'q4'"),
    case("DequantizePacked", 29, BYTES, format="gguf:iq2_s", shape=[256], expect="not supported"),
    case("GroupedMatMul", 29, X[0], floats(2, 4, 5), ints([0], [-1], [1]), expect="out of range"),
    case("GroupedMatMul", 29, X[0], floats(2, 5, 4), ints([0], [0], [1]), expect="[G, K, N]"),
    case("CausalConvWithState", 29, X, floats(3, 1, 2), None, X, expect="must be [2, 3, 1]"),
    case("CausalConvWithState", 29, X, floats(3, 1, 2), dilation=0, expect="must be positive"),
    case("LinearAttention", 27, X, X, X, **HEADS, expect="decay must be given"),
    case("LinearAttention", 27, X, X[:1], X, **LINEAR, expect="'x1' must be [2, 3, 4]"),
    case("LinearAttention", 29, X, X, X, **LINEAR, v_num_heads=3, expect="3 value heads"),
    case(
        "LinearAttention", 29, LONG, LONG, LONG, outputs=3, **LINEAR, expect="4096 tokens at most"
    ),
]


@pytest.mark.parametrize(("model", "inputs", "expect"), MISTAKES)
def test_mistake(model, inputs, expect, refusal):
    assert expect in refusal(model, inputs)

"""The fused operators of com.microsoft, and ONNX Runtime's extras in the standard's domain. Each is
compared with ONNX Runtime, or with its definition where that has no kernel for processors."""

import math

import numpy as np
import onnx_models
import pytest
from graph_writer import GraphWriter
from onnx_models import assert_same, known, onnxruntime_results
from test_onnx_microsoft import case, check, floats, i8, i32, one_node, scales, u8

X, W, B = floats(2, 3, 8), floats(8, 24) / 3, floats(24)
PAST = floats(2, 2, 2, 4, 4)
ROWS = i32([0, 1, 1, 1, 0, 1, 1], [1, 1, 2, 1, 1, -1, 0])
MATRICES = (u8(2, 3, 3) > 99).astype("i4")
IDS, SEGMENTS = i32([3, 0, 8], [1, 1, 5]), i32([0, 0, 1], [0, 1, 1])
TABLES = floats(9, 8), floats(5, 8), floats(2, 8)
NORM = floats(8), floats(8)
IMAGE, FILTERS = floats(2, 4, 5, 6), floats(6, 2, 3, 2)
WINDOW = {"group": 2, "pads": [1, 0, 1, 1], "strides": [1, 2]}


def attention(*more, **attributes):
    return case("Attention", X, W, B, *more, num_heads=2, **attributes)


def conv(activation, *parameters, addend=None):
    listed = {"activation_params": parameters} if parameters else {}
    return case(
        "FusedConv", IMAGE, FILTERS, floats(6), addend, activation=activation, **listed, **WINDOW
    )


def gemm(activation, **parameters):
    named = {f"activation_{name}": value for name, value in parameters.items()}
    inputs = floats(3, 4), floats(5, 4), floats(5)
    return case("FusedGemm", *inputs, transB=1, beta=0.5, activation=activation, **named)


def bnb4(terms, columns, **attributes):
    count = terms * columns
    stored = u8(-(-count // 2)), scales(-(-count // 16)) * 50
    x = floats(2, 3, terms)
    return case("MatMulBnb4", x, *stored, K=terms, N=columns, block_size=16, **attributes)


CASES = [
    attention(scale=0.2, outputs=2),
    attention(i32(3, 1)),
    attention(i32(3, 2, 1, 0), mask_filter_value=-2.0),
    attention(i32(2, 1, 0, 2, 3, 0, 2, 3)),
    attention(i32([0], [1])),
    attention(MATRICES, None, floats(1, 2, 3, 3), mask_filter_value=-3.0),
    attention(ROWS, PAST, outputs=2, unidirectional=1),
    attention(None, PAST[:, :, :, :0], outputs=2, unidirectional=1),
    attention(i32([1, 0, 1], [0, 0, 0]), mask_filter_value=float(np.finfo("f4").min)),
    case("Attention", X, W, B, num_heads=2, qkv_hidden_sizes=[6, 6, 12]),
    case("QAttention", u8(2, 3, 8), i8(8, 24), B, scales(), scales(24) / 2, i32(2, 3), num_heads=2),
    case(
        "QAttention",
        *(u8(2, 3, 8), u8(8, 24), B, scales(), scales() / 4, ROWS, u8(), u8(), PAST),
        outputs=2,
        num_heads=2,
        unidirectional=1,
    ),
    case("EmbedLayerNormalization", IDS, SEGMENTS, *TABLES, *NORM, SEGMENTS, outputs=3),
    case(
        "EmbedLayerNormalization",
        *(IDS, None, *TABLES[:2], None, *NORM, None, i32([4, 0, 2])),
        outputs=2,
        epsilon=0.1,
    ),
    case(
        "QEmbedLayerNormalization",
        *(IDS, SEGMENTS, u8(9, 8), u8(5, 8), u8(2, 8), u8(8), u8(8), SEGMENTS),
        *(scales() for _ in range(5)),
        *(u8() for _ in range(5)),
        outputs=2,
    ),
    case("FusedConv", IMAGE, FILTERS, **WINDOW),
    conv("Relu", addend=floats(2, 6, 5, 3)),
    conv("Sigmoid"),
    conv("HardSwish"),
    conv("LeakyRelu", 0.3),
    conv("Clip", -0.5, 2.0),
    conv("HardSigmoid", 0.1, 0.6),
    gemm("Tanh"),
    gemm("Softplus"),
    gemm("Softsign"),
    gemm("Elu", alpha=0.7),
    gemm("Celu", alpha=0.7),
    gemm("ThresholdedRelu", alpha=0.4),
    gemm("Selu", alpha=1.2, gamma=0.8),
    gemm("ScaledTanh", alpha=1.5, beta=0.3),
    gemm("ParametricSoftplus", alpha=1.5, beta=0.3),
    case("NhwcMaxPool", u8(2, 5, 6, 3), kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
    case("TransposeMatMul", floats(2, 4, 3), floats(4, 5), transA=1, alpha=0.5),
    bnb4(32, 8, quant_type=0),
    bnb4(37, 7, quant_type=1),
]


@pytest.mark.parametrize(
    ("kind", "inputs", "outputs", "compared", "tolerance", "attributes"), CASES
)
def test_a_node(run, device, kind, inputs, outputs, compared, tolerance, attributes):
    g, names, given = one_node(kind, inputs, outputs, attributes)
    model = g.model({f"y{index}": names[index] for index in compared}, dtype=None)
    check(run, device, model, given, tolerance)


def results_of(run, node, device="reference"):
    kind, inputs, outputs, _, _, attributes = node.values
    g, names, given = one_node(kind, inputs, outputs, attributes)
    return run(g.model({f"y{i}": name for i, name in enumerate(names)}, dtype=None), given, device)


def test_attention_takes_its_part_of_a_mask_for_the_longest_sequence(run, device):
    mask = (u8(2, 1, 9, 9) > 99).astype("i4")
    filtered = {"outputs": 2, "mask_filter_value": -3.0}
    assert_same(
        results_of(run, attention(mask, PAST, **filtered), device),
        results_of(run, attention(mask[:, 0, 4:7, :7], PAST, **filtered), device),
    )


def test_attention_in_halves_takes_the_lowest_f32_as_its_filter(run, any_device):
    def in_dtype(dtype):
        inputs = (each.astype("f2").astype(dtype) for each in (X, W, B))
        lowest = float(np.finfo("f4").min)
        node = case("Attention", *inputs, i32(3, 1), num_heads=2, mask_filter_value=lowest)
        return results_of(run, node, any_device)

    assert_same(in_dtype("f2"), [in_dtype("f4")[0].astype("f2")], (5e-3, 5e-3))


def halves(*values):
    return np.array(values, "f2")


ONES = np.ones(4, "f2")
STANDARDIZED = np.array([-3, -1, 1, 3]) / math.sqrt(5)


@pytest.mark.parametrize(
    ("node", "wanted"),
    [
        (
            [
                case(
                    "FusedMatMul",
                    np.full((1, 64), 40, "f2"),
                    np.full((64, 1), 40, "f2"),
                    alpha=0.125,
                )
            ],
            [12800],
        ),
        ([case("BiasGelu", halves(-60000), halves(-60000))], [0]),
        (
            [case("SkipSimplifiedLayerNormalization", *[halves([[40000, 0, 0, 0]])] * 2, ONES)],
            [2, 0, 0, 0],
        ),
        (
            [
                case(
                    "SkipLayerNormalization",
                    1000 * ONES[None, None],
                    halves([[0, 1, 2, 3]]) / 16,
                    ONES,
                )
            ],
            STANDARDIZED,
        ),
        (
            [
                case(
                    "SkipLayerNormalization",
                    *(np.full((1, 1, 4), x, "f4") for x in (1e8, -1e8)),
                    np.ones(4, "f4"),
                    None,
                    np.arange(4, dtype="f4"),
                )
            ],
            STANDARDIZED,
        ),
        (
            [
                case(
                    "Attention",
                    halves([[300], [-300]]),
                    halves([1, 1, 1]),
                    halves(0, 0, 0),
                    i32([0, 1]),
                    num_heads=1,
                    mask_filter_value=-3e38,
                )
            ],
            [-300, -300],
        ),
    ],
)
def test_a_fused_node_loses_nothing_between_its_steps(run, any_device, node, wanted):
    [found] = results_of(run, *node, any_device)
    np.testing.assert_allclose(found.ravel(), wanted, rtol=1e-3)


def test_moments_hold_at_a_large_mean(run, any_device):
    g = GraphWriter()
    x = (np.arange(4, dtype="f4") + 1e7).reshape(1, 1, 2, 2)
    y = g.MeanVarianceNormalization(g.input("x", x.dtype, x.shape))
    [found] = run(g.model({"y": y}, dtype=None), {"x": x}, any_device)
    np.testing.assert_allclose(found.ravel(), STANDARDIZED, rtol=1e-5)


def test_a_bnb4_weight_need_not_be_transposed(run):
    """ONNX Runtime's kernel for processors does not follow that definition."""
    stored, sizes = (u8(40), scales(5)), {"K": 16, "N": 5, "block_size": 16, "quant_type": 1}
    [weight] = results_of(run, case("MatMulBnb4", np.eye(16, dtype="f4"), *stored, **sizes))
    plain = case("MatMulBnb4", np.eye(5, dtype="f4"), *stored, transB=0, **sizes)
    assert_same(results_of(run, plain), [weight.T])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axes):
    return np.exp(x) / np.exp(x).sum(axes, keepdims=True)


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2


def fast_gelu(x):
    return x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2


def last(x):
    return np.ascontiguousarray(np.moveaxis(x, 1, -1))


def standard(kind, *inputs, **attributes):
    model, given, _ = onnx_models.case(kind, 21, *inputs, **attributes).values
    return onnxruntime_results(model, given)[0]


def normed(x):
    groups = x.reshape(2, 2, -1)
    centred = groups - groups.mean(-1, keepdims=True)
    unit = (centred / np.sqrt(groups.var(-1, keepdims=True) + 0.1)).reshape(x.shape)
    return unit * GAMMA[:, None, None] + BETA[:, None, None]


def t5_bias(table, length, is_bidirectional, max_distance):
    offsets = np.arange(length) - np.arange(length)[:, None]
    count = len(table) // (2 if is_bidirectional else 1)
    distances = abs(offsets) if is_bidirectional else np.maximum(-offsets, 0)
    near = count // 2
    far = near + np.log(np.maximum(distances, 1) / near) / np.log(max_distance / near) * near
    buckets = np.where(distances < near, distances, np.minimum(far.astype(int), count - 1))
    return table[buckets + count * (offsets > 0) * is_bidirectional].transpose(2, 0, 1)[None]


def relative_bias(**attributes):
    table, length = floats(8, 3), np.int64(12)
    node = case("RelativePositionBias", table.T.reshape(8, 3), length, length, **attributes)
    return node, [t5_bias(table, 12, **attributes)]


GAMMA, BETA, SKIP, ADDEND = floats(4), floats(4), floats(2, 4), floats(2, 6, 5, 3)
GROUPS = {"groups": 2, "epsilon": 0.1}
SUM = IMAGE + (SKIP + BETA)[..., None, None]
CONVOLVED = standard("Conv", IMAGE, FILTERS, B[:6], **WINDOW)
LEFT, RIGHT = np.split(X + B[:8], 2, -1)
GATES, VALUES = np.minimum(X[..., :4], 0.8), np.clip(X[..., 4:], -0.8, 0.8)
DEFINED = [
    (case("BiasAdd", X, B[:8], X[::-1]), [X + B[:8] + X[::-1]]),
    (case("BiasSplitGelu", X, B[:8]), [LEFT * gelu(RIGHT)]),
    (case("GemmFastGelu", X, W, B), [fast_gelu(X @ W + B)]),
    (case("SwiGLU", X, X[::-1]), [X * sigmoid(X) * X[::-1]]),
    (
        case("SwiGLU", X, limit=0.8, activation_alpha=1.7, activation_beta=1.0),
        [GATES * sigmoid(1.7 * GATES) * (VALUES + 1)],
    ),
    (
        case("BiasSoftmax", IMAGE, IMAGE[:, 1, 2], axis=-1, is_inner_broadcast=1),
        [softmax(IMAGE + IMAGE[:, 1:2, 2:3], -1)],
    ),
    (
        case("BiasSoftmax", IMAGE, IMAGE[1], axis=2, is_inner_broadcast=0),
        [softmax(IMAGE + IMAGE[1], (2, 3))],
    ),
    (case("NhwcConv", last(IMAGE), last(FILTERS), B[:6], **WINDOW), [last(CONVOLVED)]),
    (
        case(
            "NhwcFusedConv", last(IMAGE), FILTERS, B[:6], last(ADDEND), activation="Relu", **WINDOW
        ),
        [last(np.maximum(CONVOLVED + ADDEND, 0))],
    ),
    (
        case("GroupNorm", last(IMAGE), GAMMA, BETA, activation=1, **GROUPS),
        [last(normed(IMAGE) * sigmoid(normed(IMAGE)))],
    ),
    (
        case("GroupNorm", IMAGE, GAMMA, BETA, activation=0, channels_last=0, **GROUPS),
        [normed(IMAGE)],
    ),
    (
        case(
            "SkipGroupNorm", last(IMAGE), GAMMA, BETA, SKIP, BETA, outputs=2, activation=0, **GROUPS
        ),
        [last(normed(SUM)), last(SUM)],
    ),
    (
        case("SkipGroupNorm", last(IMAGE), GAMMA, BETA, last(SUM), activation=0, **GROUPS),
        [last(normed(IMAGE + SUM))],
    ),
    relative_bias(is_bidirectional=1, max_distance=9),
    relative_bias(is_bidirectional=0, max_distance=10),
]


@pytest.mark.parametrize(("node", "wanted"), DEFINED, ids=[node.id for node, _ in DEFINED])
def test_a_node_follows_its_definition(run, device, node, wanted):
    assert_same(results_of(run, node, device), [each.astype("f4") for each in wanted])


extra = onnx_models.case


@pytest.mark.parametrize(
    ("model", "inputs", "expect"),
    [
        extra("LayerNormalization", 11, X, *NORM, outputs=3, epsilon=0.1),
        extra("LayerNormalization", 16, X, X[0], axis=1),
        extra("ThresholdedRelu", 9, X, alpha=0.3),
        extra("MeanVarianceNormalization", 8, IMAGE),
        extra("MeanVarianceNormalization", 8, IMAGE, across_channels=1, normalize_variance=0),
        extra("Affine", 9, X, alpha=2.0, beta=0.5),
        extra("Scale", 9, X, scale=3.0),
        extra("ImageScaler", 8, IMAGE, scale=0.5, bias=[1.0, 2.0, 3.0, 4.0]),
        extra("Crop", 8, IMAGE, border=[2, 1, 1, 0]),
        extra("Crop", 8, IMAGE, border=[2, 1, 0, 0], scale=[2, 3]),
        extra("DynamicSlice", 9, X, known(1, -3), known(3, 99), known(1, 2)),
        extra("MemcpyToHost", 17, X, expect=[X]),
        extra("MemcpyFromHost", 17, X, expect=[X]),
    ],
)
def test_an_extra_in_the_standards_domain(run, model, inputs, expect):
    assert_same(run(model, inputs), expect or onnxruntime_results(model, inputs))


def test_an_extra_ends_with_the_opset_that_dropped_it(refusal):
    model, inputs, _ = extra("Affine", 10, X).values
    assert "not supported:\n  Affine, in node" in refusal(model, inputs)


MISTAKES = [
    (attention(do_rotary=1), "do_rotary is not supported"),
    (attention(past_present_share_buffer=1), "past_present_share_buffer is not supported"),
    (attention(None, PAST, None, i32(2)), "past_sequence_length is not supported"),
    (attention(i32(1, 2, 3)), "mask_index must be [2], [4], [8], [2, 3], [2, 3, 3]"),
    (attention(None, PAST[0]), "past must be [2, 2, 2, positions, 4]"),
    (attention(qkv_hidden_sizes=[8, 8, 4]), "add up to the 24 columns"),
    (case("EmbedLayerNormalization", IDS, None, *TABLES, *NORM), "must be given together"),
    (
        case("EmbedLayerNormalization", np.tile(IDS, 2), None, *TABLES[:2], None, *NORM),
        "has 6 positions, but the model has embeddings for only 5",
    ),
    (conv("Mish"), "the activation 'Mish' is not supported"),
    (conv("Clip", 1.0), "takes 2 activation_params, but has 1"),
    (gemm("Relu", gamma=1.0), "takes no activation_gamma"),
    (case("GroupNorm", IMAGE, GAMMA, BETA, activation=2, groups=2), "activation is 2"),
    (case("BiasSoftmax", X, B, axis=2, is_inner_broadcast=1), "does not broadcast"),
    (bnb4(16, 4, quant_type=0, training_mode=1), "training_mode is not supported"),
]


@pytest.mark.parametrize(("node", "message"), MISTAKES, ids=[text for _, text in MISTAKES])
def test_what_is_not_honoured_is_named(refusal, node, message):
    kind, inputs, outputs, _, _, attributes = node.values
    g, names, given = one_node(kind, inputs, outputs, attributes)
    assert message in refusal(g.model(y=names[0]), given)

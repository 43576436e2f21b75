"""Decoders with the nodes of SmolLM2's files, but with small extents and random weights."""

import numpy as np
from generative_models import MICROSOFT, extent
from graph_writer import GraphWriter
from onnx import TensorProto

VOCABULARY, HEADS, GROUPS, SIZE, INNER, POSITIONS = 50, 6, 2, 16, 128, 300
WIDTH = HEADS * SIZE
FREQUENCIES = (0.5 ** np.arange(SIZE // 2)).astype("f4")


def declare_inputs(g, layers, dtype):
    """Gives the past keys and values of each layer."""
    g.input("input_ids", "i8", ["batch", "length"])
    g.input("attention_mask", "i8", ["batch", "total"])
    return [
        [
            g.input(f"past_key_values.{layer}.{kind}", dtype, ["batch", GROUPS, "past", SIZE])
            for kind in ("key", "value")
        ]
        for layer in range(layers)
    ]


def present_names(layer):
    return f"present.{layer}.key", f"present.{layer}.value"


def int4_model(layers):
    """As `onnxruntime_genai.models.builder -p int4 -e cpu` writes it."""
    g = GraphWriter()
    pasts = declare_inputs(g, layers, "f4")
    last = g.Cast(g.Sub(g.ReduceSum("attention_mask", [1], keepdims=0), [1]), to=TensorProto.INT32)
    total = g.Cast(extent(g, "attention_mask", 1), to=TensorProto.INT32)
    angles = np.arange(POSITIONS, dtype="f4")[:, None] * FREQUENCIES
    tables = [g.constant(np.cos(angles)), g.constant(np.sin(angles))]

    def weight(rows, terms):
        return (
            g.random.integers(0, 256, (rows, terms // 32, 16), np.uint8),
            g.random.uniform(0.01, 0.03, (rows, terms // 32)).astype("f4"),
        )

    def product(x, columns, terms=WIDTH):
        sizes = {"K": terms, "N": columns, "bits": 4, "block_size": 32, "accuracy_level": 4}
        return g.MatMulNBits(x, *weight(columns, terms), **sizes, **MICROSOFT)

    def gains():
        return g.random.uniform(0.5, 1.5, WIDTH).astype("f4")

    def add_and_norm(x, y):
        outputs = g.SkipSimplifiedLayerNormalization(x, y, gains(), outputs=4, **MICROSOFT)
        return outputs[3], outputs[0]

    table, scales = weight(VOCABULARY, WIDTH)
    x = g.GatherBlockQuantized(
        table.reshape(VOCABULARY, -1), "input_ids", scales, block_size=32, **MICROSOFT
    )
    normed = g.SimplifiedLayerNormalization(x, gains())
    outputs = {}
    for layer, past in enumerate(pasts):
        packed = product(normed, (HEADS + 2 * GROUPS) * SIZE)
        heads = {"num_heads": HEADS, "kv_num_heads": GROUPS, "do_rotary": 1}
        attended, *present = g.GroupQueryAttention(
            packed, None, None, *past, last, total, *tables, **heads, outputs=3, **MICROSOFT
        )
        outputs.update(zip(present_names(layer), present, strict=True))
        x, normed = add_and_norm(x, product(attended, WIDTH))
        gate, up = product(normed, INNER), product(normed, INNER)
        gated = g.Mul(g.Mul(gate, g.Sigmoid(gate)), up)
        x, normed = add_and_norm(x, product(gated, WIDTH, INNER))
    return g.model({"logits": product(normed, VOCABULARY)} | outputs)


def f16_model(layers, has_wide_mask=False):
    """As optimum exports transformers' Llama in halves, for `text-generation-with-past`. With
    PyTorch 2.16 the mask is in f32, which spreads to the attention's result and the residuals."""
    g = GraphWriter()
    pasts = declare_inputs(g, layers, "f2")
    g.input("position_ids", "i8", ["batch", "length"])

    def weight(*shape):
        return (g.random.standard_normal(shape) / shape[0] ** 0.5).astype("f2")

    def wide(x):
        return g.Cast(x, to=TensorProto.FLOAT)

    def narrow(x):
        return g.Cast(x, to=TensorProto.FLOAT16)

    def norm(x):
        x = wide(x)
        root = g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), [-1]), 1e-5))
        gains = g.random.uniform(0.5, 1.5, WIDTH).astype("f2")
        return g.Mul(gains, narrow(g.Mul(x, g.Div(1.0, root))))

    def project(x, heads):
        joined = g.MatMul(x, weight(WIDTH, heads * SIZE))
        return g.Transpose(g.Reshape(joined, [0, 0, heads, SIZE]), perm=[0, 2, 1, 3])

    def turn(x):
        halves = [g.Slice(x, [first], [first + SIZE // 2], [3]) for first in (0, SIZE // 2)]
        turned = g.Concat(g.Neg(halves[1]), halves[0], axis=-1)
        return g.Add(g.Mul(x, g.Unsqueeze(cosines, [1])), g.Mul(turned, g.Unsqueeze(sines, [1])))

    def repeat(x):
        each = g.Expand(g.Unsqueeze(x, [2]), [1, 1, HEADS // GROUPS, 1, 1])
        return g.Reshape(each, [0, HEADS, -1, SIZE])

    angles = g.MatMul(FREQUENCIES[None, :, None], wide(g.Unsqueeze("position_ids", [1])))
    angles = g.Transpose(angles, perm=[0, 2, 1])
    angles = g.Concat(angles, angles, axis=-1)
    cosines, sines = narrow(g.Mul(g.Cos(angles), 1.0)), narrow(g.Mul(g.Sin(angles), 1.0))

    before = extent(g, pasts[0][0], 2)
    total = g.Add(before, extent(g, "input_ids", 1))
    is_seen = g.And(
        g.LessOrEqual(g.Range(0, total, 1), g.Unsqueeze(g.Range(before, total, 1), [1])),
        g.Cast(g.Unsqueeze("attention_mask", [1, 2]), to=TensorProto.BOOL),
    )
    if has_wide_mask:
        mask = g.Where(is_seen, np.float32(0), np.float32(-np.inf))
    else:
        mask = g.Where(is_seen, np.float16(0), np.finfo(np.float16).min)
    promoted = wide if has_wide_mask else lambda x: x
    root_of_scale = np.float16(SIZE**-0.25)

    x = g.Gather(weight(VOCABULARY, WIDTH), "input_ids")
    outputs = {}
    for layer, past in enumerate(pasts):
        normed = norm(x)
        query, key, value = (project(normed, heads) for heads in (HEADS, GROUPS, GROUPS))
        query = turn(query)
        keys, values = g.Concat(past[0], turn(key), axis=-2), g.Concat(past[1], value, axis=-2)
        outputs.update(zip(present_names(layer), (keys, values), strict=True))
        columns = g.Transpose(repeat(keys), perm=[0, 1, 3, 2])
        scores = g.MatMul(g.Mul(query, root_of_scale), g.Mul(columns, root_of_scale))
        attended = g.MatMul(g.Softmax(g.Add(promoted(scores), mask)), promoted(repeat(values)))
        joined = g.Reshape(g.Transpose(attended, perm=[0, 2, 1, 3]), [0, 0, WIDTH])
        mixing = weight(WIDTH, WIDTH).astype("f4" if has_wide_mask else "f2")
        x = g.Add(promoted(x), g.MatMul(joined, mixing))
        normed = norm(x)
        gate = g.MatMul(normed, weight(WIDTH, INNER))
        gated = g.Mul(g.Mul(gate, g.Sigmoid(gate)), g.MatMul(normed, weight(WIDTH, INNER)))
        x = g.Add(x, promoted(g.MatMul(gated, weight(INNER, WIDTH))))
    return g.model({"logits": g.MatMul(norm(x), weight(WIDTH, VOCABULARY))} | outputs, dtype="f2")

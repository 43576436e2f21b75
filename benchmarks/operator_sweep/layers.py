"""The cases of products, windows, transforms, and recurrent and attention layers."""

import numpy as np

from operator_sweep.case import IMAGES, Case, Drawn, Operand, floats, indices, stored, weight

IMAGE = Drawn(IMAGES)
FEATURES = Drawn((1, 64, 56, 56))
ROWS = Drawn((256, 768))
HEADS = Drawn((1, 12, 256, 64))
BYTE_ROWS = Drawn((256, 768), np.uint8, 0, 256)
BYTE_FEATURES = Drawn((1, 64, 56, 56), np.uint8, 0, 256)
SCALE, WEIGHT_SCALE, ZERO = floats(0.02), floats(0.001), np.uint8(128)


def byte_weight(*shape: int) -> Drawn:
    """Of 7 bits, since ONNX Runtime's products saturate with more on processors without VNNI."""
    return stored(Drawn(shape, np.int8, -64, 64))


def requantized(x: Drawn, w: Drawn) -> list[Operand]:
    return [x, SCALE, ZERO, w, WEIGHT_SCALE, np.int8(0), SCALE, ZERO]


PRODUCTS = [
    Case("MatMul", "a weight", [ROWS, weight(768, 768)]),
    Case("MatMul", "a vector and a weight", [Drawn((1, 768)), weight(768, 3072)]),
    Case("MatMul", "heads", [HEADS, Drawn((1, 12, 64, 256))]),
    Case("MatMul", "4x4 matrices", [Drawn((20_000, 4, 4))] * 2),
    Case("MatMul", "f64", [Drawn((1000, 1000), np.float64)] * 2),
    Case("MatMul", "f64, a vector", [Drawn((1000, 1000), np.float64), Drawn((1000,), np.float64)]),
    Case("MatMul", "i32", [Drawn((256, 256), np.int32, -100, 100)] * 2),
    Case("Gemm", "", [ROWS, weight(768, 768), weight(768)], {"transB": 1}),
    Case("Gemm", "transposed inputs", [ROWS, ROWS], {"transA": 1, "alpha": 0.5}),
    Case("Gemm", "f64", [Drawn((500, 500), np.float64)] * 3),
    Case("Einsum", "scores", [HEADS, HEADS], {"equation": "bhqd,bhkd->bhqk"}),
    Case("Einsum", "dot products", [Drawn((2048, 768))] * 2, {"equation": "ij,ij->i"}),
    Case("Einsum", "outer product", [Drawn((1200,))] * 2, {"equation": "i,j->ij"}),
    Case("GroupedMatMul", "", [Drawn((256, 256)), weight(8, 256, 512), indices((256, 2), 8)]),
    Case("MatMulInteger", "", [BYTE_ROWS, byte_weight(768, 768), ZERO]),
    Case("QLinearMatMul", "", requantized(BYTE_ROWS, byte_weight(768, 768)), is_rounded=True),
    # Pivots near 1, since ONNX Runtime's product of them underflows on the way.
    Case("Det", "1000x1000", [Drawn((1000, 1000), low=-0.02, high=0.02, diagonal=1)]),
    Case("Det", "3x3 matrices", [Drawn((20_000, 3, 3))]),
]

SAME = {"pads": [1] * 4}
HALVING = {"kernel_shape": [2, 2], "strides": [2, 2]}
STEM_POOL = {"kernel_shape": [3, 3], "strides": [2, 2], **SAME}

CONVOLUTIONS = [
    Case("Conv", "3x3", [FEATURES, weight(64, 64, 3, 3), weight(64)], SAME),
    Case("Conv", "1x1", [FEATURES, weight(256, 64, 1, 1)]),
    Case("Conv", "depthwise", [FEATURES, weight(64, 1, 3, 3)], {"group": 64, **SAME}),
    Case(
        "Conv",
        "7x7 on a photo",
        [Drawn((1, 3, 224, 224)), weight(64, 3, 7, 7)],
        {"strides": [2, 2], "pads": [3] * 4},
    ),
    Case("Conv", "one axis", [Drawn((1, 128, 2000)), weight(128, 128, 5)]),
    Case("Conv", "three axes", [Drawn((1, 16, 16, 32, 32)), weight(16, 16, 3, 3, 3)]),
    Case("ConvTranspose", "2x2", [FEATURES, weight(64, 32, 2, 2)], HALVING),
    Case("ConvTranspose", "4x4", [FEATURES, weight(64, 32, 4, 4)], {"strides": [2, 2], **SAME}),
    Case("ConvInteger", "", [BYTE_FEATURES, stored(Drawn((64, 64, 3, 3), np.uint8, 0, 128))], SAME),
    Case(
        "QLinearConv",
        "",
        requantized(BYTE_FEATURES, byte_weight(64, 64, 3, 3)),
        SAME,
        is_rounded=True,
    ),
    Case("DeformConv", "", [FEATURES, weight(64, 64, 3, 3), Drawn((1, 18, 56, 56))], SAME),
    Case("CausalConvWithState", "", [Drawn((1, 1536, 512)), weight(1536, 1, 4)], outputs=2),
    Case("Col2Im", "", [Drawn((1, 64 * 9, 56 * 56)), [56, 56], [3, 3]], SAME),
    Case(
        "Col2Im", "patches", [Drawn((4, 3 * 256, 196)), [224, 224], [16, 16]], {"strides": [16] * 2}
    ),
]

POOLING = [
    *(Case(name, "3x3", [IMAGE], STEM_POOL) for name in ("MaxPool", "AveragePool", "LpPool")),
    *(Case(name, "2x2", [IMAGE], HALVING) for name in ("MaxPool", "AveragePool")),
    Case("MaxPool", "with indices", [IMAGE], HALVING, outputs=2),
    Case("MaxPool", "u8", [Drawn(IMAGES, np.uint8, 0, 256)], STEM_POOL),
    *(Case(f"Global{kind}Pool", "", [IMAGE]) for kind in ("Average", "Max", "Lp")),
    Case("GlobalAveragePool", "7x7", [Drawn((8, 2048, 7, 7))]),
    Case(
        "MaxUnpool",
        "",
        [FEATURES, np.arange(0, 4 * 64 * 56 * 56, 4).reshape(1, 64, 56, 56)],
        HALVING,
    ),
]

DOUBLING = floats([1, 1, 2, 2])
PHOTO = Drawn((1, 3, 720, 720), low=0, high=1)
GRID = Drawn((1, 56, 56, 2), low=-1, high=1)

RESAMPLING = [
    *(
        Case("Resize", mode, [FEATURES, None, DOUBLING], {"mode": mode})
        for mode in ("nearest", "linear", "cubic")
    ),
    Case("Resize", "shrinking", [PHOTO, None, None, [1, 3, 224, 224]], {"mode": "linear"}),
    Case(
        "Resize",
        "antialias",
        [PHOTO, None, None, [1, 3, 224, 224]],
        {"mode": "linear", "antialias": 1},
    ),
    Case("Upsample", "", [FEATURES, DOUBLING], opset=9),
    *(
        Case("GridSample", mode, [FEATURES, GRID], {"mode": mode})
        for mode in ("nearest", "linear", "cubic")
    ),
    Case("AffineGrid", "", [Drawn((8, 2, 3)), [8, 3, 224, 224]]),
]

CORNERS = np.random.default_rng(0).uniform(0, 28, (100, 2))
ROIS = np.hstack([CORNERS, CORNERS + 24]).astype(np.float32)

BOXES = [
    Case(
        "RoiAlign",
        "",
        [FEATURES, ROIS, [0] * 100],
        {"output_height": 7, "output_width": 7, "sampling_ratio": 2},
    ),
    Case("MaxRoiPool", "", [FEATURES, np.pad(ROIS, [(0, 0), (1, 0)])], {"pooled_shape": [7, 7]}),
    Case(
        "NonMaxSuppression",
        "",
        [Drawn((1, 8400, 4), low=0, high=640), Drawn((1, 20, 8400)), 100, floats(0.5), floats(2)],
    ),
]

SIGNAL = [
    Case("DFT", "512 real samples", [Drawn((256, 512, 1), low=-1, high=1)], {"onesided": 1}),
    # ONNX Runtime's results are 4e-3 from NumPy's in f64.
    Case("DFT", "400 complex samples", [Drawn((64, 400, 2), low=-1, high=1)], absolute=1e-2),
    Case(
        "STFT", "1.6 million samples", [Drawn((1, 1_600_000, 1), low=-1, high=1), 160, weight(512)]
    ),
    Case("STFT", "frames of 400", [Drawn((1, 32_000, 1), low=-1, high=1), 160, weight(400)]),
]

GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
PACKED_HEADS = Drawn((1, 256, 512), low=-0.2, high=0.2)

LAYERS = [
    *(
        Case(
            name,
            f"batch {batch}",
            [Drawn((100, batch, 128)), weight(1, gates * 128, 128), weight(1, gates * 128, 128)],
            {"hidden_size": 128},
        )
        for name, gates in GATES.items()
        for batch in (1, 16)
    ),
    Case("Attention", "", [HEADS] * 3),
    Case("Attention", "causal", [HEADS] * 3, {"is_causal": 1}),
    Case("Attention", "a mask", [HEADS, HEADS, HEADS, Drawn((256, 256))]),
    Case("Attention", "one query", [Drawn((1, 32, 1, 64)), *[Drawn((1, 8, 2048, 64))] * 2]),
    Case(
        "LinearAttention",
        "",
        [*[PACKED_HEADS] * 3, None, Drawn((1, 256, 8), high=0), Drawn((1, 256, 8), low=0, high=1)],
        {"q_num_heads": 8, "kv_num_heads": 8},
        outputs=2,
    ),
    *(
        Case(
            "RotaryEmbedding",
            variant,
            [Drawn((1, 32, 512, 64)), weight(512, 32), weight(512, 32), indices((1, 512), 512)],
            {"interleaved": interleaved},
        )
        for interleaved, variant in enumerate(("", "interleaved"))
    ),
]

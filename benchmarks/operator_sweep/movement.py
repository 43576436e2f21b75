"""The cases of operators that move elements, or make them from nothing."""

import numpy as np
from onnx import numpy_helper

from operator_sweep.case import IMAGES, TOKENS, Case, Drawn, floats, indices, stored

X = Drawn(TOKENS)
IMAGE = Drawn(IMAGES)
PHOTO = (1, 720, 720, 3)
MATRIX = Drawn((2048, 768))
BOXES = Drawn((400_000, 4))
END = 2**62


def distinct(shape: tuple[int, ...], extent: int) -> Drawn:
    return Drawn(shape, np.int64, high=extent, is_distinct=True)


def exactly(value: int, shape: tuple[int, ...] = ()) -> Drawn:
    """An input rather than an initializer, so that neither side can fold the node."""
    return Drawn(shape, np.int64, value, value + 1)


MOVEMENT = [
    Case("Identity", "", [X]),
    Case("Reshape", "", [X, [2048, 12, 64]]),
    Case("Flatten", "", [IMAGE]),
    Case("Squeeze", "", [Drawn((1, *TOKENS)), [0]]),
    Case("Unsqueeze", "", [X, [1]]),
    Case("Transpose", "a matrix", [MATRIX]),
    Case("Transpose", "heads", [Drawn((16, 128, 12, 64))], {"perm": [0, 2, 1, 3]}),
    Case("Transpose", "keys", [Drawn((16, 128, 12, 64))], {"perm": [0, 2, 3, 1]}),
    Case("Transpose", "channels last", [IMAGE], {"perm": [0, 2, 3, 1]}),
    Case("Transpose", "3 channels first", [Drawn(PHOTO)], {"perm": [0, 3, 1, 2]}),
    Case("Transpose", "3 channels last", [Drawn((1, 3, 720, 720))], {"perm": [0, 2, 3, 1]}),
    Case("Transpose", "u8, 3 channels", [Drawn(PHOTO, np.uint8, 0, 256)], {"perm": [0, 3, 1, 2]}),
    Case("Transpose", "u8", [Drawn((2048, 768), np.uint8, 0, 256)]),
    Case("Transpose", "f16", [Drawn((2048, 768), np.float16)]),
    Case("Transpose", "i64", [indices((2048, 768), 1000)]),
    Case("Concat", "channels", [IMAGE, IMAGE], {"axis": 1}),
    Case("Concat", "last axis", [X, X], {"axis": 2}),
    Case("Concat", "4 columns", [Drawn((400_000, 1))] * 4, {"axis": 1}),
    Case("Split", "last axis", [X], {"axis": 2, "num_outputs": 3}, outputs=3),
    Case("Split", "channels", [IMAGE], {"axis": 1, "num_outputs": 2}, outputs=2),
    Case("Split", "4 columns", [BOXES], {"axis": 1, "num_outputs": 4}, outputs=4),
    Case("Slice", "last axis", [X, [0], [384], [2]]),
    Case("Slice", "2 of 4 columns", [BOXES, [0], [2], [1]]),
    Case("Slice", "every other pixel", [IMAGE, [0, 0], [END, END], [2, 3], [2, 2]]),
    Case("Slice", "backwards", [X, [-1], [-END], [2], [-1]]),
    Case("Slice", "rows backwards", [X, [-1], [-END], [1], [-1]]),
    *(
        Case("Pad", mode, [IMAGE, [0, 0, 2, 2] * 2], {"mode": mode})
        for mode in ("constant", "reflect", "edge", "wrap")
    ),
    Case("CenterCropPad", "", [Drawn(PHOTO), [640, 800]], {"axes": [1, 2]}),
    Case("Tile", "outer axis", [Drawn((1, 128, 768)), [16, 1, 1]]),
    Case("Tile", "last axis", [Drawn((16, 128, 64)), [1, 1, 12]]),
    Case("Tile", "rows of 2", [Drawn((400_000, 2)), [1, 2]]),
    Case("Expand", "outer axis", [Drawn((1, 128, 768)), list(TOKENS)]),
    Case("Expand", "last axis", [Drawn((16, 128, 1)), list(TOKENS)]),
    Case("DepthToSpace", "", [IMAGE], {"blocksize": 2}),
    Case("DepthToSpace", "CRD", [IMAGE], {"blocksize": 2, "mode": "CRD"}),
    Case("SpaceToDepth", "", [IMAGE], {"blocksize": 2}),
    Case("Trilu", "", [Drawn((6, 512, 512))]),
    Case("Trilu", "i64, lower", [indices((1024, 1024), 2)], {"upper": 0}),
    Case("ReverseSequence", "", [Drawn((128, 16, 768)), Drawn((16,), np.int64, 1, 129)]),
]

INDEXING = [
    Case("Gather", "embeddings", [stored(Drawn((4000, 768))), indices((16, 128), 4000)]),
    Case("Gather", "last axis", [X, indices((384,), 768)], {"axis": 2}),
    Case("Gather", "a column", [BOXES, 1], {"axis": 1}),
    Case("Gather", "rows of 4", [BOXES, indices((100_000,), 400_000)]),
    Case("Gather", "elements", [Drawn((50_000,)), indices((10**6,), 50_000)]),
    Case("GatherElements", "last axis", [X, indices(TOKENS, 768)], {"axis": 2}),
    Case("GatherElements", "first axis", [MATRIX, indices((512, 768), 2048)]),
    Case("GatherND", "rows", [X, indices((2048, 2), 16)]),
    Case("GatherND", "elements", [MATRIX, indices((300_000, 2), 768)]),
    Case("GatherND", "batches", [X, indices((16, 64, 1), 128)], {"batch_dims": 1}),
    Case("Scatter", "", [MATRIX, distinct((512, 768), 2048), Drawn((512, 768))], opset=10),
    Case("ScatterElements", "", [MATRIX, distinct((512, 768), 2048), Drawn((512, 768))]),
    Case(
        "ScatterElements",
        "add, last axis",
        [X, indices(TOKENS, 768), X],
        {"axis": 2, "reduction": "add"},
    ),
    Case("ScatterND", "rows", [MATRIX, distinct((1024, 1), 2048), Drawn((1024, 768))]),
    Case(
        "ScatterND",
        "add, elements",
        [MATRIX, indices((300_000, 2), 768), Drawn((300_000,))],
        {"reduction": "add"},
    ),
    Case(
        "TensorScatter",
        "",
        [Drawn((4, 8, 1024, 64)), Drawn((4, 8, 16, 64)), indices((4,), 1000)],
    ),
    Case("OneHot", "", [indices((2048,), 1000), 1000, floats([0, 1])]),
    Case("OneHot", "channels", [indices((1, 256, 256), 21), 21, floats([0, 1])], {"axis": 1}),
    Case("Compress", "rows", [MATRIX, Drawn((2048,), bool)], {"axis": 0}),
    Case("Compress", "elements", [X, Drawn((16 * 128 * 768,), bool)]),
    Case("NonZero", "half of a mask", [Drawn((1024, 1024), bool)]),
    Case("NonZero", "1% of a mask", [Drawn(TOKENS, bool, -99, 1)]),
    Case("NonZero", "floats", [Drawn((10**6,))]),
]

CONSTANTS = [
    Case("Constant", "", [], {"value": numpy_helper.from_array(np.ones((512, 768), np.float32))}),
    Case("ConstantOfShape", "", [exactly(1200, (2,))]),
    Case("EyeLike", "", [Drawn((1200, 1200))]),
    Case("Range", "i64", [0, exactly(10**6), 1]),
    Case("Range", "f32", [floats(0), Drawn((), low=10**6, high=10**6), floats(1)]),
    *(Case(f"{name}Window", "", [exactly(4096)]) for name in ("Blackman", "Hamming", "Hann")),
    Case("MelWeightMatrix", "", [80, exactly(2048), 16000, floats(0), floats(8000)]),
]

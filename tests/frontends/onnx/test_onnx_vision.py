"""Windows, resampling and boxes: what the standard's own tests leave out."""

from itertools import product

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_models import (
    Weight,
    assert_same,
    case,
    floats,
    ints,
    known,
    model_of,
    node,
    onnxruntime_results,
)

IMAGE = floats(2, 4, 7, 6)
LINE = floats(2, 4, 9)
VOLUME = floats(1, 2, 4, 3, 5)
HALF = IMAGE.astype(np.float16)
BYTES = (IMAGE * 40 + 128).clip(0, 255).astype(np.uint8)
NONE = np.float32([])


def each(**choices):
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def sweep(operator, opset, x, weights, variants, outputs=1, oracle=onnxruntime_results):
    """One model with a node for each set of attributes."""
    stored = {f"w{i}": weight for i, weight in enumerate(weights) if weight is not None}
    reads = ["x", *(f"w{i}" if f"w{i}" in stored else "" for i in range(len(weights)))]
    nodes = [
        node(operator, reads, [f"y{i}_{j}" for j in range(outputs)], **attributes)
        for i, attributes in enumerate(variants)
    ]
    model = model_of(nodes, {"x": x}, [name for n in nodes for name in n.output], stored, opset)
    return pytest.param(model, {"x": x}, oracle, id=f"{operator}-{opset}")


def evaluated(model, inputs):
    return ReferenceEvaluator(model).run(None, inputs)


WINDOW = {"kernel_shape": [[3, 2]], "strides": [[2, 3]]}
PADDED = WINDOW | {"pads": [[1, 0, 2, 1]], "dilations": [[1, 1], [2, 2]], "ceil_mode": [0, 1]}
SAME = ["SAME_UPPER", "SAME_LOWER", "VALID"]
FILTERS = floats(4, 3, 3, 2)

WINDOWS = [
    sweep(
        "AveragePool",
        7,
        IMAGE,
        [],
        each(kernel_shape=[[2, 3]], strides=[[2, 2]], auto_pad=SAME, count_include_pad=[0, 1]),
    ),
    sweep("AveragePool", 22, IMAGE, [], each(**PADDED, count_include_pad=[0, 1])),
    sweep("AveragePool", 19, HALF, [], each(**WINDOW)),
    sweep("AveragePool", 11, floats(1, 2, 300), [], each(kernel_shape=[[70], [290]])),
    sweep("LpPool", 18, IMAGE, [], each(**PADDED, p=[1, 2, 3])),
    sweep("GlobalLpPool", 7, VOLUME, [], each(p=[1, 2, 3])),
    sweep("LRN", 13, IMAGE, [], each(size=[1, 3, 5], alpha=[0.5], beta=[0.6], bias=[2.0])),
    sweep("MaxPool", 12, BYTES // 64, [], each(**PADDED, storage_order=[0, 1]), 2),
    sweep("MaxPool", 12, VOLUME, [], each(kernel_shape=[[2, 2, 3]], storage_order=[0, 1]), 2),
    sweep(
        "ConvTranspose",
        11,
        IMAGE,
        [FILTERS, floats(6)],
        each(group=[2], strides=[[2, 3]], dilations=[[2, 1]], pads=[[1, 0, 2, 1]])
        + each(group=[2], strides=[[2, 2]], auto_pad=SAME, output_padding=[[0, 0], [1, 0]])
        + each(group=[2], strides=[[2, 3]], output_shape=[[12, 16], [16, 18]]),
    ),
    sweep("ConvTranspose", 7, LINE, [floats(4, 1, 5)], each(group=[4], strides=[[4]])),
    sweep(
        "DeformConv",
        19,
        floats(2, 4, 4, 3),
        [floats(2, 2, 2, 2), floats(2, 16, 2, 2), floats(2), floats(2, 8, 2, 2)],
        each(
            group=[2], offset_group=[2], strides=[[2, 1]], dilations=[[1, 2]], pads=[[0, 1, 1, 0]]
        ),
        oracle=evaluated,
    ),
    sweep(
        "Col2Im",
        18,
        floats(2, 12, 8),
        [ints(6, 5), ints(3, 2)],
        each(strides=[[2, 3]], pads=[[1, 0, 2, 1]], dilations=[[1, 2]]),
    ),
    sweep("DepthToSpace", 13, floats(2, 8, 3, 2), [], each(blocksize=[2], mode=["DCR", "CRD"])),
    sweep("SpaceToDepth", 7, floats(2, 2, 3, 6), [], each(blocksize=[1, 3])),
]

MAPPINGS = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
NEAREST = each(coordinate_transformation_mode=MAPPINGS, nearest_mode=ROUNDINGS)
BLENDS = each(
    mode=["linear", "cubic"], coordinate_transformation_mode=[*MAPPINGS, "half_pixel_symmetric"]
) + each(mode=["cubic"], cubic_coeff_a=[-0.5], exclude_outside=[1])
SMOOTH = each(mode=["linear", "cubic"], antialias=[1], exclude_outside=[0, 1])
OLD_MODES = each(mode=["nearest", "linear"])
MASK = floats(1, 1, 10, 1066)
GRID = floats(2, 5, 4, 2) * 1.5
PADDINGS = {"padding_mode": ["zeros", "border", "reflection"], "align_corners": [0, 1]}

RESAMPLING = [
    sweep("Resize", 13, MASK, [None, None, ints(1, 1, 14, 34)], NEAREST),
    sweep("Resize", 13, MASK, [NONE, np.float32([1, 1, 0.7, 0.6])], NEAREST),
    sweep("Resize", 19, IMAGE, [None, np.float32([1, 1, 1.7, 0.6])], BLENDS),
    sweep("Resize", 19, IMAGE, [None, None, ints(2, 4, 1, 16)], BLENDS),
    sweep("Resize", 18, IMAGE, [None, None, ints(2, 4, 3, 2)], SMOOTH),
    sweep("Resize", 13, VOLUME, [None, np.float32([1, 1, 2, 1.5, 0.5])], OLD_MODES),
    sweep(
        "Resize",
        11,
        IMAGE,
        [NONE, NONE, ints(2, 4, 5, 9)],
        each(coordinate_transformation_mode=["tf_half_pixel_for_nn"]),
    ),
    sweep(
        "Resize",
        13,
        IMAGE,
        [np.float32([0, 0, 0.9, -0.2, 1, 1, 0.1, 1.3]), None, ints(2, 4, 4, 8)],
        each(
            mode=["nearest", "linear", "cubic"],
            coordinate_transformation_mode=["tf_crop_and_resize"],
            extrapolation_value=[7.0],
        ),
    ),
    sweep(
        "Resize",
        18,
        IMAGE,
        [None, None, ints(10, 4)],
        each(
            mode=["linear"], axes=[[3, 2]], keep_aspect_ratio_policy=["not_larger", "not_smaller"]
        ),
    ),
    sweep("Resize", 13, HALF, [None, np.float32([1, 1, 2, 2])], each(mode=["nearest", "cubic"])),
    sweep("Resize", 10, IMAGE, [np.float32([1, 1, 0.6, 2.5])], OLD_MODES),
    sweep("Upsample", 9, IMAGE, [np.float32([1, 1, 2, 1.5])], OLD_MODES),
    sweep(
        "Upsample", 7, IMAGE, [], each(mode=["nearest", "linear"], scales=[[1.0, 1.0, 3.0, 2.0]])
    ),
    sweep(
        "GridSample", 16, IMAGE, [GRID], each(mode=["nearest", "bilinear", "bicubic"], **PADDINGS)
    ),
    sweep("GridSample", 20, VOLUME, [floats(1, 2, 3, 4, 3)], each(mode=["linear"], **PADDINGS)),
    sweep("AffineGrid", 20, floats(2, 3, 4), [ints(2, 1, 2, 3, 4)], each(align_corners=[0, 1])),
]

ROIS = [floats(9, 4) * 3 + np.float32([2, 2, 14, 14]), np.arange(9) % 2]
BINS = {"output_height": [2], "output_width": [3], "spatial_scale": [0.5], "sampling_ratio": [0, 2]}
SCORES = floats(2, 3, 50)
FORMATS = each(center_point_box=[0, 1])

BOXES = [
    sweep(
        "MaxRoiPool",
        7,
        IMAGE,
        [np.float32(np.c_[ROIS[1], ROIS[0]])],
        each(pooled_shape=[[2, 3]], spatial_scale=[0.4, 1.0]),
    ),
    sweep("RoiAlign", 16, IMAGE, ROIS, each(mode=["avg", "max"], **BINS)),
    sweep("RoiAlign", 10, IMAGE, ROIS, each(**BINS)),
    sweep("NonMaxSuppression", 11, abs(floats(2, 50, 4)), [SCORES, ints(2**63 - 1)], FORMATS),
    sweep("NonMaxSuppression", 10, floats(2, 50, 4), [SCORES], [{}]),
    sweep(
        "NonMaxSuppression",
        11,
        abs(floats(2, 50, 4)),
        [SCORES, ints(7), np.float32([0.2]), np.float32(0.5)],
        FORMATS,
    ),
]


@pytest.mark.parametrize(("model", "inputs", "oracle"), WINDOWS + RESAMPLING + BOXES)
def test_sweep(model, inputs, oracle, device, run):
    assert_same(run(model, inputs, device), oracle(model, inputs))


PAIR = np.float32([[[[0, 10]]]])
KNOWN = [
    case(
        "Upsample",
        6,
        PAIR,
        height_scale=1.0,
        width_scale=2.0,
        mode="bilinear",
        expect=[0, 5, 10, 10],
    ),
    case(
        "Resize",
        13,
        PAIR.astype(np.uint8),
        None,
        None,
        known(1, 1, 1, 4),
        mode="linear",
        expect=[0, 2, 8, 10],
    ),
    case(
        "LRN",
        13,
        np.float32([[1, 2, 3]]),
        size=2,
        alpha=2.0,
        beta=1.0,
        bias=0.0,
        expect=[1 / 5, 2 / 13, 3 / 9],
    ),
    case(
        "GridSample",
        22,
        ints(0, 10, 30)[None, None],
        np.float32([[[-0.5], [0.56]]]),
        align_corners=1,
        expect=[5, 21],
    ),
    case(
        "ConvTranspose",
        22,
        PAIR.astype(np.float16),
        Weight(np.float16([[[[1, 2]]]])),
        expect=[0, 10, 20],
    ),
]


@pytest.mark.parametrize(("model", "inputs", "expect"), KNOWN)
def test_what_onnxruntime_lacks(model, inputs, expect, device, run):
    (result,) = run(model, inputs, device)
    assert_same([result.ravel()], [np.array(expect, inputs["x0"].dtype)])


def test_unpooling_puts_each_maximum_back(device, run):
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    nodes = [
        node("MaxPool", ["x"], ["largest", "places"], **window),
        node("Shape", ["x"], ["shape"]),
        node("MaxUnpool", ["largest", "places", "shape"], ["y"], **window),
    ]
    model = model_of(nodes, {"x": IMAGE})
    assert_same(run(model, {"x": IMAGE}, device), onnxruntime_results(model, {"x": IMAGE}))


@pytest.mark.parametrize("padding", PADDINGS["padding_mode"])
def test_a_wild_point_spoils_no_other(padding, device, run):
    grid = np.float32([[[np.nan], [np.inf], [-np.inf], [3e38], [-1e19], [0]]])
    inputs = {"x": np.float32([[[1, 5, 2]]]), "grid": grid}
    sampling = node("GridSample", ["x", "grid"], ["y"], mode="cubic", padding_mode=padding)
    assert run(model_of([sampling], inputs), inputs, device)[0][0, 0, -1] == 5


def sizes(*values):
    return None, None, known(*values)


def scales(*values):
    return None, Weight(np.float32(values))


MISTAKES = [
    case("Resize", 13, IMAGE, expect="needs either 4 scales or 4 sizes, but has 0 and 0"),
    case("Resize", 13, IMAGE, *scales(1, 1, 1, np.nan), expect="cannot be scaled by nan"),
    case("Resize", 13, IMAGE, *scales(1, 1, 1, 1e30), expect="cannot be scaled by"),
    case("Resize", 13, IMAGE, *sizes(2, 4, 7, -1), expect="cannot be resized to -1"),
    case("Resize", 13, IMAGE, *sizes(2, 4, 7, 2**62), mode="linear", expect="'size' must be"),
    case("Resize", 13, IMAGE, mode="area", expect="must be nearest, linear or cubic, not 'area'"),
    case("GridSample", 20, IMAGE, GRID[..., :1], expect="grid must be [2, ..., 2]"),
    case("ConvTranspose", 11, IMAGE, FILTERS, pads=[5, 0, 5, 0], expect="cut 10 of only 9"),
    case("DeformConv", 19, IMAGE, floats(1, 4, 2, 2), IMAGE, expect="must be [2, 8, 6, 5]"),
    case("Col2Im", 18, LINE, known(4, 5), known(2, 2), expect="[batch, channels * 4, 12]"),
    case("DepthToSpace", 13, IMAGE, blocksize=3, expect="do not divide the 4 channels"),
    case("MaxUnpool", 11, LINE, np.full(LINE.shape, 999), kernel_shape=[2], expect="out of range"),
    case(
        "MaxRoiPool",
        22,
        IMAGE,
        np.float32([[2, 0, 0, 1, 1]]),
        pooled_shape=[1, 1],
        expect="roi 0 is of image 2",
    ),
    case("RoiAlign", 16, IMAGE, ROIS[0], ROIS[1] + 1, expect="index 2 is out of range"),
]


@pytest.mark.parametrize(("model", "inputs", "expect"), MISTAKES)
def test_mistake(model, inputs, expect, refusal):
    assert expect in refusal(model, inputs)


def test_nearest_finds_exact_ties(run):
    x = np.arange(14, dtype=np.float32)
    model = model_of([node("Resize", ["x", "", "", "n"], ["y"])], {"x": x}, weights={"n": ints(19)})
    assert run(model, {"x": x})[0][9] == 6


def test_a_crop_without_a_roi_takes_everything(run):
    crop = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}
    x = np.float32([0, 4])
    resize = node("Resize", ["x", "", "", "n"], ["y"], **crop)
    results = run(model_of([resize], {"x": x}, weights={"n": ints(5)}), {"x": x})
    assert_same(results, [np.arange(5, dtype=np.float32)])


def test_upsample_does_not_shrink(refusal):
    model = model_of([node("Upsample", ["x"], ["y"], scales=[1.0, 1.0, 0.5])], {"x": LINE}, opset=7)
    assert "must be 1 or more" in refusal(model, {"x": LINE})


@pytest.mark.parametrize(
    "window", [{"kernel_shape": [300, 299]}, {"kernel_shape": [9, 9], "pads": [4] * 4}]
)
def test_max_pool_takes_large_windows(window, run, device):
    inputs = {"x": floats(1, 2, *(max(size, 20) + 1 for size in window["kernel_shape"]))}
    model = model_of([node("MaxPool", ["x"], ["y", "i"], **window)], inputs, ["y", "i"])
    assert_same(run(model, inputs, device), onnxruntime_results(model, inputs))

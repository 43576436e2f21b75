"""Operators whose translation cuts a large input into slabs, or an image into pieces."""

import numpy as np
import pytest
from onnx_models import assert_same, floats, ints, model_of, node, onnxruntime_results

# The reference device would take seconds for inputs of this size.
pytestmark = pytest.mark.parametrize("device", ["cpu"], indirect=True)


def one_node(name, operator, x, *weights, **attributes):
    stored = {f"w{i}": weight for i, weight in enumerate(weights)}
    model = model_of(
        [node(operator, ["x", *stored], ["y"], **attributes)], {"x": x}, weights=stored
    )
    return pytest.param(model, {"x": x}, id=f"{operator}-{name}")


def stft(name, shape, step, length, **attributes):
    # Small samples, so that the spectra are near 1 and the usual tolerance applies.
    signal = floats(*shape) / 16
    return one_node(name, "STFT", signal, np.int64(step), floats(length), **attributes)


def col2im(name, planes, image, block, strides, pads, dilations=None):
    dilations = dilations or [1] * len(image)
    spans = (np.array(block) - 1) * dilations + 1
    blocks = (np.array(image) + np.reshape(pads, (2, -1)).sum(0) - spans) // strides + 1
    x = floats(1, planes * int(np.prod(block)), int(np.prod(blocks)))
    window = {"strides": strides, "pads": pads, "dilations": dilations}
    return one_node(name, "Col2Im", x, ints(*image), ints(*block), **window)


def with_indices(name, x, **attributes):
    pool = node("MaxPool", ["x"], ["y", "indices"], kernel_shape=[2, 2], **attributes)
    return pytest.param(
        model_of([pool], {"x": x}, ["y", "indices"]), {"x": x}, id=f"MaxPool-{name}"
    )


EDGES = np.float32([0, 8000])
TUPLES = np.random.default_rng(0).integers(-70, 70, (1001, 150, 2))
COUNTS = (floats(701, 800) * 100).astype(np.int32)

CASES = [
    stft("frames", (2, 40_003, 1), 24, 64),
    stft("coprime", (1, 30_000, 2), 7, 64, onesided=0),
    stft("batch", (901, 200, 1), 32, 64),
    stft("gaps", (1, 500, 1), 48, 32),
    col2im("slabs", 19, [56, 57], [3, 3], [1, 1], [1, 1, 1, 1]),
    col2im("short-last-group", 2, [11, 12], [5, 3], [2, 2], [3, 0, 1, 2]),
    col2im("gaps", 2, [11, 13], [2, 1], [3, 4], [1, 0, 0, 0]),
    col2im("dilated", 2, [9, 8], [3, 2], [1, 1], [0, 4, 1, 0], [3, 5]),
    col2im("one-block", 1, [3, 4], [3, 4], [1, 1], [0, 0, 0, 0]),
    col2im("most-groups", 1, [40], [16], [2], [1, 0]),
    col2im("too-many-groups", 1, [40], [17], [2], [1, 0]),
    col2im("volume", 2, [4, 5, 6], [2, 3, 2], [1, 2, 3], [1, 0, 1, 0, 1, 1]),
    one_node("batch", "LpPool", floats(5, 3, 200, 200), kernel_shape=[3, 3], strides=[3, 3]),
    one_node("channels", "GlobalLpPool", floats(1, 5501, 10, 10)),
    one_node("rows", "CumSum", COUNTS, np.int64(-1), reverse=1),
    one_node("columns", "CumSum", COUNTS, np.int64(0), exclusive=1),
    one_node("tuples", "GatherND", floats(70, 90), TUPLES),
    one_node("bins", "MelWeightMatrix", np.array(80), np.int64(2048), np.int64(16000), *EDGES),
    with_indices("batch", floats(3, 2, 300, 200)),
    with_indices("channels", floats(1, 5, 300, 200), storage_order=1),
]


@pytest.mark.parametrize(("model", "inputs"), CASES)
def test_the_parts_make_the_whole(model, inputs, run, device):
    assert_same(run(model, inputs, device), onnxruntime_results(model, inputs))


def test_many_dot_products(run, device):
    inputs = {"x": floats(1, 701, 800, dtype=np.float64), "z": floats(701, 800, dtype=np.float64)}
    model = model_of([node("Einsum", ["x", "z"], ["y"], equation="aij,ij->ai")], inputs)
    assert_same(run(model, inputs, device), [(inputs["x"] * inputs["z"]).sum(-1)])


def test_each_row_of_many_logits_draws_its_own_class(run, device):
    certain = np.arange(41, dtype=np.int32)[:, None] * 97
    inputs = {"x": np.where(np.arange(10_000) == certain, 0, -np.inf).astype(np.float32)}
    model = model_of([node("Multinomial", ["x"], ["y"], sample_size=3)], inputs)
    assert_same(run(model, inputs, device), [certain.repeat(3, 1)])

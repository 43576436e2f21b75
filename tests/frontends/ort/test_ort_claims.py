"""What the provider claims, what it leaves to ONNX Runtime, and the reasons in the log."""

import numpy as np
import onnx
import onnxruntime
import ort_models as models
import pytest
from graph_writer import GraphWriter
from onnx import TensorProto, helper
from ort_models import random


def one_node(kind, x, *constants, shape=None, opset=21, **attributes):
    g = GraphWriter()
    y = getattr(g, kind)(g.input("x", x.dtype, shape or x.shape), *constants, **attributes)
    return g.model(y=y, opset=opset, dtype=None), {"x": x}


def dropout():
    g = GraphWriter()
    y = g.Dropout(g.input("x", "f4", ["n"]), 0.5, g.input("trains", "bool", []), seed=1)
    return g.model(y=y), {"x": random(50), "trains": np.array(True)}


SAME = {"auto_pad": "SAME_UPPER"}
PIXELS = np.arange(0, 250, 10, np.uint8).reshape(1, 1, 5, 5)
FREE = ["n", 1, "a", "b", "c", "d"]
LEFT = {
    "more than 3 axes": one_node("Conv", random(1, 1, 3, 3, 3, 3), random(1, 1, 2, 2, 2, 2)),
    "3 axes": one_node("Conv", random(1, 1, 3, 3, 3, 3), random(1, 1, 2, 2, 2, 2), shape=FREE),
    "training": dropout(),
    "rank": one_node("Neg", random(*[1] * 20), shape=["n"] + [1] * 19),
    "seed": one_node("RandomUniformLike", random(4), seed=3.0),
    "SAME padding": one_node(
        "ConvTranspose", random(1, 1, 4), random(1, 1, 1), strides=[2], **SAME
    ),
    "its stride": one_node("Conv", random(1, 1, 8), random(1, 1, 1), strides=[4], **SAME),
    "ceil_mode": one_node(
        "MaxPool", random(1, 1, 5), kernel_shape=[2], strides=[2], auto_pad="VALID", ceil_mode=1
    ),
    "blended": one_node("Resize", PIXELS, None, np.float32([1, 1, 1.7, 1.7]), mode="linear"),
    "negative index": one_node("OneHot", np.array([-1, 2]), [3], np.float32([0, 1]), opset=9),
    "not a tensor of numbers": one_node("Cast", np.array([1, 2]), to=TensorProto.STRING),
}


@pytest.mark.parametrize("reason", LEFT)
def test_a_node_that_would_fail_or_differ_is_left(session, claims, reason):
    model, inputs = LEFT[reason]
    made = session(model, split=True)
    sizes, [(_, said)] = claims()
    assert sizes == [] and reason in said
    alone = onnxruntime.InferenceSession(model.SerializeToString())
    np.testing.assert_array_equal(made.run(None, inputs)[0], alone.run(None, inputs)[0])


def parsed(text, ml_opset=3):
    header = f'<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": {ml_opset}]>'
    return onnx.parser.parse_model(f"{header} g {text}")


ONE_LEAF = """nodes_treeids = [0], nodes_nodeids = [0], nodes_modes = ["LEAF"],
    nodes_featureids = [0], nodes_values = [0.0], nodes_truenodeids = [0],
    nodes_falsenodeids = [0], class_treeids = [0, 0], class_nodeids = [0, 0]"""
CLASSICAL = {
    "two classes": f"""(float[1, 1] x) => (int64[1] y) {{
        y, z = ai.onnx.ml.TreeEnsembleClassifier<{ONE_LEAF}, class_ids = [0, 1],
            class_weights = [0.9, 0.1], classlabels_int64s = [3, 7]>(x) }}""",
    "repeated": """(float[1, 1] x) => (int64[1, 1] y) {
        y = ai.onnx.ml.LabelEncoder<keys_floats = [1.0, 1.0], values_int64s = [10, 20]>(x) }""",
}


@pytest.mark.parametrize("reason", CLASSICAL)
def test_a_classical_node_that_would_differ_is_left(session, claims, check_like_peer, reason):
    model = parsed(CLASSICAL[reason])
    made = session(model, split=True)
    sizes, [(_, said)] = claims()
    assert sizes == [] and reason in said
    check_like_peer(made, model, {"x": np.float32([[1]])})


def test_a_replaced_initializer_is_used(session, claims):
    model = parsed("""(float[2] x) => (float[2] y) <float[2] v = {2, 2}, float[2] w = {1, 1}> {
        product = Mul(x, v) y = Add(product, w) }""")
    options = onnxruntime.SessionOptions()
    fives = onnxruntime.OrtValue.ortvalue_from_numpy(np.float32([5, 5]))
    options.add_initializer("w", fives)
    made = session(model, split=True, options=options)
    sizes, left = claims()
    assert sizes == [1] and "AddInitializer replaces 'w'" in left[0][1]
    assert made.run(None, {"x": np.float32([0, 1])})[0].tolist() == [5, 7]


def test_one_plan_serves_every_position_of_a_slice(session, tmp_path, monkeypatch):
    made = session(
        parsed("""(float[9] x, int64[1] start) => (float[2] y) <int64[1] count = {2}> {
            end = Add(start, count) y = Slice(x, start, end) }""")
    )
    monkeypatch.setenv("OPDOCK_DUMP", str(tmp_path))
    for start in range(4):
        [y] = made.run(None, {"x": np.arange(9, dtype="f4"), "start": np.array([start])})
        assert y.tolist() == [start, start + 1]
    assert len(list(tmp_path.glob("*lower*"))) == 1


def test_the_body_of_a_sequence_map_runs(session):
    model = parsed("""(seq(float[2]) x) => (seq(float[2]) y) {
        y = SequenceMap<body = b (float[2] item) => (float[2] out) { out = Neg(item) }>(x) }""")
    [[result]] = session(model, split=True).run(None, {"x": [np.float32([1, 2])]})
    assert result.tolist() == [-1, -2]


def test_independent_nodes_share_a_partition(session, claims, check_like_peer):
    g = GraphWriter()
    x = g.input("x", "f4", [8, 8])
    model = g.model(y=g.Mul(g.Add(models.foreign(g, g.Sin(x)), models.foreign(g, g.Cos(x))), x))
    made = session(model, split=True)
    assert claims()[0] == [4, 2]
    check_like_peer(made, model, {"x": random(8, 8)})


def test_a_weight_is_dequantized_beside_its_reader(session, claims, check_like_peer):
    g = GraphWriter()
    weight = g.DequantizeLinear((random(8, 8) * 30).astype("i1"), 0.01)
    model = g.model(y=g.MatMul(models.foreign(g, g.input("x", "f4", [8, 8])), weight))
    made = session(model, split=True)
    assert claims()[0] == [1, 2]
    check_like_peer(made, model, {"x": random(8, 8)})


def test_onnx_runtime_keeps_a_table_that_is_only_looked_up(session, claims, check_like_peer):
    def model_of(is_tied):
        g = GraphWriter()
        table, ids = g.weight(1 << 17, 8), g.input("ids", "i8", ["rows", "columns"])
        rows = g.Tanh(g.Gather(table, g.Reshape(g.Abs(ids), [-1])))
        return g.model(y=g.Gemm(rows, table if is_tied else g.weight(8, 8), transB=1))

    for is_tied, device, sizes in [(False, "cpu", [3, 2]), (True, "cpu", [5]), (False, "npu", [5])]:
        made = session(model_of(is_tied), device, split=True)
        assert claims()[0] == sizes
        check_like_peer(made, model_of(is_tied), {"ids": np.array([[-7, 100_000]])}, 3e-2)


def test_constants_of_two_bits(session):
    g = GraphWriter()
    g.initializers.append(
        helper.make_tensor("codes", TensorProto.INT2, [1000], [-2, -1, 0, 1] * 250)
    )
    model = g.model(y=g.DequantizeLinear("codes", g.input("scale", "f4", [])), opset=25)
    result = session(model).run(None, {"scale": np.array(0.5, "f4")})[0]
    assert result.tolist() == [-1, -0.5, 0, 0.5] * 250


def test_a_narrow_type_stays_inside_a_partition(session, claims, check_like_peer):
    g = GraphWriter()
    codes = g.QuantizeLinear(g.Sin(g.input("x", "f4", [6])), 0.25, output_dtype=TensorProto.INT4)
    model = g.model(y=g.Cos(g.DequantizeLinear(codes, 0.5)))
    check_like_peer(session(model), model, {"x": random(6)})

    model.graph.output.append(helper.make_tensor_value_info(codes, TensorProto.INT4, [6]))
    made = session(model, split=True)
    sizes, left = claims()
    assert sizes == [1, 1] and [kind for kind, _ in left] == ["QuantizeLinear", "DequantizeLinear"]
    wanted = np.cos(np.round(np.sin(random(6)) * 4) / 2)
    np.testing.assert_allclose(made.run(["y"], {"x": random(6)})[0], wanted, atol=1e-6)


def test_a_sequence_stays_with_onnx_runtime(session, claims, check_like_peer):
    g = GraphWriter()
    parts = g.SplitToSequence(g.Sin(g.input("x", "f4", [3, 2])))
    model = g.model(y=g.Cos(g.SequenceAt(parts, g.input("at", "i8", []))))
    made = session(model, split=True)
    assert claims()[0] == [1, 1]
    check_like_peer(made, model, {"x": random(3, 2), "at": np.array(1)})


def test_nodes_whose_results_nobody_reads(session, check_like_peer):
    g = GraphWriter()
    y = models.foreign(g, g.input("x", "f4", [8, 8]))
    g.Sin(y)
    model = g.model(y=y)
    check_like_peer(session(model, split=True), model, {"x": random(8, 8)})


def test_a_loop_with_a_foreign_node_is_claimed_within(session, claims, check_like_peer, device):
    model = models.looping(models.foreign)
    made = session(model, device, split=True)
    sizes, left = claims()
    assert sizes == [2, 2] and [kind for kind, _ in left] == ["Inverse", "Loop"]
    assert "'body' holds" in left[1][1]
    check_like_peer(made, model, {"rounds": np.array(3), "x": random(8, 8)}, 3e-2)


def test_both_branches_are_claimed_within(session, claims, check_like_peer, device):
    model = models.branching(models.foreign)
    made = session(model, device, split=True)
    assert sorted(claims()[0]) == [1, 1, 2, 3]
    for which in (True, False):
        check_like_peer(made, model, {"which": np.array(which), "x": random(8, 8)}, 3e-2)


def test_a_function_of_the_model(session, check_like_peer):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21, "local" : 1]>
        main (float[n] x) => (float[n] y) { t = Sin(x)  y = local.Twice(t) }
        <domain: "local", opset_import: ["" : 21]>
        Twice (a) => (b) { b = Add(a, a) }""")
    check_like_peer(session(model), model, {"x": random(4)})

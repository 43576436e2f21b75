"""Branches, loops, and sizes that depend on the data."""

import re

import numpy as np
import pytest
from onnx_models import assert_same, declare, floats, ints, model_of, node, onnxruntime_results

X = floats(3, 4)
TRUE, FALSE = np.array(True), np.array(False)
ROUND, GOES_ON = declare("round", np.int64, []), declare("goes_on", bool, [])


def graph_of(nodes, inputs=(), outputs=("y",), weights=None):
    return model_of(nodes, {port.name: port for port in inputs}, outputs, weights).graph


def real(name, shape=None):
    return declare(name, np.float32, shape)


def branch(condition, then_nodes, else_nodes, output="y"):
    then_branch, else_branch = (
        graph_of(nodes, outputs=[real(nodes[-1].output[0])]) for nodes in (then_nodes, else_nodes)
    )
    return node("If", [condition], [output], then_branch=then_branch, else_branch=else_branch)


def is_positive(name, output):
    return [
        node("ReduceSum", [name], [f"{output} sum"], keepdims=0),
        node("Constant", [], [f"{output} zero"], value_float=0.0),
        node("Greater", [f"{output} sum", f"{output} zero"], [output]),
    ]


@pytest.fixture
def agrees(run, device):
    def check(model, inputs):
        assert_same(run(model, inputs, device), onnxruntime_results(model, inputs))

    return check


@pytest.fixture
def explain(opdock, tmp_path):
    def text(model, *words):
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        return opdock(*words, tmp_path / "model.onnx").stdout

    return text


@pytest.mark.parametrize("sign", [1, -1])
def test_nested_branches_follow_the_data_and_may_differ_in_shape(agrees, sign):
    inner = branch("c2", [node("MatMul", ["e", "w"], ["a"])], [node("Exp", ["x"], ["b"])], "t")
    outer = branch(
        "c1",
        [*is_positive("e", "c2"), inner],
        [node("Concat", ["x", "e"], ["f"], axis=0)],
        "picked",
    )
    nodes = [*is_positive("x", "c1"), node("Tanh", ["x"], ["e"]), outer]
    nodes += [node("Shape", ["picked"], ["shape"]), node("Expand", ["one", "shape"], ["ones"])]
    nodes += [node("Add", ["picked", "ones"], ["y"])]
    weights = {"w": floats(4, 2), "one": np.float32(1)}
    agrees(model_of(nodes, {"x": X}, ["y", "e"], weights), {"x": sign * abs(X)})


def test_a_branch_on_a_shape_leaves_one_plan(agrees, explain):
    nodes = [node("Size", ["x"], ["size"]), node("Equal", ["size", "twelve"], ["c"])]
    nodes += [branch("c", [node("Tanh", ["x"], ["a"])], [node("Exp", ["x"], ["b"])])]
    model = model_of(nodes, {"x": X}, weights={"twelve": np.int64(12)})
    agrees(model, {"x": X})
    assert "as far as can be seen" not in explain(model, "ops", "--model")


def test_a_value_of_one_branch_may_have_the_name_that_the_other_captures(run):
    then_nodes = [node("Exp", ["x"], ["e"]), node("Neg", ["e"], ["a"])]
    nodes = [node("Tanh", ["x"], ["e"]), branch("c", then_nodes, [node("Neg", ["e"], ["b"])])]
    model = model_of(nodes, {"x": X, "c": TRUE})
    assert_same(run(model, {"x": X, "c": TRUE}), [-np.exp(X)])
    assert_same(run(model, {"x": X, "c": FALSE}), [-np.tanh(X)])


def growing_loop(limit="limit", condition="start"):
    """Appends a row in each round, until the sum passes 30. Gathers each round's sum."""
    nodes = [
        node("Gather", ["x", "round"], ["row"]),
        node("Abs", ["row"], ["size"]),
        node("Concat", ["so_far", "size"], ["longer"], axis=0),
        node("ReduceSum", ["longer"], ["total"], keepdims=0),
        node("Less", ["total", "enough"], ["more"]),
    ]
    outputs = [declare("more", bool, []), real("longer", [None]), real("total", [])]
    body = graph_of(
        nodes, [ROUND, GOES_ON, real("so_far", [None])], outputs, {"enough": np.float32(30)}
    )
    loop = node("Loop", [limit, condition, "first"], ["y", "totals"], body=body)
    inputs = {"x": floats(40, 4), "limit": np.array(0), "start": TRUE}
    return model_of([loop], inputs, ["y", "totals"], {"first": floats(1)}), inputs


@pytest.mark.parametrize(("limit", "start"), [(0, TRUE), (3, TRUE), (40, TRUE), (5, FALSE)])
def test_a_loop_ends_by_its_count_or_its_condition(agrees, limit, start):
    model, inputs = growing_loop()
    agrees(model, inputs | {"limit": np.array(limit), "start": start})


def test_a_loop_may_lack_its_count(agrees):
    agrees(*growing_loop(limit=""))


def test_a_loop_with_only_a_count_obeys_its_bodys_condition(agrees):
    model, inputs = growing_loop(condition="")
    agrees(model, inputs | {"limit": np.array(25)})


def test_a_long_loop_gathers_in_order_and_carries_values_unchanged(agrees):
    nodes = [node("Identity", ["kept"], ["same"]), node("Identity", ["round"], ["row"])]
    outputs = [GOES_ON, real("same"), declare("row", np.int64, [])]
    body = graph_of(nodes, [ROUND, GOES_ON, real("kept")], outputs)
    inputs = {"n": np.array(4200), "x": X}
    loop = node("Loop", ["n", "", "x"], ["y", "rows"], body=body)
    agrees(model_of([loop], inputs, ["y", "rows"]), inputs)


def test_a_loop_with_no_round_needs_no_type_for_what_nothing_reads(run):
    model, inputs = growing_loop()
    del model.graph.output[1]
    model.graph.node[0].attribute[0].g.output[2].ClearField("type")
    assert_same(run(model, inputs), [floats(1)])


def test_a_subgraph_may_list_its_initializers_as_inputs(run):
    body = graph_of([node("Add", ["x", "w"], ["a"])], [real("w")], [real("a")], {"w": X})
    inputs = {"x": X, "c": TRUE}
    model = model_of([node("If", ["c"], ["y"], then_branch=body, else_branch=body)], inputs)
    assert_same(run(model, inputs), [2 * X])


def test_a_mistake_in_a_branch_shows_only_when_that_is_taken(run, refusal):
    nodes = [branch("c", [node("Neg", ["w"], ["a"])], [node("Gather", ["w", "i"], ["b"])])]
    model = model_of(nodes, {"c": TRUE}, weights={"w": X, "i": ints(9)})
    assert_same(run(model, {"c": TRUE}), [-X])
    assert "9 is out of range" in refusal(model, {"c": FALSE})


def test_a_branch_sees_a_default_that_is_replaced(run):
    nodes = [branch("c", [node("Neg", ["w"], ["a"])], [node("Exp", ["w"], ["b"])])]
    model = model_of(nodes, {"w": X}, weights={"w": X, "c": TRUE})
    assert_same(run(model) + run(model, {"w": 2 * X}), [-X, -2 * X])


def test_an_error_in_a_loop_names_both_nodes(refusal):
    model, inputs = growing_loop(condition="")
    message = refusal(model, inputs | {"limit": np.array(41), "x": 0 * inputs["x"]})
    assert re.search(r"y \(Loop\).*row \(Gather\).*40 is out of range", message)


def test_what_a_loop_gathers_must_keep_its_shape(refusal):
    model, inputs = growing_loop()
    model.graph.node[0].attribute[0].g.output[2].name = "longer"
    assert "'longer' must keep its shape" in refusal(model, inputs | {"limit": np.array(3)})


def test_the_round_may_decide_a_shape_in_a_loop_within_a_loop(agrees):
    inner_nodes = [
        node("Add", ["round", "outer"], ["count"]),
        node("Range", ["zero", "count", "one"], ["steps"]),
        node("ReduceSum", ["steps"], ["more"], keepdims=0),
        node("Add", ["sum", "more"], ["next"]),
    ]
    whole = [declare(name, np.int64, []) for name in ("sum", "next", "outer", "total", "after")]
    inner = graph_of(inner_nodes, [ROUND, GOES_ON, whole[0]], [GOES_ON, whole[1]])
    again = declare("again", bool, [])
    outer_nodes = [node("Loop", ["n", "", "total"], ["after"], body=inner)]
    outer = graph_of(outer_nodes, [whole[2], again, whole[3]], [again, whole[4]])
    inputs = {"n": np.array(6)}
    loop = node("Loop", ["n", "", "zero"], ["y"], body=outer)
    agrees(model_of([loop], inputs, weights={"zero": np.int64(0), "one": np.int64(1)}), inputs)


SCAN_BODY = graph_of(
    [
        node("Mul", ["state", "a"], ["m"]),
        node("Add", ["m", "b"], ["next"]),
        node("Neg", ["next"], ["row"]),
    ],
    [real(name, [3]) for name in ("state", "a", "b")],
    [real("next", [3]), real("row", [3])],
)


def test_scan_goes_along_any_axis_either_way(agrees):
    settings = {"scan_input_axes": [-1, 0], "scan_input_directions": [0, 1]}
    settings |= {"scan_output_axes": [1], "scan_output_directions": [1]}
    inputs = {"s": floats(3), "p": floats(3, 5), "q": floats(5, 3)}
    scan = node("Scan", list(inputs), ["y", "rows"], body=SCAN_BODY, num_scan_inputs=2, **settings)
    agrees(model_of([scan], inputs, ["y", "rows"]), inputs)


def test_the_first_scan_takes_a_batch_with_lengths(agrees):
    inputs = {"n": ints(4, 2), "s": floats(2, 3), "p": floats(2, 4, 3), "q": -floats(2, 4, 3)}
    scan = node(
        "Scan", list(inputs), ["y", "rows"], body=SCAN_BODY, num_scan_inputs=2, directions=[0, 1]
    )
    agrees(model_of([scan], inputs, ["y", "rows"], opset=8), inputs)


def test_a_shape_may_be_computed_from_data(agrees, explain):
    nodes = [
        node("ArgMax", ["x"], ["places"], axis=1, keepdims=0),
        node("ReduceMax", ["places"], ["stop"]),
        node("Slice", ["x", "start", "stop"], ["part"]),
        node("Exp", ["part"], ["y"]),
    ]
    model = model_of(nodes, {"x": X}, weights={"start": ints(0)})
    agrees(model, {"x": X})
    assert re.search(
        r"(?s)plan 1 of 2.*argmax.*plan 2 of 2.*exp", explain(model, "bench", "--explain")
    )
    assert "0 of 3 steps disagree" in explain(model, "bench", "--compare", "reference")
    assert "as far as can be seen" in explain(model, "ops", "--model")


def test_all_that_subgraphs_lack_is_named_at_load(refusal):
    nodes = [branch("c", [node("ImageDecoder", ["x"], ["a"])], [node("StringSplit", ["x"], ["b"])])]
    message = refusal(model_of(nodes, {"x": X, "c": TRUE}))
    assert "ImageDecoder, in node a" in message
    assert "StringSplit, in node b" in message


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (node("If", ["c"], ["y"]), "'then_branch' is missing"),
        (
            node("If", ["c"], ["y"], then_branch=SCAN_BODY, else_branch=SCAN_BODY),
            "must have 0 inputs",
        ),
        (branch("x", [node("Neg", ["x"], ["a"])], [node("Exp", ["x"], ["b"])]), "must be one bool"),
        (
            branch("c", [node("Neg", ["z"], ["a"])], [node("Exp", ["x"], ["b"])]),
            "reads 'z', which no",
        ),
        (node("Loop", ["", "c"], ["y"], body=SCAN_BODY), "body must have 2 inputs"),
        (node("Scan", ["x"], ["y"], body=SCAN_BODY, num_scan_inputs=2), "must be from 1 to 1"),
    ],
)
def test_malformed_control_flow_is_explained(refusal, wrong, message):
    inputs = {"x": X, "c": TRUE}
    assert message in refusal(model_of([wrong], inputs), inputs)

"""Tree ensembles beside ONNX Runtime."""

import itertools
from collections import defaultdict

import numpy as np
import pytest
from classical_models import TRANSFORMS, side_by_side
from onnx import numpy_helper
from onnx_models import assert_same, onnxruntime_results

MODES = [f"BRANCH_{name}" for name in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
# Features and thresholds are drawn from the same few numbers, so that they are often equal.
NUMBERS = [-np.inf, -1, -0.0, 0.0, 0.1, np.nextafter(np.float32(0.1), 1), 1, 2, np.inf, np.nan]
EXACT = (0, 0)


def rows(count=43, dtype=np.float32):
    x = np.random.default_rng(count).choice(NUMBERS, (count, 4))
    return {"x": (x if np.dtype(dtype).kind == "f" else np.nan_to_num(x).clip(-9, 9)).astype(dtype)}


def forest(prefix, targets_of, trees=5, modes=MODES, least=-1.0, seed=0):
    """Lopsided trees, whose ids are not their positions. `targets_of(tree)` serves each leaf."""
    random = np.random.default_rng(seed)
    lists = defaultdict(list)

    def add(group, **entries):
        for name, value in entries.items():
            lists[f"{group}_{name}"].append(value)

    for tree in range(trees):
        ids = iter(random.permutation(31).tolist())
        pending = [(next(ids), 4)]
        for node, levels in pending:
            is_leaf = levels == 0 or random.random() < 0.2
            children = [0, 0] if is_leaf else [next(ids), next(ids)]
            pending += [] if is_leaf else [(child, levels - 1) for child in children]
            add("nodes", treeids=2 * tree, nodeids=node, featureids=int(random.integers(4)))
            add("nodes", truenodeids=children[0], falsenodeids=children[1])
            add("nodes", modes="LEAF" if is_leaf else str(random.choice(modes)))
            add("nodes", values=float(random.choice(NUMBERS)))
            add("nodes", missing_value_tracks_true=int(random.integers(2)))
            for target in targets_of(tree) if is_leaf else []:
                add(prefix, treeids=2 * tree, nodeids=node, ids=target)
                add(prefix, weights=random.uniform(least, 1) / trees)
    return dict(lists)


def regressor(targets_of=lambda _: [0], n_targets=1, trees=5, modes=MODES, least=-1.0, **more):
    tables = forest("target", targets_of, trees, modes, least, seed=trees)
    return "TreeEnsembleRegressor", tables | {"n_targets": n_targets} | more


def classifier(targets_of, labels, least=-1.0, **more):
    tables = forest("class", targets_of, 6, least=least)
    return "TreeEnsembleClassifier", tables | {"classlabels_int64s": labels} | more


def check(run, device, specs, inputs, opset=3, tolerance=None):
    model = side_by_side(specs, inputs, opset)
    assert_same(run(model, inputs, device), onnxruntime_results(model, inputs), tolerance)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_mode_decides_and_sums_exactly_alike(run, any_device, dtype):
    specs = [regressor(modes=[mode]) for mode in MODES] + [regressor(trees=40)]
    check(run, any_device, specs, rows(dtype=dtype), tolerance=EXACT)


def test_aggregates_with_targets_that_trees_or_leaves_lack(run, any_device):
    turns = itertools.count()
    layouts = [
        (lambda _: [0, 1, 2], [1.0, 2.0, 3.0]),
        (lambda tree: [tree % 3], [1.0, 2.0, 3.0]),
        (lambda tree: [tree % 2 * 2], None),
        (lambda _: [next(turns) % 3], None),
    ]
    specs = [
        regressor(layout, 3, aggregate_function=aggregate, base_values=base)
        for layout, base in layouts
        for aggregate in ("SUM", "AVERAGE", "MIN", "MAX")
    ]
    check(run, any_device, specs, rows())


def test_the_transforms_of_regressors(run, device):
    specs = [
        regressor(lambda _, n=targets: range(min(n, 2)), targets, least=0, post_transform=name)
        for name in TRANSFORMS
        for targets in (1, 2, 3)
    ]
    # Near a probability of one half, the probit's formula cancels.
    check(run, device, specs, rows(), tolerance=(1e-5, 1e-3))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
def test_forests_and_boosted_trees_of_three_classes(run, any_device, dtype):
    specs = [
        classifier(lambda _: [0, 1, 2], [7, 3, 5], least=0),
        classifier(lambda tree: [tree % 3], [7, 3, 5], post_transform="SOFTMAX"),
        classifier(lambda tree: [tree % 3], [0, 1, 2], base_values=[0.1, 0.0, -0.1]),
    ]
    check(run, any_device, specs, rows(dtype=dtype))


def test_binary_classifiers_with_one_score(run, device):
    specs = [
        classifier(lambda _, c=scored: [c], [7, 3], least, post_transform=name, base_values=base)
        for scored, base in [(0, None), (0, [0.05]), (0, [0.05, 0.2]), (1, None), (1, [0.05])]
        for least in (0, -1)
        for name in ("NONE", "LOGISTIC", "SOFTMAX")
    ]
    check(run, device, specs, rows())


def test_of_two_classes_with_a_score_each_the_larger_wins(run, device):
    model = side_by_side([classifier(lambda _: [0, 1], [7, 3], least=0)], rows())
    scores = onnxruntime_results(model, rows())[1]
    assert_same(run(model, rows(), device), [np.array([7, 3])[scores.argmax(1)], scores])


def test_thresholds_in_f64_are_not_rounded(run, any_device):
    operator, attributes = regressor(trees=20, base_values=[0.1])
    for name in ("nodes_values", "target_weights", "base_values"):
        attributes[f"{name}_as_tensor"] = numpy_helper.from_array(np.array(attributes.pop(name)))
    check(run, any_device, [(operator, attributes)], rows(dtype=np.float64), tolerance=EXACT)


@pytest.mark.parametrize("count", [0, 1, 1100])
def test_any_number_of_rows(run, any_device, count):
    inputs = rows(count)
    model = side_by_side([regressor(trees=19)], inputs)
    expected = onnxruntime_results(model, inputs) if count else [np.zeros((0, 1), np.float32)]
    assert_same(run(model, inputs, any_device), expected, EXACT)


def by_positions(dtype=np.float32, **changes):
    """Two trees that share a node with a set, and a tree that is one leaf."""

    def array(values, kind=dtype):
        return numpy_helper.from_array(np.array(values, kind))

    attributes = {
        "n_targets": 2,
        "tree_roots": [0, 2, 3],
        "nodes_modes": array([0, 6, 6, 1], np.uint8),
        "nodes_featureids": [0, 1, 2, 3],
        "nodes_splits": array([0.1, 0, 0, 0]),
        "nodes_missing_value_tracks_true": [1, 1, 0, 0],
        "membership_values": array([2, -1, 0.1, 2, np.nan, 1, 0, np.nan]),
        "nodes_truenodeids": [1, 0, 3, 4],
        "nodes_trueleafs": [0, 1, 1, 1],
        "nodes_falsenodeids": [2, 1, 1, 4],
        "nodes_falseleafs": [1, 1, 0, 1],
        "leaf_targetids": [0, 1, 0, 1, 1],
        "leaf_weights": array([1, 2, 4, 8, 16]),
    }
    return "TreeEnsemble", attributes | changes


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_set_membership(run, any_device, dtype):
    x = rows(200, dtype)["x"]
    in_first = np.isin(x[:, 1], np.array([2, -1, 0.1], dtype)) | np.isnan(x[:, 1])
    shared = np.where(in_first[:, None], [1, 0], [0, 2])
    first = np.where(x[:, :1] > dtype(0.1), [4, 0], shared)
    second = np.where(np.isin(x[:, 2:3], [0, 1]), [0, 8], shared)
    model = side_by_side([by_positions(dtype)], {"x": x}, 5)
    assert_same(run(model, {"x": x}, any_device), [(first + second + [0, 16]).astype(dtype)])


def test_the_numbered_aggregates_and_transforms(run, device):
    # ONNX Runtime takes only sets of integers, and has the numbers of two transforms swapped.
    members = numpy_helper.from_array(np.array([2, 1, np.nan, 1, 0, np.nan], np.float32))
    inputs = {"x": np.nan_to_num(rows()["x"])}

    def model(transforms):
        specs = [
            by_positions(aggregate_function=n, post_transform=transform, membership_values=members)
            for n, transform in enumerate(transforms)
        ]
        return side_by_side(specs, inputs, 5)

    expected = onnxruntime_results(model([0, 2, 1, 3]), inputs)
    assert_same(run(model([0, 1, 2, 3]), inputs, device), expected)


def stump(**changes):
    attributes = {
        "n_targets": 1,
        "nodes_treeids": [0, 0, 0],
        "nodes_nodeids": [0, 1, 2],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_featureids": [0, 0, 0],
        "nodes_values": [0.5, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        "target_treeids": [0, 0],
        "target_nodeids": [1, 2],
        "target_ids": [0, 0],
        "target_weights": [1.0, 2.0],
    }
    return "TreeEnsembleRegressor", attributes | changes


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (stump(nodes_modes=["BRANCH_LEQ", "BRANCH_LT", "LEAF"]), "a tree has a cycle"),
        (stump(nodes_truenodeids=[3, 0, 0]), "node 3 of tree 0 is referred to"),
        (stump(nodes_nodeids=[0, 1, 1]), "tree 0 has two nodes with the id 1"),
        (stump(nodes_modes=["BRANCH", "LEAF", "LEAF"]), "'nodes_modes' has 'BRANCH'"),
        (stump(nodes_values=[0.5]), "'nodes_values' must have 3 elements, but has 1"),
        (stump(nodes_featureids=[-1, 0, 0]), "'nodes_featureids' must hold numbers from 0"),
        (stump(nodes_featureids=[4, 0, 0]), "read feature 4, but the input has only 4"),
        (stump(target_ids=[0, 1]), "'target_ids' must hold numbers from 0 to 0, but has 1"),
        (stump(base_values=[1.0, 2.0]), "'base_values' must have 1 elements"),
        (stump(n_targets=2**62), "targets need a table of over"),
        (stump(n_targets=2**62, target_ids=[0, 1]), "targets need a table of over"),
        (by_positions(nodes_falsenodeids=[2, 1, 2, 4]), "a tree has a cycle"),
        (by_positions(tree_roots=[4]), "'tree_roots' must hold numbers from 0 to 3"),
        (by_positions(nodes_truenodeids=[1, 5, 3, 4]), "from 0 to 4, but has 5"),
        (by_positions(membership_values=None), "a set for each of 2 nodes, but holds 0"),
        (by_positions(post_transform=5), "post_transform must be from 0 to 4"),
    ],
)
def test_broken_trees_are_refused(refusal, spec, message):
    assert message in refusal(side_by_side([spec], rows(), 5), rows())


def test_a_later_opset_is_refused(refusal):
    assert "opset 6 of ai.onnx.ml, but only 1 to 5" in refusal(side_by_side([stump()], rows(), 6))

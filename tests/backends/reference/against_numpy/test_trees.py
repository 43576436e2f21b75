import numpy as np
import pytest
from runtime import RefusalError

# Node 0 asks whether x[0] > 1, and node 2 whether x[1] >= 5 or is NaN.
NODES = np.array([[0, 1, 0], [0, 0, 0], [1, 1, 3], [0, 0, 0], [0, 0, 0]], np.int32)
THRESHOLDS = np.array([1.0, 0, 5, 0, 0])
VALUES = np.arange(10.0).reshape(5, 2)
X = np.array([[1, 9], [np.nan, 9], [2, 4], [2, 5], [2, np.nan]])


def test_tree_ensemble(same):
    roots = np.array([[0, 2], [-1, 0], [5, -1]], np.int32)
    whole, part = VALUES[[1, 1, 3, 4, 4]], VALUES[[4, 4, 3, 4, 4]]
    tables = (X, NODES, THRESHOLDS, VALUES, roots)
    same(np.stack([whole + part, whole, 0 * whole], 1), *tables, 2)
    same(np.stack([np.maximum(whole, part), whole, whole - np.inf], 1), *tables, 2, "max")


def test_tree_ensemble__stops_at_the_depth_and_at_stray_nodes(same):
    roots = np.zeros((1, 1), np.int32)
    expected = VALUES[[1, 1, 2, 2, 2], None]
    same(expected, X, NODES, THRESHOLDS, VALUES, roots, 1)
    for stray in ([2, 1, 0], [-1, 1, 0], [1, 2, 0], [1, -2, 0]):
        nodes = NODES.copy()
        nodes[2] = stray
        same(expected, X, nodes, THRESHOLDS, VALUES, roots, 9)


def test_tables_of_different_lengths_are_an_error(reference):
    with pytest.raises(RefusalError, match="thresholds"):
        reference.call("tree_ensemble", X, NODES, THRESHOLDS[1:], VALUES, NODES[:1], 2)

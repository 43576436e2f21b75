"""Small models for the provider's tests."""

import numpy as np
import onnxruntime
from graph_writer import GraphWriter
from onnx import TensorProto, helper

RELEASE = tuple(int(part) for part in onnxruntime.__version__.split(".")[:3])
# Older releases keep an If or a Loop that captures variables, and give the provider its graphs.
PASSES_CAPTURES = RELEASE >= (1, 27)


def random(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def foreign(g, x):
    """Of square matrices. opdock has no such operator."""
    return g.Inverse(g.Add(x, 4 * np.eye(8, dtype="f4")), domain="com.microsoft")


def dense():
    g = GraphWriter()
    return g.model(y=g.Relu(g.MatMul(g.input("x", "f4", ["rows", 8]), g.weight(8, 8))))


def split():
    """Three partitions, of which the last reads values of the first two."""
    g = GraphWriter()
    weight = g.weight(8, 8)
    first = g.Tanh(g.MatMul(g.input("x", "f4", [8, 8]), weight))
    second = g.Tanh(g.MatMul(foreign(g, first), weight))
    return g.model(y=g.Add(g.Add(g.MatMul(foreign(g, second), weight), first), second))


def looping(step=lambda g, x: x):
    """A Loop that captures only a weight, and gathers the result of each round."""
    outer = GraphWriter()
    weight = outer.weight(8, 8)
    body = GraphWriter("body ")
    body.input("round", "i8", [])
    goes_on = body.Identity(body.input("goes", "bool", []))
    state = body.Tanh(step(body, body.MatMul(body.input("state", "f4", [8, 8]), weight)))
    graph = body.graph({"goes on": goes_on, "next": state, "row": body.Neg(state)})
    graph.output[0].CopyFrom(helper.make_tensor_value_info("goes on", TensorProto.BOOL, []))
    rounds, x = outer.input("rounds", "i8", []), outer.input("x", "f4", [8, 8])
    last, rows = outer.Loop(rounds, True, x, body=graph, outputs=2)
    return outer.model(last=last, rows=rows)


def branching(step=lambda g, x: x):
    """An If that captures an input and a weight. Its branches give one name to two weights."""
    outer = GraphWriter("outer ")
    x, shared = outer.input("x", "f4", [8, 8]), outer.weight(8, 8)

    def branch(seed, change):
        g = GraphWriter(seed=seed)
        return g.graph({"result": g.Tanh(change(g, g.MatMul(g.MatMul(x, shared), g.weight(8, 8))))})

    branches = {"then_branch": branch(1, step), "else_branch": branch(2, lambda g, x: x)}
    return outer.model(
        y=outer.MatMul(outer.If(outer.input("which", "bool", []), **branches), shared)
    )

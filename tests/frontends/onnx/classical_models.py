"""Builds models of the domain ai.onnx.ml."""

from onnx import helper
from onnx_models import model_of

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]


def side_by_side(specs, inputs, opset=3):
    """A node for each pair of an operator and its attributes. All of them read all the inputs."""
    nodes = []
    for index, (operator, attributes) in enumerate(specs):
        outputs = [f"y{index}", f"scores{index}"][: 2 if operator.endswith("Classifier") else 1]
        nodes.append(helper.make_node(operator, inputs, outputs, domain="ai.onnx.ml", **attributes))
    model = model_of(nodes, inputs, [name for node in nodes for name in node.output])
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", opset))
    return model

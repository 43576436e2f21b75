"""The tests that ship in the onnx package, as far as they use supported operators and dtypes."""

import re
from pathlib import Path

import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx_models import assert_same, documented_operators, model_of, node

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"

# Those that .npy files can carry.
ELEMENT_TYPES = {
    number
    for name, number in TensorProto.DataType.items()
    if re.fullmatch("BOOL|FLOAT16|FLOAT|DOUBLE|U?INT(8|16|32|64)", name)
}

# Tests that cannot pass, each with the reason that its refusal must give.
REFUSED = {
    r"test_batchnorm_.*_training_mode": "training is not supported",
    r"test_training_dropout.*": "training (training_mode = true) is not supported",
    r"test_maxpool_with_argmax_.*": "the output Indices is not supported",
    r"test_edge_pad|test_ReplicationPad2d": "the mode 'edge' is not supported",
    r"test_reflect_pad|test_ReflectionPad2d|test_operator_pad": "mode 'reflect' is not supported",
    r"test_wrap_pad": "the mode 'wrap' is not supported",
    r"test_not_.d": "uses opset 1, but only 6 to",
}


def applicable_tests():
    supported = documented_operators()
    for suite in ("node", "pytorch-converted", "pytorch-operator"):
        for path in sorted(DATA.glob(f"{suite}/*/model.onnx")):
            graph = onnx.load(path).graph
            ports = [*graph.input, *graph.output]
            if all(n.op_type in supported and not n.domain for n in graph.node) and all(
                port.type.tensor_type.elem_type in ELEMENT_TYPES for port in ports
            ):
                yield path.parent


APPLICABLE = list(applicable_tests())


def arrays(folder, role):
    count = len(list(folder.glob(f"{role}_*.pb")))
    return [
        numpy_helper.to_array(onnx.load_tensor(folder / f"{role}_{i}.pb")) for i in range(count)
    ]


def test_the_package_has_its_tests():
    assert len(APPLICABLE) > 500


@pytest.mark.parametrize("folder", APPLICABLE, ids=lambda folder: folder.name)
def test_standard_case(folder, device, run, refusal):
    model = folder / "model.onnx"
    graph = onnx.load(model).graph
    weights = {weight.name for weight in graph.initializer}
    names = [port.name for port in graph.input if port.name not in weights]
    data = folder / "test_data_set_0"
    inputs = dict(zip(names, arrays(data, "input"), strict=True))
    for pattern, reason in REFUSED.items():
        if re.fullmatch(pattern, folder.name):
            assert reason in refusal(model, inputs)
            return
    assert_same(run(model, inputs, device), arrays(data, "output"), tolerance=(1e-3, 1e-6))


def test_the_manual_lists_exactly_the_supported_operators(refusal):
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    nodes = [node(name, [], [name]) for name in standard]
    message = refusal(model_of(nodes, outputs=standard, opset=onnx.defs.onnx_opset_version()))
    unsupported = set(re.findall(r"^  (\w+), in node", message, re.MULTILINE))
    assert standard - unsupported == documented_operators()

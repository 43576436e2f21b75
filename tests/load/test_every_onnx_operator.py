"""Takes each supported ONNX operator through hundreds of new shapes, in a model.

The models are the standard's own node tests, with their extents set free. A test's inputs are
enlarged along one axis alone or along all that are equal, with the integers that equal them too,
such as those of a shape. Whatever the model accepts is kept.
"""

import ctypes
import importlib
import itertools
import json
import os
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.backend.test.case.node import collect_testcases

SHAPES = 200
MEBIBYTE = 1 << 20
# Sizes are doubled while a run stays within this allowance, which also counts its steps.
WORK_OF_A_RUN = MEBIBYTE
# No input decides the shape of what these give.
OF_FIXED_SHAPE = {"Constant", "DequantizePacked", "RandomNormal", "RandomUniform"}
# The standard's tests of these give them containers as inputs, or have several nodes.
CONTAINERS = """<ir_version: 10, opset_import: ["": 22]>
containers (float[] x) => (float[] y, int64 count) <int64 first = {0}> {
    pair = SequenceConstruct(x, x)
    one = SequenceErase(pair)
    negated = SequenceMap<body = b (float[] item) => (float[] out) { out = Neg(item) }>(one)
    part = SequenceAt(negated, first)
    maybe = Optional(part)
    present = OptionalGetElement(maybe)
    none = SequenceEmpty()
    some = SequenceInsert(none, present)
    count = SequenceLength(some)
    y = ConcatFromSequence<axis = 0>(some)
}"""

Inputs = dict[str, np.ndarray]
# An input's name, whether an element is meant and not an extent, and the index of that.
Place = tuple[str, bool, int]

LIBC = ctypes.CDLL(None)


def resident_bytes() -> int:
    """Without files' pages, and without what the heap has free."""
    LIBC.malloc_trim(0)
    _, resident, of_files, *_ = map(int, Path("/proc/self/statm").read_text().split())
    return (resident - of_files) * os.sysconf("SC_PAGESIZE")


def one_node(operator: str, inputs: Inputs, **attributes: Any) -> tuple[onnx.ModelProto, Inputs]:
    ports = [helper.make_empty_tensor_value_info(name) for name in [*inputs, "y"]]
    nodes = [helper.make_node(operator, list(inputs), ["y"], **attributes)]
    graph = helper.make_graph(nodes, operator, ports[:-1], ports[-1:])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)]), inputs


def cases_by_operator() -> dict[str, list[tuple[onnx.ModelProto, Inputs]]]:
    cases = defaultdict(list)
    # Many tests overflow or divide by zero on purpose.
    with warnings.catch_warnings(action="ignore"):
        standard = collect_testcases(None)
    for case in standard:
        graph, arrays = case.model.graph, case.data_sets[0][0]
        if len(graph.node) == 1 and all(isinstance(a, np.ndarray | np.generic) for a in arrays):
            names = [port.name for port in graph.input]
            inputs = dict(zip(names, map(np.asarray, arrays), strict=True))
            cases[graph.node[0].op_type].append((case.model, inputs))
    image = np.ones((1, 2, 3, 4), "f4")
    for operator in ("GlobalLpPool", "RandomNormalLike", "RandomUniformLike"):
        cases[operator].append(one_node(operator, {"x": image}))
    cases["Cast"].append(one_node("Cast", {"x": image}, to=onnx.TensorProto.INT32))
    cases["CastLike"].append(one_node("CastLike", {"x": image, "like": image.astype("i4")}))
    cases["Not"].append(one_node("Not", {"x": image > 0}))
    cases["OptionalHasElement"].append(one_node("OptionalHasElement", {"x": image}))
    shapes = {"x": (5, 1, 3, 3), "w": (1, 1, 2, 2), "offsets": (5, 8, 2, 2)}
    deformed = {name: np.ones(shape, "f4") for name, shape in shapes.items()}
    cases["DeformConv"].append(one_node("DeformConv", deformed))
    result = helper.make_empty_tensor_value_info("negated")
    branch = helper.make_graph([helper.make_node("Neg", ["x"], ["negated"])], "b", [], [result])
    choice, inputs = one_node("If", {"c": np.array(True)}, then_branch=branch, else_branch=branch)
    choice.graph.input.append(helper.make_empty_tensor_value_info("x"))
    cases["If"].append((choice, inputs | {"x": image}))
    cases["Multinomial"].append(one_node("Multinomial", {"x": image[0, 0]}))
    rois = np.array([[0, 0, 0, 2, 2]], "f4")
    cases["MaxRoiPool"].append(one_node("MaxRoiPool", {"x": image, "r": rois}, pooled_shape=[2, 2]))
    containers = onnx.parser.parse_model(CONTAINERS)
    for operator in {node.op_type for node in containers.graph.node}:
        cases[operator].append((containers, {"x": image}))
    return cases


def with_free_extents(model: onnx.ModelProto) -> bytes:
    for port in [*model.graph.input, *model.graph.output]:
        if port.type.HasField("tensor_type"):
            port.type.tensor_type.ClearField("shape")
    return bytes(model.SerializeToString())


def ways_to_enlarge(inputs: Inputs) -> Iterator[list[Place]]:
    extents = {(name, False, i): n for name, a in inputs.items() for i, n in enumerate(a.shape)}
    integers = {
        (name, True, i): int(n)
        for name, a in inputs.items()
        if a.dtype.kind == "i" and a.ndim <= 1 and a.size <= 5
        for i, n in enumerate(a.flat)
    }
    yield from ([place] for place in extents | integers)
    for values in (extents, extents | integers):
        for value in sorted(set(values.values())):
            yield [place for place in values if values[place] == value]


def enlarged(inputs: Inputs, places: list[Place], size: int) -> Inputs:
    result = dict(inputs)
    for name, is_element, index in places:
        array = result[name]
        if is_element:
            result[name] = array.copy()
            result[name].flat[index] = np.int64(size).astype(array.dtype)
        else:
            result[name] = array.take(np.arange(size) % array.shape[index], index)
    return result


@pytest.fixture(scope="module")
def od(build_dir: Path) -> Any:
    pr_set_thp_disable = 41  # Huge pages would round each measurement to their size.
    LIBC.prctl(pr_set_thp_disable, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    sys.path.insert(0, str(build_dir / "python"))
    return importlib.import_module("opdock")


def growths_of(od: Any, library: Any, path: Path, inputs: Inputs) -> list[tuple[list[Place], int]]:
    """The ways to enlarge the inputs that the model takes, each with a size to start from."""

    def is_taken(places: list[Place], size: int, allowance: int = WORK_OF_A_RUN) -> bool:
        library.od_set_allowance(ctypes.c_uint64(allowance), None)
        try:
            model.run(enlarged(inputs, places, size))
        except (ValueError, TypeError, IndexError, MemoryError, RuntimeError):
            return False
        finally:
            library.od_set_allowance(ctypes.c_uint64(2**64 - 1), None)
        return True

    try:
        model = od.load(path, device="cpu", threads=1)
    except (ValueError, NotImplementedError):
        return []
    growths = []
    for places in dict.fromkeys(map(tuple, ways_to_enlarge(inputs))):
        if all(is_taken(list(places), size, 16 * WORK_OF_A_RUN) for size in (13, 14)):
            size = 16
            while size < 65_536 and is_taken(list(places), 2 * size):
                size *= 2
            growths.append((list(places), size))
    # A size may have a bound that the turns would pass, as a frame has in its signal.
    turns = (SHAPES - 1) // max(len(growths), 1)
    for index, (places, size) in enumerate(growths):
        while size > 16 and not is_taken(places, size + turns, 2**64 - 1):
            size //= 2
        growths[index] = (places, size)
    return growths


def test_memory_stays_flat_and_falls_when_the_model_is_closed(
    od: Any, opdock: Any, build_dir: Path, tmp_path: Path
) -> None:
    library = ctypes.CDLL(str(build_dir / "lib" / "libopdock.so"))
    listed = json.loads(opdock("ops", "--onnx", "--json").stdout)["operators"]
    cases = cases_by_operator()
    path = tmp_path / "model.onnx"
    at_start = resident_bytes()
    problems = []
    for operator in sorted({entry["type"] for entry in listed} - OF_FIXED_SHAPE):
        for model_proto, inputs in cases[operator]:
            path.write_bytes(with_free_extents(model_proto))
            if growths := growths_of(od, library, path, inputs):
                break
        else:
            problems.append(f"{operator}: no case can be enlarged")
            continue
        before = resident_bytes()
        model = od.load(path, device="cpu", threads=1)
        for turn, (places, size) in zip(range(SHAPES), itertools.cycle(growths)):
            model.run(enlarged(inputs, places, size + turn // len(growths)))
        while_open = resident_bytes() - before
        del model
        once_closed = resident_bytes() - before
        if while_open > 64 * MEBIBYTE or once_closed > 2 * MEBIBYTE:
            problems.append(f"{operator}: {while_open} bytes while open, {once_closed} afterwards")
    assert not problems, "\n".join(problems)
    assert resident_bytes() - at_start < 16 * MEBIBYTE

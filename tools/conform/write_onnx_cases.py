"""Writes the node tests of the installed onnx package, for `opdock conform --onnx`.

The package holds them as Python code. FOLDER/node gets each one as the package makes it.
"""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

DataSets = Sequence[tuple[Sequence[Any], Sequence[Any]]]


def node_cases() -> Iterator[tuple[str, onnx.ModelProto, DataSets]]:
    """The name, model and data of each test."""
    # Many tests overflow or divide by zero on purpose.
    with warnings.catch_warnings(action="ignore"):
        cases: list[TestCase] = collect_testcases()
    for case in cases:
        assert case.model is not None and case.data_sets is not None
        yield case.name, case.model, case.data_sets


def serialized(value: Any, declared: onnx.TypeProto) -> bytes:
    message: onnx.TensorProto | onnx.SequenceProto | onnx.OptionalProto
    if declared.HasField("sequence_type"):
        message = numpy_helper.from_list(value)
    elif declared.HasField("optional_type"):
        message = numpy_helper.from_optional(value)
    elif isinstance(value, onnx.TensorProto):
        message = value
    else:
        message = numpy_helper.from_array(np.asarray(value))
    return bytes(message.SerializeToString())


def write_case(folder: Path, model: onnx.ModelProto, data: DataSets) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    for number, (inputs, outputs) in enumerate(data):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir(exist_ok=True)
        roles = [("input", inputs, model.graph.input), ("output", outputs, model.graph.output)]
        for role, values, ports in roles:
            for index, (value, port) in enumerate(zip(values, ports, strict=True)):
                (data_set / f"{role}_{index}.pb").write_bytes(serialized(value, port.type))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    for name, model, data in node_cases():
        write_case(options.folder / "node" / name, model, data)


if __name__ == "__main__":
    main()

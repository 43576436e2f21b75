"""The least time in which this machine could do a model's products as they are written."""

import json
import math
import tempfile
from ctypes import c_double, c_int64, c_void_p
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pretrained import Arrays

from cpu.bench import Bench

# Far more than a cache holds.
READ_BYTES = 512 << 20


@dataclass(frozen=True)
class Limits:
    operations: float
    bytes: float


@cache
def machine_limits(bench: Bench, threads: int) -> Limits:
    """For each second, at best."""
    library = bench.built("opdock-machine-limits")
    library.operations_per_second.restype = library.bytes_per_second.restype = c_double
    memory = np.ones(READ_BYTES + 64, np.uint8)
    block = c_void_p(-(-memory.ctypes.data // 64) * 64), c_int64(READ_BYTES)
    return Limits(
        max(library.operations_per_second(threads) for _ in range(8)),
        max(library.bytes_per_second(threads, *block, streams) for streams in (1, 2, 4, 8) * 2),
    )


@dataclass(frozen=True)
class Work:
    """Of the convolutions and matrix products. The bytes are those of their second operands."""

    operations: int
    bytes: int

    def floor(self, limits: Limits) -> float:
        return max(self.operations / limits.operations, self.bytes / limits.bytes)


def work_of(model: Path, inputs: Arrays) -> Work:
    """From the shapes that ONNX Runtime's profiler sees, with the graph left as it is."""
    import onnxruntime

    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.disable_prepacking", "1")
        options.intra_op_num_threads = 1
        options.enable_profiling = True
        options.profile_file_prefix = f"{folder}/profile"
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        session.run(None, inputs)
        events = json.loads(Path(session.end_profiling()).read_text())

    def shapes(node: dict[str, Any], side: str) -> list[list[int]]:
        return [shape for port in node[f"{side}_type_shape"] for shape in port.values()]

    operations = weights = 0
    for node in (event.get("args", {}) for event in events):
        if node.get("op_name") not in ("Conv", "Gemm", "MatMul") or "input_type_shape" not in node:
            continue
        a, b = shapes(node, "input")[:2]
        out = shapes(node, "output")[0]
        terms = {"Conv": math.prod(b[1:]), "Gemm": math.prod(a) // out[0], "MatMul": a[-1]}
        operations += 2 * math.prod(out) * terms[node["op_name"]]
        weights += 4 * math.prod(b)
    return Work(operations, weights)

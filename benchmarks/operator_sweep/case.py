"""A case of the sweep: one ONNX node or a few, and how to draw its inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from agreement import ABSOLUTE
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

Feed = dict[str, NDArray[Any]]

# ONNX Runtime lacks some kernels from opset 22 on. A later operator takes its newest opset.
OPSET = 21

# The activations of 16 sentences in BERT-base, and of 8 images in ResNet's first stage.
TOKENS = (16, 128, 768)
IMAGES = (8, 64, 56, 56)


@dataclass(frozen=True)
class Drawn:
    """An operand whose elements are uniform in [low, high). A bool is true above 0."""

    shape: Sequence[int]
    dtype: DTypeLike = np.float32
    low: float = -3
    high: float = 3
    is_weight: bool = False
    # Distinct integers from 0 to `high` along the first axis, so that a scatter has one result.
    is_distinct: bool = False
    # Added to the diagonal of a square matrix.
    diagonal: float = 0

    def draw(self, random: np.random.Generator) -> NDArray[Any]:
        if self.is_distinct:
            column = random.permutation(int(self.high))[: self.shape[0]]
            shifts = random.integers(0, int(self.high), self.shape[1:])
            return np.asarray(np.add.outer(column, shifts) % int(self.high), self.dtype)
        if np.dtype(self.dtype).kind in "iu":
            integer: Any = self.dtype
            return np.asarray(random.integers(int(self.low), int(self.high), self.shape, integer))
        values = random.random(self.shape, np.float32) * (self.high - self.low) + self.low
        if self.diagonal:
            values += self.diagonal * np.eye(self.shape[-1], dtype=np.float32)
        return np.asarray(values > 0 if self.dtype is bool else values, self.dtype)


def weight(*shape: int, bound: float = 0.05) -> Drawn:
    return Drawn(shape, np.float32, -bound, bound, is_weight=True)


def stored(operand: Drawn) -> Drawn:
    return replace(operand, is_weight=True)


def indices(shape: Sequence[int], extent: int) -> Drawn:
    return Drawn(shape, np.int64, 0, extent)


def floats(values: float | Sequence[float]) -> NDArray[np.float32]:
    return np.array(values, np.float32)


# Anything but a Drawn is an initializer, where Python's integers are i64. None is left out.
Operand = Drawn | NDArray[Any] | np.generic | int | list[int] | None


@dataclass(frozen=True)
class Case:
    operator: str
    variant: str
    operands: Sequence[Operand]
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1
    opset: int = OPSET
    # Only the mean and the deviation of its results can be compared.
    is_random: bool = False
    # Its integers are rounded from floats, so they may differ by one.
    is_rounded: bool = False
    # How far floats may differ, beside the usual relative tolerance.
    absolute: float = ABSOLUTE
    # Nodes in ONNX's text form, in place of the one. They read x0, x1 and so on, and give y0.
    body: str = ""
    # Makes the inputs of several runs of the drawn ones. The model's extents are then free.
    runs: Callable[[Feed], list[Feed]] | None = None

    def __str__(self) -> str:
        return f"{self.operator}, {self.variant}" if self.variant else self.operator

    def build(self) -> tuple[bytes, list[Feed]]:
        """The model, and the inputs of each run."""
        random = np.random.default_rng(0)
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.operands)]
        feed, initializers = {}, []
        for name, operand in zip(names, self.operands, strict=True):
            if isinstance(operand, Drawn) and not operand.is_weight:
                feed[name] = operand.draw(random)
            elif operand is not None:
                array = operand.draw(random) if isinstance(operand, Drawn) else np.asarray(operand)
                initializers.append(numpy_helper.from_array(array, name))
        inputs = [
            helper.make_tensor_value_info(
                name,
                helper.np_dtype_to_tensor_dtype(x.dtype),
                [None] * x.ndim if self.runs else x.shape,
            )
            for name, x in feed.items()
        ]
        results = [f"y{i}" for i in range(self.outputs)]
        nodes = [helper.make_node(self.operator, names, results, **self.attributes)]
        if self.body:
            nodes = list(onnx.parser.parse_graph(f"case () => () {{ {self.body} }}").node)
        outputs = [helper.make_empty_tensor_value_info(name) for name in results]
        graph = helper.make_graph(nodes, "case", inputs, outputs, initializers)
        is_later = not self.body and not onnx.defs.has(self.operator, self.opset)
        opset = onnx.defs.get_schema(self.operator).since_version if is_later else self.opset
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=11
        )
        return model.SerializeToString(), self.runs(feed) if self.runs else [feed]

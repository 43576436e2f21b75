"""Records a run of an FX graph's nodes as one plan.

The nodes are simply called, on tensors that hold placeholders instead of memory. So each goes
through the same tiers as an eager call; see Note [Recorded storages] in the compiled part.
"""

import dataclasses
import logging
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.utils._pytree import tree_map_only

from opdock_torch._frozen import FrozenTensors, can_freeze
from opdock_torch._library import native

Values = dict[Node, Any]

_log = logging.getLogger("opdock_torch")


def axis_order(strides: Sequence[int]) -> list[int]:
    """The axes from the outermost in memory to the innermost."""
    return sorted(range(len(strides)), key=lambda axis: -strides[axis])


def _memory_of(x: Tensor) -> Tensor:
    """A row-major view from the first element to the last, as plans take and give tensors."""
    if x.is_contiguous():
        return x
    in_order = x.permute(axis_order(x.stride()))
    if in_order.is_contiguous():
        return in_order
    span = 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return x.as_strided((span,), (1,))


def _storage_of(x: Tensor) -> Tensor:
    count = x.untyped_storage().nbytes() // x.itemsize
    memory = _memory_of(x)
    return memory if memory.numel() == count else x.as_strided((count,), (1,), 0)


def _signature_of(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.shape, value.stride(), value.dtype, value.device
    return type(value), repr(value)


@dataclasses.dataclass(frozen=True)
class _View:
    """A result, as a view of one of the plan's inputs or, after those, its outputs."""

    base: int
    shape: torch.Size
    strides: tuple[int, ...]
    offset: int

    def of(self, bases: list[Tensor]) -> Tensor:
        base = bases[self.base]
        return base.as_strided(self.shape, self.strides, base.storage_offset() + self.offset)


class Segment:
    """A run of `length` nodes, which may be 0, for inputs of certain shapes."""

    def __init__(self, device: torch.device, gives_cpu_tensors: bool, frozen: set[Node]) -> None:
        self._device = device
        self._gives_cpu_tensors = gives_cpu_tensors
        self._frozen = frozen
        self.length = 0
        self._plan: int | None = None
        self._signatures: dict[Node, Any] = {}
        # The tensors that it reads, and those of them that are not constants.
        self._sources: list[Node] = []
        self._inputs: list[Node] = []
        self._constants = FrozenTensors({})
        self._results: Values = {}

    def fits(self, values: Values) -> bool:
        pairs = self._signatures.items()
        is_alike = all(_signature_of(values[node]) == known for node, known in pairs)
        return is_alike and self._constants.are_unchanged(values)

    def record(
        self,
        nodes: Sequence[Node],
        values: Values,
        evaluate: Callable[[Node, Values, torch.device], Any],
    ) -> None:
        """Records as many of the nodes as it can, up to one that needs values or the CPU."""
        recorded: Values = {}
        bases: dict[Node, Tensor] = {}
        native.start_recording(self._device)
        try:
            for node in nodes:
                try:
                    native.label_recording(node.name)
                    for source in node.all_input_nodes:
                        if source not in recorded:
                            recorded[source] = self._stand_in(source, values[source], bases)
                    recorded[node] = evaluate(node, recorded, self._device)
                except Exception as error:
                    # If the call is wrong, it fails again when it is made on real tensors.
                    _log.info("%s runs outside plans: %s", node.name, error)
                    break
                self.length += 1
            self._finish(nodes[: self.length], recorded, bases)
        finally:
            native.stop_recording()
        self._constants = FrozenTensors({n: values[n] for n in bases.keys() - self._inputs})

    def _stand_in(self, node: Node, value: Any, bases: dict[Node, Tensor]) -> Any:
        if isinstance(value, Tensor):
            is_constant = node in self._frozen and can_freeze(value)
            bases[node] = native.record_input(_memory_of(value), is_constant)
            if not is_constant:
                self._inputs.append(node)
        elif not isinstance(value, int | float | None):
            raise TypeError(f"a plan cannot take a {type(value).__name__}")
        self._signatures[node] = _signature_of(value)
        return bases[node].as_strided(value.shape, value.stride()) if node in bases else value

    def _finish(self, nodes: Sequence[Node], recorded: Values, bases: dict[Node, Tensor]) -> None:
        self._sources = list(bases)
        numbers = {base.untyped_storage()._cdata: i for i, base in enumerate(bases.values())}
        outputs: list[Tensor] = []

        def result_for(x: Tensor) -> _View:
            storage = x.untyped_storage()._cdata
            if storage not in numbers:
                numbers[storage] = len(numbers)
                outputs.append(_storage_of(x))
            return _View(numbers[storage], x.shape, x.stride(), x.storage_offset())

        inside = set(nodes)
        for node in nodes:
            if not inside.issuperset(node.users):
                self._results[node] = tree_map_only(Tensor, result_for, recorded[node])
        if outputs:
            self._plan = native.prepare_plan(outputs)
            weakref.finalize(self, native.release_plan, self._plan).atexit = False
            _log.info("a plan for %d nodes, up to %s", len(nodes), nodes[-1].name)
            if _log.isEnabledFor(logging.DEBUG):
                _log.debug("%s", native.explain_plan(self._plan))

    def run(self, values: Values) -> None:
        bases = [values[node] for node in self._sources]
        if self._plan is not None:
            inputs = [_memory_of(values[node]) for node in self._inputs]
            bases += native.run_plan(self._plan, inputs, self._gives_cpu_tensors)
        for node, result in self._results.items():
            values[node] = (
                result.of(bases)
                if isinstance(result, _View)
                else tree_map_only(_View, lambda view: view.of(bases), result)
            )

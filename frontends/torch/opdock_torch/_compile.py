"""The backend "opdock" of `torch.compile`: forward and backward graphs become plans."""

import collections
import functools
import itertools
import operator
from typing import Any

import torch
from torch import Tensor
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import default_partition
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import CheckpointPolicy

import opdock_torch
from opdock_torch._library import native
from opdock_torch._saved_images import save_channels_last
from opdock_torch._segments import Segment, Values, axis_order

# Each holds an arena, so a graph with dynamic shapes keeps only those that it used last.
_SEGMENTS_FOR_A_PLACE = 8


def _traced_tensors(node: Node) -> list[Tensor]:
    return [each for each in tree_leaves(node.meta.get("val")) if isinstance(each, Tensor)]


def _device_of(module: GraphModule) -> torch.device:
    devices = (x.device for node in module.graph.nodes for x in _traced_tensors(node))
    return next((each for each in devices if each.type == "opdock"), torch.device("cpu"))


def _device_for_plans(device: torch.device) -> torch.device:
    return opdock_torch.device("cpu") if device.type == "cpu" else device


def _can_record(node: Node, device: torch.device) -> bool:
    tensors = [x for each in (node, *node.all_input_nodes) for x in _traced_tensors(each)]
    if any(x.device != device or x.layout != torch.strided or x.is_complex() for x in tensors):
        return False
    op = node.target
    if not isinstance(op, torch._ops.OpOverload):
        # Arithmetic on sizes.
        return op is operator.getitem or not tensors
    if op.namespace not in ("aten", "prims") or op._schema.is_mutable:
        return False
    # A recorded storage has one dtype, and starts where its tensor does.
    if (op.is_view and len({x.dtype for x in tensors}) > 1) or "as_strided" in op.name():
        return False
    # The CPU's generator goes on drawing for CPU tensors. Its fused attention has no dropout.
    draws = torch.Tag.nondeterministic_seeded in op.tags and "flash_attention" not in op.name()
    return not (draws and device.type == "cpu")


def _as_traced(result: Any, traced: Any) -> Any:
    """The result in the axis order that it was traced with, on which later views rely."""
    if isinstance(result, tuple | list) and isinstance(traced, tuple | list):
        return [_as_traced(*pair) for pair in zip(result, traced, strict=True)]
    if not isinstance(result, Tensor) or traced is None or result.layout != torch.strided:
        return result
    strides = [each if isinstance(each, int) else each.node.hint for each in traced.stride()]
    if None in strides or len(strides) != result.dim() or result.stride() == tuple(strides):
        return result
    order = axis_order(strides)
    if result.permute(order).is_contiguous():
        return result
    options = {"dtype": result.dtype, "device": result.device}
    return torch.empty_permuted(result.shape, order, **options).copy_(result)


def _evaluate(node: Node, values: Values, device: torch.device | None = None) -> Any:
    """With a `device`, the node's tensors are made there."""
    args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
    op = node.target
    if not isinstance(op, torch._ops.OpOverload):
        return op(*args, **kwargs)
    if device and any(each.name == "device" for each in op._schema.arguments):
        kwargs = {**kwargs, "device": device}
    result = op(*args, **kwargs)
    is_new = not any(each.alias_info for each in op._schema.returns)
    return _as_traced(result, node.meta.get("val")) if is_new else result


class _CompiledGraph:
    """Runs a graph as plans, and the nodes that no plan can hold as eager calls between them."""

    def __init__(self, module: GraphModule, _: Any, freezes: bool = False) -> None:
        # It takes its arguments as one list, and may empty that to free them early.
        self._boxed_call = True
        graph = module.graph
        self._inputs = graph.find_nodes(op="placeholder")
        self._attributes = {
            node: operator.attrgetter(node.target)(module)
            for node in graph.find_nodes(op="get_attr")
        }
        self._calls = [node for node in graph.nodes if node.op == "call_function"]
        self._outputs = graph.output_node().args[0]

        self._device = _device_of(module)
        self._is_recordable = [_can_record(node, self._device) for node in self._calls]
        self._segments: dict[int, list[Segment]] = collections.defaultdict(list)

        parameters = (
            torch._guards.TracingContext.get().fw_metadata.static_input_indices if freezes else []
        )
        self._frozen = {self._inputs[index] for index in parameters}
        # The place of the last call that reads each value.
        self._last_use = {
            source: place
            for place, node in enumerate([*self._calls, graph.output_node()])
            for source in node.all_input_nodes
        }

    def _segment_at(self, place: int, values: Values) -> Segment:
        known = self._segments[place]
        segment = next((each for each in known if each.fits(values)), None)
        if segment is None:
            count = len(list(itertools.takewhile(bool, self._is_recordable[place:])))
            is_for_cpu = self._device.type == "cpu"
            segment = Segment(_device_for_plans(self._device), is_for_cpu, self._frozen)
            segment.record(self._calls[place : place + count], values, _evaluate)
        others = [each for each in known if each is not segment]
        self._segments[place] = [segment, *others[: _SEGMENTS_FOR_A_PLACE - 1]]
        return segment

    def __call__(self, args: list[Any]) -> Any:
        values = dict(zip(self._inputs, args, strict=True)) | self._attributes
        args.clear()
        place = 0
        # Autograd must not take the results for views of the tensors that plans give.
        with torch._C._AutoDispatchBelowADInplaceOrView():
            while place < len(self._calls):
                segment = self._segment_at(place, values) if self._is_recordable[place] else None
                if segment and segment.length:
                    segment.run(values)
                    place += segment.length
                else:
                    values[self._calls[place]] = _evaluate(self._calls[place], values)
                    place += 1
                values = {n: v for n, v in values.items() if self._last_use.get(n, -1) >= place}
        return map_arg(self._outputs, values.__getitem__)


def _partition(joint: GraphModule, *args: Any, **kwargs: Any) -> Any:
    # It keeps the random numbers of a `checkpoint`: PyTorch can redraw only on its own devices.
    for node in joint.graph.nodes:
        draws = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
        is_ours = any(x.device.type == "opdock" for x in _traced_tensors(node))
        if draws and is_ours and "recompute" in node.meta:
            for each in (node, *(user for user in node.users if user.target is operator.getitem)):
                each.meta["recompute"] = CheckpointPolicy.MUST_SAVE
    # The min-cut partitioner would repeat steps on buffers that may have changed by then.
    forward, backward = default_partition(joint, *args, **kwargs)
    if native.convolves_channels_last(_device_for_plans(_device_of(joint))):
        save_channels_last(forward, backward, kwargs["num_fwd_outputs"])
    return forward, backward


def backend(module: GraphModule, inputs: list[Any], options: dict[str, Any] | None = None) -> Any:
    if unknown := set(options or {}) - {"freeze"}:
        raise ValueError(f"the opdock backend has only the option 'freeze', not {sorted(unknown)}")
    for_inference = functools.partial(_CompiledGraph, freezes=bool((options or {}).get("freeze")))
    return aot_autograd(
        fw_compiler=_CompiledGraph, inference_compiler=for_inference, partition_fn=_partition
    )(module, inputs)

"""Keeps the images that a forward graph saves for its backward graph channels-last.

PyTorch traces them as row-major. A device whose convolutions give channels-last results would
transpose each on its way out of the forward plan, and mix both layouts in the backward plan. The
copies that this adds to the graphs cost nothing in a plan: they only say how memory is read.
"""

import operator

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

_aten = torch.ops.aten
_ALIASES = (_aten.detach.default, _aten.alias.default)


def _is_row_major_image(node: Node) -> bool:
    traced = node.meta.get("val")
    if not isinstance(traced, Tensor) or traced.dim() != 4:
        return False
    # Asking of symbolic sizes would add guards.
    return all(isinstance(size, int) for size in traced.shape) and traced.is_contiguous()


def _convolved(forward: GraphModule) -> set[Node]:
    """The nodes that take their layout from a convolution."""
    found: set[Node] = set()
    for node in forward.graph.nodes:
        op = node.target
        makes_tensors = isinstance(op, torch._ops.OpOverload) and not op.is_view
        keeps_layout = makes_tensors or op is operator.getitem or op in _ALIASES
        follows = keeps_layout and not found.isdisjoint(node.all_input_nodes)
        has_images = _is_row_major_image(node) or isinstance(node.meta.get("val"), tuple | list)
        if has_images and (follows or op is _aten.convolution.default):
            found.add(node)
    return found


def _origin_of(node: Node) -> Node:
    return _origin_of(node.all_input_nodes[0]) if node.target in _ALIASES else node


def _copy_of(node: Node, layout: torch.memory_format) -> Node:
    copy = node.graph.call_function(_aten.clone.default, (node,), {"memory_format": layout})
    copy.meta["val"] = node.meta["val"].clone(memory_format=layout)
    return copy


def save_channels_last(forward: GraphModule, backward: GraphModule, result_count: int) -> None:
    """The forward graph's outputs after the first `result_count` are those that it saves."""
    output = forward.graph.output_node()
    outputs = list(output.args[0])
    inputs = {node.name: node for node in backward.graph.find_nodes(op="placeholder")}
    # A result keeps its layout, so saving it in another would hold it twice.
    results = {_origin_of(each) for each in outputs[:result_count] if isinstance(each, Node)}
    images = {node for node in _convolved(forward) if _is_row_major_image(node)} - results
    first_call = next(node for node in backward.graph.nodes if node.op != "placeholder")
    copies: dict[Node, Node] = {}
    for place, saved in enumerate(outputs[result_count:], result_count):
        if saved.name not in inputs or (image := _origin_of(saved)) not in images:
            continue
        if image not in copies:
            with forward.graph.inserting_before(output):
                copies[image] = _copy_of(image, torch.channels_last)
        outputs[place] = copies[image]
        # The backward graph's views rely on the layout that was traced.
        given = inputs[saved.name]
        readers = list(given.users)
        with backward.graph.inserting_before(first_call):
            restored = _copy_of(given, torch.contiguous_format)
        for reader in readers:
            reader.replace_input_with(given, restored)
    output.args = (tuple(outputs),)
    forward.recompile()
    backward.recompile()

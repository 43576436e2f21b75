"""Relates the functional, in-place and `out=` forms of an ATen operator by their schemas."""

from typing import Any

import torch

Op = Any  # A torch._ops.OpOverload.

# A factory has these, and its `out=` form takes them from that tensor.
_TENSOR_OPTIONS = ("dtype", "layout", "device", "pin_memory")


def find(name: str, overload: str = "") -> Op:
    """For a name such as "aten::add"."""
    namespace, base = name.split("::")
    return getattr(getattr(getattr(torch.ops, namespace), base), overload or "default")


def is_factory(op: Op) -> bool:
    return any(argument.name == "pin_memory" for argument in op._schema.arguments)


def out_names(op: Op) -> list[str]:
    return [argument.name for argument in op._schema.arguments if argument.is_out]


def _inputs_of(op: Op) -> list[tuple[str, bool]]:
    left_out = _TENSOR_OPTIONS if is_factory(op) else ()
    return [
        (str(argument.type), argument.kwarg_only)
        for argument in op._schema.arguments
        if not argument.is_out and argument.name not in left_out
    ]


def forms_of(op: Op) -> list[Op]:
    """The overloads that compute what `op` does, and `op` among them."""
    namespace, name = op._schema.name.split("::")
    if name.startswith("__"):
        base = name[2:].removeprefix("i")
        names = [f"__{base}", f"__i{base}"]
    else:
        names = [name.removesuffix("_"), name.removesuffix("_") + "_"]
    packets = [getattr(getattr(torch.ops, namespace), each, None) for each in names]
    overloads = [getattr(packet, each) for packet in packets if packet for each in packet]
    inputs = _inputs_of(op)
    # TorchScript has overloads of its own, which are not the dispatcher's.
    return [
        each
        for each in overloads
        if _inputs_of(each) == inputs and torch._C._dispatch_has_kernel(each.name())
    ]


def functional_form(op: Op) -> Op | None:
    """None if there is none, or if `op` writes to more than its results."""
    if not op._schema.is_mutable:
        return op
    written = [a.name for a in op._schema.arguments if a.alias_info and a.alias_info.is_write]
    if written != (out_names(op) or [op._schema.arguments[0].name]):
        return None
    return next((each for each in forms_of(op) if not each._schema.is_mutable), None)

"""The last tier: PyTorch's CPU kernel, with copies both ways."""

from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from opdock_torch import _device_module
from opdock_torch._fallback import note_fallback
from opdock_torch._forms import Op
from opdock_torch._library import native

# Batch norms update these, although not all of their schemas say so.
_STATISTICS = ("running_mean", "running_var")


def _cpu_generator(generator: torch.Generator) -> torch.Generator:
    """One that is seeded by a draw of the device's, so that seeds govern a fallback too."""
    offset = generator.get_offset()
    generator.set_offset(offset + 1)
    return torch.Generator("cpu").manual_seed(hash((generator.initial_seed(), offset)))


def _wrap_numbers(op: Op, given: dict[str, Any]) -> None:
    """Python sees a number where a caller in C++ has passed one as a tensor."""
    if torch._C._should_allow_numbers_as_tensors(op._opname):
        return
    for argument in op._schema.arguments:
        number = given.get(argument.name)
        if argument.type == torch.TensorType.get() and isinstance(number, int | float | complex):
            partner = next(each for each in given.values() if isinstance(each, torch.Tensor))
            dtype = torch.result_type(partner, number)
            given[argument.name] = torch.scalar_tensor(number, dtype=dtype, device="cpu")


def run_on_cpu(
    op: Op, device: torch.device, reason: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    schema = op._schema
    if native.is_recording():
        raise NotImplementedError(f"{schema.name} needs the CPU ({reason})")
    if any(each.alias_info and not each.alias_info.is_write for each in schema.returns):
        raise NotImplementedError(f"{schema.name} is a view that opdock devices do not have")

    copies: dict[int, torch.Tensor] = {}

    def to_cpu(value: Any) -> Any:
        if isinstance(value, torch.device):
            return torch.device("cpu")
        if not isinstance(value, torch.Tensor):
            return value
        if id(value) not in copies:
            copies[id(value)] = value.cpu()
        return copies[id(value)]

    given = dict(zip((each.name for each in schema.arguments), args, strict=False)) | kwargs
    on_cpu = tree_map(to_cpu, given)
    _wrap_numbers(op, on_cpu)
    if any(each.name == "generator" for each in schema.arguments):
        generator = given.get("generator") or _device_module.default_generator(device)
        on_cpu["generator"] = _cpu_generator(generator)
    positional = [on_cpu.pop(each.name) for each in schema.arguments[: len(args)]]
    # The policy comes after the kernel, so that a wrong call gets PyTorch's own error.
    results = op(*positional, **on_cpu)
    note_fallback(schema.name, reason)

    originals = {}
    for argument in schema.arguments:
        if (argument.alias_info and argument.alias_info.is_write) or argument.name in _STATISTICS:
            for target in tree_leaves(given.get(argument.name)):
                if target is not None:
                    copy = copies[id(target)]
                    if target.shape != copy.shape:
                        target.resize_(copy.shape)
                    originals[id(copy)] = target.copy_(copy)

    def to_device(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return originals[id(value)] if id(value) in originals else value.to(device)

    return tree_map(to_device, results)

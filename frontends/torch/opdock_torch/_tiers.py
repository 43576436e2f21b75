"""Takes a call through the tiers that follow the compiled table, until one of them makes it.

Those are a lowering in Python or else PyTorch's decomposition, and then its CPU kernel. A tier
that cannot make a call exactly raises an error before it has changed anything, and the next one is
tried.
"""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import decomposition_table

from opdock_torch import _forms
from opdock_torch._cpu_kernels import run_on_cpu
from opdock_torch._fallback import FallbackError
from opdock_torch._forms import Op
from opdock_torch._library import KEY, hidden_from_dynamo, native, native_library
from opdock_torch._lowerings import LOWERINGS, OVERRIDDEN, Declined, require

Kernel = Callable[..., Any]

_aten = torch.ops.aten
_twins = torch.library.Library("opdock_twins", "DEF")
_twin_names: set[str] = set()
_lock = threading.Lock()

# No later tier can mend these. A warning is raised where the user has made warnings errors.
_FINAL_ERRORS = (FallbackError, Warning, IndexError, torch.OutOfMemoryError, torch.AcceleratorError)

# Their indices may be on the CPU.
_INDEXING = ("aten::index", "aten::_index_put_impl_")

_DTYPES = {torch.bool, torch.float16, torch.bfloat16, torch.float32, torch.float64} | {
    getattr(torch, f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)
}

# Their decompositions give NaN for some infinite scores, where their kernels give a number.
_INEXACT = (_aten.multi_margin_loss.default, _aten.multilabel_margin_loss_forward.default)


class _ThreadState(threading.local):
    def __init__(self) -> None:
        # A decomposition often ends in a call of its own operator, which must not start it again.
        self.decomposing: set[Op] = set()


_state = _ThreadState()


def _is_structured(op: Op) -> bool:
    """Whether its kernel for all devices checks a call, and passes it to the `out=` form."""
    # Copies and scatters of `as_strided` have such a kernel too, and may read all of a storage.
    if (
        not isinstance(op, torch._ops.OpOverload)
        or op.namespace != "aten"
        or "as_strided" in op.name()
    ):
        return False
    return bool(op.has_kernel_for_dispatch_key("CompositeExplicitAutogradNonFunctional"))


def _tensors_in(values: Any) -> list[torch.Tensor]:
    tensors = []
    for value in values:
        if isinstance(value, torch.Tensor):
            tensors.append(value)
        elif isinstance(value, list | tuple):
            tensors += [each for each in value if isinstance(each, torch.Tensor)]
    return tensors


def _device_of(op: Op, tensors: list[torch.Tensor], kwargs: dict[str, Any]) -> torch.device:
    devices = {each.device for each in tensors if not each.is_cpu or each.dim() > 0}
    if op._schema.name in _INDEXING and not tensors[0].is_cpu:
        devices.discard(torch.device("cpu"))
    if len(devices) > 1:
        first, second, *_ = sorted(map(str, devices))
        raise RuntimeError(
            f"Expected all tensors to be on the same device, but {op._schema.name} found at least "
            f"two devices, {first} and {second}!"
        )
    return devices.pop() if devices else kwargs["device"]


def _decomposition_of(op: Op) -> Kernel | None:
    decompose = decomposition_table.get(op)
    if decompose is None or op.is_view or op in _INEXACT:
        return None

    def decomposition(*args: Any, **kwargs: Any) -> Any:
        require(op not in _state.decomposing, "opdock has no operator for it")
        _state.decomposing.add(op)
        try:
            return decompose(*args, **kwargs)
        finally:
            _state.decomposing.discard(op)

    return decomposition


def _with_defaults(op: Op, lowering: Kernel) -> Kernel:
    """PyTorch leaves out trailing arguments that have their default values."""
    defaults = tuple(each.default_value for each in op._schema.arguments if not each.kwarg_only)
    return lambda *args, **kwargs: lowering(*args, *defaults[len(args) :], **kwargs)


def _with_own_results(compute: Kernel) -> Kernel:
    """A kernel's results are dense and share no memory, which a decomposition does not promise."""

    def kernel(*args: Any, **kwargs: Any) -> Any:
        results = compute(*args, **kwargs)
        taken = _tensors_in((*args, *kwargs.values()))

        def own(result: Any) -> Any:
            if not isinstance(result, torch.Tensor):
                return result
            is_shared = any(torch._C._is_alias_of(result, each) for each in taken)
            if is_shared or result.storage_offset() or not _is_dense(result):
                result = result.clone()
            taken.append(result)
            return result

        return tuple(map(own, results)) if isinstance(results, tuple) else own(results)

    return kernel


def _is_dense(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_contiguous() or _aten.is_non_overlapping_and_dense(tensor))


def _writing_to_targets(op: Op, functional: Op, compute: Kernel) -> Kernel:
    """The in-place or `out=` form `op`, by a computation of its functional form."""
    names = _forms.out_names(op)
    may_cast = torch.Tag.pointwise in functional.tags
    is_factory = _forms.is_factory(functional)

    def kernel(*args: Any, **kwargs: Any) -> Any:
        targets = [kwargs.pop(name) for name in names] or [args[0]]
        if is_factory:
            kwargs |= {"dtype": targets[0].dtype, "device": targets[0].device}
        results = compute(*args, **kwargs)
        pairs = list(zip(targets, results if len(targets) > 1 else [results], strict=True))
        for target, result in pairs:
            may_convert = may_cast and torch.can_cast(result.dtype, target.dtype)
            require(result.dtype == target.dtype or may_convert, "its target has another dtype")
            require(bool(names) or result.shape == target.shape, "its target has another shape")
        for target, result in pairs:
            if target.shape != result.shape:
                target.resize_(result.shape)
            target.copy_(result)
        return tuple(targets) if len(targets) > 1 else targets[0]

    return kernel


def _device_kernel_for(op: Op) -> Kernel | None:
    if op._schema.is_mutable and op in LOWERINGS:
        return _with_defaults(op, LOWERINGS[op])
    functional = _forms.functional_form(op)
    if functional is None:
        return None
    lowering = LOWERINGS.get(functional)
    # What a lowering declines, a decomposition would get wrong or pass back to it.
    compute = _with_defaults(functional, lowering) if lowering else _decomposition_of(functional)
    if compute is None:
        return None
    if op is functional:
        return _with_own_results(compute)
    return _writing_to_targets(op, functional, compute)


def _kernel_for(op: Op) -> Kernel:
    on_device = _device_kernel_for(op)

    @hidden_from_dynamo
    def kernel(*args: Any, **kwargs: Any) -> Any:
        tensors = _tensors_in((*args, *kwargs.values()))
        device = _device_of(op, tensors, kwargs)
        reason = "it has no lowering and no decomposition"
        with torch._C._AutoDispatchBelowADInplaceOrView(), torch._C._DisableAutocast():
            if on_device:
                try:
                    for tensor in tensors:
                        if tensor.dtype not in _DTYPES:
                            raise Declined(f"opdock has no dtype for {tensor.dtype}")
                    return on_device(*args, **kwargs)
                except _FINAL_ERRORS:
                    raise
                except Declined as declined:
                    reason = str(declined)
                except Exception as error:
                    # Not its message, which holds shapes: the reasons in a report must be few.
                    reason = f"its lowering or decomposition raised {type(error).__name__}"
            return run_on_cpu(op, device, reason, args, kwargs)

    return kernel


@hidden_from_dynamo
def _define_twin(name: str, overload: str) -> str:
    """Defines an operator with the schema of the given one, for dispatch.cpp to call."""
    op = _forms.find(name, overload)
    twin = f"{name.replace('::', '_')}_{overload}"
    with _lock:
        if twin not in _twin_names:
            schema = str(op._schema)
            _twins.define(twin + schema[schema.index("(") :])
            _twins.impl(twin, _kernel_for(op), KEY)
            _twin_names.add(twin)
    return f"opdock_twins::{twin}"


def register() -> None:
    native_library.define("define_twin(str name, str overload) -> str")
    native_library.impl("define_twin", _define_twin, KEY)
    for row, overloads in enumerate(native.table_overloads()):
        for name in overloads.split():
            named = _forms.find(*f"aten::{name}".split("."))
            is_pointwise = torch.Tag.pointwise in named.tags
            for op in _forms.forms_of(named) if not named._schema.is_mutable else [named]:
                if not op.has_kernel_for_dispatch_key("CompositeImplicitAutograd"):
                    native.register_row(
                        row, op._schema.name, op._schema.overload_name, is_pointwise
                    )
    for op in OVERRIDDEN:
        native.register_python_tiers(op._schema.name, op._schema.overload_name)
    # Replaying these saves PyTorch's own checks and allocations too.
    for op in (*LOWERINGS, *decomposition_table):
        if _is_structured(op):
            for form in _forms.forms_of(op):
                if _is_structured(form) and not form.has_kernel_for_dispatch_key(KEY):
                    native.register_structured(form._schema.name, form._schema.overload_name)

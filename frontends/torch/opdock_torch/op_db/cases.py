"""Runs the samples of one entry of op_db on a device and on the CPU, and compares the results."""

import dataclasses
import fnmatch
import itertools
import re
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

import opdock_torch

Direction = Literal["forward", "backward"]
Entry = Any  # An OpInfo.

# Their results hold whatever the memory held.
_UNINITIALIZED = {
    "empty",
    "empty_like",
    "empty_permuted",
    "empty_strided",
    "new_empty",
    "new_empty_strided",
}
_ONLY_SHAPES = "values are random or undefined, so only shapes and dtypes were compared"
_ONLY_F64 = "a sample matches the CPU's result in f64, and not the one in its own dtype"


@dataclasses.dataclass
class Result:
    """Its fields are named as in the conformance kit's reports."""

    id: str
    suite: str = ""
    operator: str = ""
    dtype: str = ""
    outcome: Literal["passed", "fallback", "failed", "known", "skipped"] = "passed"
    trials: int = 0
    message: str = ""
    causes: list[str] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    repeat: str = ""


@dataclasses.dataclass(frozen=True)
class Bound:
    """How far beyond the tolerance the cases of a known failure may be off."""

    pattern: str
    relative: float
    absolute: float


@dataclasses.dataclass(frozen=True)
class Settings:
    device: str
    dtype: torch.dtype
    samples: int | None
    tolerance: float
    bounds: Sequence[Bound] = ()


def matches(pattern: str, case: str) -> bool:
    """As in the kit, a pattern also names the cases below those that it matches."""
    below = pattern.removesuffix("/") + "/*"
    return fnmatch.fnmatchcase(case, pattern) or fnmatch.fnmatchcase(case, below)


def id_of(entry: Entry, direction: Direction) -> str:
    return f"{entry.full_name}/{direction}"


def directions_of(entry: Entry, dtype: torch.dtype) -> list[Direction]:
    if dtype not in entry.supported_dtypes("cpu"):
        return []
    is_differentiable = dtype.is_floating_point and dtype in entry.supported_backward_dtypes("cpu")
    return ["forward", "backward"] if is_differentiable else ["forward"]


class _DrawDetector(TorchDispatchMode):  # type: ignore[misc]
    has_drawn = False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        before = torch.get_rng_state()
        result = op(*args, **(kwargs or {}))
        self.has_drawn |= not torch.equal(before, torch.get_rng_state())
        return result


def _arguments_on(device: torch.device, entry: Entry, sample: Any) -> tuple[list[Any], Any]:
    """Copies that keep their strides, and the elements around them."""

    def copy(value: Any) -> Any:
        if isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu"):
            return device
        if not isinstance(value, torch.Tensor):
            return value
        if value.layout != torch.strided:
            return value.to(device)
        storage = torch.UntypedStorage(value.untyped_storage().nbytes(), device=device)
        storage.copy_(value.untyped_storage())
        tensor = torch.empty(0, dtype=value.dtype, device=device)
        tensor.set_(storage, value.storage_offset(), value.shape, value.stride())
        return tensor.requires_grad_(value.requires_grad)

    args, kwargs = tree_map(copy, ([sample.input, *sample.args], sample.kwargs))
    if entry.name == "tensor_split":
        # PyTorch wants the places to split at on the CPU.
        args[1:] = sample.args
    return args, kwargs


def _tensors_in(values: Any) -> list[torch.Tensor]:
    return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


def _run(device: torch.device, entry: Entry, sample: Any, direction: Direction) -> list[Any]:
    args, kwargs = _arguments_on(device, entry, sample)
    results = entry(*args, **kwargs)
    if direction == "forward":
        # The arguments too, since an operator must change those that it should and no others.
        observed = [results, _tensors_in((args, kwargs))]
        first = _tensors_in(results)[:1]
        if entry.inplace_variant and first and _may_replace(args[0], first[0]):
            args, kwargs = _arguments_on(device, entry, sample)
            observed.append(entry.inplace_variant(*args, **kwargs))
        return list(tree_leaves(observed))

    outputs = [y for y in _tensors_in(sample.output_process_fn_grad(results)) if y.requires_grad]
    inputs = [x for x in _tensors_in((args, kwargs)) if x.requires_grad]
    if not outputs:
        return []
    generator = torch.Generator().manual_seed(0)
    weights = [torch.randn(y.shape, generator=generator).to(y.dtype).to(y.device) for y in outputs]
    return list(torch.autograd.grad(outputs, inputs, weights, allow_unused=True))


def _may_replace(x: Any, result: torch.Tensor) -> bool:
    is_plain = isinstance(x, torch.Tensor) and x.layout == torch.strided and 0 not in x.stride()
    return is_plain and (x.shape, x.dtype) == (result.shape, result.dtype)


def _difference(
    actual: list[Any], expected: list[Any], tolerance: float | None, bound: Bound | None = None
) -> str:
    """Empty if there is none. Without a tolerance, it ignores the elements."""

    def comparable(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return value.detach().to("meta" if tolerance is None else "cpu")

    try:
        torch.testing.assert_close(
            [comparable(each) for each in actual],
            [comparable(each) for each in expected],
            rtol=(tolerance or 0) + (bound.relative if bound else 0),
            atol=(tolerance or 0) + (bound.absolute if bound else 0),
            equal_nan=True,
        )
    except (AssertionError, TypeError) as error:
        return " ".join(str(error).split())
    return ""


def _matches_f64(
    actual: list[Any], entry: Entry, sample: Any, direction: Direction, tolerance: float
) -> bool:
    """The CPU rounds too, and its result may be the one that is off."""

    def widened(value: Any) -> Any:
        if not isinstance(value, torch.Tensor) or not value.is_floating_point():
            return value
        return value.detach().cpu().double().requires_grad_(value.requires_grad)

    try:
        exact = _run(torch.device("cpu"), entry, sample.transform(widened), direction)
    except Exception:
        return False
    return not _difference([*map(widened, actual)], [*map(widened, exact)], tolerance)


def _try_sample(
    entry: Entry, sample: Any, direction: Direction, settings: Settings, result: Result
) -> str:
    """Gives what went wrong, if anything did."""
    cpu = torch.device("cpu")
    try:
        expected = _run(cpu, entry, sample, direction)
    except Exception:
        # Such as a sample for a kernel that only CUDA has.
        return ""
    result.trials += bool(expected)
    try:
        actual = _run(opdock_torch.device(settings.device), entry, sample, direction)
        difference = _difference(actual, expected, settings.tolerance)
    except Exception as error:
        first_sentence = re.split(r"\. |\n", str(error).strip())[0]
        return f"error: {type(error).__name__}: {first_sentence}"
    if not difference:
        return ""
    if not _difference(actual, expected, None):
        with _DrawDetector() as detector:
            _run(cpu, entry, sample, direction)
        if detector.has_drawn or entry.name in _UNINITIALIZED:
            result.notes = [_ONLY_SHAPES]
            return ""
        if _matches_f64(actual, entry, sample, direction, settings.tolerance):
            result.notes = result.notes or [_ONLY_F64]
            return ""
        bound = next((each for each in settings.bounds if matches(each.pattern, result.id)), None)
        if bound and not _difference(actual, expected, settings.tolerance, bound):
            # The case goes on, so that a larger error still fails it.
            result.outcome, result.message = "known", result.message or f"wrong: {difference}"
            return ""
    return f"wrong: {difference}"


def run_case(entry: Entry, direction: Direction, settings: Settings) -> Result:
    result = Result(id_of(entry, direction))
    torch.manual_seed(0)
    opdock_torch.explain(reset=True)
    # `sample_inputs` inspects the call stack for each sample, which takes longer than running it.
    samples = entry.sample_inputs_func(entry, "cpu", settings.dtype, direction == "backward")
    for number, sample in enumerate(itertools.islice(samples, settings.samples)):
        if problem := _try_sample(entry, sample, direction, settings, result):
            result.outcome, result.message = "failed", f"{problem} (sample {number})"
            return result
    result.causes = sorted({each.operator for each in opdock_torch.explain()})
    if result.trials == 0:
        result.outcome, result.message = "skipped", "the CPU gives a result for no sample"
    elif result.causes and result.outcome == "passed":
        result.outcome, result.message = "fallback", f"the CPU ran {', '.join(result.causes)}"
    return result

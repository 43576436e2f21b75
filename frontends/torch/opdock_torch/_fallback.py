"""The policy for calls that leave their device, and the count of them."""

import collections
import inspect
import threading
import warnings
from typing import Literal, NamedTuple, get_args

from opdock_torch._library import hidden_from_dynamo, native, native_library

Policy = Literal["allow", "warn", "error"]


class FallbackError(RuntimeError):
    """A call needs the CPU, and the policy is "error"."""


class FallbackWarning(RuntimeWarning):
    """A call needs the CPU, and the policy is "warn"."""


class Fallback(NamedTuple):
    # `aten::NAME` ran PyTorch's CPU kernel, and `opdock::NAME` ran on opdock's host device.
    operator: str
    reason: str
    calls: int


class Report(list[Fallback]):
    """A list that prints as a table."""

    def __str__(self) -> str:
        if not self:
            return "No call has left its device."
        rows = [("calls", "operator", "reason"), *((f.calls, f.operator, f.reason) for f in self)]
        width = max(len(operator) for _, operator, _ in rows)
        return "\n".join(f"{n:>7}  {operator:{width}}  {reason}" for n, operator, reason in rows)


_lock = threading.Lock()
_policy: Policy = "warn"
_counts: collections.Counter[tuple[str, str]] = collections.Counter()
_warned_of: set[str] = set()


def set_fallback(policy: Policy) -> Policy:
    """Says what happens when only the CPU can make a call, and gives the previous policy."""
    global _policy
    if policy not in get_args(Policy):
        raise ValueError(f"the fallback is 'allow', 'warn' or 'error', not {policy!r}")
    previous, _policy = _policy, policy
    return previous


def explain(*, reset: bool = False) -> Report:
    """The calls that have left their device, and why, the commonest first."""
    with _lock:
        report = Report(Fallback(*key, calls) for key, calls in _counts.most_common())
        if reset:
            _counts.clear()
    return report


def _level_of_users_code() -> int:
    level, frame = 0, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("opdock_torch", "torch.")):
        level, frame = level + 1, frame.f_back
    return level


@hidden_from_dynamo
def note_fallback(operator: str, reason: str) -> None:
    """Counts a call that needs the CPU, and applies the policy."""
    reason = "; ".join(reason.strip().splitlines())
    what = f"{operator} cannot run on the device ({reason})"
    if _policy == "error":
        raise FallbackError(
            f"{what}, and the fallback policy is 'error'; opdock_torch.set_fallback('allow') lets "
            "the CPU run it"
        )
    # A plan that is being recorded counts its fallbacks each time that it runs.
    if native.is_recording():
        return
    with _lock:
        _counts[operator, reason] += 1
        must_warn = _policy == "warn" and operator not in _warned_of
        if must_warn:
            _warned_of.add(operator)
    if must_warn:
        message = f"{what}, so it runs on the CPU; opdock_torch.set_fallback('allow') silences this"
        warnings.warn(message, FallbackWarning, stacklevel=_level_of_users_code())


native_library.define("note_fallback(str operator, str reason) -> ()")
native_library.impl("note_fallback", note_fallback, "CompositeExplicitAutograd")

"""What holds for the process or for a thread: the fallback, the trace, streams and the like."""

import contextlib
import inspect
import os
import warnings
from collections.abc import Iterator

from opdock import _core
from opdock._typing import Fallback, PathLike

_POLICIES = {None: 0, "allow": 1, "warn": 2, "error": 3}


def fallback_number(policy: Fallback | None) -> int:
    if policy not in _POLICIES:
        raise ValueError(f"the fallback is 'allow', 'warn' or 'error', not {policy!r}")
    return _POLICIES[policy]


def thread_count(threads: int | None) -> int:
    if threads is not None and not 0 <= threads < 2**32:
        raise ValueError(f"threads must be 1 or more, or None or 0 for the default, not {threads}")
    return threads or 0


def set_fallback(policy: Fallback) -> None:
    """Says what happens when only the host can run an operator, with copies both ways."""
    _core.set_fallback(fallback_number(policy))


@contextlib.contextmanager
def settings(*, threads: int | None = None, fallback: Fallback | None = None) -> Iterator[None]:
    """Sets the thread budget and fallback policy for this thread alone. None or 0 keeps one."""
    count = thread_count(threads)
    policy = fallback_number(fallback)
    previous = _core.swap_thread_settings(0, 0)
    try:
        _core.swap_thread_settings(count or previous[0], policy or previous[1])
        yield
    finally:
        _core.swap_thread_settings(*previous)


def set_cache_folder(folder: PathLike | None) -> None:
    """Says where compiled regions are kept. "" keeps nothing on disk, and None is the default."""
    _core.set_cache_folder(None if folder is None else os.fspath(folder))


def warn_caller(messages: list[str], category: type[Warning] = RuntimeWarning) -> None:
    """Issues warnings, at the first line outside this package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("opdock."):
        level, frame = level + 1, frame.f_back
    for message in messages:
        warnings.warn(message, category, stacklevel=level)


@contextlib.contextmanager
def trace(file: PathLike) -> Iterator[None]:
    """Records each kernel and transfer, and writes them in Chrome's trace format."""
    path = os.fsencode(file)
    _core.start_trace()
    try:
        yield
    finally:
        _core.write_trace(path)


@contextlib.contextmanager
def cancellable(cancellation: _core.Cancellation) -> Iterator[None]:
    """Makes this thread's work raise InterruptedError once it is requested, or its time is up."""
    previous = _core.swap_cancellation(cancellation)
    try:
        yield
    finally:
        _core.swap_cancellation(previous)


@contextlib.contextmanager
def use_stream(stream: _core.Stream) -> Iterator[None]:
    """Sends this thread's calls for the stream's device to that stream."""
    previous = _core.Stream.current(stream.device)
    stream.make_current()
    try:
        yield
    finally:
        previous.make_current()

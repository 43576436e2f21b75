"""PyTorch's threads free no Python object late, which would abort a process that is exiting."""

import pytest

# On one core, a thread of the idle class stops as soon as it has woken its caller.
SLOW_THREADS = """
import atexit, os, sys, threading, time, weakref

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

def slow_down(thread):
    os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
"""

BACKWARD = """
held = weakref.WeakSet()
# Registered first, so it runs after the bridge's own handlers.
atexit.register(lambda: print("alive:", len(held)))
import contextvars, opdock_torch, torch

class Held(Exception):
    def __init__(self):
        held.add(self)

def hook(_):
    slow_down(threading.get_native_id())
    if sys.argv[1] == "fails":
        raise Held

def train():
    # A backward pass keeps its caller's context, and its own error.
    contextvars.ContextVar("held").set(Held())
    try:
        x.sum().backward()
    except Held:
        return "fails"
    return "succeeds"

opdock_torch.device("reference")
x = torch.ones(2, device=opdock_torch.device("cpu"), requires_grad=True)
x.register_hook(hook)
print(contextvars.Context().run(train))
"""

COLLECTIVES = """
import opdock_torch, torch, torch.distributed as dist

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
x = torch.ones(2, device=opdock_torch.device("cpu"))
earlier = set(os.listdir("/proc/self/task"))
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
for thread in set(os.listdir("/proc/self/task")) - earlier:
    slow_down(int(thread))

freed_by = set()
for _ in range(8):
    hook = lambda x: x
    weakref.finalize(hook, lambda: freed_by.add(threading.current_thread().name))
    # A collective keeps its caller's hooks and modes, and the context of a backward pass.
    with torch.autograd.graph.saved_tensors_hooks(hook, hook):
        dist.all_reduce(x)
    del hook
    time.sleep(0.05)
print(*freed_by)
"""


@pytest.mark.parametrize("outcome", ["succeeds", "fails"])
def test_autograd_has_let_go_of_a_pass_before_python_exits(python, outcome):
    assert python("-c", SLOW_THREADS + BACKWARD, outcome).stdout == f"{outcome}\nalive: 0\n"


def test_what_a_collective_holds_is_freed_by_its_caller(python):
    assert python("-c", SLOW_THREADS + COLLECTIVES).stdout == "MainThread\n"


@pytest.mark.parametrize("before", ["", "x.sum().backward()"], ids=["inference", "training"])
def test_a_forked_process_exits_quietly(python, before):
    script = f"""
import os, opdock_torch, torch
x = torch.ones(2, device=opdock_torch.device("cpu"), requires_grad=True)
{before}
if os.fork():
    print(os.wait()[1])
"""
    result = python("-W", "ignore::DeprecationWarning", "-c", script)
    assert (result.stdout, result.stderr) == ("0\n", "")

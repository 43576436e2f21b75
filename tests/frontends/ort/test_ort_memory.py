"""Tensors stay on the device, a KV cache is updated in place, and weights are held once."""

import ctypes
import json

import generative_models
import numpy as np
import onnxruntime
import ort_models as models
import pytest
from graph_writer import GraphWriter
from ort_models import random
from quantized_models import peer_session


@pytest.fixture
def steps_of(od, tmp_path):
    """The kernels and transfers that a function causes."""

    def trace(work):
        with od.trace(tmp_path / "trace.json"):
            work()
        events = json.loads((tmp_path / "trace.json").read_text("utf-8"))["traceEvents"]
        return [event for event in events if event.get("ph") == "X"]

    return trace


def test_bound_tensors_stay_on_the_device(od, session, steps_of, device):
    g = GraphWriter()
    made = session(g.model(y=g.Add(g.input("x", "f4", [32]), "x")), device, fallback="error")
    x, y, z = (od.ort.ort_value(random(32), device) for _ in range(3))

    def run(source, target):
        binding = made.io_binding()
        binding.bind_ortvalue_input("x", source)
        binding.bind_ortvalue_output("y", target)
        made.run_with_iobinding(binding)

    run(x, y)
    steps = steps_of(lambda: run(y, z))
    assert len(steps) >= 1 and [step for step in steps if step["cat"] == "transfer"] == []
    np.testing.assert_array_equal(z.numpy(), 4 * random(32))


def test_copies_between_devices(od, device):
    source = od.ort.ort_value(random(3, 5), device)
    for other in ("npu:0", "npu:1"):
        target = od.ort.ort_value(np.zeros((3, 5), "f4"), other)
        onnxruntime.copy_tensors([source], [target])
        np.testing.assert_array_equal(target.numpy(), random(3, 5))


def test_a_kv_cache_that_is_bound_twice(od, session, steps_of, device):
    model, ids = generative_models.genai_model(), np.array([[3, 14, 15, 9, 26]])
    wanted = generative_models.peer_logits(model, ids)
    made = session(model, device)
    binding = made.io_binding()
    shape = (1, generative_models.GROUPS, 64, generative_models.SIZE)
    caches = []
    for past, present in zip(
        *map(generative_models.cache_names, ("past_key_values", "present")), strict=True
    ):
        caches.append(od.ort.ort_value(np.zeros(shape, "f4"), device))
        binding.bind_ortvalue_input(past, caches[-1])
        binding.bind_ortvalue_output(present, caches[-1])

    def step(start, stop):
        binding.bind_cpu_input("input_ids", ids[:, start:stop].copy())
        binding.bind_cpu_input("attention_mask", (np.arange(64) < stop).astype("i8")[None])
        binding.bind_output("logits")
        made.run_with_iobinding(binding)

    share = 3e-2 if device == "npu" else 1e-4
    for start, stop in [(0, 3), (3, 4), (4, 5)]:
        steps = steps_of(lambda: step(start, stop))  # noqa: B023
        logits = binding.get_outputs()[-1].numpy()
        np.testing.assert_allclose(logits, wanted[:, start:stop], atol=share * abs(wanted).max())
    keys = peer_session(model).run(None, generative_models.first_inputs(model, ids))[1]
    np.testing.assert_allclose(caches[0].numpy()[:, :, :5], keys, atol=share * abs(keys).max())
    # The other devices have no kernel that writes over its input.
    if device in ("cpu", "gpusim"):
        on_caches = [
            each for each in steps if str(list(shape)) in each["args"].get("signature", "")
        ]
        assert {each["name"] for each in on_caches} == {"scatter", "attention"}


class MemoryUsage(ctypes.Structure):
    """The start of an od_memory_usage."""

    _fields_ = (
        ("size", ctypes.c_uint32),
        ("reserved", ctypes.c_uint64),
        ("count", ctypes.c_uint64),
    )


def test_partitions_share_a_weight_which_leaves_with_the_session(od, session, build_dir):
    api, cpu = ctypes.CDLL(str(build_dir / "lib" / "libopdock.so")), ctypes.c_void_p()
    assert api.od_device_open(b"cpu", ctypes.byref(cpu)) == 0

    def reserved():
        od.Device("cpu").release_cache()
        usage = MemoryUsage(ctypes.sizeof(MemoryUsage))
        assert api.od_device_memory_usage(cpu, ctypes.byref(usage)) == 0
        return usage.reserved

    g = GraphWriter()
    weight, x = g.weight(8, 1 << 16), g.input("x", "f4", [8, 8])

    def layer(writer, x):
        return models.foreign(writer, writer.Slice(writer.MatMul(x, weight), [0], [8], [1]))

    # Two partitions of the main graph read it, and one in each branch.
    x = layer(g, layer(g, x))
    writers = {name: GraphWriter(name) for name in ("then_branch", "else_branch")}
    branches = {name: each.graph({f"{name} y": layer(each, x)}) for name, each in writers.items()}
    model = g.model(y=g.If(g.input("which", "bool", []), **branches))

    weight_bytes, before = 8 << 18, reserved()
    made = session(model, split=True)
    for which in (True, False):
        made.run(None, {"x": random(8, 8), "which": np.array(which)})
    assert 0.9 < (reserved() - before) / weight_bytes < 1.5
    del made
    assert (reserved() - before) / weight_bytes < 0.1

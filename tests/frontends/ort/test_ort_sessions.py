"""The devices that are listed, options, errors, threads, termination and the order of release."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import ort_models as models
import pytest
from graph_writer import GraphWriter
from ort_models import random

PREAMBLE = """
import numpy as np, onnxruntime as ort, opdock.ort
def listed():
    return {d.ep_metadata["device"]: d for d in ort.get_ep_devices() if d.ep_vendor == "opdock"}
"""


@pytest.fixture
def program(od, opdock, build_dir, tmp_path):
    """Runs Python code in a process of its own, where `model.onnx` is a small model."""
    onnx.save(models.dense(), tmp_path / "model.onnx")

    def run(code, **variables):
        plugins = [build_dir / "samples" / "npu", build_dir / "tests" / "frozen" / "plugins"]
        variables |= {
            "PYTHONPATH": os.pathsep.join([str(build_dir / "python"), *sys.path]),
            "OPDOCK_PLUGIN_PATH": os.pathsep.join(map(str, plugins)),
            "OPDOCK_CACHE_DIR": build_dir / "cache",
        }
        line = ["-c", PREAMBLE + code]
        return opdock(*line, program=sys.executable, env=variables, cwd=tmp_path).stdout

    return run


def test_a_simulator_is_listed_only_when_it_is_named(program):
    code = """
ort.register_execution_provider_library("opdock", opdock.ort.library_path())
print(*listed())
"""
    names = program(code).split()
    assert {"cpu", "frozen"} <= set(names) and not {"npu:0", "npu:1", "reference"} & set(names)
    assert program(code, OPDOCK_DEVICE="npu:1").split() == ["npu:1", *names]


def test_a_device_shows_its_class_vendor_and_options(od):
    kinds = onnxruntime.OrtHardwareDeviceType
    cpu, frozen, npu = (od.ort.ep_device(name) for name in ("cpu", "frozen", "absent,npu"))
    assert [each.device.type for each in (cpu, frozen)] == [kinds.CPU, kinds.NPU]
    assert (frozen.device.vendor, frozen.ep_name) == ("frozen", od.ort.PROVIDER)
    assert frozen.ep_metadata["description"] == "a device of ABI 1.0"
    assert (npu.ep_metadata["device"], npu.ep_metadata["class"]) == ("npu:0", "simulator")
    assert "MiB" in npu.ep_metadata["option.memory"]


def test_a_device_that_is_absent(od):
    with pytest.raises(LookupError, match="absent"):
        od.ort.session_options("absent")
    with pytest.raises(Exception, match=r"opdock: .*absent"):
        onnxruntime.register_execution_provider_library("opdock:absent", od.ort.library_path())


def test_an_option_reaches_the_device(program):
    code = """
options = ort.SessionOptions()
options.add_provider_for_devices([opdock.ort.ep_device("npu")], {"memory": "2"})
session = ort.InferenceSession("model.onnx", options, enable_fallback=0)
print(session.run(None, {"x": np.ones((1, 8), "f4")})[0].shape)
try:
    session.run(None, {"x": np.ones((1 << 17, 8), "f4")})
except Exception as error:
    print(error)
print(session.run(None, {"x": np.ones((2, 8), "f4")})[0].shape)
"""
    printed = program(code)
    assert "(1, 8)" in printed and "(2, 8)" in printed
    assert "opdock: the device could not allocate 4194304 bytes" in printed


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"threads": "-1"}, "'threads' is a count"),
        ({"fallback": "never"}, "allow, warn or error"),
        ({"speed": "9"}, "speed"),
    ],
)
def test_a_bad_option_is_refused(od, settings, said):
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices([od.ort.ep_device("cpu")], settings)
    with pytest.raises(Exception, match=f"opdock: .*{said}"):
        onnxruntime.InferenceSession(models.dense().SerializeToString(), options, enable_fallback=0)


def test_the_fallback_policy(od, session):
    with pytest.raises(Exception, match=r"opdock: .*frozen"):
        session(models.dense(), "frozen", fallback="error").run(None, {"x": random(2, 8)})
    with pytest.raises(ValueError, match="allow"):
        od.ort.session_options("cpu", fallback="never")


def test_an_error_has_our_message_and_spoils_nothing(session, device):
    g = GraphWriter()
    made = session(g.model(y=g.Gather(random(5), g.input("at", "i8", [2]))), device)
    state = onnxruntime.capi.onnxruntime_pybind11_state
    with pytest.raises(state.InvalidArgument, match=r"opdock: .*out of range for an axis of 5"):
        made.run(None, {"at": np.array([1, 7])})
    np.testing.assert_array_equal(made.run(None, {"at": np.array([4, 0])})[0], random(5)[[4, 0]])


def test_threads_share_a_session(session, device):
    made = session(models.split(), device, split=True)
    inputs = [{"x": random(8, 8) * (1 + index / 8)} for index in range(8)]
    wanted = [made.run(None, each)[0] for each in inputs]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda each: made.run(None, each)[0], inputs * 4))
    np.testing.assert_array_equal(results, wanted * 4)


def test_terminate_ends_a_loop_that_would_not(session):
    model = models.looping()
    del model.graph.output[1]
    del model.graph.node[0].output[1]
    del model.graph.node[0].attribute[0].g.output[2]
    made, run = session(model), onnxruntime.RunOptions()
    inputs = {"rounds": np.array(1 << 62), "x": random(8, 8)}
    # If the flag came before the node began, ONNX Runtime would have seen it by itself.
    for delay in (0.05, 0.5, 5):
        run.terminate = False
        timer = threading.Timer(delay, setattr, [run, "terminate", True])
        timer.start()
        with pytest.raises(Exception, match=r"terminate|interrupted") as raised:
            made.run(None, inputs, run)
        timer.join()
        if "opdock: " in str(raised.value):
            break
    assert "opdock: " in str(raised.value)
    assert made.run(None, inputs | {"rounds": np.array(2)})[0].shape == (8, 8)


@pytest.mark.parametrize("name", ["cpu", "npu:0"])
def test_sessions_and_the_library_go_in_any_order(program, name):
    code = f"""
x = {{"x": np.ones((2, 8), "f4")}}
first, second = (
    ort.InferenceSession("model.onnx", opdock.ort.session_options("{name}")) for _ in range(2)
)
wanted = first.run(None, x)[0]
ort.unregister_execution_provider_library("opdock:{name}")
assert listed() == {{}} and (first.run(None, x)[0] == wanted).all()
del first
third = ort.InferenceSession("model.onnx", opdock.ort.session_options("{name}"))
assert (second.run(None, x)[0] == third.run(None, x)[0]).all()
kept = opdock.ort.ort_value(wanted, "{name}")
print(third.get_providers()[0])
"""
    assert program(code) == "OpdockExecutionProvider\n"


# `run` binds the output to the device, and gives that and the result that it should have.
ON_A_DEVICE = """
def open_session(shares_allocator=False):
    options = opdock.ort.session_options("npu")
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.use_env_allocators", str(int(shares_allocator)))
    return ort.InferenceSession("model.onnx", options)

def run(session, rows):
    x = np.ones((rows, 8), "f4")
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    memory = opdock.ort.ep_device("npu").memory_info(ort.OrtDeviceMemoryType.DEFAULT)
    place = ort.OrtDevice.make("npu", memory.device_id, memory.device_vendor_id)
    binding._iobinding.bind_output("y", place._get_c_device())
    session.run_with_iobinding(binding)
    return binding.get_outputs()[0], session.run(None, {"x": x})[0]
"""
# glibc then overwrites freed memory, and counts it as free at once.
STRICT_MALLOC = "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0"


@pytest.mark.parametrize("is_copied", [False, True])
def test_an_output_on_a_device_outlives_its_session(program, tmp_path, is_copied):
    g = GraphWriter()
    y = g.Relu(g.input("x", "f4", ["rows", 8]))
    if is_copied:
        # The provider leaves a seeded operator to ONNX Runtime, which then copies the result.
        y = g.RandomUniformLike(y, seed=1.0, low=3.0, high=3.0)
    onnx.save(g.model(y=y), tmp_path / "model.onnx")
    code = """
for rows, shares_allocator in [(2, False), (0, False), (2, True)]:
    session = open_session(shares_allocator)
    y, wanted = run(session, rows)
    if shares_allocator:
        ort.unregister_execution_provider_library("opdock:npu:0")
    del session
    # Without the library, nothing can copy it to the host.
    print(y.device_name(), shares_allocator or np.array_equal(y.numpy(), wanted))
    del y
"""
    assert program(ON_A_DEVICE + code, GLIBC_TUNABLES=STRICT_MALLOC) == "npu True\n" * 3


def test_a_session_that_has_ended_keeps_no_memory(program):
    code = """
import ctypes
class Heap(ctypes.Structure):
    size = ctypes.c_size_t
    _fields_ = [("before", size * 7), ("in_use", size), ("after", size * 2)]
heap = ctypes.CDLL(None).mallinfo2
heap.restype = Heap

for rows, shares_allocator in [(2, False), (0, False), (2, True)]:
    sizes = []
    for _ in range(100):
        session = open_session(shares_allocator)
        outputs = run(session, rows)
        if not shares_allocator:
            del outputs
        del session
        sizes.append(heap().in_use)
    # The heap swings by hundreds of bytes from one session to the next, so only a mean tells.
    print(int(np.diff(sizes[20:]).mean()))
"""
    growth = map(int, program(ON_A_DEVICE + code, GLIBC_TUNABLES=STRICT_MALLOC).split())
    # A pin alone takes more.
    assert [bytes_kept < 64 for bytes_kept in growth] == [True] * 3

"""The functions of the operators, and the settings that calls run under."""

import concurrent.futures
import inspect
import json
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose


@pytest.fixture(scope="module")
def entries(source_dir):
    files = sorted((source_dir / "ops" / "schemas").glob("*.json"))
    return [entry for file in files for entry in json.loads(file.read_text("utf-8"))["operators"]]


def test_the_example_of_every_operator_runs_by_keyword(od, entries):
    def value_of(arg, example):
        if arg["type"] == "tensors":
            return [od.ones(shape) for shape in example]
        if arg["type"] != "tensor":
            return example
        return od.zeros(example, arg["dtype"]) if "dtype" in arg else od.ones(example, dtype)

    for entry in entries:
        dtype = next(
            (
                known
                for name, known in [("float", "f32"), ("f32", "f32"), ("integer", "i32")]
                if name in entry["dtypes"]
            ),
            entry["dtypes"][0],
        )
        required = [a for a in entry["args"] if "default" not in a and not a.get("optional")]
        example = {arg["name"]: [2, 3] for arg in required} | entry.get("example", {})
        args = {
            a["name"]: value_of(a, example[a["name"]])
            for a in entry["args"]
            if a["name"] in example
        }
        function = getattr(od, entry["name"])
        result = function(**args)
        count = len(entry.get("outputs", ["out"]))
        assert [type(each) for each in (result if count > 1 else [result])] == [od.Tensor] * count
        assert entry["doc"].split()[0] in function.__doc__
    assert {entry["name"] for entry in entries} <= set(od.operators())


def test_the_signature_comes_from_the_schema(od):
    parameters = inspect.signature(od.softmax).parameters
    assert [(name, each.default) for name, each in parameters.items()][1:] == [
        ("axis", -1),
        ("out", None),
        ("device", None),
    ]
    assert inspect.signature(od.sort).return_annotation == "tuple[Tensor, Tensor]"


def test_each_kind_of_argument_arrives(od):
    a = np.array([[3, 1, 2], [0, 5, 4]], np.float32)
    x = od.tensor(a, device="queued")
    assert od.sum(x, axes=np.int64(1), keep_axes=np.True_).tolist() == [[6], [9]]
    assert od.sum(x, axes=None).item() == od.sum(a, [0, 1]).item() == 15
    assert od.concat([a, x], axis=1).tolist() == np.hstack([a, a]).tolist()
    assert od.einsum((x, x), "ij,ij->i").tolist() == [14, 41]
    assert od.cast(x, np.int8).dtype == od.i8
    assert od.iota(2, "int32", device="queued").device == x.device
    assert od.extend(x[0], [1, 0], mode="edge").tolist() == [3, 3, 1, 2]
    assert od.hard_sigmoid(1, alpha=0.25, beta=0).item() == 0.25
    assert_allclose(od.cosine_window(3, [0.5, 0.5], True), np.hanning(3), atol=1e-6)


def test_out_receives_the_results(od):
    x = od.tensor([3.0, 1.0, 2.0])
    out = (od.empty(2), od.empty(2, od.i64))
    assert od.top_k(x, 2, out=out) is out
    assert [each.tolist() for each in out] == [[3, 2], [0, 2]]
    assert od.neg(x, out=x) is x and x.tolist() == [-3, -1, -2]


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda od, x: od.softmax(x, axis=0.5), TypeError, "softmax: 'axis': .*float"),
        (lambda od, x: od.softmax("x"), TypeError, "softmax: 'x': .*str"),
        (lambda od, x: od.gelu(x, 1), TypeError, "must be str"),
        (lambda od, x: od.cast(x, "f8"), TypeError, "no dtype 'f8'"),
        (lambda od, x: od.neg(x, out=np.ones(2)), TypeError, "'out' must be a Tensor"),
        (lambda od, x: od.sort(x, out=x), TypeError, "tuple of 2"),
        (lambda od, x: od.neg(x, device=0), TypeError, "a device is"),
        (lambda od, x: od.softmax(x, axis=3), ValueError, "no axis 3"),
        (lambda od, x: od.gelu(x, "tan"), ValueError, "did you mean 'tanh'"),
        (lambda od, x: od.take(x, [2]), IndexError, "out of range"),
        (lambda od, x: od.empty(2**25, device="queued"), MemoryError, "out of memory"),
        (lambda od, x: od.operator("sofmax"), LookupError, "did you mean 'softmax'"),
        (lambda od, x: od.Device("referenc"), LookupError, "did you mean 'reference'"),
        (lambda od, x: od.set_fallback("never"), ValueError, "'allow'"),
    ],
)
def test_mistakes_raise_ordinary_exceptions(od, call, kind, text):
    with pytest.raises(kind, match=text):
        call(od, od.ones(2))


def test_the_operators_of_plugins_appear(od):
    above, below = od.ops.acme.halves(od.tensor([-1.0, 2.0]))
    assert (above + below).tolist() == [-1, 2] and above.tolist() == [0, 2]
    assert od.operator("acme::weigh")(above, 3, shift=1).tolist() == [1, 7]
    assert od.ops.acme.positives.__doc__.startswith("The elements above zero.")
    assert "acme" in dir(od.ops) and "acme::weigh" in od.operators()
    assert not hasattr(od.ops, "nobody")


def test_the_fallback_is_a_warning_at_the_callers_line_or_an_error(od):
    x = od.tensor([4.0], device="bare")
    with pytest.warns(RuntimeWarning, match="sqrt.*cannot run on bare") as caught:
        assert od.sqrt(x).tolist() == [2]
    assert caught[0].filename == __file__
    assert "host" in od.explain("softmax", x, axis=0)
    od.set_fallback("error")
    try:
        with pytest.raises(NotImplementedError, match="exp"):
            od.exp(x)
    finally:
        od.set_fallback("warn")


def test_settings_hold_for_one_thread_and_nest(od):
    x = od.tensor([1.0], device="bare")
    before = od.threads()
    with od.settings(threads=before + 1), od.settings(fallback="error"):
        assert od.threads() == before + 1
        with pytest.raises(NotImplementedError, match="exp"):
            od.exp(x)
        with concurrent.futures.ThreadPoolExecutor() as pool:
            assert pool.submit(od.threads).result() == before
    assert od.threads() == before
    with od.settings(threads=before + 1), od.settings(threads=0):
        assert od.threads() == before + 1
    with pytest.raises(ValueError, match="1 or more"), od.settings(threads=-1):
        pass


def test_a_fault_on_a_stream_is_raised_when_that_is_waited_for(od):
    stream = od.Stream("queued")
    with od.use_stream(stream):
        od.gather(od.ones(2, device="queued"), [5])
    od.Stream.current("queued").synchronize()
    with pytest.raises(IndexError):
        stream.synchronize()


def test_a_trace_names_the_calls(od, tmp_path):
    with od.trace(tmp_path / "trace.json"):
        od.tanh(1.0)
    events = json.loads((tmp_path / "trace.json").read_text("utf-8"))["traceEvents"]
    assert any("tanh" in event["name"] for event in events)


def lets_another_thread_run(work, rounds):
    """Python's own switching is put off, so only a release of the lock lets the thread on."""
    gate, passed = threading.Lock(), []
    gate.acquire()
    thread = threading.Thread(target=lambda: passed.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        gate.release()
        return any(work() is None or passed for _ in range(rounds))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_long_work_releases_the_interpreter_and_brief_work_keeps_it(od, source_dir):
    small, large = od.ones(8), od.ones((512, 512))
    model = od.load(source_dir / "tools" / "demo" / "digits.onnx")
    images = {"images": od.zeros((4, 1, 8, 8))}
    assert not lets_another_thread_run(lambda: od.exp(small + small), 20_000)
    for work in (lambda: large + large, lambda: od.tile(small, 9999), lambda: model.run(images)):
        assert lets_another_thread_run(work, 100_000)


def test_python_exits_while_a_daemon_thread_computes(python):
    program = """
import threading, opdock as od
x = od.ones(1000, device="reference")
started = threading.Event()
def work():
    while True:
        x + x, od.add(x, x), started.set()
threading.Thread(target=work, daemon=True).start()
started.wait()
"""
    assert python("-c", program).stderr == ""

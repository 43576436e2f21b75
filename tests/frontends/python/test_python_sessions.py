"""InferenceSession, held against the installed ONNX Runtime's."""

import importlib
import threading

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper, numpy_helper

# An option that a test does not expect to be named must be honoured.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CPU = ["CPUExecutionProvider"]
X = np.arange(6, dtype=np.float32).reshape(2, 1, 3)
FEED = {"x": X, "k": np.array(7)}
METADATA = "producer_name graph_name domain description graph_description version"


def parsed(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {text}')


def example():
    return parsed("""g (float[batch, ?, 3] x, float[3] w, int64 k) =>
        (float[batch, ?, 3] y, int64 same, float[3, ?, batch] turned,
         bool[3] positive, float16[2] fixed)
        <float[3] w = {1, -2, 3}, float zero = {0}, float[2] pair = {1, 2}> {
      y = Add(x, w)
      same = Identity(k)
      turned = Transpose(x)
      positive = Greater(w, zero)
      fixed = Cast<to = 10>(pair)
    }""")


@pytest.fixture(autouse=True)
def _needs_cpu(od):
    if "cpu" not in map(str, od.devices()):
        pytest.skip("the cpu plugin is not built")


@pytest.fixture
def content():
    return example().SerializeToString()


@pytest.fixture
def both(od):
    def open_both(source):
        return [each.InferenceSession(source, providers=CPU) for each in (od, ort)]

    return open_both


@pytest.fixture(params=["opdock", "onnxruntime"])
def maker(request, od):
    """The module whose options a session of opdock's is given."""
    return od if request.param == "opdock" else ort


def description_of(session):
    meta = session.get_modelmeta()
    lists = [session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()]
    return (
        [[str(arg) for arg in args] for args in lists],
        [getattr(meta, name) for name in METADATA.split()],
        meta.custom_metadata_map,
        session.get_providers(),
        session.get_provider_options(),
    )


@pytest.mark.parametrize("variant", ["bare", "described", "old"])
def test_it_describes_a_model_as_onnx_runtime_does(both, tmp_path, variant):
    model = example()
    if variant == "described":
        model.producer_name, model.domain, model.model_version = "exporter", "org.example", 4
        model.doc_string, model.graph.doc_string = "of the model", "of the graph"
        for key, value in [("character", "一\n é"), ("twice", "first"), ("twice", "last")]:
            model.metadata_props.add(key=key, value=value)
    if variant == "old":
        model = parsed("g (float[] x, float w) => (float[] y) <float w = {1}> { y = Add(x, w) }")
        model.ir_version = 3
    onnx.save(model, tmp_path / "model.onnx")
    for source in (
        tmp_path / "model.onnx",
        str(tmp_path / "model.onnx"),
        model.SerializeToString(),
    ):
        ours, theirs = both(source)
        assert description_of(ours) == description_of(theirs)


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
)
def test_each_dtype_has_onnx_runtimes_name(both, dtype):
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    model = parsed("g (float[-1] x) => (float[-1] y) { y = Identity(x) }")
    for port in (model.graph.input[0], model.graph.output[0]):
        port.type.tensor_type.elem_type = kind
    ours, theirs = both(model.SerializeToString())
    assert description_of(ours) == description_of(theirs)
    x = np.array([0, 1], dtype)
    assert_array_equal(ours.run(None, {"x": x})[0], x, strict=True)


@pytest.mark.parametrize("names", [None, [], ["turned"], ("same", "y"), ["same", "same"]], ids=str)
@pytest.mark.parametrize(
    "change",
    [{}, {"x": X.tolist()}, {"x": X[::-1]}, {"w": -X[1, 0]}, {"w": None}],
    ids=["arrays", "list", "reversed", "default replaced", "none"],
)
def test_results_have_onnx_runtimes_values_and_types(both, content, names, change):
    ours, theirs = (session.run(names, FEED | change) for session in both(content))
    assert type(ours) is list
    for result, expected in zip(ours, theirs, strict=True):
        assert type(result) is np.ndarray
        assert result.flags.writeable and result.flags.c_contiguous
        assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("providers", [CPU, ["queued"]], ids=str)
def test_writing_to_results_changes_neither_inputs_nor_later_runs(od, content, providers):
    session = od.InferenceSession(content, providers=providers)
    feed = {"x": X.copy(), "k": np.array(7)}
    expected = [result.copy() for result in session.run(None, feed)]
    for result in session.run(None, feed):
        result[...] = 0
    for result, wanted in zip(session.run(None, feed), expected, strict=True):
        assert_array_equal(result, wanted)


def test_a_trained_network_agrees(both, source_dir):
    demo = source_dir / "tools" / "demo"
    feed = {"images": np.load(demo / "images.npy")[:20]}
    ours, theirs = (session.run(None, feed)[0] for session in both(demo / "digits.onnx"))
    assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("names", "feed", "hint"),
    [
        (None, {"k": FEED["k"]}, "missing input 'x'"),
        (None, FEED | {"z": X}, "no input named 'z'"),
        (None, FEED | {"x": X.astype("f8")}, "wrong dtype"),
        (None, FEED | {"x": X[0]}, "wrong shape"),
        (["z"], FEED, "no output named 'z'"),
    ],
)
def test_what_onnx_runtime_refuses_is_refused(both, content, names, feed, hint):
    ours, theirs = both(content)
    with pytest.raises(Exception, match=r"INVALID_ARGUMENT|Required inputs"):
        theirs.run(names, feed)
    with pytest.raises(ValueError, match=hint):
        ours.run(names, feed)


def test_the_options_have_onnx_runtimes_names_and_defaults(od):
    for name in ("GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"):
        ours, theirs = (getattr(each, name).__members__ for each in (od, ort))
        assert {key: int(value) for key, value in theirs.items()} == ours
    for name in ("SessionOptions", "RunOptions"):
        ours, theirs = (getattr(each, name)() for each in (od, ort))
        for key in dir(theirs):
            if not key.startswith("_") and not callable(value := getattr(theirs, key)):
                assert getattr(ours, key) == getattr(value, "value", value), key
        with pytest.raises(AttributeError):
            ours.intra_op_threads = 1


def test_threads_rewrites_and_the_fallback_reach_the_model(od, maker, source_dir, monkeypatch):
    loads = []
    load = od.load
    monkeypatch.setattr(
        "opdock._session.load", lambda *args, **named: loads.append(named) or load(*args, **named)
    )
    digits = source_dir / "tools" / "demo" / "digits.onnx"
    options = maker.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = 3, 1
    options.log_severity_level = 4
    session = od.InferenceSession(digits, options, CPU)
    assert session.get_session_options() is options
    assert loads[0]["threads"] == 3
    assert "fused_conv" in session.model.explain()

    options.graph_optimization_level = maker.GraphOptimizationLevel.ORT_DISABLE_ALL
    assert "fused_conv" not in od.InferenceSession(digits, options, CPU).model.explain()

    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    with pytest.raises(NotImplementedError):
        od.InferenceSession(digits, options, ["bare"]).run(
            None, {"images": np.ones((1, 1, 8, 8), "f4")}
        )


def test_each_option_without_effect_is_named(od, maker, content):
    options = maker.SessionOptions()
    options.enable_cpu_mem_arena = False
    options.execution_mode = maker.ExecutionMode.ORT_PARALLEL
    options.optimized_model_filepath = "faster.onnx"
    options.log_severity_level = 0
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = ["DmlExecutionProvider", (CPU[0], {"arena_extend_strategy": "kSameAsRequested"})]
    with pytest.warns(od.OptionWarning) as caught:
        session = od.InferenceSession(content, options, providers, disabled_optimizers=["A"])
    (warning,) = caught
    assert warning.filename == __file__
    assert str(warning.message).removeprefix("opdock cannot honour ").split("; ") == [
        "DmlExecutionProvider, since there is no device 'dml'",
        "arena_extend_strategy=kSameAsRequested of CPUExecutionProvider",
        "log_severity_level=0",
        "enable_cpu_mem_arena=False",
        "execution_mode=ORT_PARALLEL",
        "optimized_model_filepath=faster.onnx",
        "session.intra_op.allow_spinning=0",
        "disabled_optimizers=['A']",
    ]
    assert session.get_providers() == CPU


def test_calls_without_effect_are_named(od, content):
    options, run_options = od.SessionOptions(), od.RunOptions()
    options.add_free_dimension_override_by_name("batch", 1)
    options.register_custom_ops_library("ops.so")
    options.add_session_config_entry("any.key", "1")
    with pytest.warns(od.OptionWarning, match=r"any\.key=1.*batch=1.*'ops\.so'"):
        session = od.InferenceSession(content, options)
    run_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    with pytest.warns(od.OptionWarning, match="arena_shrinkage"):
        session.run(None, FEED, run_options)
    od.set_default_logger_severity(3)
    with pytest.warns(od.OptionWarning, match="log_severity_level=1"):
        od.set_default_logger_severity(1)
    with pytest.raises(TypeError, match="must be SessionOptions, not list"):
        od.InferenceSession(content, CPU)


def test_weights_come_from_the_options(od, maker, tmp_path):
    model = parsed("g (float[2, 1, 3] x) => (float[2, 1, 3] y) { y = Add(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(X, "w"))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "w.bin")
    model.graph.initializer[0].ClearField("raw_data")
    (tmp_path / "w.bin").write_bytes(X.tobytes())

    options = maker.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(tmp_path))
    if maker is ort:
        with pytest.raises(TypeError, match="this model has external data"):
            od.InferenceSession(model.SerializeToString(), options)
    else:
        session = od.InferenceSession(model.SerializeToString(), options)
        assert_array_equal(session.run(None, {"x": X}), [2 * X])

    feed = {"x": maker.OrtValue.ortvalue_from_numpy(X)}
    options, w = od.SessionOptions(), 2 * X
    options.add_external_initializers(["w"], [maker.OrtValue.ortvalue_from_numpy(w)])
    assert_array_equal(
        od.InferenceSession(model.SerializeToString(), options).run(None, feed), [3 * X]
    )


def test_weights_that_the_peers_options_hide_are_not_ignored(od, content):
    options, w = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(np.ones(3, np.float32))
    options.add_initializer("w", w)
    with pytest.raises(TypeError, match=r"use opdock\.SessionOptions"):
        od.InferenceSession(content, options)
    del options, w


def test_numbers_are_not_taken_for_the_codes_of_a_narrow_float(od):
    model = parsed("g (float8e5m2[2] x) => (float[2] y) { y = Cast<to = 1>(x) }")
    session = od.InferenceSession(model.SerializeToString())
    assert_array_equal(session.run(None, {"x": np.array([0x3C, 0x40], np.uint8)}), [[1, 2]])
    with pytest.raises(TypeError, match="takes codes, not numbers"):
        session.run(None, {"x": [1, 2]})
    assert session.get_inputs()[0].type == "tensor(float8e5m2)"
    other = helper.make_tensor("x", onnx.TensorProto.FLOAT8E4M3FN, [2], [1, 2])
    with pytest.raises(TypeError, match="does not take float8_e4m3fn"):
        importlib.import_module("opdock.backend").prepare(model).run([other])


def test_providers_choose_the_device(od, content, tmp_path):
    def device_for(*args):
        return od.InferenceSession(content, None, *args).model.device

    assert device_for() == device_for(od.get_available_providers()) == od.Device()
    assert CPU[0] in od.get_available_providers()
    assert (od.get_device() == "GPU") == bool(
        {"CUDAExecutionProvider", "ROCMExecutionProvider"} & set(od.get_available_providers())
    )
    assert device_for(["reference", *CPU]).name == "reference"
    assert device_for([("LinkedExecutionProvider", {"device_id": 1})]).name == "linked:1"
    assert (
        device_for(["LinkedExecutionProvider", *CPU], [{"device_id": "1"}, {}]).name == "linked:1"
    )
    for provider, plugin in [("CUDA", "cuda"), ("Tensorrt", "cuda"), ("ROCM", "hip")]:
        with pytest.warns(od.OptionWarning, match=f"no device '{plugin}:99'"):
            assert device_for([(f"{provider}ExecutionProvider", {"device_id": 99})]).name == "cpu"
    for wrong in [(CPU[0],), (CPU, []), ([1],)]:
        with pytest.raises(ValueError, match="provider"):
            device_for(*wrong)

    (tmp_path / "model.onnx").write_bytes(content)
    session = od.InferenceSession(tmp_path / "model.onnx", providers=CPU)
    session.set_providers(["linked:1"])
    assert session.get_providers() == ["LinkedExecutionProvider", *CPU]
    assert session.get_provider_options()["LinkedExecutionProvider"] == {"device_id": "1"}
    with pytest.raises(NotImplementedError, match="does not keep the bytes"):
        od.InferenceSession(content, providers=CPU).set_providers(["reference"])


def test_terminate_stops_a_run_from_another_thread(od, maker):
    model = parsed("""g (int64 rounds, float x) => (float y) {
      y = Loop(rounds, "", x) <body = b (int64 i, bool go, float a) => (bool more, float negated) {
        more = Identity(go)
        negated = Neg(a)
      }>
    }""")
    session = od.InferenceSession(model.SerializeToString(), providers=CPU)
    options = maker.RunOptions()
    stop = threading.Timer(0.05, setattr, (options, "terminate", True))
    stop.start()
    if maker is ort:
        # Its own options tell nobody of a change, so they count only when a run starts.
        stop.join()
    with pytest.raises(InterruptedError):
        session.run(None, {"rounds": 2**62, "x": 1}, options)
    stop.join()
    options.terminate = False
    assert session.run(None, {"rounds": 3, "x": 1}, options) == [-1]

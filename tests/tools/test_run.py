"""opdock run and opdock bench."""

import json
import re

import numpy as np
import pytest
from onnx.helper import make_node

X = np.array([[-1, 0, 1], [2, -3, 4]], np.float32)


@pytest.fixture
def arguments(model, saved):
    return ["--input", f"x=in={saved(X)}", model]


@pytest.fixture
def run_on(opdock, arguments, with_plugins):
    def run(device, *options, status=0, skew=0):
        env = with_plugins | {"SKEW": skew}
        return opdock("run", *arguments, "--device", device, *options, env=env, status=status)

    return run


def assert_right(outputs):
    assert list(outputs) == ["out/é:0", "../thrice"]
    np.testing.assert_allclose(outputs["out/é:0"], np.exp(np.maximum(X, 0)), rtol=1e-6)
    np.testing.assert_array_equal(outputs["../thrice"], 3 * X, strict=True)


def test_out_stores_the_outputs_in_the_models_order(outputs_of, arguments, device):
    assert_right(outputs_of("run", *arguments, "--device", device, "--fallback", "error"))


def test_a_plugin_with_only_memory_gives_the_same_outputs(outputs_of, arguments, with_plugins):
    assert_right(outputs_of("run", *arguments, "--device", "kernelless", env=with_plugins))


def test_without_out_each_output_is_printed(run_on):
    result = run_on("reference")
    assert result.stdout.startswith("out/é:0:\n")
    assert result.stdout.endswith("thrice:\n[[-3, 0, 3],\n [6, -9, 12]] (f32[2, 3] on reference)\n")
    assert result.stderr == ""


@pytest.mark.parametrize("options", [[], ["--fallback", "WARN"]])
def test_the_fallback_warns_once_for_each_operator(run_on, options):
    warnings = run_on("skewed", *options).stderr.splitlines()
    assert [re.match(r"opdock: warning: .*?(\w+)\(f32", line)[1] for line in warnings] == [
        "exp",
        "add",
    ]


def test_the_fallback_can_be_allowed_or_forbidden(run_on):
    assert run_on("kernelless", "--fallback", "allow").stderr == ""
    refused = run_on("kernelless", "--fallback", "error", status=1)
    assert refused.stdout == ""
    assert "relu" in refused.stderr


def test_explain_gives_each_route_with_its_reasons(run_on):
    text = run_on("skewed", "--explain").stdout
    assert re.search(r"^relu +skewed +kernel +f32\[2, 3\] -> f32\[2, 3\] +# .*rectify", text, re.M)
    assert re.search(r"^exp +\w+ +host .*\n +- kernel: there is none", text, re.M)
    assert "routes: 1 kernel, 0 adapted, 0 decomposition, 3 host" in text


def test_the_trace_shows_the_kernels_and_their_thread_budget(run_on, tmp_path):
    file = tmp_path / "la trace é.json"
    run_on("skewed", "--trace", file, "--threads", 7)
    events = json.loads(file.read_text("utf-8"))["traceEvents"]
    names = [event["name"] for event in events]
    assert [names.count(name) for name in ["relu", "exp", "add", "7 threads"]] == [1, 1, 2, 1]
    assert {event["ph"] for event in events} == {"X"}


def test_a_trace_that_cannot_be_written_is_a_failure(run_on, tmp_path):
    file = tmp_path / "absent" / "trace.json"
    assert f"{file}: cannot write it" in run_on("reference", "--trace", file, status=1).stderr


@pytest.mark.parametrize("skew", [0.5, "nan", "inf"])
@pytest.mark.parametrize("pair", [("skewed", "reference"), ("reference", "skewed")], ids="-".join)
def test_compare_blames_the_wrong_kernel_and_no_later_step(run_on, pair, skew):
    result = run_on(pair[0], "--compare", pair[1], status=1, skew=skew)
    blame, total = result.stdout.splitlines()[-2:]
    assert re.match(r"step 0, relu \(.*rectify.*\): 1 of 6 elements differ; element 5 is ", blame)
    assert total == f"1 of 4 steps disagree between {pair[0]} and {pair[1]}"


@pytest.mark.parametrize(("skew", "disagreeing"), [(0, 0), (0.0043, 0), (0.0045, 1)])
def test_compare_allows_the_documented_tolerance(run_on, skew, disagreeing):
    # The element is 4, and the largest too: 1e-3 * (4 + 4 / 10).
    result = run_on("skewed", "--compare", "reference", status=disagreeing, skew=skew)
    assert f"\n{disagreeing} of 4 steps disagree" in result.stdout


def test_compare_shows_a_kernel_the_views_of_the_whole_plan(
    opdock, saved_model, saved, with_plugins
):
    nodes = [
        make_node("Neg", ["x"], ["negated"]),
        make_node("Transpose", ["negated"], ["turned"]),
        make_node("Unsqueeze", ["turned", "axes"], ["lifted"]),
        make_node("Relu", ["lifted"], ["positive"], "rectify"),
        make_node("Exp", ["negated"], ["y"]),
    ]
    outputs = ["turned", "positive", "y"]
    model = saved_model(nodes, {"x": [2, 3]}, outputs, {"axes": np.array([0])})
    line = ["run", model, "--input", f"x={saved(X)}", "--device", "skewed"]
    line += ["--compare", "reference"]
    assert "\n0 of 4 steps disagree" in opdock(*line, env=with_plugins).stdout

    # An elementwise output follows its input's axis order, so only gaps expose this kernel.
    nodes[1] = make_node("Slice", ["negated", "one", "three", "one"], ["turned"])
    weights = {"axes": np.array([0]), "one": np.array([1]), "three": np.array([3])}
    saved_model(nodes, {"x": [2, 3]}, outputs, weights)
    result = opdock(*line, env=with_plugins | {"CLAIM_STRIDES": 1}, status=1)
    blame, total = result.stdout.splitlines()[-2:]
    assert blame.startswith("step 2, relu (rectify (Relu)): ")
    assert total.startswith("1 of 4 steps disagree")


def test_an_unknown_device_to_compare_with_stops_the_run(run_on):
    result = run_on("reference", "--compare", "skewd", status=1)
    assert result.stdout == ""
    assert "did you mean 'skewed'?" in result.stderr


@pytest.mark.parametrize(
    ("inputs", "status", "hint"),
    [
        ([], 1, "x=in: f32[batch, 3]"),
        ([("y=", X)], 1, "x=in: f32[batch, 3]"),
        ([("x=in=", X.T)], 1, "f32[batch, 3]"),
        ([("x=in=", X.astype(np.int64) + 2**40 + 1)], 1, "is i64, but the model takes f32"),
        ([("x=in=", X), ("x=in=", X)], 2, "'x=in' is given twice"),
        ([("", X)], 2, "wanted NAME=FILE.npy"),
    ],
    ids=["missing", "misnamed", "shape", "dtype", "twice", "unnamed"],
)
def test_a_wrong_input_is_explained(failure, model, tmp_path, inputs, status, hint):
    options = ["--device", "reference"]
    for name, array in inputs:
        np.save(tmp_path / "x.npy", array)
        options += ["--input", f"{name}x.npy"]
    assert hint in failure("run", model, *options, status=status, cwd=tmp_path)


def test_a_missing_model_is_named(failure, tmp_path):
    path = tmp_path / "absent é.onnx"
    assert str(path) in failure("run", path, "--device", "reference")


def test_bench_keeps_standard_output_for_its_json(opdock, arguments, model, device):
    options = ["--device", device, "--threads", 3, "--json", "--explain", "--compare", "reference"]
    result = opdock("bench", *arguments, *options)
    report = json.loads(result.stdout)
    times = [report.pop(key) for key in ["min_ms", "median_ms", "max_ms"]]
    assert times == sorted(times)
    assert report.pop("load_ms") > 0
    assert report.pop("runs") >= 5
    assert report == {"version": 1, "model": str(model), "device": device, "threads": 3}
    assert "routes:" in result.stderr
    assert "0 of 4 steps disagree" in result.stderr


def test_bench_prints_a_table_and_stores_the_outputs(opdock, arguments, tmp_path):
    result = opdock("bench", *arguments, "--device", "reference", "--out", tmp_path)
    labels = [line.split("  ")[0] for line in result.stdout.splitlines()]
    assert labels == ["device", "threads", "first result", "median"]
    np.testing.assert_array_equal(np.load(tmp_path / "1.npy"), 3 * X)


def test_bench_profiles_each_operator_with_its_work(opdock, saved_model):
    nodes = [
        make_node("Conv", ["x", "w"], ["image"]),
        make_node("MatMul", ["image", "m"], ["once"]),
        make_node("MatMul", ["once", "m"], ["y"]),
    ]
    model = saved_model(nodes, {"x": [1, 3, 6, 6], "w": [2, 3, 3, 3], "m": [4, 4]})
    bench = ["bench", model, "--device", "reference", "--profile"]
    profile = json.loads(opdock(*bench, "--json").stdout)["profile"]
    assert [line["ms"] for line in profile] == sorted((x["ms"] for x in profile), reverse=True)
    assert {x["operator"]: (x["calls"], x["flop"], x["bytes"]) for x in profile} == {
        "conv": (1, 2 * 32 * 27, 4 * (108 + 54 + 32)),
        "matmul": (2, 2 * 2 * 32 * 4, 2 * 4 * (32 + 16 + 32)),
    }
    assert re.search(r"GFLOP/s +GB/s\n(.*\n)?matmul +reference +2 ", opdock(*bench).stdout)

"""A model that is larger than one device."""

import json
import re
import sys
import textwrap

import generative_models
import numpy as np
import onnx
import pytest

SIDE, LAYERS = 512, 10
WEIGHT_BYTES = LAYERS * SIDE * SIDE * 4


@pytest.fixture
def deep(save_model):
    """Ten layers of 1 MiB, with a skip from first to last. Its values are exact in bf16."""
    random = np.random.default_rng(0)
    weights = {
        f"w{i}": np.eye(SIDE, dtype=np.float32)[random.permutation(SIDE)] for i in range(LAYERS)
    }
    body = "\n".join(f"p{i} = MatMul(x{i}, w{i})\nx{i + 1} = Add(p{i}, one)" for i in range(LAYERS))
    model = save_model(
        f"m (float[N, {SIDE}] x0) => (float[N, {SIDE}] y) {{ {body}\ny = Sub(x{LAYERS}, x1) }}",
        one=np.float32(1),
        **weights,
    )
    values = [random.integers(-50, 50, (3, SIDE)).astype(np.float32)]
    for weight in weights.values():
        values.append(values[-1] @ weight + 1)
    return model, {"x0": values[0]}, values[-1] - values[1]


def on(devices, memory, *more):
    return ["--device", devices, "--device-option", f"memory={memory}", *more]


def places(result):
    return re.findall(r"^split \d+ of \d+: .* on ([\w:]+)", result.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("devices", "memory", "expected"),
    [
        ("npu:0+npu:1", 64, []),
        ("npu:0+npu:1", 7, ["npu:0", "npu:1"]),
        ("npu:1+npu:0", 7, ["npu:1", "npu:0"]),
        ("npu:0+npu:1+reference", 4, ["npu:0", "npu:1", "reference"]),
        ("npu:0+compiler", 4, ["npu:0", "compiler"]),
    ],
)
def test_a_group_takes_it_with_one_crossing_to_each(deep, run_model, devices, memory, expected):
    model, inputs, wanted = deep
    result, [found] = run_model(model, inputs, *on(devices, memory, "--fallback", "error"))
    np.testing.assert_array_equal(found, wanted)
    assert places(result) == expected
    assert result.stderr == ""


@pytest.mark.parametrize("policy", ["allow", "warn"])
def test_the_rest_goes_to_the_host_under_the_policy(deep, run_model, policy):
    model, inputs, wanted = deep
    result, [found] = run_model(model, inputs, *on("npu:0", 6, "--fallback", policy))
    np.testing.assert_array_equal(found, wanted)
    assert (len(places(result)), places(result)[0]) == (2, "npu:0")
    assert ("does not fit npu:0" in result.stderr) == (policy == "warn")


def test_a_refusal_gives_the_bytes_that_are_needed(deep, run_model):
    model, inputs, _ = deep
    result, _ = run_model(model, inputs, *on("npu:0+npu:1", 4, "--fallback", "error"), status=1)
    needed = int(re.search(r"needs about (\d+) bytes", result.stderr)[1])
    assert WEIGHT_BYTES <= needed < 1.1 * WEIGHT_BYTES
    assert "npu:0+npu:1+cpu" in result.stderr


def test_a_table_that_is_too_large_steps_aside_alone(save_model, run_model):
    table = np.arange(4096 * 256, dtype=np.float32).reshape(4096, 256) % 199
    model = save_model(
        """m (int64[4] ids) => (float[4, 256] y) {
          rows = Gather(table, ids)
          y = MatMul(rows, w)
        }""",
        table=table,
        w=2 * np.eye(256, dtype=np.float32),
    )
    ids = np.array([0, 4095, 17, -1])
    result, [found] = run_model(model, {"ids": ids}, *on("npu:0+reference", 2))
    np.testing.assert_array_equal(found, 2 * table[ids])
    assert places(result) == ["reference", "npu:0"]


def test_each_step_of_a_split_model_can_be_compared(deep, run_model):
    model, inputs, _ = deep
    result, _ = run_model(model, inputs, *on("npu:0+npu:1", 7, "--compare", "reference"))
    assert re.search(r"^0 of [1-9]\d* steps disagree", result.stdout, re.MULTILINE)


def test_a_trace_shows_the_crossings(deep, run_model, tmp_path):
    model, inputs, _ = deep
    run_model(model, inputs, *on("npu:0+npu:1", 7, "--trace", tmp_path / "t.json"))
    events = json.loads((tmp_path / "t.json").read_text("utf-8"))["traceEvents"]
    crossings = [each["args"] for each in events if each["name"] == "crossing"]
    assert [(each["from"], each["device"]) for each in crossings] == [
        ("npu:0", "npu:1"),
        ("npu:0", "npu:1"),
        ("npu:1", "npu:0"),
    ]


def test_no_kernel_is_advised_for_what_lacks_only_room(deep, command):
    report = json.loads(command("ops", "--model", deep[0], *on("npu:0", 4), "--json").stdout)
    assert (report["on_host"], report["kernels"]) == ([], [])
    assert report["calls_without_room"] > 0


@pytest.fixture
def script(opdock, build_dir, folders):
    """Runs Python code with the package and two chips of 7 MiB, and gives the lines it prints."""
    if not (build_dir / "python" / "opdock" / "_operators.py").exists():
        pytest.skip("this build folder has no Python package")

    def run(code, *args):
        start = "import sys, numpy as np, opdock as od\n"
        start += "od.Device('npu:0+npu:1').set_option('memory', '7')\n"
        env = {"PYTHONPATH": build_dir / "python", "OPDOCK_PLUGIN_PATH": folders[0]}
        line = ["-c", start + textwrap.dedent(code), *args]
        return opdock(*line, program=sys.executable, env=env).stdout.splitlines()

    return run


def test_later_shapes_are_cut_in_the_same_place(deep, script):
    code = f"""
        model = od.load(sys.argv[1], "npu:0+npu:1", fallback="error")
        for rows in (1, 2, 5):
            text = str(model.explain({{"x0": np.ones((rows, {SIDE}), "f4")}}))
            print([line.split(";")[0] for line in text.splitlines() if line.startswith("split")])
    """
    first, *later = script(code, deep[0])
    assert "split 2 of 2" in first
    assert later == [first, first]


def test_a_result_stays_on_another_member_if_the_first_is_full(deep, script):
    code = f"""
        model = od.load(sys.argv[1], "npu:0+npu:1+reference")
        results = [model.run({{"x0": np.ones((n, {SIDE}), "f4")}})[0] for n in (1, *[100] * 8)]
        print(results[0].device, results[-1].device, np.unique(results[-1].numpy()))
    """
    [line] = script(code, deep[0])
    first, last, values = line.split()
    assert (first, values) == ("npu:0", "[9.]")
    assert last != "npu:0"


def test_a_kv_cache_that_is_too_large_for_the_first_member_lies_on_the_next(script, tmp_path):
    onnx.save(generative_models.appending_model(), tmp_path / "decoder.onnx")
    code = """
        def logits(device):
            decoder = od.load(sys.argv[1], device).decoder(2048)
            steps = [decoder.step([ids] * 12).numpy() for ids in ([1, 2, 3], [4], [5])]
            print(od.Device("npu:1").free_bytes < 6 << 20)
            return np.array(steps)
        wanted = logits("reference")
        print(np.abs(logits("npu:0+npu:1+reference") - wanted).max() < 0.05 * np.abs(wanted).max())
    """
    assert script(code, tmp_path / "decoder.onnx") == ["False", "True", "True"]

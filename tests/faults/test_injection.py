"""Each allocation and each call of a plugin fails in turn. See inject.cpp.

Without OPDOCK_EVERY_FAULT=1, only a sample of the allocations do.
"""

import os
import subprocess

import onnx
import pytest

MODEL = """
<ir_version: 10, opset_import: ["": 21, "local": 1]>
main (float[rows, 4] x) => (float[2, rows, 2] y)
<float[4, 2] w = {1, 2, 3, 4, -1, 0, 2, 1}, float[2] b = {1, -1}, int64 rounds = {2}> {
    h = local.Layer(x, w, b)
    last, y = Loop(rounds, "", h) <body = step(int64 i, bool go, float[rows, 2] s)
        => (bool on, float[rows, 2] next, float[rows, 2] row) {
            on = Identity(go)
            next = Add(s, h)
            row = Softmax(next)
    }>
}
<domain: "local", opset_import: ["": 21]>
Layer(x, w, b) => (y) {
    product = MatMul(x, w)
    sum = Add(product, b)
    y = Relu(sum)
}"""
DEVICES = {"cpu": ["faulty_cpu", "reference"], "linked": ["faulty_linked:0", "faulty_linked:1"]}


@pytest.fixture
def inject(build_dir, tmp_path):
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "model.onnx")
    settings = os.environ | {
        "OPDOCK_PLUGIN_PATH": str(build_dir / "tests" / "faults" / "plugins"),
        "OPDOCK_DISABLE": "cpu,cuda,hip,gpusim",
    }

    def run(kind, step, scenario, device, neighbour):
        step = 1 if os.environ.get("OPDOCK_EVERY_FAULT") == "1" else step
        # Each process would load the other wrapper in vain.
        unused = {"faulty_cpu", "faulty_linked"} - {device.split(":")[0]}
        settings["OPDOCK_DISABLE"] += "," + ",".join(unused)
        line = [kind, str(step), scenario, device, neighbour, tmp_path / "model.onnx"]
        program = build_dir / "bin" / "inject-faults"
        result = subprocess.run([program, *line], env=settings, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        print(f"{kind} {scenario} {device}: {int(result.stdout)} faults")
        assert int(result.stdout) > 10

    return run


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("scenario", ["calls", "plan", "model"])
@pytest.mark.parametrize(("kind", "step"), [("heap", 7), ("call", 1), ("lost", 1)])
def test_a_fault_gives_an_error_and_leaves_nothing(inject, kind, step, scenario, device):
    inject(kind, step, scenario, *DEVICES[device])


def test_the_first_use_survives_a_failed_allocation(inject):
    inject("heap", 211, "start", "reference", "reference")

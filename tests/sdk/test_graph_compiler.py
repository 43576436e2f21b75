"""samples/graph_compiler."""

import json

import numpy as np
import onnxruntime


def test_it_passes_the_kit_without_a_kernel(build_sample, installed, tmp_path):
    plugin = build_sample("graph_compiler") / "opdock-compiler.so"
    chosen = ["abi", "device/subgraphs", "*/region/*", "matmul/f32", "softmax/f16", "sub/f16"]
    cases = [word for case in chosen for word in ("--case", case)]
    installed("conform", "--plugin", plugin, *cases, "--json", tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_text("utf-8"))
    passed = {case["id"]: case["route"] for case in report["cases"] if case["outcome"] == "passed"}
    assert passed["device/subgraphs/mixed"] == passed["matmul/f32/region/tiles"] == "region"
    assert passed["softmax/f16/plan/constants"] == "decomposition"


def test_the_demo_model_runs_on_it(build_sample, installed, source_dir, tmp_path):
    demo = source_dir / "tools" / "demo"
    line = ["run", demo / "digits.onnx", "--input", f"images={demo / 'images.npy'}"]
    line += ["--device", "compiler", "--explain", "--out", tmp_path]
    result = installed(*line, env={"OPDOCK_PLUGIN_PATH": build_sample("graph_compiler")})
    assert "in region 1" in result.stdout
    session = onnxruntime.InferenceSession(demo / "digits.onnx")
    [odds] = session.run(None, {"images": np.load(demo / "images.npy")})
    np.testing.assert_allclose(np.load(tmp_path / "0.npy"), odds, rtol=1e-3, atol=1e-6)

"""samples/graph_compiler."""

import json


def test_it_passes_the_kit_without_a_kernel(build_sample, installed, tmp_path):
    plugin = build_sample("graph_compiler") / "opdock-compiler.so"
    chosen = ["abi", "device/subgraphs", "*/region/*", "matmul/f32", "softmax/f16", "sub/f16"]
    cases = [word for case in chosen for word in ("--case", case)]
    installed("conform", "--plugin", plugin, *cases, "--json", tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_text("utf-8"))
    passed = {case["id"]: case["route"] for case in report["cases"] if case["outcome"] == "passed"}
    assert passed["device/subgraphs/mixed"] == passed["matmul/f32/region/tiles"] == "region"
    assert passed["softmax/f16/plan/constants"] == "decomposition"


def test_the_demo_model_runs_on_it(build_sample, run_demo_model):
    assert "in region 1" in run_demo_model("compiler", build_sample("graph_compiler"))

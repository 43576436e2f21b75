"""The command that runs PyTorch's operator samples, on a part of them."""

import json
import os
import time
from xml.etree import ElementTree

import pytest
import torch
from opdock_torch.op_db import cases
from opdock_torch.op_db.workers import run_in_workers

ON_A_GPU = "add addmm cat gather index_put nn.functional.conv2d softmax sort var"


def test_a_sample_of_each_entry_matches_the_cpu(python, tmp_path):
    report, junit = tmp_path / "report.json", tmp_path / "junit.xml"
    options = ["--device", "cpu", "--samples", 1, "--jobs", 1, "--json", report, "--junit", junit]
    python("-m", "opdock_torch.op_db", *options, status=1)
    results = json.loads(report.read_text())["cases"]
    failed = [each for each in results if each["outcome"] == "failed"]
    assert all("sparse" in each["id"] and "NotImplemented" in each["message"] for each in failed)
    passed = [each["id"] for each in results if each["outcome"] == "passed"]
    assert sum(each.endswith("forward") for each in passed) >= 500
    assert sum(each.endswith("backward") for each in passed) >= 400
    assert len(ElementTree.parse(junit).findall("testcase/failure")) == len(failed)


def test_some_entries_match_on_a_gpu_plugin(python, build_dir):
    plugin = build_dir / "lib/opdock/opdock-gpusim.so"
    if not plugin.exists():
        pytest.skip("gpusim was not built")
    chosen = [f"--case={name}" for name in ON_A_GPU.split()]
    output = python("-m", "opdock_torch.op_db", "--plugin", plugin, "--samples", 3, *chosen).stdout
    assert "forward, of 9: 9 passed" in output and "backward, of 9: 9 passed" in output


def test_a_wrong_value_fails_its_case(open_device):
    class Entry:
        name = full_name = "biased"
        inplace_variant = None

        def sample_inputs_func(self, *args):
            return [type("Sample", (), {"input": torch.ones(3), "args": (), "kwargs": {}})]

        def __call__(self, x):
            return x if x.is_cpu else x + 0.001

    result = cases.run_case(Entry(), "forward", cases.Settings("cpu", torch.float32, None, 1e-4))
    assert result.outcome == "failed" and result.message.startswith("wrong")


def test_a_crash_or_a_hang_costs_only_its_case():
    def run(number):
        if number == 0:
            os._exit(3)
        time.sleep(600 if number == 1 else 0)
        return cases.Result("c")

    results = {each.id: each.message for each in run_in_workers("abc", run, jobs=1, timeout=2)}
    assert results == {"a": "crashed (3)", "b": "hung for 2 s", "c": ""}

"""The command that runs PyTorch's operator samples, on a part of them."""

import json
import os
import time
from argparse import Namespace
from xml.etree import ElementTree

import pytest
import torch
from opdock_torch.op_db import cases, kit
from opdock_torch.op_db.workers import run_in_workers

ON_A_GPU = "add addmm cat gather index_put nn.functional.conv2d softmax sort var"


def test_a_sample_of_each_entry_matches_the_cpu(python, tmp_path):
    known = tmp_path / "known.json"
    stale = [{"case": name, "reason": "once"} for name in ("add", "absent")]
    failures = [{"case": "*sparse*", "reason": "they are refused"}, *stale]
    known.write_text(json.dumps({"version": 1, "failures": failures}))
    files = [f"--{form}={tmp_path / form}" for form in ("json", "junit", "html")]
    options = ["--device", "cpu", "--samples", 1, "--jobs", 1, "--expect", known]
    output = python("-m", "opdock_torch.op_db", *options, *files).stdout
    report = json.loads((tmp_path / "json").read_text())
    excused = [each for each in report["cases"] if each["outcome"] == "known"]
    assert excused and all("NotImplemented" in each["message"] for each in excused)
    passed = [each["suite"] for each in report["cases"] if each["outcome"] == "passed"]
    assert passed.count("forward") >= 500 and passed.count("backward") >= 400
    assert len(report["subject"]["sha256"]) == 64 and report["causes"]
    assert f"verdict: nothing failed (known failures: {len(excused)})" in output
    assert "'add' now passes" in output and "'absent' names no case" in output
    assert len(ElementTree.parse(tmp_path / "junit").findall(".//testcase")) == len(report["cases"])
    page = (tmp_path / "html").read_text("utf-8")
    assert "<th>nn.functional.conv2d</th>" in page and "known: they are refused" in page


def test_some_entries_match_on_a_gpu_plugin(python, build_dir):
    plugin = build_dir / "lib/opdock/opdock-gpusim.so"
    if not plugin.exists():
        pytest.skip("gpusim was not built")
    chosen = [f"--case={name}" for name in [*ON_A_GPU.split(), "to_sparse/forward"]]
    options = ["--plugin", plugin, "--samples", 3, *chosen]
    output = python("-m", "opdock_torch.op_db", *options, status=1).stdout
    assert output.endswith("\n18 passed, 1 failed, 0 skipped\n")
    assert "--samples 3 --case to_sparse/forward\n" in output


class Biased:
    """An entry whose samples are off by these errors, on any other device than the CPU."""

    name = full_name = "biased"
    inplace_variant = None

    def __init__(self, *errors):
        self.errors = errors

    def sample_inputs_func(self, *args):
        parts = {"input": torch.full((3,), 10.0), "kwargs": {}}
        return [type("Sample", (), parts | {"args": (error,)}) for error in self.errors]

    def __call__(self, x, error):
        return x if x.is_cpu else x + error


@pytest.mark.parametrize(
    ("entry", "errors", "outcome"),
    [
        ({"case": "other", "absolute_error": 1}, [0.01], "failed"),
        ({"case": "biased", "absolute_error": 0.02}, [0.01, 0], "known"),
        ({"case": "b*/forward", "relative_error": 0.002}, [0.01], "known"),
        ({"case": "biased", "absolute_error": 0.002}, [0.01], "failed"),
        ({"case": "biased", "absolute_error": 0.02}, [0.01, 0.1], "failed"),
    ],
)
def test_a_wrong_value_fails_its_case_beyond_the_bound(
    open_device, tmp_path, entry, errors, outcome
):
    (tmp_path / "known.json").write_text(json.dumps({"version": 1, "failures": [entry]}))
    bounds = kit.bounds_in(tmp_path / "known.json")
    settings = cases.Settings("cpu", torch.float32, None, 1e-4, bounds)
    result = cases.run_case(Biased(*errors), "forward", settings)
    assert result.outcome == outcome and result.message.startswith("wrong")


def test_a_run_that_is_stopped_leaves_an_unfinished_report(tmp_path, monkeypatch):
    def results():
        yield cases.Result("add/forward", "forward", "add", "f32")
        raise KeyboardInterrupt

    monkeypatch.setattr(kit, "_SECONDS_BETWEEN_REPORTS", -1)
    options = Namespace(json=tmp_path / "json", junit=None, html=None, case=None, expect=None)
    with pytest.raises(KeyboardInterrupt):
        kit.Reports(options, {}, "").write(results())
    report = json.loads(options.json.read_text())
    assert (report["complete"], report["succeeded"], len(report["cases"])) == (False, False, 1)


def test_a_crash_or_a_hang_costs_only_its_case():
    def run(number):
        if number == 0:
            os._exit(3)
        time.sleep(600 if number == 1 else 0)
        return cases.Result("c")

    results = {each.id: each.message for each in run_in_workers("abc", run, jobs=1, timeout=2)}
    assert results == {"a": "crashed (3)", "b": "hung for 2 s", "c": ""}

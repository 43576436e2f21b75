"""Packs the GPU check from this build, and rehearses it from a clean folder."""

import json
import os
import shutil
import subprocess
import sys
import tarfile

import pytest


@pytest.fixture(scope="module")
def unpacked(source_dir, build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu check")
    archive = folder / "check.tar.gz"
    pack = source_dir / "benchmarks" / "gpu" / "pack.py"
    subprocess.run([sys.executable, pack, "--built", build_dir, "--out", archive], check=True)
    with tarfile.open(archive) as tar:
        tar.extractall(folder)
    return folder / "opdock-gpu-check"


def rehearse(root, tmp_path, *stages, status=0):
    """PyTorch is hidden, so that the test takes the same course everywhere."""
    (tmp_path / "torch.py").write_text("raise ImportError('hidden by the test')")
    program = root / "gpu_check.py" if root.is_dir() else root
    finished = subprocess.run(
        [sys.executable, program, "--rehearse", "--only", *stages],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert finished.returncode == status, finished.stdout + finished.stderr
    assert finished.stdout.strip() == (tmp_path / "results" / "report.md").read_text().strip()
    return json.loads((tmp_path / "results" / "report.json").read_text())


def altered(unpacked, tmp_path, script, old, new):
    root = shutil.copytree(unpacked, tmp_path / "altered")
    text = (root / script).read_text()
    assert old in text
    (root / script).write_text(text.replace(old, new))
    return root


def test_it_needs_only_its_own_libraries_and_the_systems(unpacked):
    for binary in [*unpacked.glob("bin/*"), *unpacked.glob("lib/opdock/*")]:
        listing = subprocess.check_output(
            ["/usr/bin/ldd", binary], env={"LD_LIBRARY_PATH": str(unpacked / "lib")}, text=True
        )
        foreign = {line.split(".")[0].strip() for line in listing.splitlines() if "=>" in line}
        foreign -= {library.name.split(".")[0] for library in unpacked.glob("lib/*.so*")}
        assert foreign <= {"libc", "libm", "libdl", "librt", "libpthread", "libgcc_s", "libstdc++"}
        assert "boost" not in listing and "dnnl" not in listing


def test_every_target_is_measured_and_absent_libraries_are_named(unpacked, tmp_path):
    report = rehearse(
        unpacked,
        tmp_path,
        "models",
        "attention",
        "token",
        "matmul",
        "compiled",
        "bandwidth",
        "launch",
    )
    assert (report["card"], report["rehearsal"]) == ("Simulated GPU, warp width 32", True)
    assert len(report["rows"]) == 4 + 3 + 1 + 2 + 2 + 14 + 2
    assert all("is replayed as one graph" in row["note"] for row in report["rows"][:4])
    for row in report["rows"]:
        assert row["ours"] > 0
        if "torch" in row["target"].lower():
            assert row["verdict"] == "skipped" and "hidden by the test" in row["note"]
        else:
            limit = float(row["target"].split()[2])
            ratio = row["ours"] / row["theirs"]
            is_met = ratio <= limit if "at most" in row["target"] else ratio >= limit
            assert row["verdict"] == ("met" if is_met else "missed")


def test_a_result_that_disagrees_is_not_timed(unpacked, tmp_path):
    root = altered(unpacked, tmp_path, "operator_rows.py", '"add", "add"', '"add", "sub"')
    rows = rehearse(root, tmp_path, "bandwidth", status=1)["rows"]
    failed = [row for row in rows if row["verdict"] == "FAILED"]
    assert [row["name"].split(",")[0] for row in failed] == ["add", "add"]
    assert all(row["ours"] is None and "opdock is off by" in row["note"] for row in failed)


@pytest.mark.parametrize(
    ("stage", "script", "old", "new"),
    [
        ("attention", "attention_rows.py", "None, None, sizes", "0.01, None, sizes"),
        ("token", "onnx_llama.py", "do_rotary=1", "do_rotary=1, rotary_interleaved=1"),
    ],
)
def test_other_attention_than_numpys_is_not_timed(unpacked, tmp_path, stage, script, old, new):
    rows = rehearse(altered(unpacked, tmp_path, script, old, new), tmp_path, stage, status=1)[
        "rows"
    ]
    assert rows and all("opdock is off by" in row["note"] for row in rows)


def test_a_zip_lands_where_it_is_told_to_and_runs_as_it_is(source_dir, build_dir, tmp_path):
    archive = tmp_path / "new folder" / "check.pyz"
    pack = source_dir / "benchmarks" / "gpu" / "pack.py"
    subprocess.run([sys.executable, pack, "--built", build_dir, "--out", archive], check=True)
    rows = rehearse(archive, tmp_path, "first")["rows"]
    assert [row["verdict"] for row in rows] == ["passed", "passed"]


def test_the_first_steps_and_the_fast_paths_pass(unpacked, tmp_path):
    rows = rehearse(unpacked, tmp_path, "libraries", "first")["rows"]
    assert [(row["name"], row["verdict"]) for row in rows] == [
        ("one kernel", "passed"),
        ("the demo", "passed"),
        ("fast paths on small calls", "passed"),
        ("fast path of causal attention, f16 150x150x64", "passed"),
        ("fast path of causal attention, bf16 70x201x128", "passed"),
        ("fast path of attention, bf16 77x130x40", "passed"),
        ("fast path of int_matmul, int8 17x100x30", "passed"),
        ("fast path of int_matmul, uint8 130x4099x70", "passed"),
    ]


def test_a_fast_path_that_declines_has_not_passed(unpacked, tmp_path):
    root = altered(
        unpacked, tmp_path, "library_rows.py", "(2, 17, 100), (2, 100,", "(2, 17, 0), (2, 0,"
    )
    rows = tmp_path / "rows"
    options = ["libraries", "--small", "--device", "gpusim", "--rows", rows]
    environment = {"OPDOCK_FAST_PATHS": "always", "LD_LIBRARY_PATH": str(root / "lib")}
    subprocess.run([sys.executable, root / "measure.py", *options], env=environment, check=True)
    row = json.loads(rows.read_text().splitlines()[3])
    assert row["verdict"] == "skipped" and "inner size is 0" in row["note"]


def test_the_kit_keeps_what_it_found_in_its_time(unpacked, tmp_path):
    root = altered(unpacked, tmp_path, "gpu_check.py", "TOTAL_SECONDS = 570", "TOTAL_SECONDS = 8")
    sample, rest = rehearse(root, tmp_path, "conform")["rows"]
    assert (sample["verdict"], rest["verdict"]) == ("passed", "skipped")
    assert sample["note"].startswith("a sample, stopped after")
    kept = json.loads((tmp_path / "results" / "conform-f32.json").read_text())
    assert (kept["complete"], kept["succeeded"]) == (False, False)
    assert kept["counts"]["passed"] == len([c for c in kept["cases"] if c["outcome"] == "passed"])


def test_a_stage_that_hangs_is_stopped(unpacked, tmp_path):
    root = altered(unpacked, tmp_path, "gpu_check.py", "TOTAL_SECONDS = 570", "TOTAL_SECONDS = 0")
    (root / "measure.py").write_text("import signal; signal.pause()")
    (row,) = rehearse(root, tmp_path, "matmul", status=1)["rows"]
    assert row["verdict"] == "FAILED" and "stopped after" in row["note"]


@pytest.mark.parametrize(
    ("script", "verdict", "note"),
    [
        ('shift 6; "$@" && echo ERROR SUMMARY: 0 errors', "passed", "0 errors"),
        ("echo ERROR SUMMARY: 2 errors; exit 1", "FAILED", "2 errors"),
        ("exit 0", "FAILED", "did not run"),
        ("echo Device not supported; exit 1", "skipped", "Device not supported"),
    ],
)
def test_the_sanitizer_passes_only_if_it_ran_and_found_nothing(
    unpacked, tmp_path, script, verdict, note
):
    tool = tmp_path / "compute-sanitizer"
    tool.write_text(f"#!/bin/sh\n{script}\n")
    tool.chmod(0o755)
    program = """if True:
        import pathlib, time, stages
        stage = stages.Stage("gpusim:1", False, pathlib.Path(), time.monotonic() + 600)
        for row in stages.sanitizer(stage):
            print(row.verdict, row.note)"""
    lines = subprocess.check_output(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHONPATH": str(unpacked)},
        text=True,
    ).splitlines()
    assert len(lines) == 3
    assert all(line.startswith(verdict) and note in line for line in lines)

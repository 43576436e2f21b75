"""The demo, and paths and bytes on their way through the programs."""

import hashlib
import json
import shutil

import numpy as np
import onnx
import onnx.reference
import pytest


@pytest.fixture(scope="module")
def demo(source_dir):
    return source_dir / "tools" / "demo"


def test_the_demo_reads_every_digit(run):
    printed = run(program="opdock-demo")
    assert "digits on cpu" in printed
    assert "10 of 10 are right.\n" in printed
    assert "\r" not in printed


def test_files_keep_every_byte(run, far_folder):
    every_byte = np.arange(256, dtype=np.uint8)
    np.save(far_folder / "é.npy", every_byte)
    run("call", "add", f"a={far_folder / 'é.npy'}", "b=0", "--out", far_folder / "ü")
    np.testing.assert_array_equal(np.load(far_folder / "ü" / "0.npy"), every_byte)


def test_a_model_and_its_weights_may_have_any_names(run, demo, far_folder):
    model, trace = far_folder / "数字.onnx", far_folder / "ß.json"
    external = {"save_as_external_data": True, "location": "重み.bin", "size_threshold": 0}
    onnx.save(onnx.load(demo / "digits.onnx"), model, **external)
    images = shutil.copy(demo / "images.npy", far_folder)
    run("run", model, "--input", f"images={images}", "--out", far_folder, "--trace", trace)
    assert (np.load(far_folder / "0.npy").argmax(1) == np.load(demo / "labels.npy")).all()
    assert json.loads(trace.read_text("utf-8"))["traceEvents"]
    outlook = json.loads(run("ops", "--model", model, "--device", "reference", "--json"))
    assert outlook["model"].endswith(model.name) and outlook["on_host"] == []


def test_a_message_names_a_file_in_utf8(run, far_folder):
    assert "🙂/ñ.onnx: no such file\n" in run("run", far_folder / "ñ.onnx", status=1)


def test_the_kit_takes_any_paths(run, plugins, suffix, demo, far_folder):
    plugin = far_folder / f"opdock-unruly{suffix}"
    shutil.copy(plugins / plugin.name, plugin)
    known, report = far_folder / "ø.json", far_folder / "å.json"
    known.write_text('{"version": 1, "failures": []}')
    # A runtime that expands wildcards would pass this file's name for the pattern.
    (far_folder / "abi").mkdir()
    (far_folder / "abi" / "extra").touch()
    line = ["--plugin", plugin, "--expect", known, "--json", report, "--case", "abi/ex[pt]*"]
    run("conform", *line, "--case", "abi/ext*", cwd=far_folder)
    found = json.loads(report.read_text("utf-8"))
    assert {case["id"]: case["outcome"] for case in found["cases"]} == {
        "abi/exports": "passed",
        "abi/extensions": "passed",
    }
    assert found["subject"]["sha256"] == hashlib.sha256(plugin.read_bytes()).hexdigest()

    data = far_folder / "цифры" / "test_data_set_0"
    data.mkdir(parents=True)
    shutil.copy(demo / "digits.onnx", data.parent / "model.onnx")
    images = np.load(demo / "images.npy")
    [odds] = onnx.reference.ReferenceEvaluator(str(demo / "digits.onnx")).run(
        None, {"images": images}
    )
    for name, array in {"input_0.pb": images, "output_0.pb": odds}.items():
        onnx.save_tensor(onnx.numpy_helper.from_array(array), data / name)
    run("conform", "--device", "cpu", "--onnx", far_folder, "--json", report)
    [case] = json.loads(report.read_text("utf-8"))["cases"]
    assert (case["id"], case["outcome"]) == ("models/цифры", "passed")


def test_a_new_backend_is_written_as_it_is(run, suffix, far_folder):
    assert f"opdock-npu{suffix}" in run("new-backend", "npu", "--dir", far_folder / "ж")
    assert b"\r" not in (far_folder / "ж" / "plugin.cpp").read_bytes()


def test_the_generator_writes_what_the_build_machines_does(run, build_dir, source_dir, far_folder):
    schemas = shutil.copytree(source_dir / "ops" / "schemas", far_folder / "ő")
    files = sorted(schemas.glob("*.json"))
    run("operators", "--out", far_folder, *files, program="opdock-gen")
    built = build_dir / "ops" / "include" / "opdock" / "generated" / "operators.h"
    assert (far_folder / "operators.h").read_bytes() == built.read_bytes()


def test_hipify_keeps_line_ends(run, far_folder):
    (far_folder / "ç.cu").write_bytes(b"cudaStream_t a;\r\ncudaEvent_t b;\n")
    printed = run(far_folder / "ç.cu", program="opdock-hipify")
    assert printed == "hipStream_t a;\r\nhipEvent_t b;\n"

"""Fixtures that run models through the command."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

pytest.register_assert_rewrite("onnx_models")


def if_built(plugin, build_dir):
    if not any(build_dir.glob(f"*/opdock/opdock-{plugin}.*")):
        pytest.skip(f"the {plugin} plugin is not built")
    return plugin


@pytest.fixture(params=["reference", "cpu"])
def device(request, build_dir):
    return if_built(request.param, build_dir)


@pytest.fixture(params=["reference", "cpu", "gpusim"])
def any_device(request, build_dir):
    """For results that depend on the GPU's kernels, or on the decompositions that it takes."""
    return if_built(request.param, build_dir)


@pytest.fixture
def environment():
    """A module may override it."""
    return {}


@pytest.fixture
def invoke(opdock, tmp_path, environment):
    """Runs a ModelProto, a file's bytes or a path. Gives the process and the results' folder."""
    numbers = itertools.count()

    def call(model, inputs, device, status):
        folder = tmp_path / f"run-{next(numbers)}"
        folder.mkdir()
        if not isinstance(model, Path):
            content = model if isinstance(model, bytes) else model.SerializeToString()
            model = folder / "model.onnx"
            model.write_bytes(content)
        arguments = ["--device", device, "--fallback", "error", "--out", folder / "out"]
        for index, (name, array) in enumerate((inputs or {}).items()):
            np.save(folder / f"{index}.npy", array)
            arguments += ["--input", f"{name}={folder / f'{index}.npy'}"]
        return opdock("run", model, *arguments, status=status, env=environment), folder / "out"

    return call


@pytest.fixture
def run(invoke):
    """Gives a model's results."""

    def results(model, inputs=None, device="reference"):
        _, folder = invoke(model, inputs, device, 0)
        listing = json.loads((folder / "outputs.json").read_text("utf-8"))
        return [np.load(folder / output["file"]) for output in listing["outputs"]]

    return results


@pytest.fixture
def kernels_of(opdock, tmp_path):
    """The operators that run as steps of a model on cpu."""

    def call(model, inputs):
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        line = [
            "run",
            tmp_path / "model.onnx",
            "--device",
            "cpu",
            "--trace",
            tmp_path / "trace.json",
        ]
        for name, array in inputs.items():
            np.save(tmp_path / f"{name}.npy", array)
            line += ["--input", f"{name}={tmp_path / name}.npy"]
        opdock(*line)
        events = json.loads((tmp_path / "trace.json").read_text("utf-8"))["traceEvents"]
        return [event["name"] for event in events if event.get("cat") == "kernel"]

    return call


@pytest.fixture
def refusal(invoke):
    """Gives the message with which a model fails."""
    return lambda model, inputs=None: invoke(model, inputs, "reference", 1)[0].stderr

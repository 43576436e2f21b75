"""Makes sessions of ONNX Runtime with the provider of the build folder."""

import importlib
import os
import re
import shutil
import sys

import numpy as np
import onnxruntime
import pytest
from quantized_models import peer_session

# Where each plugin is, in the build folder.
PLUGINS = {
    "cpu": "lib/opdock",
    "gpusim": "lib/opdock",
    "npu": "samples/npu",
    "opencl": "samples/opencl",
    "frozen": "tests/frozen/plugins",
    "custom": "samples/custom_operator",
}


@pytest.fixture(scope="session")
def od(build_dir):
    if not (build_dir / "python" / "opdock" / "_operators.py").exists():
        pytest.skip("this build folder has no Python package")
    if not (build_dir / "lib" / "libopdock-ort.so").exists():
        assert not (os.environ.get("CI") and shutil.which("micromamba")), "CI must build it"
        pytest.skip("the provider is not built; ./dev test says why")
    sys.path.insert(0, str(build_dir / "python"))
    importlib.import_module("opdock.ort")
    package = sys.modules["opdock"]
    for name, folder in PLUGINS.items():
        if (file := build_dir / folder / f"opdock-{name}.so").exists():
            package.add_plugin_file(file)
    return package


@pytest.fixture(params=["cpu", "gpusim", "opencl", "npu", "frozen"])
def device(request, od, build_dir):
    name = request.param
    if not (build_dir / PLUGINS[name] / f"opdock-{name}.so").exists():
        pytest.skip(f"the {name} plugin is not built")
    return name


@pytest.fixture(scope="session")
def session(od):
    """Unless the model may be `split`, ONNX Runtime's own provider may take no node."""

    def make(model, device="cpu", *, split=False, options=None, fallback="allow"):
        options = options or onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 1 if split else 4
        if not split:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        source = model.SerializeToString() if hasattr(model, "graph") else model
        options = od.ort.session_options(device, options, fallback=fallback)
        return onnxruntime.InferenceSession(source, options, enable_fallback=0)

    return make


@pytest.fixture
def claims(capfd):
    """From the log: the sizes of the partitions, and the type and reason of each node left."""

    def read():
        log = capfd.readouterr().err
        sizes = [int(size) for size in re.findall(r"claims a partition of (\d+) nodes", log)]
        return sizes, re.findall(
            r"\((\w+)\) is left to ONNX Runtime: (.*?)(?:\x1b\[m)?$", log, re.M
        )

    return read


@pytest.fixture(scope="session")
def check_like_peer():
    """Holds a session to ONNX Runtime alone, within a share of each output's largest element."""

    def check(made, model, inputs, share=1e-4):
        wanted = peer_session(model).run(None, inputs)
        for result, expected in zip(made.run(None, inputs), wanted, strict=True):
            scale = float(np.abs(expected).max(initial=0))
            np.testing.assert_allclose(result, expected, 0, share * scale, strict=True)

    return check

"""Fixtures that install opdock, and build projects against it as a vendor would."""

import functools

import numpy as np
import onnxruntime
import pytest


@pytest.fixture(scope="session")
def cmake(opdock, cmake_cache):
    return functools.partial(opdock, program=cmake_cache["CMAKE_COMMAND"])


@pytest.fixture(scope="session")
def prefix(cmake, build_dir, tmp_path_factory):
    """An installation that is no longer where it was installed."""
    folder = tmp_path_factory.mktemp("sdk")
    cmake("--install", build_dir, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved prefix")


@pytest.fixture(scope="session")
def installed(opdock, prefix):
    """Like the fixture `opdock`, but runs the installed command."""
    return functools.partial(opdock, program=prefix / "bin" / "opdock")


@pytest.fixture(scope="session")
def configure(cmake, cmake_cache, prefix):
    """Configures a project with this build's compilers and flags, the sanitizers' among them."""
    shared = ["C_COMPILER", "CXX_COMPILER", "C_FLAGS", "CXX_FLAGS", "MAKE_PROGRAM"]
    settings = [f"-DCMAKE_{name}={cmake_cache['CMAKE_' + name]}" for name in shared]
    settings += ["-G", cmake_cache["CMAKE_GENERATOR"], f"-DCMAKE_PREFIX_PATH={prefix}"]

    def run(source, build, *arguments, **options):
        return cmake("-S", source, "-B", build, *settings, *arguments, **options)

    return run


@pytest.fixture(scope="session")
def build_project(cmake, configure, tmp_path_factory):
    """Builds the project in a folder, once, and gives the build folder, which holds its plugin."""

    @functools.cache
    def build(source, *arguments):
        folder = tmp_path_factory.mktemp("build")
        configure(source, folder, *arguments)
        cmake("--build", folder, "--parallel", 2)
        return folder

    return build


@pytest.fixture(scope="session")
def build_sample(build_project, source_dir):
    """The same for a folder of samples/, by its name."""
    return lambda name, *arguments: build_project(source_dir / "samples" / name, *arguments)


@pytest.fixture
def run_demo_model(installed, source_dir, tmp_path):
    """Holds a device of a folder of plugins to ONNX Runtime, and gives the plan's explanation."""
    model, images = (source_dir / "tools" / "demo" / name for name in ("digits.onnx", "images.npy"))

    def run(device, folder):
        line = ["run", model, "--input", f"images={images}", "--device", device]
        result = installed(
            *line, "--explain", "--out", tmp_path, env={"OPDOCK_PLUGIN_PATH": folder}
        )
        [odds] = onnxruntime.InferenceSession(model).run(None, {"images": np.load(images)})
        np.testing.assert_allclose(np.load(tmp_path / "0.npy"), odds, rtol=1e-3, atol=1e-6)
        return result.stdout

    return run

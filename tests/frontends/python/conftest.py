"""Imports the package from the build folder."""

import importlib
import os
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def mock_folder(build_dir):
    return build_dir / "tests" / "mocks" / "plugins"


@pytest.fixture(scope="session")
def od(build_dir, mock_folder):
    """The package, with the devices of tests/mocks/mock_devices.hpp in reach."""
    if not (build_dir / "python" / "opdock" / "_operators.py").exists():
        pytest.skip("this build folder has no Python package")
    sys.path.insert(0, str(build_dir / "python"))
    package = importlib.import_module("opdock")
    os.environ["MOCK_OPERATORS"] = ""
    os.environ.setdefault("OPDOCK_DEVICE", "cpu,reference")
    package.add_plugin_folder(mock_folder)
    return package


@pytest.fixture(scope="session")
def python(od, build_dir):
    """Runs another Python that can import the package, and gives the finished process."""

    def run(*args, path=(), env=None):
        folders = os.pathsep.join(map(str, [build_dir / "python", *path]))
        result = subprocess.run(
            [sys.executable, *map(str, args)],
            env=os.environ | {"PYTHONPATH": folders} | (env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=300,
            check=False,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    return run

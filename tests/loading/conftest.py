"""Fixtures that lay out plugins, and ask the command about them."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def built_plugins(build_dir):
    return build_dir / "tests" / "loading" / "plugins"


@pytest.fixture(scope="session")
def cpu_plugin(build_dir):
    path = build_dir / "lib" / "opdock" / "opdock-cpu.so"
    if not path.exists():
        pytest.skip("the cpu plugin is not built")
    return path


@pytest.fixture
def install(built_plugins, tmp_path):
    """Puts plugins into a folder, and gives it. plugins/quirky.c says what each name does."""

    def copy(*names, folder="plugins"):
        target = tmp_path / folder
        target.mkdir(parents=True, exist_ok=True)
        for file in (f"opdock-{name}.so" for name in names):
            source = file if (built_plugins / file).exists() else "opdock-quirky.so"
            shutil.copy(built_plugins / source, target / file)
        return target

    return copy


@pytest.fixture
def survey(opdock):
    """Gives what `devices --json` says of each plugin, by name."""

    def plugins(path, env=None, **options):
        env = {"OPDOCK_PLUGIN_PATH": path} | (env or {})
        report = json.loads(opdock("devices", "--json", env=env, **options).stdout)
        return {plugin["name"]: plugin for plugin in report["plugins"]}

    return plugins


@pytest.fixture
def add_on(opdock):
    """Computes 1 + 2. Gives the device that holds the sum or, with status=1, the message."""

    def add(device, path="", env=None, status=0, **options):
        choice = [] if device is None else ["--device", device]
        env = {"OPDOCK_PLUGIN_PATH": path} | (env or {})
        result = opdock("call", "add", "a=1", "b=2", *choice, env=env, status=status, **options)
        if status != 0:
            return result.stderr
        return re.fullmatch(r"out:\n3 \(i64\[\] on (.*)\)\n", result.stdout)[1]

    return add


@pytest.fixture
def application(opdock, build_dir):
    """Runs the steps of application.py in a new Python, and gives the lines that they print."""
    library = build_dir / "lib" / "libopdock.so"

    def run(*steps, **options):
        script = Path(__file__).with_name("application.py")
        result = opdock(script, library, *steps, program=sys.executable, **options)
        return result.stdout.splitlines()

    return run

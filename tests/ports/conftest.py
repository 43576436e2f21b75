"""Runs the programs of a port, under the emulator that OPDOCK_EMULATOR names with bars."""

import json
import os
import subprocess
import tempfile

import pytest


@pytest.fixture(scope="session", autouse=True)
def plugins(build_dir):
    folder = build_dir / "tests" / "ports" / "plugins"
    if not folder.exists():
        pytest.skip("this is no build for Windows or for another machine")
    return folder


@pytest.fixture(scope="session")
def suffix(build_dir):
    return ".dll" if (build_dir / "bin" / "opdock.exe").exists() else ".so"


@pytest.fixture
def only_windows(suffix):
    if suffix != ".dll":
        pytest.skip("this is about Windows")


@pytest.fixture
def far_folder(tmp_path):
    """Its name fits no code page but UTF-8, and takes a surrogate pair in UTF-16."""
    folder = tmp_path / "café 模型 🙂"
    folder.mkdir()
    return folder


@pytest.fixture(scope="session")
def run(build_dir, suffix):
    """Runs a program, checks its exit status, and gives what it printed, line ends as they are."""
    emulator = [word for word in os.environ.get("OPDOCK_EMULATOR", "").split("|") if word]

    def run_program(*args, program="opdock", status=0, env=None, cwd=None):
        file = build_dir / "bin" / (f"{program}.exe" if suffix == ".dll" else program)
        clean = {k: v for k, v in os.environ.items() if not k.startswith("OPDOCK_")}
        # Not pipes, which wine's services would hold open after the program.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
            ended = subprocess.run(
                [*emulator, file, *map(str, args)],
                stdout=out,
                stderr=errors,
                env=clean | {k: str(v) for k, v in (env or {}).items()},
                cwd=cwd,
                timeout=120,
                check=False,
            )
            out.seek(0)
            errors.seek(0)
            printed, complaints = out.read().decode(), errors.read().decode()
        assert ended.returncode == status, printed + complaints
        return printed or complaints

    return run_program


@pytest.fixture
def survey(run):
    """Gives what `devices --json` says of each plugin, by name."""

    def plugins_in(folder, env=None, **options):
        env = {"OPDOCK_PLUGIN_PATH": folder, "OPDOCK_DISABLE": "cpu"} | (env or {})
        report = json.loads(run("devices", "--json", env=env, **options))
        return {plugin["name"]: plugin for plugin in report["plugins"]}

    return plugins_in

"""Fixtures that run the built programs."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
# The preset `sanitize` sets this variable, and its programs take about eight times as long.
COMMAND_SECONDS = 2400 if "ASAN_OPTIONS" in os.environ else 300


@pytest.fixture(scope="session")
def source_dir():
    return ROOT


@pytest.fixture(scope="session")
def build_dir():
    return Path(os.environ.get("OPDOCK_BUILD_DIR", ROOT / "build"))


@pytest.fixture(scope="session")
def cmake_cache(build_dir):
    text = (build_dir / "CMakeCache.txt").read_text("utf-8")
    return dict(re.findall(r"^(\w+):\w+=(.*)$", text, re.MULTILINE))


@pytest.fixture(scope="session")
def opdock(build_dir):
    """Runs the command, checks its exit status and gives the finished process."""

    def run(*args, status=0, env=None, cwd=None, program=build_dir / "bin" / "opdock"):
        clean = {k: v for k, v in os.environ.items() if not k.startswith("OPDOCK_")}
        result = subprocess.run(
            [program, *map(str, args)],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=clean | {k: str(v) for k, v in (env or {}).items()},
            cwd=cwd,
            timeout=COMMAND_SECONDS,
            check=False,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run

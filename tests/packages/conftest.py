"""Fixtures for the slow checks of what users install: `./dev test packages` and `wheel`."""

import functools
import shutil
import subprocess

import pytest

PROJECT = """cmake_minimum_required(VERSION 3.25)
project(application LANGUAGES {languages})
{getting}
foreach(source {sources})
  string(MAKE_C_IDENTIFIER ${{source}} program)
  add_executable(${{program}} ${{source}})
  target_link_libraries(${{program}} PRIVATE opdock::onnx)
endforeach()
"""
# What each sample makes of its drawing.
DIGITS = {"run_model.c": 1, "run_model.cpp": 7}


@pytest.fixture(scope="session")
def tool():
    """Runs a program for as long as it takes, and gives what it printed."""

    def run(*command, **options):
        result = subprocess.run(
            [*map(str, command)], capture_output=True, encoding="utf-8", check=False, **options
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture
def check_program(opdock, source_dir, tmp_path):
    """Runs a build of a sample on the cpu backend, away from the checkout."""
    model = shutil.copy(source_dir / "tools" / "demo" / "digits.onnx", tmp_path)

    def check(program, source):
        printed = opdock(model, "cpu", program=program, cwd=tmp_path).stdout
        assert f"It is a {DIGITS[source]}." in printed

    return check


@pytest.fixture
def check_application(tool, check_program, source_dir, tmp_path):
    """Builds the samples with CMake, given the lines that get opdock, and runs them."""

    def check(getting, *options, sources=tuple(DIGITS)):
        folder = tmp_path / "application"
        folder.mkdir(exist_ok=True)
        for source in sources:
            shutil.copy(source_dir / "samples" / source, folder)
        languages = "C CXX" if "run_model.cpp" in sources else "C"
        text = PROJECT.format(languages=languages, getting=getting, sources=" ".join(sources))
        (folder / "CMakeLists.txt").write_text(text, "utf-8")
        programs = [source.replace(".", "_") for source in sources]
        cmake = functools.partial(tool, "cmake")
        cmake("-S", folder, "-B", folder / "build", "-G", "Ninja", *options)
        cmake("--build", folder / "build", "--parallel", 2, "--target", *programs)
        for program, source in zip(programs, sources, strict=True):
            check_program(folder / "build" / program, source)

    return check

"""The parts of `./dev test`, in a copy of the script whose tools only note how they were called."""

import functools
import json
import re
import shutil
import subprocess

import pytest

STUB = """#!/bin/sh
(IFS='\t'; printf '%s\\t%s\\n' "${0##*/}" "$*" >>"$CALLS")
[ "$FAILING" != "${0##*/} $*" ]
"""


@pytest.fixture(scope="module")
def dev(source_dir, tmp_path_factory):
    """Gives the finished process, and the words of each call of a tool."""
    root = tmp_path_factory.mktemp("checkout")
    shutil.copy(source_dir / "dev", root)
    tools = root / "build" / "venv" / "bin"
    tools.mkdir(parents=True)
    for name in ("cmake", "ctest", "python"):
        (tools / name).write_text(STUB)
        (tools / name).chmod(0o755)
    # Without apt-get it only names the packages. The rest is made to look installed.
    for name in ["awk", "bash", "cat", "cmp", "dirname", "fold", "nproc", "paste", "sed", "sort"]:
        (tools / name).symlink_to(shutil.which(name))
    for folder in ("tests", "frontends/torch", "build/venv", "build/torch-venv"):
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / folder / "requirements.txt").touch()
    (root / "build" / "backends-left-out.txt").touch()
    log = root / "calls"

    @functools.cache
    def run(*args, failing=""):
        log.write_text("")
        settings = {"PATH": str(tools), "CALLS": str(log), "FAILING": failing}
        result = subprocess.run([root / "dev", *args], env=settings, capture_output=True, text=True)
        return result, [line.split("\t") for line in log.read_text().splitlines()]

    return run


@pytest.fixture(scope="module")
def parts(dev):
    return dev("--help")[0].stdout.rpartition(":")[2].split()


@pytest.fixture(scope="module")
def listed(build_dir, tmp_path_factory):
    """Gives this build's tests that CTest chooses with some options."""
    # CTest writes its log into the folder that it lists, and is at work in the build's.
    folder = tmp_path_factory.mktemp("listing")
    (folder / "CTestTestfile.cmake").write_text(f'subdirs("{build_dir}")')

    def tests(*options):
        line = ["ctest", "--test-dir", folder, "--show-only=json-v1", *options]
        return [test["name"] for test in json.loads(subprocess.check_output(line))["tests"]]

    return tests


@pytest.fixture(scope="module")
def chosen(dev, parts, listed):
    """Gives the tests that the parts with such names choose, each as often as it is chosen."""

    def tests(pattern):
        calls = [dev("test", part)[1][-1] for part in parts if re.match(pattern, part)]
        return [name for call in calls for name in listed(*call[call.index("--preset") + 2 :])]

    return tests


def test_all_is_the_usual_tests_and_then_each_part(dev, parts):
    alone = [dev("test"), *(dev("test", part) for part in parts)]
    for result, calls in alone:
        assert result.returncode == 0, result.stderr
        assert "on Debian it would take" in result.stderr
        assert calls[-1][0] in ("ctest", "python")
    result, calls = dev("test", "--all")
    assert result.returncode == 0 and calls == [call for _, own in alone for call in own]


def test_a_failed_build_ends_its_part_and_no_other(dev):
    _, (_, build, test) = dev("test", "windows")
    result, calls = dev("test", "--all", failing=" ".join(build))
    assert result.returncode == 1
    assert re.findall("failed: (.*)", result.stderr) == ["./dev test windows"]
    assert calls == [call for call in dev("test", "--all")[1] if call != test]


@pytest.mark.parametrize("words", [["full-mmx"], ["faults threads"], ["faults", "threads"]])
def test_anything_but_one_part_is_refused(dev, words):
    result, calls = dev("test", *words)
    assert (result.returncode, calls) == (2, [])
    assert "wanted the name of one part" in result.stderr and "sanitize-core" in result.stderr


def test_the_sanitized_parts_run_each_test_once(chosen, listed):
    assert sorted(chosen("sanitize-")) == sorted(listed())


def test_each_slow_test_is_in_a_part(chosen, listed):
    slow = set(listed("--build-config", "all")) - set(listed())
    assert slow <= set(chosen("faults|gpus|full-"))


def test_contributing_describes_each_part(parts, source_dir):
    section = (source_dir / "CONTRIBUTING.md").read_text("utf-8").split("## The slow tests")[1]
    cells = re.findall(r"^\| (.*?) \|", section.split("\n## ")[0], re.MULTILINE)[1:]
    assert sorted(re.findall("`(.*?)`", " ".join(cells))) == sorted(parts)

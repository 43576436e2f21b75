"""Backends that other packages bring, as the library and the command find them."""

import json
import shutil

import pytest


@pytest.fixture
def site(tmp_path, mock_folder):
    """Holds the distribution of a backend that is sound, and of one that has lost its file."""
    (tmp_path / "vendor-1.dist-info").mkdir()
    (tmp_path / "vendor-1.dist-info" / "METADATA").write_text("Name: vendor\nVersion: 1\n")
    (tmp_path / "vendor-1.dist-info" / "entry_points.txt").write_text(
        "[opdock.backends]\nlost = no_such_package\nmy-npu = vendor.npu\n"
    )
    folder = tmp_path / "vendor" / "npu" / "lib" / "opdock"
    folder.mkdir(parents=True)
    (tmp_path / "vendor" / "__init__.py").write_text("raise SystemExit('it was imported')")
    shutil.copy(mock_folder / "opdock-queued.so", folder / "opdock-my-npu.so")
    return tmp_path


def test_an_entry_point_is_found_and_a_broken_one_stops_no_other(python, site):
    program = "import opdock as od; print(od.tensor([1], device='my-npu') + 1)"
    result = python("-c", program, path=[site])
    assert result.stdout == "[2] (i64[1] on my-npu)\n"
    assert "'lost' is left out: 'no_such_package' is no package" in result.stderr


def test_the_command_finds_it_too(python, site):
    report = json.loads(python("-m", "opdock", "devices", "--json", path=[site]).stdout)
    assert {"my-npu", "reference"} <= {plugin["name"] for plugin in report["plugins"]}


def test_the_plugin_path_comes_first(python, site, mock_folder):
    (site / "newer").mkdir()
    shutil.copy(mock_folder / "opdock-linked.so", site / "newer" / "opdock-my-npu.so")
    env = {"OPDOCK_PLUGIN_PATH": str(site / "newer")}
    program = "import opdock; print(opdock.Device('my-npu'))"
    assert python("-c", program, path=[site], env=env).stdout == "my-npu:0\n"

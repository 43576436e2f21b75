"""What `cmake --install` gives."""

import json
import shutil
from pathlib import Path

import pytest

PROJECT = """cmake_minimum_required(VERSION 3.25)
project(vendor LANGUAGES {languages})
find_package(opdock {version} REQUIRED)
{body}
"""


@pytest.fixture
def project(tmp_path, source_dir):
    def write(body, languages="C", version="1.0"):
        folder = tmp_path / "project"
        folder.mkdir()
        shutil.copy(source_dir / "samples" / "minimal" / "minimal.c", folder)
        text = PROJECT.format(languages=languages, version=version, body=body)
        (folder / "CMakeLists.txt").write_text(text)
        return folder

    return write


def test_the_moved_command_finds_its_own_plugins_and_no_others(installed, prefix, build_dir):
    plugins = json.loads(installed("devices", "--json").stdout)["plugins"]
    built = {file.name for file in (build_dir / "lib" / "opdock").glob("*.so")}
    assert {Path(plugin["path"]) for plugin in plugins} == {
        prefix / "lib" / "opdock" / name for name in built
    }
    assert [plugin["problem"] for plugin in plugins if plugin["name"] == "reference"] == [None]


def test_the_package_names_neither_the_sources_nor_the_build(prefix, source_dir, build_dir):
    files = list((prefix / "lib" / "cmake" / "opdock").iterdir())
    assert files
    for file in files:
        text = file.read_text("utf-8")
        assert str(source_dir) not in text and str(build_dir) not in text, file


def test_no_run_path_means_the_working_directory(opdock, prefix, build_dir):
    for root in [prefix, build_dir]:
        for file in ["bin/opdock", "lib/libopdock-onnx.so"]:
            listing = opdock("-d", root / file, program="readelf").stdout
            [entry] = [line for line in listing.splitlines() if "PATH)" in line]
            folders = entry[entry.index("[") + 1 : -1].split(":")
            assert folders[0] == "$ORIGIN/../lib" and all(folders)


def test_every_public_header_and_schema_is_installed(prefix, source_dir):
    for part in ["plugin_api", "core", "ops", "ops/functors", "frontends/onnx"]:
        root = source_dir / part / "include"
        for header in root.rglob("*.*"):
            assert (prefix / "include" / header.relative_to(root)).is_file()
    for schema in (source_dir / "ops" / "schemas").iterdir():
        assert (prefix / "share" / "opdock" / "schemas" / schema.name).is_file()


def test_a_c_program_links_the_libraries(project, build_project, opdock, source_dir):
    sample = (source_dir / "samples" / "choose_device.c").as_posix()
    body = f'add_executable(choose "{sample}")\ntarget_link_libraries(choose PRIVATE opdock::onnx)'
    program = build_project(project(body)) / "choose"
    assert "reference" in opdock("reference", program=program).stdout


def test_a_plugin_exports_its_entry_alone(project, build_project, opdock):
    folder = project("opdock_add_backend(leaky SOURCES minimal.c leak.c)")
    (folder / "leak.c").write_text('__attribute__((visibility("default"))) int leak = 1;\n')
    plugin = build_project(folder) / "opdock-leaky.so"
    assert opdock("-D", "--defined-only", "-j", plugin, program="nm").stdout == "opdock_plugin\n"


def test_a_plugin_installs_beside_the_bundled_ones(build_sample, cmake, tmp_path):
    cmake("--install", build_sample("minimal"), "--prefix", tmp_path)
    assert (tmp_path / "lib" / "opdock" / "opdock-minimal.so").is_file()


@pytest.mark.parametrize(
    ("body", "version", "message"),
    [
        ("opdock_add_backend(x minimal.c)", "", "wanted `NAME SOURCES FILE...`"),
        ("opdock_add_backend(x SOURCES minimal.c KERNELS k.json)", "", "add CXX to the LANGUAGES"),
        ("", "9.0", 'compatible with requested version "9.0"'),
    ],
)
def test_a_mistake_in_a_project_is_named(project, configure, tmp_path, body, version, message):
    result = configure(project(body, version=version), tmp_path / "build", status=1)
    assert message in " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ('{"operators": []}', "wanted a schema file with an operator"),
        ('{"operators": [{"name": "gate"}]}', "wanted a name such as `acme::name`, found `gate`"),
    ],
)
def test_a_schema_without_a_domain_is_named(project, configure, tmp_path, schema, message):
    folder = project("opdock_add_backend(x SOURCES minimal.c SCHEMAS own.json)", "C CXX")
    (folder / "own.json").write_text(schema)
    result = configure(folder, tmp_path / "build", status=1)
    assert f"own.json: {message}" in " ".join(result.stderr.split())

"""What a page names exists: pages and headings, files, presets, tests and settings."""

import json
import posixpath
import re

import pytest
from doc_pages import PAGES, ROOT, prose_of

FOLDERS = "backends benchmarks cmake codegen core frontends ops plugin_api samples tests tools"


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def mentions(pattern):
    found = {(page, name) for page, text in PAGES.items() for name in re.findall(pattern, text)}
    assert found
    return sorted(found)


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_to_a_file_and_a_heading(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = posixpath.normpath(posixpath.join(posixpath.dirname(page), path)) if path else page
        if anchor:
            return target in PAGES and anchor in anchors_of(target)
        return (ROOT / target).exists()

    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose_of(page))
    assert [link for link in links if not resolves(link)] == []


def test_the_readme_lists_every_page():
    pages = [page for page in PAGES if page.startswith("docs/")]
    assert [page for page in pages if f"]({page}" not in PAGES["README.md"]] == []


def test_every_path_in_the_source_exists():
    paths = mentions(rf"[`\s=]((?:{FOLDERS.replace(' ', '|')})/[\w./*-]*[\w/])")
    assert [(page, path) for page, path in paths if not any(ROOT.glob(path))] == []


def test_every_preset_exists():
    presets = json.loads((ROOT / "CMakePresets.json").read_text("utf-8"))
    lists = {"cmake": "configurePresets", "cmake --build": "buildPresets", "ctest": "testPresets"}
    for page, (program, name) in mentions(rf"({'|'.join(lists)}) --preset (\w+)"):
        assert name in [preset["name"] for preset in presets[lists[program]]], page


def test_every_selection_of_tests_finds_one(build_dir, cmake_cache):
    if cmake_cache["OPDOCK_BACKEND_CPU"] != "ON":
        pytest.skip("this build lacks the tests of cpu")
    text = "".join(
        path.read_text("utf-8") for path in build_dir.glob("tests/**/CTestTestfile.cmake")
    )
    names = re.findall(r"add_test\((?:\[=\[)?([\w-]+)", text)
    for page, pattern in mentions(r"ctest --preset default -R '?([^'`\s]+)"):
        assert any(re.search(pattern, name) for name in names), (page, pattern)


def test_every_option_variable_and_constant_exists():
    files = [ROOT / "CMakeLists.txt", ROOT / "dev"]
    files += [path for folder in FOLDERS.split() for path in (ROOT / folder).rglob("*.*")]
    sources = [path for path in files if path.is_file() and path.suffix not in (".md", ".pyc")]
    text = b" ".join(path.read_bytes() for path in sources)
    known = set(re.findall(rb"O(?:PDOCK|D)_\w+", text))
    names = mentions(r"(?:\b|-D)(O(?:PDOCK|D)_\w*[A-Z0-9])\b")
    assert [(page, name) for page, name in names if name.encode() not in known] == []

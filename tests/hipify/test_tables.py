"""The tables against the tool, and against the headers that are installed."""

import json
import re
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[2] / "codegen" / "hipify" / "tables"
TABLES = {path.stem: json.loads(path.read_text("utf-8")) for path in sorted(FOLDER.iterdir())}
NAMES = [name for name, table in TABLES.items() if table["kind"] == "names"]
# Their targets are the compiler's own, or a number.
UNDECLARED = {"__HIP_DEVICE_COMPILE__", "__builtin_trap", "11020"}


def version(text):
    return tuple(map(int, text.split(".")))


@pytest.fixture(scope="module")
def promised(hip_setting):
    """Gives the targets of a table that this HIP must have, given the compatibility header."""
    text = Path(hip_setting("OPDOCK_HIP_INCLUDE_DIR"), "hip", "hip_version.h").read_text()
    installed = tuple(map(int, re.findall(r"define HIP_VERSION_M\w+ (\d+)", text)))
    return lambda table: {
        entry["hip"]
        for entry in TABLES[table]["mappings"].values()
        if entry.get("compat") or version(entry["since"]) <= installed
    }


@pytest.fixture
def check_declared(hipcc, compat_flags, promised, tmp_path):
    """A name must be a macro, or something that a using-declaration finds."""

    def check(names, *flags):
        headers = promised("headers") - {"hipblas/hipblas.h"}
        lines = [f"#include <{header}>" for header in sorted(headers)]
        for name in sorted(names - UNDECLARED):
            lines += [f"#ifndef {name}", f"namespace found {{ using ::{name}; }}", "#endif"]
        source = tmp_path / "names.hip"
        source.write_text("\n".join(lines))
        hipcc(*compat_flags, *flags, "-fsyntax-only", "--cuda-host-only", source)

    return check


def test_every_header_and_name_that_is_promised_exists(check_declared, promised):
    check_declared(set().union(*(promised(table) for table in NAMES if table != "blas")))


def test_every_blas_name_that_is_promised_exists(check_declared, promised, blas_flags):
    check_declared(promised("blas"), *blas_flags)


@pytest.mark.parametrize("table", NAMES)
def test_the_tool_applies_each_entry(translate, table):
    mappings, unmapped = TABLES[table]["mappings"], TABLES[table]["unmapped"]
    targets = [entry["hip"] for entry in mappings.values()]
    assert translate("\n".join(mappings)).text.splitlines() == targets
    refusal = translate("\n".join(unmapped), status=1 if unmapped else 0)
    assert refusal.lines_with("error") == list(range(1, len(unmapped) + 1))


def test_an_entry_has_only_known_fields():
    for table in TABLES.values():
        assert set(table) == {"version", "kind", "mappings", "unmapped"}
        for entry in table["mappings"].values():
            assert {"hip"} <= set(entry) <= {"hip", "since", "compat", "caution"}
            assert version(entry["since"]) >= (5, 2) if "since" in entry else entry["compat"]

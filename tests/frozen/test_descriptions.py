"""The libraries and the operators, against what was stored when each ABI was frozen."""

import copy
import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

VERSIONS = sorted(file.parent for file in Path(__file__).parent.glob("*/operators.json"))
OPERATOR_FIELDS = ("since", "rule", "promote_to")
ARGUMENT_FIELDS = ("name", "type", "dtype", "optional", "default", "since")
DTYPES = {
    "integer": {"i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"},
    "float": {"f16", "bf16", "f32", "f64"},
}


def dtypes_of(entry):
    return {dtype for name in entry["dtypes"] for dtype in DTYPES.get(name, {name})}


def outputs_of(entry):
    return [(each["name"], each.get("dtype")) for each in entry.get("outputs", [{"name": "out"}])]


def schema_version(entries):
    args = [arg for entry in entries.values() for arg in entry["args"]]
    choices = [each for arg in args for each in arg.get("choices", []) if isinstance(each, dict)]
    return max(each.get("since", 1) for each in [*entries.values(), *args, *choices])


def breaks_in_arguments(old, new, last):
    if len(new) < len(old):
        yield "an argument is gone"
    for before, after in zip(old, new, strict=False):
        for field in ARGUMENT_FIELDS:
            if before.get(field) != after.get(field):
                yield f"the {field} of '{before['name']}' has changed"
        choices = before.get("choices", [])
        if after.get("choices", [])[: len(choices)] != choices:
            yield f"the choices of '{before['name']}' have moved"
        appended = after.get("choices", [])[len(choices) :]
        if any(isinstance(choice, str) or choice["since"] <= last for choice in appended):
            yield f"a new choice of '{before['name']}' needs a later since"
    for added in new[len(old) :]:
        if not ("default" in added or added.get("optional")) or added.get("since", 1) <= last:
            yield f"the new argument '{added['name']}' needs a default and a later since"


def breaks_in_entry(old, new, last):
    yield from (
        f"its {field} has changed" for field in OPERATOR_FIELDS if old.get(field) != new.get(field)
    )
    if old["kind"] != new["kind"] and (old["kind"], new["kind"]) != ("standalone", "composite"):
        yield "its kind has changed"
    if not dtypes_of(old) <= dtypes_of(new):
        yield "a dtype is gone"
    if outputs_of(old) != outputs_of(new):
        yield "its outputs have changed"
    # Neither way: applications count on it, and kernels were certified by it.
    if not old.get("tolerance", {}).items() <= new.get("tolerance", {}).items():
        yield "its tolerance has changed"
    yield from breaks_in_arguments(old["args"], new["args"], last)


def breaks(old, new):
    last = schema_version(old)
    found = [f"{name}: it is gone" for name in old if name not in new]
    for name, entry in new.items():
        if name in old:
            found += [f"{name}: {what}" for what in breaks_in_entry(old[name], entry, last)]
        elif entry["kind"] == "primitive" or entry["since"] <= last:
            found.append(f"{name}: a new operator needs a later since, and cannot be a primitive")
    return found


def entries_in(files):
    listed = (json.loads(file.read_text("utf-8"))["operators"] for file in files)
    return {entry["name"]: entry for entries in listed for entry in entries}


@pytest.fixture(scope="module", params=VERSIONS, ids=lambda folder: folder.name)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def frozen(version):
    return entries_in([version / "operators.json"])


def test_no_operator_is_gone_or_has_changed(frozen, source_dir):
    assert breaks(frozen, entries_in(source_dir.glob("ops/schemas/*.json"))) == []


LATER = {"name": "later", "type": "int", "default": 0, "since": 99}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda new: new["gelu"]["args"].append(LATER), None),
        (lambda new: new.update(later=new["gelu"] | {"since": 99}), None),
        (lambda new: new.pop("gelu"), "it is gone"),
        (lambda new: new["softmax"]["args"][1].update(name="dim"), "the name of 'axis'"),
        (lambda new: new["softmax"]["args"][1].update(default=0), "the default of 'axis'"),
        (lambda new: new["softmax"]["args"].append(LATER | {"since": 1}), "needs a default"),
        (lambda new: new["gelu"]["args"][1]["choices"].reverse(), "have moved"),
        (lambda new: new["gelu"].update(dtypes=["f32"]), "a dtype is gone"),
        (lambda new: new["gelu"]["tolerance"].update(f32=1e6), "tolerance"),
        (lambda new: new.update(later=new["add"] | {"since": 99}), "cannot be a primitive"),
        (lambda new: new.update(later=new["gelu"] | {"since": schema_version(new)}), "later since"),
    ],
)
def test_additions_are_told_from_breaks(frozen, change, message):
    changed = copy.deepcopy(frozen)
    change(changed)
    found = breaks(frozen, changed)
    assert len(found) == (message is not None) and all(message in each for each in found)


@pytest.mark.parametrize("name", ["libopdock", "libopdock-onnx"])
def test_no_function_is_gone_or_has_changed(version, name, build_dir, cmake_cache):
    if not shutil.which("abidiff"):
        pytest.skip("abidiff is not installed (Debian: abigail-tools)")
    if platform.machine() != "x86_64" or "clang" in cmake_cache.get("CMAKE_TOOLCHAIN_FILE", ""):
        pytest.skip("the descriptions are those of g++ on x86-64")
    if "-fsanitize" in cmake_cache["CMAKE_CXX_FLAGS"]:
        pytest.skip("a sanitizer adds to what a library needs")
    options = ["--no-added-syms", "--fail-no-debug-info", "--exported-interfaces-only"]
    options += ["--suppressions", Path(__file__).with_name("allowed.abignore")]
    files = [version / f"{name}.abi", build_dir / "lib" / f"{name}.so"]
    result = subprocess.run(["abidiff", *options, *files], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_later_function_says_which_abi_brought_it(version, source_dir):
    def functions(headers):
        text = "".join(header.read_text("utf-8") for header in headers)
        pattern = r"(/\*(?:(?!/\*).)*?\*/\n)?^OD_\w*API [^;(]*\b(od_\w+)\("
        return {name: comment for comment, name in re.findall(pattern, text, re.S | re.M)}

    known = functions(version.rglob("*.h"))
    folders = [source_dir / part / "include" for part in ("core", "frontends/onnx")]
    today = functions(header for folder in folders for header in folder.rglob("*.h"))
    minor = int(version.name.partition(".")[2])
    assert "od_call" in known and ("od_tensor_create_weight" in known) == (minor > 0)
    for name in today.keys() - known.keys():
        since = re.search(r"Since ABI 1\.(\d+)", today[name])
        assert since and int(since[1]) > minor, name


def padded_structs(compiler, source, folders):
    """The complaints about structs whose last field ends before they do."""
    line = [compiler, "-fsyntax-only", "-Wpadded", *(f"-I{each}" for each in folders), "-xc", "-"]
    environment = os.environ | {"LC_ALL": "C"}
    result = subprocess.run(line, input=source, capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr
    return re.findall(r".*padding (?:struct )?size.*", result.stderr)


def test_no_struct_ends_in_padding_where_a_later_field_would_lie(source_dir):
    compiler = shutil.which("cc") or pytest.skip("there is no cc")
    folders = [source_dir / part / "include" for part in ("plugin_api", "core", "frontends/onnx")]
    headers = "".join(f'#include "{each}"\n' for folder in folders for each in folder.rglob("*.h"))
    assert padded_structs(compiler, headers, folders) == []
    assert padded_structs(compiler, "struct padded { void* a; int b; };", [])

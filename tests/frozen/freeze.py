"""Stores today's C headers in the folder VERSION, with their layout, a description of each library
for abidiff, and the operators. Write its plugin.c and application.c first.
"""

import argparse
import contextlib
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENTRY_FIELDS = [
    "name",
    "since",
    "kind",
    "rule",
    "promote_to",
    "dtypes",
    "args",
    "outputs",
    "tolerance",
]
ARGUMENT_FIELDS = ["name", "type", "dtype", "optional", "default", "since", "choices"]
LAYOUT_HEAD = """\
/* The place and size of each field on a 64-bit system, and the value of each constant. A change is
 * an array of negative size, whose name tells what has changed. */
{includes}
/* clang-format off */
#define FIELD(type, field, offset, size) typedef char type##_##field##_has_moved[ \\
    offsetof(type, field) == (offset) && sizeof(((type*)0)->field) == (size) ? 1 : -1];
#define VALUE(name, value) typedef char name##_has_changed[(int64_t)(name) == (value) ? 1 : -1];

typedef char od_value_has_grown[sizeof(od_value) == 16 ? 1 : -1];
typedef char od_model_string_has_grown[sizeof(od_model_string) == 16 ? 1 : -1];
"""


def copy_headers(target):
    for part in ("plugin_api", "core", "frontends/onnx"):
        for header in (ROOT / part / "include").rglob("*.h"):
            copy = target / header.relative_to(ROOT / part / "include")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(header, copy)


def layout_printers(text):
    for name, body in re.findall(r"struct (od_\w+) \{(.*?)\n\}", text, re.DOTALL):
        for declaration in re.sub(r"\{.*?\}", "", body, flags=re.DOTALL).split(";")[:-1]:
            field = (re.search(r"\(\*(\w+)", declaration) or re.search(r"(\w+)$", declaration))[1]
            numbers = f"offsetof({name}, {field}), sizeof((({name}*)0)->{field})"
            yield f'printf("FIELD({name}, {field}, %zu, %zu)\\n", {numbers});'
    macros = re.findall(r"#define (OD_DYNAMIC|OD_NO_\w+|OD_UNKNOWN_\w+|OD_ABI_MAJOR) ", text)
    for name in re.findall(r"\b(OD_\w+) =", text) + macros:
        yield f'printf("VALUE({name}, %lld)\\n", (long long){name});'


def compile_with(headers, source, *options):
    line = ["g++", "-std=c++20", "-g", "-w", f"-I{headers}", "api.cpp", *options]
    Path("api.cpp").write_text(source)
    subprocess.run(line, check=True)


def freeze_headers(folder):
    """It works in the current folder."""
    headers = folder / "include"
    copy_headers(headers)
    files = sorted(headers.rglob("*.h"))
    includes = "".join(f"#include <{file.relative_to(headers)}>\n" for file in files)
    text = re.sub(r"/\*.*?\*/", "", "".join(map(Path.read_text, files)), flags=re.DOTALL)

    printers = "\n".join(layout_printers(text))
    compile_with(headers, f"{includes}#include <stdio.h>\nint main() {{ {printers} }}")
    lines = subprocess.check_output("./a.out", text=True)
    (folder / "layout.c").write_text(LAYOUT_HEAD.format(includes=includes) + lines)

    # From empty functions, so that no private type gets into a description.
    for name, mark in [("libopdock", "OD_API"), ("libopdock-onnx", "OD_ONNX_API")]:
        bodies = "".join(f"{head} {{}}\n" for head in re.findall(rf"\n{mark} ([^;]*);", text))
        compile_with(headers, includes + bodies, "-shared", "-fPIC", f"-Wl,-soname,{name}.so.1")
        omissions = [f"--no-{what}" for what in ("corpus-path", "comp-dir-path", "elf-needed")]
        options = ["--exported-interfaces-only", "--no-show-locs", "--short-locs", *omissions]
        subprocess.run(
            ["abidw", *options, "--out-file", folder / f"{name}.abi", "a.out"], check=True
        )


def freeze_operators(file):
    def only(fields, entry):
        return {field: entry[field] for field in fields if field in entry}

    lines = sorted(
        json.dumps(
            only(ENTRY_FIELDS, entry)
            | {"args": [only(ARGUMENT_FIELDS, arg) for arg in entry["args"]]}
        )
        for schema in ROOT.glob("ops/schemas/*.json")
        for entry in json.loads(schema.read_text("utf-8"))["operators"]
    )
    file.write_text('{"version": 1, "operators": [\n' + ",\n".join(lines) + "\n]}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version", metavar="VERSION", help="such as 1.1")
    version = Path(__file__).resolve().with_name(parser.parse_args().version)
    if (version / "operators.json").exists():
        parser.error(f"{version} is frozen already; name a new version")
    for name in ("plugin.c", "application.c"):
        if not (version / name).exists():
            parser.error(f"{version / name} is missing; write one that uses what this version adds")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        freeze_headers(version)
    freeze_operators(version / "operators.json")


if __name__ == "__main__":
    main()

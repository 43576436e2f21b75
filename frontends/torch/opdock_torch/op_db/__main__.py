"""Runs PyTorch's own operator samples on a device, forward and backward, against the CPU."""

import argparse
import os
import shlex
import sys
import warnings
from pathlib import Path

import opdock
import torch

import opdock_torch
from opdock_torch.op_db import cases, kit
from opdock_torch.op_db.workers import run_in_workers

# opdock's name for each, and its tolerance: both relative and absolute. Sums of halves differ with
# the order in which they are rounded, and an integer's sine is a float32.
_DTYPES = {
    "float32": ("f32", 1e-4),
    "float64": ("f64", 1e-7),
    "float16": ("f16", 1e-2),
    "bfloat16": ("bf16", 5e-2),
    "bool": ("bool", 1e-4),
    "uint8": ("u8", 1e-4),
    **{f"int{bits}": (f"i{bits}", 1e-4) for bits in (8, 16, 32, 64)},
}


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m opdock_torch.op_db", description=__doc__)
    add = parser.add_argument
    add("--device", default="", help="the device to test; by default that of --plugin")
    add("--plugin", type=Path, metavar="FILE", help="a file named opdock-NAME.so")
    add("--case", action="append", metavar="ID", help="only those that match, such as 'nn.*'")
    add("--dtype", default="float32", choices=_DTYPES)
    add("--samples", type=_positive, metavar="N", help="at most so many for each case")
    add("--tolerance", type=float, help="relative and absolute; 1e-4 for float32")
    add("--jobs", type=_positive, default=min(4, os.cpu_count() or 1), help="worker processes")
    add("--timeout", type=_positive, default=120, metavar="SECONDS", help="for each case")
    add("--expect", type=Path, metavar="FILE", help="known failures, as for `opdock conform`")
    add("--json", type=Path, metavar="FILE", help="write the report as JSON")
    add("--junit", type=Path, metavar="FILE", help="write it as JUnit XML")
    add("--html", type=Path, metavar="FILE", help="write it as one web page")
    return parser


def _command_for(case: str, options: argparse.Namespace) -> str:
    """The one that shows its failure again."""
    words = ["python", "-m", "opdock_torch.op_db"]
    for name in ("plugin", "device", "dtype", "samples", "tolerance"):
        if value := getattr(options, name):
            words += [f"--{name}", str(value)]
    return shlex.join([*words, "--case", case])


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    subject = kit.subject_of(options)
    if options.plugin:
        opdock.add_plugin_file(options.plugin)
    try:
        from torch.testing._internal.common_methods_invocations import op_db
    except ModuleNotFoundError as error:
        parser.error(f"PyTorch's samples need the package {error.name}; install it with pip")

    dtype_name, usual_tolerance = _DTYPES[options.dtype]
    settings = cases.Settings(
        subject["device"],
        getattr(torch, options.dtype),
        options.samples,
        options.tolerance or usual_tolerance,
        kit.bounds_in(options.expect),
    )
    chosen = [
        (entry, direction)
        for entry in op_db
        for direction in cases.directions_of(entry, settings.dtype)
        if any(cases.matches(each, cases.id_of(entry, direction)) for each in options.case or "*")
    ]
    ids = [cases.id_of(*each) for each in chosen]
    for pattern in options.case or []:
        if not any(cases.matches(pattern, each) for each in ids):
            parser.error(f"{pattern} names no case; ids are such as linalg.det/backward")

    def placed(result: cases.Result) -> cases.Result:
        result.operator, result.suite = result.id.split("/")
        result.dtype = dtype_name
        result.repeat = _command_for(result.id, options) if result.outcome == "failed" else ""
        return result

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    opdock_torch.set_fallback("allow")
    results = run_in_workers(
        ids, lambda i: cases.run_case(*chosen[i], settings), options.jobs, options.timeout
    )
    note = f"the samples are those of PyTorch {torch.__version__}, within {settings.tolerance:g}"
    return kit.Reports(options, subject, note).write(map(placed, results))


if __name__ == "__main__":
    sys.exit(main())

"""Runs PyTorch's own operator samples on a device, forward and backward, against the CPU."""

import argparse
import fnmatch
import multiprocessing
import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import opdock
import torch

import opdock_torch
from opdock_torch.op_db import cases, reports
from opdock_torch.op_db.workers import run_in_workers

# Both relative and absolute. Sums of halves differ with the order in which they are rounded.
_TOLERANCES = {"float32": 1e-4, "float64": 1e-7, "float16": 1e-2, "bfloat16": 5e-2}
_EXACT = ("bool", "uint8", "int8", "int16", "int32", "int64")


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
    add("--dtype", default="float32", choices=[*_TOLERANCES, *_EXACT])
    add("--samples", type=_positive, metavar="N", help="at most so many for each case")
    add("--tolerance", type=float, help="relative and absolute; 1e-4 for float32")
    add("--jobs", type=_positive, default=min(4, os.cpu_count() or 1), help="worker processes")
    add("--timeout", type=_positive, default=120, metavar="SECONDS", help="for each case")
    add("--json", type=Path, metavar="FILE")
    add("--junit", type=Path, metavar="FILE")
    return parser


def _name_of(choice: str) -> str:
    return opdock.Device(choice or None).name


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    choice = options.device
    try:
        if options.plugin:
            opdock.add_plugin_file(options.plugin)
            choice = choice or options.plugin.stem.removeprefix("opdock-")
        # A driver does not survive a fork, so this process opens no device.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            name = pool.submit(_name_of, choice).result()
        from torch.testing._internal.common_methods_invocations import op_db
    except ModuleNotFoundError as error:
        parser.error(f"PyTorch's samples need the package {error.name}; install it with pip")
    except Exception as error:
        parser.error(str(error))

    # An integer's sine is a float32.
    tolerance = options.tolerance or _TOLERANCES.get(options.dtype, _TOLERANCES["float32"])
    settings = cases.Settings(choice, getattr(torch, options.dtype), options.samples, tolerance)
    patterns = [form for each in options.case or ["*"] for form in (each, f"{each}/*")]
    chosen = [
        (entry, direction)
        for entry in op_db
        for direction in cases.directions_of(entry, settings.dtype)
        if any(fnmatch.fnmatchcase(cases.id_of(entry, direction), each) for each in patterns)
    ]
    if not chosen:
        parser.error("no case matches; ids are such as add/forward and linalg.det/backward")

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    opdock_torch.set_fallback("allow")
    ids = [cases.id_of(*each) for each in chosen]
    finished = run_in_workers(
        ids, lambda i: cases.run_case(*chosen[i], settings), options.jobs, options.timeout
    )
    results = sorted(finished, key=lambda each: each.id)
    print(reports.summary(results))
    if options.json:
        subject = {"device": name, "torch": torch.__version__, "dtype": options.dtype}
        options.json.write_text(reports.as_json(results, subject), "utf-8")
    if options.junit:
        options.junit.write_text(reports.as_junit(results), "utf-8")
    return int(any(each.outcome == "failed" for each in results))


if __name__ == "__main__":
    sys.exit(main())

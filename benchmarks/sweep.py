#!/usr/bin/env python3
"""Times every ONNX operator beside ONNX Runtime on one thread, and prints the slowest first."""

import argparse
import importlib.util
import os
import re
import sys

from environment import parse_with_folders


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", help="a pattern for 'FAMILY: OPERATOR, VARIANT', in any case"
    )
    parser.add_argument("--seconds", type=float, default=0.05, help="for which each case is timed")
    arguments = parse_with_folders(parser)
    try:
        wanted = re.compile(arguments.only, re.IGNORECASE)
    except re.error as error:
        parser.error(f"--only takes a regular expression, and '{arguments.only}' is none: {error}")
    sys.path.insert(0, str(arguments.build / "python"))
    if not all(map(importlib.util.find_spec, ("opdock", "onnx", "onnxruntime"))):
        parser.error("it needs opdock, onnx and onnxruntime; ./dev test puts them in build/venv")
    # NumPy's pool of threads would spin beside the work.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"

    from operator_sweep.families import FAMILIES, operators_without_case
    from operator_sweep.measurement import in_child, load_both_sides, measure
    from operator_sweep.report import print_report

    if missing := operators_without_case(arguments.build):
        sys.exit(f"give these a case in operator_sweep/, or a reason: {', '.join(missing)}")
    cases = [
        case
        for family, own in FAMILIES.items()
        for case in own
        if wanted.search(f"{family}: {case}")
    ]
    if not cases:
        parser.error(f"--only matches no case; the families are {', '.join(FAMILIES)}")
    load_both_sides()
    measured, failed = {}, []
    for case in cases:
        try:
            measured[str(case)] = in_child(measure, case, arguments.seconds)
        except ChildProcessError:
            failed.append(str(case))
    is_met = print_report(measured)
    if failed:
        print(f"\nThese FAILED to run: {'; '.join(failed)}")
    return 0 if is_met and not failed else 1


if __name__ == "__main__":
    sys.exit(main())

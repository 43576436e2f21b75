#!/usr/bin/env python3
"""Checks and times real models through opdock's execution provider for ONNX Runtime."""

import argparse
import os
import sys

from environment import has_requirements, parse_with_folders, run_in_environment


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for 'TABLE: ROW', in any case")
    parser.add_argument("--turns", type=int, default=15, help="that each side gets in a row")
    arguments = parse_with_folders(parser)
    if not (arguments.build / "lib" / "libopdock-ort.so").exists():
        parser.error(f"{arguments.build} holds no provider; build it first, with ./dev test")
    if not has_requirements():
        return run_in_environment(arguments.build)
    # NumPy's pool of threads would spin beside the work.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sys.path.insert(0, str(arguments.build / "python"))

    import onnxruntime
    from cpu import report
    from cpu.bench import Bench, Disagreement
    from ort_provider import tables

    bench = Bench(arguments.build, arguments.models, arguments.only, max(arguments.turns, 1))
    print(f"{report.processor()}; ONNX Runtime {onnxruntime.__version__}\n", flush=True)
    is_met = True
    try:
        for line in tables.agreements(bench):
            print(line, flush=True)
    except Disagreement as error:
        sys.exit(str(error))
    for group in filter(lambda each: each.rows, tables.groups(bench)):
        print(f"\n{report.table(group)}", flush=True)
        is_met &= group.is_met
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())

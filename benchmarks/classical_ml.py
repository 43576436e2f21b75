#!/usr/bin/env python3
"""Checks and times exports of scikit-learn, XGBoost and LightGBM beside ONNX Runtime.

It needs the packages in classical/requirements.txt.
"""

import argparse
import os
import sys

from environment import parse_with_folders


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of the models' names, in any case")
    parser.add_argument("--threads", type=int, default=1, help="that each side gets")
    parser.add_argument("--turns", type=int, default=9, help="that each side gets in a row")
    arguments = parse_with_folders(parser)
    if min(arguments.threads, arguments.turns) < 1:
        parser.error("--threads and --turns must be at least 1")
    if not (arguments.build / "python" / "opdock").exists():
        parser.error(f"{arguments.build} holds no Python package; build it first, with ./dev test")
    # NumPy's pool of threads would spin beside the work.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sys.path.insert(0, str(arguments.build / "python"))

    from classical.exports import TEST_ROWS, written_models
    from classical.timings import rows_of
    from cpu import report
    from cpu.bench import Bench, Disagreement, keep_freed_memory
    from cpu.results import Group

    keep_freed_memory()
    bench = Bench(arguments.build, arguments.models, "", arguments.turns)
    models = written_models(arguments.models / "classical", arguments.only)
    if not models:
        parser.error(f"no model has '{arguments.only}' in its name")
    try:
        rows = [rows_of(bench, model, [1, TEST_ROWS], arguments.threads) for model in models]
    except Disagreement as error:
        sys.exit(str(error))
    groups = [
        Group(title, ("opdock", "ONNX Runtime"), [each[index] for each in rows])
        for index, title in enumerate(["1 row", f"{TEST_ROWS:,} rows"])
    ]
    print("\n\n".join(map(report.table, groups)))
    return 0 if all(group.is_met for group in groups) else 1


if __name__ == "__main__":
    sys.exit(main())

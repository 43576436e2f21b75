"""Runs groups of benchmarks for gpu_check.py, in a process whose crash or hang it can survive."""

import argparse
import json
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from attention_rows import attention_jobs
from bench import Bench
from launch_rows import launch_jobs
from library_rows import library_jobs
from model_rows import model_jobs
from operator_rows import bandwidth_jobs, matmul_jobs
from rows import Job, Row
from token_rows import token_jobs

GROUPS: dict[str, Callable[[Bench], Iterator[Job]]] = {
    "libraries": library_jobs,
    "launch": launch_jobs,
    "bandwidth": bandwidth_jobs,
    "matmul": matmul_jobs,
    "models": model_jobs,
    "compiled": partial(model_jobs, is_compiled=True),
    "attention": attention_jobs,
    "token": token_jobs,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="+", choices=GROUPS)
    parser.add_argument("--device", required=True)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--peer-device", choices=["cuda", "cpu"])
    parser.add_argument("--rows", type=Path, required=True, help="gets a line of JSON for each")
    arguments = parser.parse_args()
    bench = Bench(arguments.device, arguments.small, arguments.peer_device)
    with arguments.rows.open("w", buffering=1) as file:
        for group in arguments.groups:
            for name, job in GROUPS[group](bench):
                print(f"-- {name}", flush=True)
                try:
                    rows = job(name)
                except Exception as error:
                    traceback.print_exc()
                    rows = [Row(name, "FAILED", str(error) or repr(error))]
                file.writelines(json.dumps(asdict(row)) + "\n" for row in rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())

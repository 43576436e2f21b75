#!/usr/bin/env python3
"""Tests and times opdock on this machine's GPU, in under ten minutes. See README.md."""

import argparse
import importlib.metadata
import json
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from rows import Row, table
from stages import (
    ROOT,
    Stage,
    benchmarks,
    conformance,
    environment,
    fast_paths,
    first_steps,
    sanitizer,
)

# The most telling first, with the seconds that are kept back for each.
# A stage may also use what earlier ones left over.
STAGES: dict[str, tuple[Callable[[Stage], list[Row]], int]] = {
    "first": (first_steps, 15),
    "libraries": (fast_paths, 45),
    "models": (partial(benchmarks, "models"), 60),
    "attention": (partial(benchmarks, "attention"), 30),
    "token": (partial(benchmarks, "token"), 50),
    "matmul": (partial(benchmarks, "matmul"), 25),
    "compiled": (partial(benchmarks, "compiled"), 120),
    "bandwidth": (partial(benchmarks, "bandwidth"), 60),
    "launch": (partial(benchmarks, "launch"), 55),
    "sanitizer": (sanitizer, 70),
    "conform": (conformance, 35),
}
TOTAL_SECONDS = 570


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results"), help="folder for the reports")
    parser.add_argument(
        "--rehearse", action="store_true", help="use gpusim, tiny sizes, and PyTorch on the CPU"
    )
    parser.add_argument("--only", nargs="+", choices=STAGES, default=STAGES, metavar="STAGE")
    return parser.parse_args()


def first_device(name: str) -> Any:
    command = [str(ROOT / "bin" / "opdock"), "devices", "--json"]
    listing = subprocess.run(
        command, capture_output=True, text=True, env=environment(), check=False
    )
    if listing.returncode != 0:
        sys.exit(f"opdock does not run on this machine: {listing.stderr}")
    for plugin in json.loads(listing.stdout)["plugins"]:
        if plugin["name"] == name:
            if not plugin["devices"]:
                sys.exit(f"{name}: {plugin['problem']}\nWithout a GPU, use --rehearse.")
            return plugin["devices"][0]
    sys.exit(f"this archive has no {name} plugin; pack it again on a machine with nvcc")


def installed_versions() -> dict[str, str]:
    names = {"numpy", "onnx", "onnxruntime", "onnxruntime-gpu", "torch", "transformers", "triton"}
    return {
        each.name: each.version for each in importlib.metadata.distributions() if each.name in names
    }


def write_reports(out: Path, facts: dict[str, Any], rows: list[Row]) -> str:
    document = {"version": 1, **facts, "rows": [asdict(row) for row in rows]}
    (out / "report.json").write_text(json.dumps(document, indent=1) + "\n")
    versions = ", ".join(f"{name} {version}" for name, version in sorted(facts["packages"].items()))
    lines = [
        f"{facts['card']} ({facts['device']}, {facts['driver']}); {facts['seconds']} s",
        versions,
    ]
    if facts["rehearsal"]:
        lines.append("A rehearsal: its figures, and what they meet or miss, mean nothing.")
    text = "\n".join([*lines, "", table(rows), ""])
    (out / "report.md").write_text(text)
    return text


def main() -> int:
    arguments = parse_arguments()
    start = time.monotonic()
    device = first_device("gpusim" if arguments.rehearse else "cuda")
    facts = {
        "card": device["description"],
        "device": device["name"],
        "driver": device["driver"],
        "rehearsal": arguments.rehearse,
        "packages": installed_versions(),
    }
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "log.txt").write_text("")
    chosen = {name: stage for name, stage in STAGES.items() if name in arguments.only}
    kept_back = sum(seconds for _, seconds in chosen.values())
    rows: list[Row] = []
    for name, (run, seconds) in chosen.items():
        print(f"{time.monotonic() - start:3.0f} s: {name}", file=sys.stderr, flush=True)
        kept_back -= seconds
        deadline = start + TOTAL_SECONDS - kept_back
        rows += run(Stage(device["name"], arguments.rehearse, arguments.out, deadline))
        facts["seconds"] = round(time.monotonic() - start)
        text = write_reports(arguments.out, facts, rows)
    print(text)
    return int(any(row.verdict == "FAILED" for row in rows))


if __name__ == "__main__":
    sys.exit(main())

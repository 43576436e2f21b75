#!/usr/bin/env python3
"""Checks and times pretrained models on opdock's cpu backend, beside ONNX Runtime."""

import argparse
import importlib.util
import os
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
REQUIREMENTS = HERE / "requirements.txt"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--build", type=Path, default=HERE.parent / "build", help="opdock's build folder"
    )
    parser.add_argument("--models", type=Path, help="where models are kept (default: BUILD/models)")
    parser.add_argument("--seconds", type=float, default=5, help="of timing, for each row")
    parser.add_argument("--check-only", action="store_true", help="compare results; time nothing")
    arguments = parser.parse_args()
    arguments.models = arguments.models or arguments.build / "models"
    if not any(arguments.build.glob("*/opdock/opdock-cpu.*")):
        parser.error(f"{arguments.build} holds no cpu plugin; build opdock first, with ./dev run")
    return arguments


def has_requirements() -> bool:
    names = (line.split("==")[0] for line in REQUIREMENTS.read_text().split())
    return all(importlib.util.find_spec(name) for name in names)


def run_in_environment(folder: Path) -> int:
    """Runs this script again, in a virtual environment that has the requirements."""
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    installed = folder / REQUIREMENTS.name
    if Path(sys.prefix).resolve() == folder.resolve():
        sys.exit(f"{folder} lacks some of {REQUIREMENTS}; remove it and run this again")
    if not installed.exists() or installed.read_text() != REQUIREMENTS.read_text():
        print(f"installing {REQUIREMENTS} into {folder}; with PyTorch, several GB", flush=True)
        venv.create(folder, with_pip=True)
        if status := subprocess.call([python, "-m", "pip", "install", "-q", "-r", REQUIREMENTS]):
            return status
        installed.write_text(REQUIREMENTS.read_text())
    return subprocess.call([python, __file__, *sys.argv[1:]])


def main() -> int:
    arguments = parse_arguments()
    if not has_requirements():
        return run_in_environment(arguments.build / "benchmarks-venv")

    from agreement import check_agreement
    from pretrained import workloads
    from timing import check_speed

    work = list(workloads(arguments.models))
    if not check_agreement(arguments.build, work):
        return 1
    return 0 if arguments.check_only or check_speed(arguments.build, work, arguments.seconds) else 1


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Counts the launches and the host's waits of real models, in gpusim's log. It needs no GPU."""

import argparse
import importlib
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from environment import has_requirements, parse_with_folders, run_in_environment

TOKENS = 128
MAX_TOKENS = 2048
# A plan is packed, run as plain launches and captured before it is replayed.
WARM_UPS = 4


def logged(step: Callable[[], Any]) -> list[str]:
    """What a step queues once it has run a few times. Its result is read outside the log."""
    for _ in range(WARM_UPS):
        step().numpy()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        log.touch()
        os.environ["OPDOCK_GPUSIM_LOG"] = str(log)
        result = step()
        del os.environ["OPDOCK_GPUSIM_LOG"]
        result.numpy()
        return [line.strip() for line in log.read_text("utf-8").splitlines()]


def encoder_log(model: Any) -> list[str]:
    from pretrained import sentences

    inputs = sentences([TOKENS])
    return logged(lambda: model.run(inputs)[0])


def token_log(model: Any) -> list[str]:
    decoder = model.decoder(MAX_TOKENS)
    decoder.step([list(range(TOKENS))])
    return logged(lambda: decoder.step([[1]]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", action="store_true", help="list each kernel's launches too")
    arguments = parse_with_folders(parser)
    if not any(arguments.build.glob("*/opdock/opdock-gpusim.*")):
        parser.error(f"{arguments.build} holds no gpusim plugin; build it first, with ./dev test")
    if not has_requirements():
        return run_in_environment(arguments.build)
    sys.path.insert(0, str(arguments.build / "python"))
    os.environ.setdefault("OPDOCK_GPUSIM_KERNELS", "skip")

    from compressed import files, packages
    from cpu.workloads import minilm

    packages.install_builder()
    opdock = importlib.import_module("opdock")
    folder = arguments.models
    # The most launches, and the most waits if there is a target for those.
    rows = [
        (f"MiniLM, {TOKENS} tokens", minilm(folder).model, encoder_log, 50, None),
        ("a token of SmolLM2-135M, int4", files.smollm_int4(folder), token_log, 260, 0),
        ("a token of SmolLM2-135M, f16", files.smollm_f16(folder), token_log, 400, 0),
    ]
    are_met = []
    for name, file, log_of, most_launches, most_waits in rows:
        log = log_of(opdock.load(file, "gpusim", fallback="error"))
        kinds = Counter(line.split()[0] for line in log)
        are_met.append(kinds["launch"] <= most_launches and most_waits in (None, kinds["wait"]))
        print(
            f"{name}: launches {kinds['launch']} (target {most_launches}), "
            f"graphs {kinds['graph']}, copies {kinds['copy']}, waits {kinds['wait']}"
            f"{'' if are_met[-1] else ', missed'}",
            flush=True,
        )
        if arguments.kernels:
            for line, count in Counter(log).most_common():
                print(f"{count:6} {line}")
    return 0 if all(are_met) else 1


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Exports pretrained models with both of PyTorch's exporters, and holds cpu to ONNX Runtime."""

import argparse
import sys
from pathlib import Path

from environment import has_requirements, parse_with_folders, run_in_environment

GENERATED_TOKENS = 20


def largest_error(build: Path, name: str, model: Path) -> float:
    """A language model goes on generating, each side from its own tokens, keys and values."""
    from agreement import share_of_tolerance
    from command import run_command
    from exports import GPT2_PAST, NETWORKS, gpt2_inputs
    from peer import peer_session
    from pretrained import Workload

    peer = peer_session(model)
    ours = theirs = NETWORKS[name].inputs
    generates = GPT2_PAST[0] in ours
    largest = 0.0
    for _ in range(GENERATED_TOKENS if generates else 1):
        results, _ = run_command(build, Workload(name, model, ours), "cpu", "run", "--threads", "1")
        wanted = peer.run(None, theirs)
        share = share_of_tolerance(results, wanted)
        if not share <= 1:
            return share
        largest = max(largest, share)
        if generates:
            ours, theirs = (
                gpt2_inputs([logits[0, -1].argmax()], past[0].shape[2])
                | dict(zip(GPT2_PAST, past, strict=True))
                for logits, *past in (results, wanted)
            )
    return largest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", help="one of exports.py; may be repeated")
    arguments = parse_with_folders(parser)
    if not has_requirements():
        return run_in_environment(arguments.build)

    from agreement import ERROR_HEADING, verdict
    from exports import EXPORTERS, NETWORKS, exported

    names = arguments.model or list(NETWORKS)
    if unknown := [name for name in names if name not in NETWORKS]:
        parser.error(f"there is no model '{unknown[0]}'; choose from {', '.join(NETWORKS)}")
    files = {name: [exported(arguments.models, name, way) for way in EXPORTERS] for name in names}

    print(f"The {ERROR_HEADING}:\n\n| model | {' | '.join(EXPORTERS)} |\n|---|---|---|", flush=True)
    agrees = True
    for name, models in files.items():
        shares = [largest_error(arguments.build, name, model) for model in models]
        print(f"| {' | '.join([name, *map(verdict, shares)])} |", flush=True)
        agrees &= all(share <= 1 for share in shares)
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())

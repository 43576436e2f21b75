"""Compares the results of `opdock run` with ONNX Runtime's."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from peer import peer_session
from pretrained import Workload

ABSOLUTE = 1e-4
RELATIVE = 1e-3


def share_of_tolerance(build: Path, workload: Workload, folder: Path) -> float:
    """The largest error over what is allowed for its element; infinite if the run fails."""
    command = [str(build / "bin" / "opdock"), "run", str(workload.model), "--out", str(folder)]
    command += ["--device", "cpu", "--fallback", "error"]
    for name, array in workload.inputs.items():
        np.save(folder / f"{name}.npy", array)
        command += ["--input", f"{name}={folder / name}.npy"]
    if subprocess.call(command, stdout=subprocess.DEVNULL) != 0:
        return np.inf
    shares = []
    for index, wanted in enumerate(peer_session(workload.model).run(None, workload.inputs)):
        result = np.load(folder / f"{index}.npy")
        if (result.dtype, result.shape) != (wanted.dtype, wanted.shape):
            return np.inf
        shares.append(np.max(np.abs(result - wanted) / (ABSOLUTE + RELATIVE * np.abs(wanted))))
    return float(np.max(shares))


def check_agreement(build: Path, work: list[Workload]) -> bool:
    print(f"| model | largest error, as a share of {ABSOLUTE:g} + {RELATIVE:g} abs(x) |\n|---|---|")
    agrees = True
    for workload in work:
        with tempfile.TemporaryDirectory() as folder:
            share = share_of_tolerance(build, workload, Path(folder))
        print(f"| {workload.name} | {share:.1%}{'' if share <= 1 else ' FAILED'} |", flush=True)
        agrees &= share <= 1
    return agrees

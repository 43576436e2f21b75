"""Whole models at batch 1: from inputs on the device until the output is complete there."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bench import Bench, Side, agree, optional_module
from device_library import log_lines, replay_note
from networks import NETWORKS, Network
from pretrained import Workload
from rows import Job, Row, Target, judge
from torch_network import compiled_model, torch_model

TARGETS = {
    "PyTorch": Target("at most", 0.5, "PyTorch eager"),
    "ONNX Runtime": Target("at most", 1.0, "ONNX Runtime"),
    "torch.compile": Target("at most", 1.0, "torch.compile with CUDA graphs"),
}


def runtime_model(runtime: Any, workload: Workload, device: str) -> Side | str:
    """ONNX Runtime with its inputs and output bound on "cuda" or "cpu"; or why it cannot be."""
    provider = f"{device.upper()}ExecutionProvider"
    if provider not in runtime.get_available_providers():
        return f"ONNX Runtime {runtime.__version__} has no {provider}"
    options = {"use_tf32": 0} if device == "cuda" else {}
    session = runtime.InferenceSession(workload.model, providers=[(provider, options)])
    if provider not in session.get_providers():
        return f"ONNX Runtime could not start its {provider}; see log.txt"
    binding = session.io_binding()
    for name, array in workload.inputs.items():
        binding.bind_ortvalue_input(name, runtime.OrtValue.ortvalue_from_numpy(array, device))
    binding.bind_output(session.get_outputs()[0].name, device)
    # A run returns once its output is complete.
    run = partial(session.run_with_iobinding, binding)
    return Side(run, lambda: None, lambda _: binding.copy_outputs_to_cpu()[0])


def measure(bench: Bench, network: Network, is_compiled: bool, name: str) -> list[Row]:
    writer = optional_module("onnx_network")
    if isinstance(writer, str):
        return [Row(name, "skipped", writer)]
    runtime = optional_module("onnxruntime") if bench.peer_device else "ONNX Runtime is left out"
    with tempfile.TemporaryDirectory() as folder:
        workload, shape = writer.write_onnx(network, bench.small, Path(folder) / "model.onnx")
        eager = bench.torch
        if not isinstance(eager, str):
            eager = torch_model(bench, network, is_compiled=False)
        if is_compiled:
            peers = {
                "torch.compile": eager if isinstance(eager, str) else compiled_model(bench, network)
            }
        else:
            peers = {"PyTorch": eager, "ONNX Runtime": runtime}
            if not isinstance(runtime, str):
                peers["ONNX Runtime"] = runtime_model(runtime, workload, str(bench.peer_device))
        sides = {"opdock": bench.our_side(bench.library.model(workload), shape)}
        sides |= {peer: side for peer, side in peers.items() if isinstance(side, Side)}

        # The reference is computed on the host, unless PyTorch on the GPU is all there is.
        oracle = eager
        if not isinstance(runtime, str):
            oracle = runtime_model(runtime, workload, "cpu")
        if isinstance(oracle, str):
            if not bench.small:
                return [Row(name, "skipped", f"nothing to check against: {oracle}; {runtime}")]
            host = Bench("reference", True, None)
            oracle = host.our_side(host.library.model(workload), shape)
        log_lines.clear()
        errors = agree(sides, oracle.read(oracle.run()), "f32")
        times = {side: 1e3 * own for side, own in bench.seconds(sides, 1).items()}
    rows = [
        judge(
            name,
            TARGETS[peer],
            "ms",
            times["opdock"],
            side if isinstance(side, str) else times[peer],
        )
        for peer, side in peers.items()
    ]
    return [replace(row, errors=errors).noting(replay_note()) for row in rows]


def model_jobs(bench: Bench, is_compiled: bool = False) -> Iterator[Job]:
    """Compiling takes long and may fail, so it is a group of its own."""
    for name, network in NETWORKS.items():
        yield (
            f"{name}{', shrunk' if bench.small else ''}, batch 1",
            partial(measure, bench, network, is_compiled),
        )

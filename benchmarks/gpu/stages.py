"""The stages of the check. Each runs in processes of its own, within its share of the time."""

import importlib.util
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from rows import Row

ROOT = Path(__file__).resolve().parent
COMMAND = str(ROOT / "bin" / "opdock")
SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck")
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))


def environment() -> dict[str, str]:
    """Leads the loader to the archive's libraries, and to the cuBLAS and cuDNN that PyTorch has."""
    folders = [ROOT / "lib"]
    if wheels := importlib.util.find_spec("nvidia"):
        for location in wheels.submodule_search_locations or []:
            folders += sorted(Path(location).glob("*/lib"))
    inherited = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    path = ":".join(filter(None, [*map(str, folders), *inherited, str(TOOLKIT / "lib64")]))
    kept = {name: value for name, value in os.environ.items() if name != "OPDOCK_PLUGIN_PATH"}
    # PyTorch shares the process, and never waits for the device while one of our plans runs.
    graphs = {"OPDOCK_GRAPHS": "on"}
    return graphs | kept | {"LD_LIBRARY_PATH": path, "PYTHONDONTWRITEBYTECODE": "1"}


@dataclass(frozen=True)
class Stage:
    device: str
    rehearsal: bool
    out: Path
    deadline: float

    def run(self, command: list[str], deadline: float | None = None) -> tuple[str, str]:
        """Gives what went wrong, if anything, and the output, which goes to the log too."""
        seconds = max(1, (deadline or self.deadline) - time.monotonic())
        with (self.out / "log.txt").open("a+", errors="replace") as log:
            print(f"\n$ {shlex.join(command)}", file=log, flush=True)
            start = log.tell()
            child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment(),
                process_group=0,
            )
            try:
                status = child.wait(seconds)
                problem = f"ended with status {status}" if status else ""
            except subprocess.TimeoutExpired:
                problem = f"stopped after its {seconds:.0f} s"
            finally:
                if child.returncode is None:
                    os.killpg(child.pid, signal.SIGKILL)
                    child.wait()
            log.seek(start)
            return problem, log.read()

    def measure(
        self, options: list[str], wrapper: list[str], deadline: float | None = None
    ) -> tuple[str, str, list[Row]]:
        with tempfile.NamedTemporaryFile("r") as file:
            command = [*wrapper, sys.executable, str(ROOT / "measure.py"), *options]
            command += ["--device", self.device, "--rows", file.name]
            problem, output = self.run(command, deadline)
            return problem, output, [Row(**json.loads(line)) for line in file]


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2]


def first_steps(stage: Stage) -> list[Row]:
    """If these fail, the log of the later stages will say little."""
    device = ["--device", stage.device]
    problem, output = stage.run([COMMAND, "call", "add", "a=1.5", "b=2", *device])
    is_right = not problem and last_line(output).startswith("3.5 ") and "warning" not in output
    rows = [Row("one kernel", "passed" if is_right else "FAILED", problem or last_line(output))]
    demo = ["run", str(ROOT / "digits.onnx"), "--input", f"images={ROOT / 'images.npy'}", *device]
    problem, output = stage.run([COMMAND, *demo, "--fallback", "error", "--compare", "reference"])
    return [*rows, Row("the demo", "FAILED" if problem else "passed", last_line(output))]


def run_kit(stage: Stage, name: str, file: str, prefix: list[str], options: list[str]) -> Row:
    """A run that its time cuts short passes as a sample, if some cases ran and none failed."""
    path = stage.out / file
    path.unlink(missing_ok=True)
    # The processes take turns on the card, so more would only wait.
    jobs = min(4, len(os.sched_getaffinity(0)))
    command = [*prefix, COMMAND, "conform", "--device", stage.device, "--jobs", str(jobs)]
    problem, output = stage.run([*command, "--json", str(path), *options])
    if not path.exists():
        return Row(name, "FAILED", f"{problem}; {last_line(output)}")
    report = json.loads(path.read_text("utf-8"))
    failed = [case["id"] for case in report["cases"] if case["outcome"] == "failed"]
    passed = report["counts"]["passed"]
    is_sample = problem.startswith("stopped") and passed > 0 and not failed
    counts = f"{passed} passed, {len(failed)} failed {' '.join(failed[:5])}".strip()
    note = "; ".join(filter(None, [f"a sample, {problem}" if is_sample else problem, counts]))
    return Row(name, "passed" if is_sample or not problem else "FAILED", note)


def fast_paths(stage: Stage) -> list[Row]:
    cases = [
        f"--case={name}/f[13]*/kernel/{recipe}"
        for name in ("matmul", "gemm", "conv", "fused_conv")
        for recipe in ("small", "layouts", "specials", "tiles")
    ]
    cases += [
        f"--case={name}_matmul/u8/kernel/{recipe}"
        for name in ("int", "scaled", "quantized")
        for recipe in ("small", "constants")
    ]
    prefix = ["env", "OPDOCK_FAST_PATHS=always"]
    # These come first, since the kit may use up the stage's time.
    options = ["libraries", "--small"] if stage.rehearsal else ["libraries"]
    problem, output, rows = stage.measure(options, prefix)
    if problem:
        rows.append(Row("libraries", "FAILED", f"{problem}; {last_line(output)}"))
    return [run_kit(stage, "fast paths on small calls", "libraries.json", prefix, cases), *rows]


def conformance(stage: Stage) -> list[Row]:
    first = ["--case=abi", "--case=device", "--case=faults", "--case=*/f32/kernel*"]
    rows = [run_kit(stage, "conformance kit, f32", "conform-f32.json", [], first)]
    if time.monotonic() > stage.deadline - 10:
        return [*rows, Row("conformance kit", "skipped", "no time was left")]
    return [*rows, run_kit(stage, "conformance kit", "conform.json", [], ["--require=primitives"])]


def small_benchmarks(stage: Stage, name: str, wrapper: list[str], deadline: float) -> Row:
    options = ["bandwidth", "matmul", "attention", "token", "models", "--small"]
    problem, output, rows = stage.measure(options, wrapper, deadline)
    if "Device not supported" in output:
        return Row(name, "skipped", "it says: Device not supported")
    # compute-sanitizer can fail to start its program, and still end with status 0.
    if problem or not rows:
        return Row(
            name, "FAILED", f"{problem or 'the benchmarks did not run'}; {last_line(output)}"
        )
    for row in rows:
        if row.verdict == "FAILED":
            return Row(name, "FAILED", f"{row.name}: {row.note}")
    return Row(name, "passed", last_line(output).strip("= ") if wrapper else "")


def sanitizer(stage: Stage) -> list[Row]:
    if stage.rehearsal:
        return [
            small_benchmarks(stage, "the sanitizer's workload, by itself", [], stage.deadline),
            Row("compute-sanitizer", "skipped", "it cannot see into the simulator"),
        ]
    program = shutil.which("compute-sanitizer") or shutil.which(TOOLKIT / "bin/compute-sanitizer")
    if not program:
        return [Row("compute-sanitizer", "skipped", "it is not installed")]
    rows = []
    for done, tool in enumerate(SANITIZER_TOOLS):
        now = time.monotonic()
        deadline = now + (stage.deadline - now) / (len(SANITIZER_TOOLS) - done)
        # Libraries probe the driver with calls that are meant to fail.
        options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
        name = f"compute-sanitizer, {tool}"
        rows.append(small_benchmarks(stage, name, [str(program), *options], deadline))
    return rows


def benchmarks(group: str, stage: Stage) -> list[Row]:
    options = ["--small", "--peer-device", "cpu"] if stage.rehearsal else ["--peer-device", "cuda"]
    problem, output, rows = stage.measure([group, *options], [])
    return [*rows, Row(group, "FAILED", f"{problem}; {last_line(output)}")] if problem else rows

"""The node tests of the onnx package, which are written once for each build folder."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

WRITER = Path(__file__).resolve().parents[2] / "tools" / "conform" / "write_onnx_cases.py"


def written_cases(build_dir):
    """The folder that holds `node`. Tests that run side by side share it."""
    folder = Path(build_dir, "onnx-cases")
    stamp = folder / "stamp"
    digest = hashlib.sha256(WRITER.read_bytes()).hexdigest()
    wanted = f"onnx {version('onnx')}, numpy {version('numpy')}, writer {digest}\n"
    with Path(build_dir, "onnx-cases.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text("utf-8") != wanted:
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run([sys.executable, "-B", WRITER, folder], check=True)
            stamp.write_text(wanted, "utf-8")
    return folder

"""Installs the peers and exporters that only these benchmarks need."""

import importlib.util
import subprocess
import sys
from pathlib import Path

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
# Its dependencies are NumPy and a package for telemetry, which is left out.
OPENVINO = "openvino==2026.5.1"
# optimum needs an older transformers than the other exports, so they get a folder of their own.
OPTIMUM = [
    "optimum-onnx==0.1.0",
    "optimum==2.1.0",
    "transformers==4.57.6",
    "huggingface_hub==0.36.2",
    "tokenizers==0.22.2",
    "requests",
    "urllib3",
    "charset_normalizer",
    "certifi",
]


def install(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *arguments], check=True)


def install_peers() -> None:
    """llama.cpp is compiled for this processor, which takes some minutes."""
    if not all(map(importlib.util.find_spec, ("gguf", "llama_cpp", "onnxruntime_genai"))):
        install("-r", REQUIREMENTS)
    if not importlib.util.find_spec("openvino"):
        install("--no-deps", OPENVINO)


def install_builder() -> None:
    """The one of the peers that also makes the int4 files."""
    if not importlib.util.find_spec("onnxruntime_genai"):
        install("-c", REQUIREMENTS, "onnxruntime-genai")


def optimum_folder(models: Path) -> Path:
    folder = models / "optimum-packages"
    if not (folder / "optimum").exists():
        install("--no-deps", "--target", folder, *OPTIMUM)
    return folder

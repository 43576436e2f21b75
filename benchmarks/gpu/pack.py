#!/usr/bin/env python3
"""Packs the GPU check: an archive that tests and times opdock on another, offline machine."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parent.parent
NAME = "opdock-gpu-check"
LARGEST_BYTES = 50_000_000
STARTER = HERE / "unpack_and_run.py"

BINARIES = (
    "bin/opdock",
    "bin/opdock-launch-time",
    "lib/opdock/opdock-reference.so",
    "lib/opdock/opdock-gpusim.so",
)
CUDA_PLUGIN = "lib/opdock/opdock-cuda.so"
# These must be the other machine's own, since its Python and its driver load them too.
SYSTEM_LIBRARIES = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so\..*")


def build(folder: Path) -> None:
    settings = {
        "OPDOCK_BUILD_TESTS": "OFF",
        "OPDOCK_BACKEND_CPU": "OFF",
        "OPDOCK_BACKEND_CUDA": "ON",
        "OPDOCK_BACKEND_GPUSIM": "ON",
        "OPDOCK_CUDA_FOR_PACKAGE": "ON",
    }
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    subprocess.run(
        ["cmake", "--preset", "default", "-B", folder, *definitions], cwd=SOURCE, check=True
    )
    jobs = str(len(os.sched_getaffinity(0)))
    subprocess.run(["cmake", "--build", folder, "--parallel", jobs, "--target", NAME], check=True)


def needed_libraries(binary: Path) -> dict[str, Path]:
    listing = subprocess.run(["ldd", binary], capture_output=True, text=True, check=True).stdout
    if missing := re.search(r"(\S+) => not found", listing):
        sys.exit(f"{binary} needs {missing[1]}, which was not found")
    found = re.findall(r"^\s*(\S+) => (.+) \(0x", listing, re.MULTILINE)
    return {name: Path(path) for name, path in found if not SYSTEM_LIBRARIES.fullmatch(name)}


def gather(built: Path, root: Path) -> None:
    binaries = {name: built / name for name in BINARIES}
    if (built / CUDA_PLUGIN).exists():
        binaries[CUDA_PLUGIN] = built / CUDA_PLUGIN
    else:
        print(f"{built} has no cuda plugin, so this archive can only rehearse", file=sys.stderr)
    for binary in list(binaries.values()):
        if not binary.exists():
            sys.exit(f"{binary} is missing; build the target {NAME} with OPDOCK_BACKEND_GPUSIM=ON")
        binaries |= {f"lib/{name}": path for name, path in needed_libraries(binary).items()}
    (root / "lib" / "opdock").mkdir(parents=True)
    (root / "bin").mkdir()
    for name, binary in binaries.items():
        shutil.copy(binary, root / name)

    not_packed = ("pack.py", "launch_counts.py", STARTER.name)
    scripts = [path for path in HERE.glob("*.py") if path.name not in not_packed]
    scripts += [HERE.parent / "opdock_library.py", HERE.parent / "pretrained.py"]
    scripts += [SOURCE / "tools" / "demo" / name for name in ("digits.onnx", "images.npy")]
    for path in [*scripts, HERE / "launch_loop.hpp", HERE / "libtorch_launch.cc"]:
        shutil.copy(path, root)
    shutil.copy(SOURCE / "docs" / "gpu-check.md", root / "README.md")


def write_archive(root: Path, archive: Path) -> None:
    if archive.suffix not in (".pyz", ".zip"):
        with tarfile.open(archive, "w:gz", compresslevel=6) as tar:
            tar.add(root, NAME)
        return
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.write(STARTER, "__main__.py")
        for path in sorted(root.rglob("*")):
            zipped.write(path, path.relative_to(root))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--built", type=Path, help="pack this build folder as it is")
    parser.add_argument(
        "--out",
        type=Path,
        help="a .pyz, which Python runs as it is, or a .tar.gz; "
        f"default: {NAME}.tar.gz in the build folder",
    )
    arguments = parser.parse_args()
    built = arguments.built or SOURCE / "build-gpu-check"
    if not arguments.built:
        try:
            build(built)
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"the build failed ({error}); `./dev test` installs what it needs")
    archive = arguments.out or built / f"{NAME}.tar.gz"
    with tempfile.TemporaryDirectory() as folder:
        gather(built, Path(folder) / NAME)
        try:
            archive.parent.mkdir(parents=True, exist_ok=True)
            write_archive(Path(folder) / NAME, archive)
        except OSError as error:
            sys.exit(f"cannot write the archive ({error}); give --out the path of a file")
    size = archive.stat().st_size
    print(f"{archive}: {size / 1e6:.1f} MB")
    if size > LARGEST_BYTES:
        sys.exit(f"that is over the limit of {LARGEST_BYTES / 1e6:.0f} MB")


if __name__ == "__main__":
    main()

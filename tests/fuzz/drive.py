"""usage: drive.py fuzz|replay NAME PROGRAM FOLDER

Writes a fuzzer's seeds and runs it. FOLDER keeps its corpus, its log and any finding.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from seeds import SEEDS

MUTATIONS = {"calls": 10_000, "onnx": 20_000}
LONGEST = {"calls": 160, "devices": 64, "inputs": 1024, "npy": 512, "translator": 1024}


def main(manner, name, program, folder):
    seeds, corpus = Path(folder, "seeds"), Path(folder, "corpus")
    shutil.rmtree(seeds, ignore_errors=True)
    seeds.mkdir(parents=True)
    for number, seed in enumerate(SEEDS[name]()):
        (seeds / str(number)).write_bytes(seed)
    # Looking for a GPU takes long, and finds nothing to fuzz.
    os.environ["OPDOCK_DISABLE"] = "cuda,hip,gpusim"
    if manner == "replay":
        return subprocess.call([program, seeds, str(MUTATIONS.get(name, 3000))], cwd=folder)

    corpus.mkdir(exist_ok=True)
    options = {
        "max_total_time": os.environ.get("OPDOCK_FUZZ_SECONDS", 900),
        "max_len": LONGEST.get(name, 4096),
        "timeout": 20,
        "malloc_limit_mb": 512,
        "rss_limit_mb": 4096,
        "print_final_stats": 1,
    }
    line = [program, *(f"-{key}={value}" for key, value in options.items()), corpus, seeds]
    log = Path(folder, "log")
    with log.open("wb") as file:
        status = subprocess.call(line, cwd=folder, stderr=file)
    text = log.read_text("utf-8", "replace")
    print(text[-8000:] if status else re.search(r"Done \d+ runs in .*", text)[0])
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

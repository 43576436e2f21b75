"""What every row needs: the choice of rows, a build, and timing in turns."""

import ctypes
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from agreement import Results, share_of_tolerance

# Longer than the idle threads of either side spin.
PAUSE_SECONDS = 0.03


class Disagreement(Exception):
    pass


@dataclass(frozen=True)
class Bench:
    build: Path
    models: Path
    pattern: str
    turns: int

    def wants(self, group: str, name: str) -> bool:
        return re.search(self.pattern, f"{group}: {name}", re.IGNORECASE) is not None

    def built(self, target: str) -> ctypes.CDLL:
        subprocess.run(
            ["cmake", "--build", self.build, "--target", target],
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return ctypes.CDLL(str(self.build.resolve() / "benchmarks" / "cpu" / f"lib{target}.so"))

    def in_turns(
        self, sides: Sequence[Callable[[], float]], runs: int = 0, pause: bool = False
    ) -> list[list[float]]:
        """The samples of each side. Taking turns lets a change in the machine's speed hit all.

        A turn is one sample; or, with `runs`, so many after one that wins the caches back.
        """
        samples: list[list[float]] = [[] for _ in sides]
        for _ in range(self.turns):
            for side, own in zip(sides, samples, strict=True):
                time.sleep(PAUSE_SECONDS if pause else 0)
                own += [side() for _ in range(1 + runs)][-max(runs, 1) :]
        return samples


def check_results(name: str, ours: Results, theirs: Results) -> str:
    """Gives the largest error, as a share of the tolerance."""
    share = share_of_tolerance(ours, theirs)
    if not share <= 1:
        raise Disagreement(f"{name}: the results differ by {share:.3g} times the tolerance")
    return f"{share:.1%}"


def keep_freed_memory() -> None:
    """Else glibc may hand a peer's large results back to the system, and fault them in anew."""
    trim_threshold, mmap_threshold = -1, -3
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 32 << 20)

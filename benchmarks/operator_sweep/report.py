"""The sweep's tables, and its targets."""

import statistics
from collections.abc import Mapping

from operator_sweep.measurement import Cost, Measurement

MOST_TIME = 1.2
MOST_MEMORY = 2.0
MOST_MEAN_TIME = 0.7
# Memory comes in huge pages of 2 MiB, so amounts under two of them are not told apart.
LEAST_BYTES = 4 << 20


def ratios(ours: Cost, theirs: Cost) -> tuple[float, float]:
    """Of time and of memory."""
    memory = max(ours.peak_bytes, LEAST_BYTES) / max(theirs.peak_bytes, LEAST_BYTES)
    return ours.seconds / theirs.seconds, memory


def held_to(ratio: float, most: float) -> str:
    return f"{ratio:.2f}{'' if ratio <= most else ', **missed**'}"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print(f"{'|---' * len(cells)}|")


def milliseconds(cost: Cost) -> str:
    return f"{cost.seconds * 1e3:.3g} ms"


def megabytes(cost: Cost) -> str:
    return f"{cost.peak_bytes / 1e6:.1f} MB"


def print_comparison(pairs: Mapping[str, tuple[Cost, Cost]]) -> bool:
    """Prints the slowest first, and tells whether the targets are met."""
    rows = sorted(((*ratios(*pair), name) for name, pair in pairs.items()), reverse=True)
    print_heading("case", "opdock", "ONNX Runtime", "ratio", "memory", "ONNX Runtime's", "ratio")
    for time, memory, name in rows:
        times = (*map(milliseconds, pairs[name]), held_to(time, MOST_TIME))
        print_row(name, *times, *map(megabytes, pairs[name]), held_to(memory, MOST_MEMORY))
    mean = statistics.geometric_mean(time for time, _, _ in rows)
    slow = sum(time > MOST_TIME for time, _, _ in rows)
    large = sum(memory > MOST_MEMORY for _, memory, _ in rows)
    print(f"\nOf {len(rows)} cases, {slow} take over {MOST_TIME}x the time", end=" ")
    print(f"and {large} over {MOST_MEMORY:g}x the memory.")
    print(f"The geometric mean of the times' ratios is {held_to(mean, MOST_MEAN_TIME)}.")
    return not slow and not large and mean <= MOST_MEAN_TIME


def print_report(measured: Mapping[str, Measurement]) -> bool:
    """Tells whether all results agree and all targets are met."""
    pairs = {name: (m.ours, m.theirs) for name, m in measured.items() if m.theirs}
    is_met = not pairs or print_comparison(pairs)
    if alone := [name for name in measured if name not in pairs]:
        print_heading("not in ONNX Runtime, and so unchecked", "opdock", "memory")
        for name in alone:
            print_row(name, milliseconds(measured[name].ours), megabytes(measured[name].ours))
    if differing := [name for name, each in measured.items() if not each.agrees]:
        print(f"\nThe results DIFFER in: {'; '.join(differing)}")
    return is_met and not differing

"""What the check finds: one row for each test and each target."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

Verdict = Literal["passed", "FAILED", "met", "missed", "skipped"]


@dataclass(frozen=True)
class Target:
    bound: Literal["at most", "at least"]
    ratio: float
    of: str

    def __str__(self) -> str:
        return f"{self.bound} {self.ratio:g} x {self.of}"


@dataclass
class Row:
    name: str
    verdict: Verdict
    note: str = ""
    target: str = ""
    unit: str = ""
    ours: float | None = None
    theirs: float | None = None
    ratio: float | None = None
    # How far each side's result lies from the reference, as a share of the reference's norm.
    errors: dict[str, float] = field(default_factory=dict)

    def noting(self, *remarks: str) -> "Row":
        return replace(self, note="; ".join(filter(None, [self.note, *remarks])))


# A name, and what measures it when given that name. One that raises costs only its own rows.
Job = tuple[str, Callable[[str], list[Row]]]


def judge(name: str, target: Target, unit: str, ours: float, theirs: float | str) -> Row:
    """`theirs` is a figure, or the reason why there is none."""
    if isinstance(theirs, str):
        return Row(name, "skipped", theirs, str(target), unit, ours)
    ratio = ours / theirs
    is_met = ratio <= target.ratio if target.bound == "at most" else ratio >= target.ratio
    return Row(name, "met" if is_met else "missed", "", str(target), unit, ours, theirs, ratio)


def table(rows: list[Row]) -> str:
    def figure(value: float | None, unit: str = "") -> str:
        return "" if value is None else f"{value:.4g} {unit}".strip()

    lines = ["| check | opdock | other | ratio | target | verdict | note |", "|---" * 7 + "|"]
    for row in rows:
        figures = [figure(row.ours, row.unit), figure(row.theirs, row.unit), figure(row.ratio)]
        note = " ".join(row.note.replace("|", "/").split())
        lines.append(f"| {' | '.join([row.name, *figures, row.target, row.verdict, note])} |")
    return "\n".join(lines)

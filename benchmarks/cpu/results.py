"""What is measured, and how it is held to its target."""

import statistics
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Figure:
    """The median of some samples, and their quartiles."""

    median: float
    low: float
    high: float

    @staticmethod
    def of(samples: list[float], scale: float = 1) -> "Figure":
        low, median, high = (
            statistics.quantiles(samples, n=4, method="inclusive") if samples[1:] else samples * 3
        )
        return Figure(median * scale, low * scale, high * scale)


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    ours: Figure
    theirs: Figure
    # For the ratio. It is the most, unless `is_least`.
    bound: float
    is_least: bool = False
    notes: dict[str, str] = field(default_factory=dict)

    @property
    def ratio(self) -> float:
        return self.ours.median / self.theirs.median

    @property
    def is_met(self) -> bool:
        return self.ratio >= self.bound if self.is_least else self.ratio <= self.bound


@dataclass(frozen=True)
class Group:
    title: str
    # The headings of the two figures.
    sides: tuple[str, str]
    rows: list[Row]
    mean_bound: float | None = None

    @property
    def mean(self) -> float:
        return statistics.geometric_mean(row.ratio for row in self.rows)

    @property
    def is_mean_met(self) -> bool:
        return self.mean_bound is None or self.mean <= self.mean_bound

    @property
    def is_met(self) -> bool:
        return self.is_mean_met and all(row.is_met for row in self.rows)

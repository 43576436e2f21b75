"""The results as tables, as JSON and as a plot."""

import json
import platform
import re
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from cpu.results import Figure, Group, Row

FORMAT_VERSION = 1


def processor() -> str:
    text = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", text)
    features = [flag for flag in ("avx2", "avx512f", "asimd", "sve") if flag in text.split()]
    return ", ".join([name[1] if name else platform.machine(), *features])


def peer_versions() -> dict[str, str]:
    return {name: version(name) for name in ("torch", "onnxruntime", "numpy")}


def digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def figure_text(figure: Figure, unit: str) -> str:
    spread = (figure.high - figure.low) / 2 / figure.median
    return f"{digits(figure.median)} {unit}" + (f" ±{spread:.0%}" if spread >= 0.005 else "")


def target_text(bound: float, is_met: bool, is_least: bool = False) -> str:
    return f"{'≥' if is_least else '≤'} {bound:.3g}{'' if is_met else ', **missed**'}"


def table(group: Group) -> str:
    def cells(row: Row) -> list[str]:
        figures = [figure_text(figure, row.unit) for figure in (row.ours, row.theirs)]
        target = target_text(row.bound, row.is_met, row.is_least)
        return [row.name, *figures, f"{row.ratio:#.3g}", target, *row.notes.values()]

    notes = group.rows[0].notes
    lines = [[group.title, *group.sides, "ratio", "target", *notes], *map(cells, group.rows)]
    if group.mean_bound is not None:
        mean = [f"{group.mean:#.3g}", target_text(group.mean_bound, group.is_mean_met)]
        lines.append(["geometric mean", "", "", *mean, *[""] * len(notes)])
    texts = [f"| {' | '.join(line)} |" for line in lines]
    return "\n".join([texts[0], "|---" * len(lines[0]) + "|", *texts[1:]])


def write_json(file: Path, setting: dict[str, object], groups: list[Group]) -> None:
    def entry(group: Group) -> dict[str, object]:
        rows = [asdict(row) | {"ratio": row.ratio, "is_met": row.is_met} for row in group.rows]
        return asdict(group) | {"rows": rows, "mean": group.mean, "is_met": group.is_met}

    document = {"version": FORMAT_VERSION, **setting, "groups": [*map(entry, groups)]}
    file.write_text(json.dumps(document, indent=1) + "\n", "utf-8")


def write_plot(file: Path, groups: list[Group]) -> None:
    """Of the groups that set opdock beside a peer."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure as Canvas

    shown = [group for group in groups if group.sides[0] == "opdock"]
    if not shown:
        return
    heights = [len(group.rows) + 0.5 for group in shown]
    canvas = Canvas((8, 0.6 + 0.19 * sum(heights) + 0.3 * len(shown)), layout="constrained")
    panels = canvas.subplots(len(shown), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for panel, group in zip(panels, shown, strict=True):
        names = [row.name for row in group.rows]
        colours = ["#4c78a8" if row.is_met else "#e45756" for row in group.rows]
        panel.barh(names, [row.ratio for row in group.rows], 0.7, color=colours)
        for place, row in enumerate(group.rows):
            would_cover_mark = 0 < row.bound - row.ratio < 0.08
            end = row.bound if would_cover_mark else row.ratio
            panel.text(end + 0.01, place, f"{row.ratio:.2f}", fontsize=8, va="center")
        panel.scatter([row.bound for row in group.rows], names, marker="|", color="black")
        panel.set_title(f"{group.title}, beside {group.sides[1]}", loc="left", fontsize=9)
        panel.set_ylim(len(names) - 0.4, -0.6)
        panel.tick_params(labelsize=8, length=0)
        panel.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel("opdock over the peer: less is better, and the marks are the targets")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "opdock"}):
        canvas.savefig(file, metadata={"Date": None, "Creator": None})

"""The results for a terminal, as JSON and as JUnit, in the forms of the conformance kit."""

import collections
import dataclasses
import json
from typing import Any
from xml.etree import ElementTree

from opdock_torch.op_db.cases import Result

_OUTCOMES = ("passed", "fallback", "failed", "skipped")


def _counts(results: list[Result]) -> dict[str, int]:
    return {outcome: sum(each.outcome == outcome for each in results) for outcome in _OUTCOMES}


def summary(results: list[Result]) -> str:
    lines = [f"{each.id}: {each.message}" for each in results if each.outcome == "failed"]
    causes = collections.Counter(cause for each in results for cause in each.causes)
    if causes:
        commonest = ", ".join(f"{cause} ({count})" for cause, count in causes.most_common(8))
        lines.append(f"commonest fallbacks: {commonest}")
    for direction in ("forward", "backward"):
        cases = [each for each in results if each.id.endswith(direction)]
        counts = ", ".join(f"{count} {outcome}" for outcome, count in _counts(cases).items())
        lines.append(f"{direction}, of {len(cases)}: {counts}")
    return "\n".join(lines)


def as_json(results: list[Result], subject: dict[str, Any]) -> str:
    cases = [
        {name: value for name, value in dataclasses.asdict(each).items() if value}
        for each in results
    ]
    counts = _counts(results)
    report = {"version": 1, "subject": subject, "succeeded": not counts["failed"], "counts": counts}
    return json.dumps(report | {"cases": cases}, indent=2) + "\n"


def as_junit(results: list[Result]) -> str:
    counts = _counts(results)
    suite = ElementTree.Element(
        "testsuite",
        name="op_db",
        tests=str(len(results)),
        failures=str(counts["failed"]),
        skipped=str(counts["skipped"] + counts["fallback"]),
    )
    for each in results:
        case = ElementTree.SubElement(suite, "testcase", classname="op_db", name=each.id)
        if each.outcome != "passed":
            message = each.message or f"the CPU ran {', '.join(each.causes)}"
            tag = "failure" if each.outcome == "failed" else "skipped"
            ElementTree.SubElement(case, tag, message=message)
    return ElementTree.tostring(suite, encoding="unicode") + "\n"

"""Leaves the reports and the list of known failures to the conformance kit, `opdock conform`."""

import argparse
import collections
import dataclasses
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import opdock

from opdock_torch.op_db.cases import Bound, Result

# Each of PyTorch's operators is made of opdock's. A case that did not end well has no route.
_ROUTES = {"passed": "decomposition", "known": "decomposition", "fallback": "host"}
_SECONDS_BETWEEN_REPORTS = 5


def _conform(options: dict[str, Any], **how: Any) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "opdock", "conform"]
    for name, values in options.items():
        for value in values if isinstance(values, list) else [values]:
            command += [f"--{name}={value}"] if value else []
    return subprocess.run(command, encoding="utf-8", check=False, **how)


def subject_of(options: argparse.Namespace) -> dict[str, Any]:
    """The kit's description of the device. A driver does not survive a fork, so none opens here."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "report.json")
        chosen = {"device": options.device, "plugin": options.plugin, "expect": options.expect}
        run = _conform(chosen | {"case": "abi/loads", "json": file}, capture_output=True)
        if run.returncode != 0:
            sys.exit((run.stderr or run.stdout).rstrip())
        subject: dict[str, Any] = json.loads(file.read_bytes())["subject"]
    if not subject["device"]:
        sys.exit(f"{subject['path']} has no device; `opdock devices` says why")
    return subject


def bounds_in(known_failures: Path | None) -> list[Bound]:
    """Those entries that bound their error. `subject_of` has had the kit check the file."""
    entries = json.loads(known_failures.read_bytes())["failures"] if known_failures else []
    return [
        Bound(each["case"].strip(), each.get("relative_error", 0), each.get("absolute_error", 0))
        for each in entries
        if "relative_error" in each or "absolute_error" in each
    ]


class Reports:
    """Those of one run, as its options ask for them."""

    def __init__(self, options: argparse.Namespace, subject: dict[str, Any], note: str) -> None:
        self._options = options
        self._subject = subject
        self._note = note
        self._files = {form: getattr(options, form) for form in ("json", "junit", "html")}
        self._results: list[Result] = []
        self._start = time.monotonic()

    def write(self, results: Iterable[Result]) -> int:
        """Rewrites the files as the results arrive, and gives the exit status."""
        due = self._write_unfinished()
        for result in results:
            self._results.append(result)
            if time.monotonic() > due:
                due = self._write_unfinished()
        return self._render(self._files, is_complete=True).returncode

    def _write_unfinished(self) -> float:
        """Gives when to do so again. A pipe or a link takes only the last report."""
        files = {
            form: file
            for form, file in self._files.items()
            if file and not file.is_symlink() and not file.is_fifo() and not file.is_char_device()
        }
        if files and (error := self._render(files, False, capture_output=True).stderr):
            sys.exit(error.rstrip())
        return time.monotonic() + _SECONDS_BETWEEN_REPORTS

    def _render(
        self, files: dict[str, Path], is_complete: bool, **how: Any
    ) -> subprocess.CompletedProcess[str]:
        notes = collections.Counter(note for each in self._results for note in each.notes)
        report = {
            "version": 1,
            "kit_version": opdock.__version__,
            "depth": "op_db",
            "seed": 0,
            "seconds": time.monotonic() - self._start,
            "subject": self._subject,
            "siblings": [],
            "device_options": [],
            "complete": is_complete,
            "level": None,
            "required": None,
            "notes": [self._note, *(f"in {n} of the cases, {note}" for note, n in notes.items())],
            "cases": [
                dataclasses.asdict(each) | {"route": _ROUTES.get(each.outcome, "none")}
                for each in sorted(self._results, key=lambda each: each.id)
            ],
        }
        chosen = {"from": "/dev/stdin", "case": self._options.case, "expect": self._options.expect}
        return _conform(chosen | files, input=json.dumps(report), **how)

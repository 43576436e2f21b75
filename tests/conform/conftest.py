"""Runs the kit, and reads its JSON report."""

import json
from dataclasses import dataclass

import pytest


@dataclass
class Run:
    stdout: str
    report: dict

    def cases(self, outcome=None):
        return {c["id"]: c for c in self.report["cases"] if outcome in (None, c["outcome"])}


@pytest.fixture(scope="session")
def plugins(build_dir):
    return build_dir / "tests" / "conform" / "plugins"


@pytest.fixture
def conform(opdock, tmp_path):
    def run(*args, cases=(), status=0, env=None):
        report = tmp_path / "report.json"
        chosen = [word for case in cases for word in ("--case", case)]
        result = opdock("conform", *args, *chosen, "--json", report, status=status, env=env)
        return Run(result.stdout, json.loads(report.read_text("utf-8")))

    return run


@pytest.fixture
def expect(tmp_path):
    """Stores a list of known failures, and gives its file."""

    def save(*failures):
        path = tmp_path / "known.json"
        path.write_text(json.dumps({"version": 1, "failures": failures}))
        return path

    return save


@pytest.fixture
def planted(conform, plugins):
    def run(bug, *cases, args=(), status=1):
        plugin = plugins / "opdock-planted.so"
        env = {"PLANTED_BUG": bug} if bug else {}
        return conform("--plugin", plugin, *args, cases=cases, status=status, env=env)

    return run


@pytest.fixture
def unruly(conform, plugins):
    def run(flaw, *cases, args=(), status=1):
        plugin = plugins / "opdock-unruly.so"
        return conform("--plugin", plugin, *args, cases=cases, status=status, env={"UNRULY": flaw})

    return run

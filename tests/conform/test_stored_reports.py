"""--from takes the results of a stored report, in place of a run."""

import json

import pytest

CASES = ["neg/f32/kernel/ones", "neg/f64/call/ones", "device/copies"]


@pytest.fixture
def stored(unruly, tmp_path):
    """Stores the report of a run with one failure, after `change` has had it."""
    report = unruly("hostile", *CASES, args=["--html", tmp_path / "first.html"]).report

    def store(change=lambda report: None):
        change(report)
        (tmp_path / "stored.json").write_text(json.dumps(report), "utf-8")
        return tmp_path / "stored.json"

    return store


def test_it_gives_the_same_reports(stored, conform, tmp_path):
    file = stored()
    again = conform("--from", file, "--html", tmp_path / "again.html", status=1)
    assert again.report == json.loads(file.read_text("utf-8"))
    assert (tmp_path / "again.html").read_bytes() == (tmp_path / "first.html").read_bytes()


def test_known_failures_and_cases_apply(stored, conform, expect):
    known = expect({"case": "neg/f32", "reason": "why"}, {"case": "device", "reason": "once"})
    run = conform("--from", stored(), "--expect", known)
    assert run.cases("known")["neg/f32/kernel/ones"]["excuse"] == "why"
    assert "'device' now passes" in run.stdout and run.report["level"] is None
    assert list(conform("--from", stored(), cases=["device"]).cases()) == ["device/copies"]


def test_an_unfinished_run_does_not_succeed(stored, conform):
    file = stored(lambda report: report.update(complete=False))
    assert "unfinished" in conform("--from", file, cases=["device"], status=1).stdout


def test_a_level_needs_every_case(stored, conform):
    def pass_all(report):
        report.update(
            level="memory", cases=[c for c in report["cases"] if c["outcome"] != "failed"]
        )

    file = stored(pass_all)
    assert conform("--from", file).report["level"] == "memory"
    assert conform("--from", file, cases=["*"]).report["level"] is None


def test_mistakes_are_named(stored, opdock):
    assert "no case" in opdock("conform", "--from", stored(), "--case", "abs", status=1).stderr
    assert "excludes" in opdock("conform", "--from", stored(), "--seed", 2, status=2).stderr
    for key, value in [("trials", "many"), ("outcome", "fine"), ("suite", "mine")]:
        file = stored(lambda report: report["cases"][0].update({key: value}))  # noqa: B023
        said = opdock("conform", "--from", file, status=1).stderr
        assert "stored.json: field 'cases[0]" in said and (key == "trials" or value in said)

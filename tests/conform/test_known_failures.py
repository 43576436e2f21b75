"""The list of known failures that --expect names."""

import json

import pytest


def test_a_known_failure_excuses_only_itself(planted, expect):
    known = expect({"case": "maximum/*/pairs", "reason": "the chip drops NaN"})
    cases = ["maximum/f32/kernel/pairs", "maximum/f32/kernel/specials"]
    run = planted("drops_nan", cases[0], args=["--expect", known], status=0)
    assert run.cases("known")[cases[0]]["excuse"] == "the chip drops NaN"
    assert list(planted("drops_nan", *cases, args=["--expect", known]).cases("failed")) == cases[1:]


@pytest.mark.parametrize(
    ("encoding", "line_end", "indent"),
    [("utf-8", "\n", 2), ("utf-8-sig", "\n", 2), ("utf-8", "\r\n", 2), ("utf-8", "\n", "\t")],
    ids=["plain", "bom", "crlf", "tabs"],
)
def test_the_way_of_saving_a_list_changes_nothing(planted, tmp_path, encoding, line_end, indent):
    case, reason = "maximum/f32/kernel/pairs", "déjà vu: 芯片 drops NaN"
    document = {"version": 1, "failures": [{"case": case, "reason": reason}]}
    known = tmp_path / "échecs connus.json"
    known.write_text(
        json.dumps(document, indent=indent, ensure_ascii=False), encoding, newline=line_end
    )
    run = planted("drops_nan", case, args=["--expect", known], status=0)
    assert run.cases("known")[case]["excuse"] == reason


def test_a_known_failure_that_passes_is_reported(planted, expect):
    known = expect({"case": "maximum/f32/kernel/pairs", "reason": "the chip drops NaN"})
    run = planted(None, "maximum/f32/kernel/pairs", args=["--expect", known], status=0)
    assert "'maximum/f32/kernel/pairs' now passes" in run.stdout


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ('{"version": 1, "failures": [{"case": "add"}]}', "reason"),
        ('{"version": 1, "failures": [{"case": "add", "reason": " "}]}', "say why"),
        ('{"version": 2, "failures": []}', "version"),
        ('{"version": 1,\n"failures": [],\n}', "known.json:3:"),
        ('{"version": 1, "failures": [\r\n{"case": "add", "reason": "x"},]}', "known.json:2:"),
        ('{"version": 1, "failures": [],\n"failures": []}', 'known.json:2: the key "failures"'),
    ],
)
def test_a_faulty_list_is_refused(opdock, tmp_path, text, hint):
    (tmp_path / "known.json").write_text(text)
    result = opdock(
        "conform", "--device", "reference", "--expect", tmp_path / "known.json", status=1
    )
    assert hint in result.stderr
    assert "known.json" in result.stderr

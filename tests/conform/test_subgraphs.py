"""The kit on a plugin that only claims regions, with and without a planted bug."""

import pytest

CAUGHT_BY = {
    "one_output": "device/subgraphs/outputs",
    "one_register": "device/subgraphs/diamonds",
    "keeps_constants": "device/subgraphs/constants",
    "cache_lacks_wiring": "device/subgraphs/variants",
    "one_region": "device/subgraphs/mixed",
    "spoils_input": "device/subgraphs/chains",
    "ignores_strides": "add/f32/call/layouts",
    "run_fails": "exp/f32/region/lengths",
}


@pytest.fixture
def regional(conform, build_dir):
    def run(bug, *cases, status=1):
        plugin = build_dir / "tests" / "mocks" / "plugins" / "opdock-regional.so"
        return conform("--plugin", plugin, cases=cases, status=status, env={"MOCK_REGIONS": bug})

    return run


@pytest.mark.parametrize("bug", CAUGHT_BY)
def test_quick_catches(regional, bug):
    assert CAUGHT_BY[bug] in regional(bug, CAUGHT_BY[bug]).cases("failed")


def test_with_no_bug_those_cases_pass(regional):
    cases = regional("", *CAUGHT_BY.values(), status=0).cases()
    assert {name: case["outcome"] != "failed" for name, case in cases.items()} == dict.fromkeys(
        CAUGHT_BY.values(), True
    )
    assert cases["exp/f32/region/lengths"]["route"] == "region"


def test_a_plugin_that_claims_nothing_does_not_pass_the_graphs(regional):
    run = regional("claim_declines", "device/subgraphs/chains", status=0)
    assert "claimed no region" in run.cases("skipped")["device/subgraphs/chains"]["message"]


@pytest.mark.parametrize(
    ("bug", "reason"), [("lists_twice", "lists 'cast' twice"), ("lacks_claim", "NULL for claim")]
)
def test_a_faulty_table_does_not_load(regional, bug, reason):
    assert reason in regional(bug).stdout

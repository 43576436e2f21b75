"""The kit's workers, and the ends of threads and processes."""

import json

import pytest


@pytest.fixture
def unruly(run, plugins, suffix, tmp_path):
    """Runs two cases, of which the flaw must fail the first alone. Gives that one."""

    def first_of_two(flaw, case, *args):
        ids = [f"neg/f32/kernel/{case}", "neg/f32/kernel/ones"]
        report, known = tmp_path / "report.json", tmp_path / "known.json"
        # A known failure is not shrunk, which would start many workers.
        known.write_text(json.dumps({"version": 1, "failures": [{"case": ids[0], "reason": flaw}]}))
        line = ["--plugin", plugins / f"opdock-unruly{suffix}", "--case", ids[0], "--case", ids[1]]
        env = {"UNRULY": flaw, "OPDOCK_DISABLE": "cpu"}
        run("conform", *line, "--jobs", 1, "--expect", known, "--json", report, *args, env=env)
        cases = {case["id"]: case for case in json.loads(report.read_text("utf-8"))["cases"]}
        assert [cases[each]["outcome"] for each in ids] == ["known", "passed"]
        return cases[ids[0]]

    return first_of_two


def test_an_abort_costs_one_case(unruly):
    assert unruly("low_rank_only", "layouts")["message"] == "the plugin crashed (Aborted)"


def test_a_read_past_the_end_costs_one_case(unruly, suffix):
    fault = "Access violation" if suffix == ".dll" else "Segmentation fault"
    assert unruly("reads_past_end", "tight")["message"] == f"the plugin crashed ({fault})"


def test_an_exit_costs_one_case(unruly):
    assert unruly("exits", "lengths")["message"] == "the plugin exited"


def test_a_hang_costs_one_case(unruly):
    assert unruly("hangs", "lengths", "--timeout", 10)["message"] == "the plugin hung for 10 s"


def test_a_leak_is_found(unruly):
    assert "leaks about" in unruly("leaks", "leaks")["message"]


def test_what_a_plugin_prints_is_a_note(run, plugins, suffix):
    line = ["--plugin", plugins / f"opdock-unruly{suffix}", "--case", "neg/f32/kernel/ones"]
    assert "printed: launching" in run("conform", *line, env={"UNRULY": "chatty"})


def test_a_worker_needs_a_parent(run):
    assert "opdock's own child processes" in run("conform-worker", status=1)


def test_a_thread_that_ends_gives_its_memory_back(run):
    first, later = map(int, run("threads", program="test-lifetimes").split())
    assert first > 0
    assert later == 0


def test_queued_work_is_finished_at_exit(run, plugins):
    lines = run("return", program="test-lifetimes", env={"OPDOCK_PLUGIN_PATH": plugins}).split()
    assert "synchronized" in lines[lines.index("leaving") :]


@pytest.mark.usefixtures("only_windows")
def test_no_driver_is_called_once_its_threads_are_gone(run, plugins):
    lines = run(
        "ExitProcess", program="test-lifetimes", env={"OPDOCK_PLUGIN_PATH": plugins}
    ).split()
    assert lines[-1] == "leaving"

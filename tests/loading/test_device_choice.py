"""From what a user writes to a device."""

import pytest


@pytest.fixture
def folder(install):
    return install("slow", "pair", "simulator", "oracle", "driverless")


@pytest.mark.parametrize(
    ("choice", "device"),
    [
        ("slow", "slow"),
        ("slow:0", "slow"),
        ("pair", "pair:0"),
        ("pair:1", "pair:1"),
        (" PAIR : 1\t", "pair:1"),
        ("simulator", "simulator"),
        ("slow,pair", "slow"),
        ("absent, driverless, pair:2, Slow, pair", "slow"),
        ("auto", "pair:1"),
        ("absent, Auto", "pair:1"),
        (None, "pair:1"),
    ],
)
def test_a_choice_gives_its_device(add_on, folder, choice, device):
    assert add_on(choice, folder) == device


@pytest.mark.parametrize(
    "choice", ["pair:", "pair:x", "pair:-1", "pair:0:0", ":1", "auto:0", "slow,", f"pair:{2**64}"]
)
def test_a_malformed_choice_is_shown_the_right_forms(add_on, folder, choice):
    assert f"'{choice}' is no device; write such as" in add_on(choice, folder, status=1)


def test_an_index_past_the_end_is_told_the_last(add_on, folder):
    assert "no such device; the last one is pair:1" in add_on("pair:2", folder, status=1)


def test_a_list_that_fails_gives_each_reason(add_on, folder):
    _, absent, driverless = add_on("absent,driverless", folder, status=1).splitlines()
    assert "absent: no such plugin" in absent
    assert "driverless: no devices: no driver" in driverless


def test_auto_takes_no_simulator_or_reference_even_as_the_last_resort(add_on, install, survey):
    folder = install("simulator", "oracle", "driverless")
    bundled = {"OPDOCK_DISABLE": ",".join(survey("").keys() - {"reference"})}
    message = add_on("auto", folder, bundled, status=1)
    for name in ["simulator", "oracle", "reference"]:
        assert f"{name}: for tests" in message
    assert "driverless: no devices" in message


def test_among_equals_auto_takes_the_first_name(add_on, install, survey):
    bundled = {"OPDOCK_DISABLE": ",".join(survey("").keys() - {"reference"})}
    assert add_on("auto", install("b", "a", "c"), bundled) == "a"


@pytest.mark.usefixtures("cpu_plugin")
def test_auto_prefers_cpu_to_a_device_of_lower_priority(add_on, install, survey):
    others = {"OPDOCK_DISABLE": ",".join(survey("").keys() - {"cpu"})}
    assert add_on("auto", install("slow"), others) == "cpu"


@pytest.mark.parametrize(
    ("variable", "choice", "device"),
    [
        (" Absent, SLOW ", None, "slow"),
        (" ", None, "pair:1"),
        ("slow", "auto", "pair:1"),
        ("absent", "pair", "pair:0"),
    ],
)
def test_the_environment_gives_only_the_default(add_on, folder, variable, choice, device):
    assert add_on(choice, folder, {"OPDOCK_DEVICE": variable}) == device


def test_a_wrong_default_names_its_variable(add_on, folder):
    message = add_on(None, folder, {"OPDOCK_DEVICE": "slwo"}, status=1)
    assert "OPDOCK_DEVICE: slwo: no such plugin; did you mean 'slow'?" in message

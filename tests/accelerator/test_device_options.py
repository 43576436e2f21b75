"""Options, free memory and times that a device measures."""

import json

import pytest

ADD = ["call", "add", "a=1.5", "b=2.5"]


def test_devices_shows_what_each_states(command):
    plugins = json.loads(command("devices", "--json").stdout)["plugins"]
    [chips] = [plugin["devices"] for plugin in plugins if plugin["name"] == "npu"]
    assert [(chip["free_bytes"], list(chip["options"])) for chip in chips] == 2 * [
        (256 << 20, ["memory", "int8"])
    ]
    assert "precision: products of 8 bits" in command("devices").stdout


@pytest.mark.parametrize(
    ("device", "option", "status", "hint"),
    [
        ("npu:0", "memory=0", 1, "from 1 to 256"),
        ("npu:0", "memry=8", 1, "'memory'"),
        ("npu:0", "memory", 2, "NAME=VALUE"),
        ("npu:0", "npu:1.memory=8", 1, "not among the devices: npu:0"),
        ("reference", "memory=8", 1, "has no options"),
    ],
)
def test_a_bad_option_names_its_cure(command, device, option, status, hint):
    result = command(*ADD, "--device", device, "--device-option", option, status=status)
    assert hint in result.stderr


@pytest.mark.parametrize(
    ("option", "route"),
    [
        ("npu:1.int8=off", "kernel"),
        ("npu:0.int8=off", "decomposition"),
        ("npu.int8=off", "decomposition"),
    ],
)
def test_an_option_reaches_only_the_devices_that_it_names(command, option, route):
    line = ["ops", "--device", "npu:0+npu:1", "--device-option", option, "--json"]
    listed = json.loads(command(*line).stdout)["operators"]
    [product] = [each for each in listed if each["name"] == "int_matmul"]
    assert product["routes"]["u8"]["route"] == route


def test_the_kit_passes_options_on(command):
    line = ["conform", "--device", "npu:0", "--case", "int_matmul/u8/kernel/small"]
    command(*line)
    assert "names no case" in command(*line, "--device-option", "int8=off", status=1).stderr


@pytest.mark.parametrize(("statement", "has_clock"), [("", True), ("1.0", False)])
def test_a_trace_has_the_times_of_the_device(command, source_dir, tmp_path, statement, has_clock):
    line = ["bench", source_dir / "tools" / "demo" / "digits.onnx", "--device", "restated:0"]
    line += ["--trace", tmp_path / "t.json", "--profile", "--json"]
    profile = json.loads(command(*line, env={"RESTATED": statement}).stdout)["profile"]
    events = json.loads((tmp_path / "t.json").read_text("utf-8"))["traceEvents"]
    queued = [each["name"] for each in events if each["cat"] == "kernel"]
    timed = [each["name"] for each in events if each["cat"] == "device"]
    assert timed == (queued if has_clock else [])
    # A kernel with two ranges still counts once.
    [products] = [line["calls"] for line in profile if line["operator"] == "matmul"]
    assert products == queued.count("matmul") > 0

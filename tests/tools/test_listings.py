"""opdock devices and opdock ops."""

import json


def routes(opdock, device, **options):
    report = json.loads(opdock("ops", "--device", device, "--json", **options).stdout)
    assert (report["version"], report["device"]) == (1, device)
    return {
        entry["name"]: {dtype: route["route"] for dtype, route in entry["routes"].items()}
        for entry in report["operators"]
    }


def test_devices_prints_a_row_for_each_device(opdock, device):
    result = opdock("devices")
    rows = [line.split()[:2] for line in result.stdout.splitlines()]
    assert rows[0] == ["device", "class"]
    assert [device, device] in rows
    assert result.stderr == ""


def test_devices_describes_a_plugin_in_json(opdock, with_plugins):
    report = json.loads(opdock("devices", "--json", env=with_plugins).stdout)
    assert report["version"] == 1
    assert {
        "name": "kernelless",
        "path": str(with_plugins["OPDOCK_PLUGIN_PATH"] / "opdock-kernelless.so"),
        "version": "1.2.3",
        "problem": None,
        "devices": [
            {
                "name": "kernelless",
                "class": "accelerator",
                "description": "the heap",
                "driver": "",
                "priority": 1,
                "host_memory": False,
                "alignment": 8,
                "max_allocation": 2**62,
                "total_memory": 0,
                "free_bytes": None,
                "pci_id": None,
                "dtypes": [],
                "precision": "",
                "options": {},
            }
        ],
    } in report["plugins"]


def test_a_bundled_backend_runs_every_declared_operator_itself(opdock, device, source_dir):
    declared = {
        entry["name"]
        for file in (source_dir / "ops" / "schemas").glob("*.json")
        for entry in json.loads(file.read_text("utf-8"))["operators"]
    }
    listed = routes(opdock, device)
    assert listed.keys() == declared
    for name, by_dtype in listed.items():
        assert by_dtype, name
        assert set(by_dtype.values()) <= {"kernel", "adapted", "decomposition", "view"}, name


def test_ops_tells_routes_apart_by_dtype(opdock, with_plugins):
    listed = routes(opdock, "skewed", env=with_plugins)
    assert (listed["relu"]["f32"], listed["relu"]["f64"]) == ("kernel", "host")
    table = opdock("ops", "--device", "skewed", env=with_plugins)
    rows = {line.split()[0]: line.split(maxsplit=2)[1:] for line in table.stdout.splitlines()}
    assert rows["operator"] == ["kind", "route on skewed"]
    assert rows["add"] == ["primitive", "host"]
    assert rows["reshape"] == ["view", "view"]
    assert "kernel (f32)" in rows["relu"][1]
    assert table.stderr == ""


def test_without_a_host_device_a_missing_kernel_is_unavailable(opdock, with_plugins):
    listed = routes(opdock, "kernelless", env=with_plugins | {"OPDOCK_DISABLE": "cpu,reference"})
    assert set(listed["add"].values()) == {"unavailable"}


def test_an_unknown_device_gets_a_suggestion_and_the_known_ones(failure, with_plugins):
    message = failure("ops", "--device", "refrence", env=with_plugins)
    assert "did you mean 'reference'?" in message
    assert "kernelless, reference, skewed" in message

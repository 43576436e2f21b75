"""The simulator as a device of the command."""

import json

import numpy as np
import pytest


def test_it_offers_both_widths_as_simulators(opdock):
    plugins = json.loads(opdock("devices", "--json").stdout)["plugins"]
    (devices,) = [plugin["devices"] for plugin in plugins if plugin["name"] == "gpusim"]
    assert [(device["name"], device["class"], device["description"]) for device in devices] == [
        ("gpusim:0", "simulator", "Simulated GPU, warp width 32"),
        ("gpusim:1", "simulator", "Simulated GPU, warp width 64"),
    ]


def test_auto_never_picks_it(opdock):
    refusal = opdock("ops", "--device", "auto", env={"OPDOCK_DISABLE": "cpu,cuda,hip"}, status=1)
    assert "auto" in refusal.stderr


def test_an_unknown_order_is_refused(opdock):
    refusal = opdock("ops", "--device", "gpusim", env={"OPDOCK_GPUSIM_ORDER": "random"}, status=1)
    assert "is 'random'; use ascending or descending" in refusal.stderr


def test_kernels_are_skipped_only_on_a_clear_request(opdock, source_dir, tmp_path):
    demo = source_dir / "tools" / "demo"
    run = ["run", demo / "digits.onnx", "--input", f"images={demo / 'images.npy'}"]
    run += ["--device", "gpusim", "--out", tmp_path]
    opdock(*run, env={"OPDOCK_GPUSIM_KERNELS": "skip"})
    assert np.isnan(np.load(tmp_path / "0.npy")).all()
    refusal = opdock(*run, env={"OPDOCK_GPUSIM_KERNELS": "off"}, status=1)
    assert "is 'off'; use run or skip" in refusal.stderr


@pytest.mark.parametrize(
    ("device", "order"), [("gpusim:0", "descending"), ("gpusim:1", "ascending")]
)
def test_the_demo_stays_on_it_and_matches_cpu(
    opdock, source_dir, build_dir, tmp_path, device, order
):
    if not any(build_dir.glob("*/opdock/opdock-cpu.*")):
        pytest.skip("the cpu backend is not built")
    demo = source_dir / "tools" / "demo"
    model = ["run", demo / "digits.onnx", "--input", f"images={demo / 'images.npy'}"]
    options = ["--device", device, "--fallback", "error", "--compare", "cpu", "--out", tmp_path]
    opdock(*model, *options, env={"OPDOCK_GPUSIM_ORDER": order})
    assert np.array_equal(np.load(tmp_path / "0.npy").argmax(1), np.load(demo / "labels.npy"))

"""The samples run, and print what they should."""

import re

import numpy as np
import pytest


@pytest.mark.parametrize("name", ["sample-choose-device-c", "sample-choose-device"])
def test_choosing_a_device(opdock, build_dir, name):
    program = build_dir / "bin" / name
    text = opdock("npu, Reference", program=program).stdout
    powers = np.exp(np.array([2.0, 5.0, 10.0]))
    shown = re.search(r"\[(.*?)\] \(f32\[3\] on reference\)", text).group(1)
    np.testing.assert_allclose([float(x) for x in shown.split(",")], powers / powers.sum(), 1e-5)
    assert "did you mean 'reference'" in opdock("referenc", program=program, status=1).stderr


def test_running_a_model(opdock, build_dir, source_dir):
    model = source_dir / "tools" / "demo" / "digits.onnx"
    text = opdock(model, "reference", program=build_dir / "bin" / "sample-run-model").stdout
    assert "images: f32[batch, 1, 8, 8]" in text
    assert "It is a 7" in text
    in_c = opdock(model, "reference", program=build_dir / "bin" / "sample-run-model-c").stdout
    assert in_c == "It is a 1.\n"


def test_the_readme_quotes_the_sample(source_dir):
    def lines(text):
        return [line.strip() for line in text.splitlines()]

    quoted = re.search(r"```cpp\n(.*?)```", (source_dir / "README.md").read_text(), re.S).group(1)
    sample = lines((source_dir / "samples" / "choose_device.cpp").read_text())
    assert [line for line in lines(quoted) if line not in sample] == []

"""Imports the named libraries one after another, and has each work on two threads, twice."""

import sys
from pathlib import Path

import numpy as np

MODEL = Path(__file__).parents[3] / "tools" / "demo" / "digits.onnx"
INPUTS = {"images": np.random.default_rng(0).random((256, 1, 8, 8), np.float32)}


def with_opdock():
    import opdock

    return opdock.load(MODEL, "cpu,reference", threads=2).run(INPUTS)[0].numpy()


def with_onnxruntime():
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    return onnxruntime.InferenceSession(MODEL, options).run(None, INPUTS)[0]


def with_torch():
    import torch

    torch.set_num_threads(2)
    assert (torch.ones(512, 512) @ torch.ones(512, 512) + 1).eq(513).all()


results = [globals()[f"with_{name}"]() for name in sys.argv[1:] * 2]
first, *others = (result for result in results if result is not None)
for other in others:
    np.testing.assert_allclose(other, first, atol=1e-5)

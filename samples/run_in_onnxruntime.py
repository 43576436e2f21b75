"""Classifies images in the stock onnxruntime package, on one of opdock's devices.

python samples/run_in_onnxruntime.py tools/demo/digits.onnx tools/demo/images.npy [DEVICE]
"""

import argparse

import numpy as np
import onnxruntime
import opdock.ort


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("images")
    parser.add_argument("device", nargs="?", default="auto")
    arguments = parser.parse_args()

    options = opdock.ort.session_options(arguments.device)
    session = onnxruntime.InferenceSession(arguments.model, options)
    odds = session.run(None, {session.get_inputs()[0].name: np.load(arguments.images)})[0]
    print(
        f"{session.get_providers()[0]} on {opdock.Device(arguments.device).name}:", odds.argmax(1)
    )


if __name__ == "__main__":
    main()

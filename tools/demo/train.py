"""Trains the demo's network, and writes digits.onnx, images.npy and labels.npy beside this file.

Needs torch, onnx and scikit-learn. README.md in this folder credits the data.
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

FOLDER = Path(__file__).parent
HELD_OUT = 360
EPOCHS = 40


def train(images: torch.Tensor, labels: torch.Tensor) -> nn.Module:
    network = nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.3),
        nn.Linear(32 * 4 * 4, 10),
    )
    optimiser = torch.optim.AdamW(network.parameters(), lr=2e-3)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(32):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimiser.step()
    return nn.Sequential(network, nn.Softmax(dim=1)).eval()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    images = torch.tensor(digits.images / 16, dtype=torch.float32).unsqueeze(1)
    labels = torch.tensor(digits.target, dtype=torch.int64)
    network = train(images[:-HELD_OUT], labels[:-HELD_OUT])

    images, labels = images[-HELD_OUT:], labels[-HELD_OUT:]
    right = int((network(images).argmax(dim=1) == labels).sum())
    print(f"{right} of {HELD_OUT} held-out digits are right")

    # The first held-out image of each digit, whatever the network makes of it.
    samples = [labels.tolist().index(digit) for digit in range(10)]
    np.save(FOLDER / "images.npy", images[samples].numpy())
    np.save(FOLDER / "labels.npy", labels[samples].numpy())
    torch.onnx.export(
        network,
        (images[:1],),
        FOLDER / "digits.onnx",
        input_names=["images"],
        output_names=["odds"],
        dynamic_axes={"images": {0: "batch"}, "odds": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    main()

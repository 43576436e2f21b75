"""Tiny networks with the layers of a ResNet and of a GPT, and a loop that trains them."""

import copy

import torch
from torch import nn
from torch.nn import functional


class ResNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 4, 3, 1, 1, bias=False),
            nn.BatchNorm2d(4),
            nn.ReLU(),
            nn.MaxPool2d(3, 2, 1),
        )
        self.block = nn.Sequential(nn.Conv2d(4, 8, 3, 2, 1, bias=False), nn.BatchNorm2d(8))
        self.shortcut = nn.Conv2d(4, 8, 1, 2)
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5))

    def forward(self, images, labels):
        x = self.stem(images)
        return functional.cross_entropy(
            self.head((self.block(x) + self.shortcut(x)).relu_()), labels
        )

    @staticmethod
    def batch():
        return torch.randn(4, 3, 10, 10), torch.randint(5, (4,))


class Gpt(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(16, 8), nn.Embedding(6, 8)
        self.norm, self.qkv = nn.LayerNorm(8), nn.Linear(8, 24, bias=False)
        self.mlp = nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 8))
        self.head = nn.Linear(8, 16, bias=False)
        self.head.weight = self.tokens.weight

    def forward(self, ids):
        x = self.tokens(ids) + self.positions(torch.arange(ids.size(1), device=ids.device))
        heads = [
            each.unflatten(2, (2, 4)).transpose(1, 2) for each in self.qkv(self.norm(x)).chunk(3, 2)
        ]
        x = x + functional.scaled_dot_product_attention(*heads, is_causal=True).transpose(
            1, 2
        ).flatten(2)
        logits = self.head(x + self.mlp(x))
        return functional.cross_entropy(logits[:, :-1].flatten(0, 1), ids[:, 1:].flatten())

    @staticmethod
    def batch():
        return (torch.randint(16, (2, 6)),)


def losses_of(network, batch, device, wrap=lambda network: network):
    """Of three steps of AdamW, on a copy of the network."""
    network = copy.deepcopy(network).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), lr=0.01)
    run, losses = wrap(network), []
    for _ in range(3):
        optimizer.zero_grad()
        loss = run(*(each.to(device) for each in batch))
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses

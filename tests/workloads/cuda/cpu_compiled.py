"""Trains a compiled model with PyTorch on the CPU. With launcher.c preloaded, each matrix product launches a kernel.

A comment names each line that a test looks for.
"""

import ctypes

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(48, 96, bias=False)
        self.down = nn.Linear(96, 57, bias=False)

    def forward(self, hidden):
        hidden = self.up(hidden)  # up
        return self.down(hidden)  # down


cuda = ctypes.CDLL("./liblauncher.so")
cuda.cuInit(0)
torch.set_num_threads(1)
model = torch.compile(Model())
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(5):
    model(torch.randn(64, 48, requires_grad=True)).square().mean().backward()
    optimizer.step()
cuda.cuStreamSynchronize(None)

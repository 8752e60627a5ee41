"""Trains a small model with PyTorch on the CPU. With launcher.c preloaded, each matrix product launches a kernel.

A comment names each line that a test looks for. The program prints its losses.
"""

import ctypes

import torch
from torch import nn

# The probe predicts the operators of most of these steps, and has to notice that the last has smaller batches.
STEPS = 60
BATCHES_PER_STEP = 2


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(nn.Sequential(nn.Linear(48, 48), nn.ReLU()) for _ in range(3))
        self.head = nn.Linear(48, 57, bias=False)

    def forward(self, hidden):
        for block in self.blocks:
            hidden = block(hidden)  # block
        return self.head(hidden)  # head


cuda = ctypes.CDLL("./liblauncher.so")
cuda.cuInit(0)
torch.manual_seed(0)
torch.set_num_threads(1)
model = Model()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(STEPS):
    rows = 32 if step == STEPS - 1 else 64
    for _ in range(BATCHES_PER_STEP):
        loss = model(torch.randn(rows, 48, requires_grad=True)).square().mean()
        loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(loss.item())
cuda.cuStreamSynchronize(None)

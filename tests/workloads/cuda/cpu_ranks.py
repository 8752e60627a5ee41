"""Trains on two ranks with gloo on the CPU, of which the second is slow to get its input. Run it with torchrun.

With launcher.c preloaded, each matrix product launches a kernel. A comment names each line that a test looks for.
"""

import ctypes
import time

import torch
import torch.distributed


def get_batch():
    time.sleep(0.05 * torch.distributed.get_rank())  # input
    return torch.randn(64, 48)


cuda = ctypes.CDLL("./liblauncher.so")
cuda.cuInit(0)
torch.distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(48, 48))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(12):
    loss = model(get_batch()).square().mean()
    loss.backward()  # backward
    cuda.launch(b"update")
    optimizer.step()
cuda.cuStreamSynchronize(None)
torch.distributed.destroy_process_group()

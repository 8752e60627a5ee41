"""A PyTorch loop whose steps can be told apart in a capture.

Step N is the NVTX range "step N". It holds the range "work N", in which 1 + N % 3 matrix products run, and the range
"backward", whose kernels an autograd thread launches. The CPU waits only after every eighth step, so it runs ahead.

Usage: steps.py COUNT. It ends early once there is a file called image.end.
"""

import sys
from pathlib import Path

import torch
from torch.cuda import nvtx

SIZE = 2048
STEPS_PER_WAIT = 8

inputs = torch.randn(SIZE, SIZE, device="cuda")
weights = torch.randn(SIZE, SIZE, device="cuda", requires_grad=True)

for step in range(int(sys.argv[1])):
    if Path("image.end").exists():
        break
    with nvtx.range(f"step {step}"):
        with nvtx.range(f"work {step}"):
            outputs = inputs
            for _ in range(1 + step % 3):
                outputs = outputs @ weights
        with nvtx.range("backward"):
            outputs.sum().backward()
        weights.grad = None
        if step % STEPS_PER_WAIT == STEPS_PER_WAIT - 1:
            torch.cuda.synchronize()
torch.cuda.synchronize()

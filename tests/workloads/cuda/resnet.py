"""Trains ResNet-18 on random data, and prints its step times as JSON.

Usage: resnet.py STEPS [--profile]. With --profile, torch.profiler runs and its kernels are printed too.
"""

import json
import sys
import time

import torch
import torchvision
from torch.cuda import nvtx
from torch.profiler import ProfilerActivity, profile

torch.manual_seed(0)
model = torchvision.models.resnet18().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
images, labels = torch.randn(32, 3, 224, 224).cuda(), torch.randint(1000, (32,)).cuda()


def step():
    start = time.perf_counter()
    with nvtx.range("step"):
        with nvtx.range("Forward"):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        with nvtx.range("Backward"):
            loss.backward()
        with nvtx.range("Optimizer"):
            optimizer.step()
            optimizer.zero_grad()
        torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1000


steps, warm_up, kernels = int(sys.argv[1]), 5, {}
for _ in range(warm_up):
    step()
if "--profile" in sys.argv:
    # Without CPU activities the profiler is at its cheapest.
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        step_ms = [step() for _ in range(steps)]
    for event in profiler.events():
        if event.device_type == torch.autograd.DeviceType.CUDA and not event.name.startswith(("Memcpy", "Memset")):
            kernels.setdefault(event.name, []).append(event.device_time * 1000)
else:
    step_ms = [step() for _ in range(steps)]
print(json.dumps({"warm_up": warm_up, "step_ms": step_ms, "kernel_ns": kernels}))

"""PyTorch and JAX programs whose work is easy to lose. Each prints what it saw itself, as JSON.

Usage: frameworks.py profiler | schedule | jax | worker | pool | item
"""

import json
import multiprocessing
import sys
import tempfile
import time
from pathlib import Path


def add(count, waits_often=False):
    """Launches `count` kernels that add, and waits for them."""
    import torch

    value = torch.empty(1, device="cuda")
    for _ in range(count):
        value.add_(1)
        if waits_often:
            value.item()
    torch.cuda.synchronize()


def kernels_seen(profiler):
    """The number of adding kernels, and of those that ran within 0.1 s after the operator that launched them."""
    events = profiler.events()
    kernels = [event for event in events if event.device_type.name == "CUDA" and "CUDAFunctorOnSelf_add" in event.name]
    operators = [event for event in events if event.name == "aten::add_" and len(event.kernels) == 1]
    delays_us = [kernel.time_range.start - call.time_range.start for kernel, call in zip(kernels, operators, strict=False)]
    return [len(kernels), sum(-20 < delay_us < 100_000 for delay_us in delays_us)]


def profiler():
    """Of 600 kernels, the profiler sees 200 and then 100. It starts before the program's first use of CUDA."""
    from torch.profiler import profile

    seen = []
    for count in [200, 100]:
        with profile() as session:
            add(count)
        seen.append(kernels_seen(session))
        add(150)
    return seen


def schedule():
    """Of ten steps of 60 kernels, the profiler sees two, twice."""
    import torch.profiler

    seen = []
    steps = torch.profiler.schedule(wait=1, warmup=1, active=2, repeat=2)
    with torch.profiler.profile(schedule=steps, on_trace_ready=lambda done: seen.append(kernels_seen(done))) as session:
        for _ in range(10):
            add(60)
            session.step()
    return seen


def jax():
    """Of 600 kernels, the profiler sees 200 and then 100."""
    import jax

    step = jax.jit(lambda value: value + 1)
    value = jax.device_put([0.0] * 4)[0]

    def run(count):
        jax.block_until_ready([step(value) for _ in range(count)])

    seen = []
    for count in [200, 100]:
        run(100)
        with tempfile.TemporaryDirectory() as folder:
            with jax.profiler.trace(folder):
                run(count)
            data = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
            lines = [line for plane in data.planes if "GPU" in plane.name for line in plane.lines]
            events = [event for line in lines if "Stream" in line.name for event in line.events]
            seen.append(sum("add" in event.name for event in events))
    run(100)
    return seen


def worker():
    """A forked worker runs 1,000 kernels, and ends by os._exit. The parent has made an NVTX call before."""
    import torch

    with torch.cuda.nvtx.range("Loading"):
        process = multiprocessing.get_context("fork").Process(target=add, args=[1000])
    process.start()
    process.join()
    return process.exitcode


def pool():
    """A pool's worker waits for each of 1,000 kernels, and is then terminated."""
    with multiprocessing.get_context("fork").Pool(1) as workers:
        return workers.apply(add, [1000, True])


def item():
    """The microseconds that a kernel and an .item() take, in each of ten rounds."""
    add(1)
    rounds = []
    for _ in range(10):
        start = time.perf_counter()
        add(3000, waits_often=True)
        rounds.append((time.perf_counter() - start) / 3000 * 1e6)
    return rounds


PROGRAMS = {program.__name__: program for program in [profiler, schedule, jax, worker, pool, item]}
print(json.dumps(PROGRAMS[sys.argv[1]]()))

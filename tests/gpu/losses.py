"""No CUDA work is lost: beside the program's own profiler, in forked workers, and when a process is killed."""

import importlib.util
import json
import signal
import sys
from pathlib import Path
from typing import NamedTuple

from device import CUDA_SOURCES, need_from_doctor
from harness import attempt, check, need, need_programs, notices, report, run

CAPTURE = "losses.ergs"
FRAMEWORKS = [sys.executable, str(CUDA_SOURCES / "frameworks.py")]


class Recording(NamedTuple):
    status: int
    output: str
    errors: str
    kernels: list
    lost: int

    def __str__(self):
        problem = self.errors.strip()[-200:] if self.status else ""
        return f"{len(self.kernels)} kernels, {self.lost} counted as lost; it printed {self.output!r} {problem}"


def record_strictly(*command, name="", **variables):
    """Records with `--strict`. The result lists the kernels that have a time, and whose name contains `name`."""
    Path(CAPTURE).unlink(missing_ok=True)
    done = attempt("ergscope", "record", "--strict", "-o", CAPTURE, "--", *command, **variables)
    kernels = []
    lost = 0
    if Path(CAPTURE).exists():
        ergs = report(CAPTURE, "ergs")
        kernels = [erg for erg in ergs if erg["kind"] == "kernel" and name in erg["name"] and erg["duration_ns"]]
        lost = sum(notice["count"] for notice in notices(CAPTURE) if notice["code"] == "dropped")
    return Recording(done.returncode, done.stdout.strip(), done.stderr, kernels, lost)


def check_whole(what, recording, kernels, output):
    holds = (recording.status, len(recording.kernels), recording.output) == (0, kernels, output)
    check(holds, f"{what}: {recording}")


def test_driver_programs():
    need_from_doctor("NVIDIA", "CUPTI")
    need_programs("nvcc")
    run("nvcc", CUDA_SOURCES / "losses.c", "-o", "losses", "-cudart", "none", "-lcuda", "-lcupti", "-ldl")

    for waits, ending, status in [
        ("rarely", "_exit", 7),
        ("rarely", "SIGKILL", -signal.SIGKILL),
        ("often", "exit", 7),
        ("often", "_exit", 7),
        ("often", "SIGTERM", -signal.SIGTERM),
    ]:
        recording = record_strictly("./losses", "worker", waits, ending)
        check_whole(f"a worker that waits {waits} and ends by {ending}", recording, 1000, str(status))

    recording = record_strictly("./losses", "worker", "often", "SIGKILL")
    is_counted = len(recording.kernels) + recording.lost == 1000 and (recording.status == 2) == (recording.lost > 0)
    check(is_counted, f"a worker that waits often and ends by SIGKILL: {recording}")

    recording = record_strictly("./losses", "range-before-fork")
    check([erg["pass"] for erg in recording.kernels] == ["Worker"] * 100, f"a range before a fork: {recording}")

    kernels = record_strictly("./losses", "domains").kernels
    passes = [erg["pass"] for erg in kernels]
    frames = report(CAPTURE, "frames") if kernels else []
    queues = {erg["queue"] for erg in kernels}
    holds = passes == ["step", "step/solver:iteration", "solver:iteration"] * 3 and len(frames) == 3
    check(holds and queues == {"Physics"}, f"domains: {len(frames)} frames on {queues}, passes {passes[:3]}")

    bare = run("./losses", "profiler").strip()
    check_whole("a profiler written in C", record_strictly("./losses", "profiler"), 600, bare)
    recording = record_strictly("./losses", "profiler-first")
    holds = recording.status == 2 and recording.output == run("./losses", "profiler-first").strip()
    check(holds and "own profiler" in recording.errors, f"a profiler that starts before CUDA: {recording}")


def test_pytorch_programs():
    need_from_doctor("NVIDIA", "CUPTI")
    need("PyTorch", importlib.util.find_spec("torch"))
    name = "CUDAFunctorOnSelf_add"
    for teardown in ["0", "1"]:
        recording = record_strictly(*FRAMEWORKS, "profiler", name=name, TEARDOWN_CUPTI=teardown)
        check_whole(f"torch.profiler, TEARDOWN_CUPTI={teardown}", recording, 600, json.dumps([[200, 200], [100, 100]]))
    for mode, kernels, output in [("schedule", 600, [[120, 120]] * 2), ("worker", 1000, 0), ("pool", 1000, None)]:
        check_whole(f"PyTorch's {mode}", record_strictly(*FRAMEWORKS, mode, name=name), kernels, json.dumps(output))


def test_jax_profiler():
    need_from_doctor("NVIDIA", "CUPTI")
    need("JAX", importlib.util.find_spec("jax"))
    recording = record_strictly(*FRAMEWORKS, "jax", name="add", XLA_PYTHON_CLIENT_PREALLOCATE="false")
    check_whole("JAX's profiler", recording, 600, json.dumps([200, 100]))

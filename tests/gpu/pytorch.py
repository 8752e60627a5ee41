"""A ResNet-18 training step, beside torch.profiler."""

import importlib.util
import json
import re
import sys
from collections import Counter
from statistics import median

from device import CUDA_SOURCES, need_from_doctor, stalls
from harness import check, need, notices, record, report, run

STEPS = 100
ROUNDS = 2
TRAIN = [sys.executable, str(CUDA_SOURCES / "resnet.py")]


def function(name):
    """Versions of a demangler spell template arguments differently, so a kernel is known by its function and its launches."""
    return re.split("[<(]", name.removeprefix("void ").replace("(anonymous namespace)", "anonymous"))[0]


def need_pytorch():
    need_from_doctor("NVIDIA", "CUPTI")
    need("PyTorch with torchvision", importlib.util.find_spec("torchvision"))


def kernel_times_ns(capture, first_frame):
    """The duration of each launch, by its kernel's name as PyTorch spells it."""
    # PyTorch uses the GNU demangler, which gives up on very long names.
    shaders = report(capture, "shaders")
    demangled = run("c++filt", *(shader["entry_point"] for shader in shaders)).splitlines()
    names = {shader["id"]: name for shader, name in zip(shaders, demangled, strict=True)}
    times_ns = {}
    for erg in report(capture, f"ergs --frames {first_frame}.."):
        if erg["kind"] == "kernel":
            times_ns.setdefault(names[erg["shaders"][0]], []).append(erg["duration_ns"])
    return times_ns


def check_same_launches(ours, theirs):
    our_kernels = Counter((function(name), len(times)) for name, times in ours.items())
    their_kernels = Counter((function(name), len(times)) for name, times in theirs.items())
    differing = (our_kernels - their_kernels) + (their_kernels - our_kernels)
    launches = [sum(map(len, side.values())) // STEPS for side in (ours, theirs)]
    figures = f"kernels {[len(ours), len(theirs)]}, {len(ours.keys() & theirs.keys())} spelt alike"
    check(not differing, f"{figures}; launches a step {launches}; differing: {list(differing)}")


def kernel_ms_per_step(times_ns):
    return sum(map(sum, times_ns.values())) / STEPS / 1e6


def test_a_step_costs_less_and_measures_the_same_as_with_torch_profiler():
    need_pytorch()
    step_ms = {"bare": [], "torch.profiler": [], "Ergscope": []}
    for _ in range(ROUNDS):
        step_ms["bare"] += json.loads(run(*TRAIN, str(STEPS)))["step_ms"]
        profiled = json.loads(run(*TRAIN, str(STEPS), "--profile"))
        step_ms["torch.profiler"] += profiled["step_ms"]
        step_ms["Ergscope"] += json.loads(record("resnet.ergs", "", *TRAIN, str(STEPS)))["step_ms"]
    medians = {tool: round(median(times), 2) for tool, times in step_ms.items()}
    check(medians["Ergscope"] <= medians["torch.profiler"], f"median step in ms: {medians}")

    ours = kernel_times_ns("resnet.ergs", profiled["warm_up"])
    theirs = profiled["kernel_ns"]
    check_same_launches(ours, theirs)

    our_ms = kernel_ms_per_step(ours)
    their_ms = kernel_ms_per_step(theirs)
    # A GPU whose clock wanders fails this, and the range of the steps shows it.
    frames = report("resnet.ergs", f"frames --frames {profiled['warm_up']}..")
    steps_ms = [frame["gpu_time_ns"] / 1e6 for frame in frames]
    figures = f"kernel time a step: {our_ms:.3f} ms, torch.profiler {their_ms:.3f} ms"
    check(abs(our_ms / their_ms - 1) <= 0.03, f"{figures}; steps from {min(steps_ms):.2f} to {max(steps_ms):.2f} ms")


def test_a_step_has_counters_and_stalls():
    need_pytorch()
    record("pytorch-step.ergs", "--counters --one-counter-set", *TRAIN, "5")
    values = {row["name"]: row["value"] for row in report("pytorch-step.ergs", "counters --frames 5..")}
    check((values.get("sm_throughput") or 0) > 1, f"with --counters: SM throughput {values.get('sm_throughput')}")

    record("pytorch-stalls.ergs", "--stalls", *TRAIN, "0")
    codes = {notice["code"] for notice in notices("pytorch-stalls.ergs")}
    check(len(stalls("pytorch-stalls.ergs")) > 20, f"with --stalls: notices {codes}")

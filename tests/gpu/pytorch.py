"""A ResNet-18 training step, beside torch.profiler."""

import importlib.util
import json
import re
import sys
from collections import Counter
from statistics import median

from common import SOURCES, check, needs, notices, record, report, run, skip, stalls

STEPS, ROUNDS = 100, 2
TRAIN = [sys.executable, str(SOURCES / "resnet.py")]


def function(name):
    """Versions of a demangler spell template arguments differently, so a kernel is known by its function and its launches."""
    return re.split("[<(]", name.removeprefix("void ").replace("(anonymous namespace)", "anonymous"))[0]


needs("NVIDIA", "CUPTI")
if not importlib.util.find_spec("torchvision"):
    skip("it needs PyTorch and torchvision")
step_ms = {"bare": [], "torch.profiler": [], "Ergscope": []}
for _ in range(ROUNDS):
    step_ms["bare"] += json.loads(run(*TRAIN, str(STEPS)))["step_ms"]
    theirs = json.loads(run(*TRAIN, str(STEPS), "--profile"))
    step_ms["torch.profiler"] += theirs["step_ms"]
    step_ms["Ergscope"] += json.loads(record("resnet.ergs", "", *TRAIN, str(STEPS)))["step_ms"]
medians = {tool: round(median(times), 2) for tool, times in step_ms.items()}
check(medians["Ergscope"] <= medians["torch.profiler"], f"median step in ms: {medians}")

# PyTorch uses the GNU demangler, which gives up on very long names.
shaders = report("resnet.ergs", "shaders")
spelt = run("c++filt", *(shader["entry_point"] for shader in shaders)).splitlines()
names = {shader["id"]: name for shader, name in zip(shaders, spelt, strict=True)}
ours = {}
for erg in report("resnet.ergs", f"ergs --frames {theirs['warm_up']}.."):
    if erg["kind"] == "kernel":
        ours.setdefault(names[erg["shaders"][0]], []).append(erg["duration_ns"])
sides = [ours, theirs["kernel_ns"]]
kernels = [Counter((function(name), len(times)) for name, times in side.items()) for side in sides]
launches = [sum(map(len, side.values())) // STEPS for side in sides]
alike, differing = len(ours.keys() & theirs["kernel_ns"].keys()), (kernels[0] - kernels[1]) + (kernels[1] - kernels[0])
text = f"kernels {[len(side) for side in sides]}, {alike} spelt alike; launches a step {launches}"
check(not differing, f"{text}; differing: {list(differing)}")
own_ms, their_ms = (sum(map(sum, side.values())) / STEPS / 1e6 for side in sides)
# A GPU whose clock wanders fails this, and the range of the steps shows it.
steps_ms = [frame["gpu_time_ns"] / 1e6 for frame in report("resnet.ergs", f"frames --frames {theirs['warm_up']}..")]
text = f"kernel time a step: {own_ms:.3f} ms, torch.profiler {their_ms:.3f} ms"
check(abs(own_ms / their_ms - 1) <= 0.03, f"{text}; steps from {min(steps_ms):.2f} to {max(steps_ms):.2f} ms")

record("pytorch-step.ergs", "--counters --one-counter-set", *TRAIN, "5")
values = {row["name"]: row["value"] for row in report("pytorch-step.ergs", "counters --frames 5..")}
check((values.get("sm_throughput") or 0) > 1, f"with --counters: SM throughput {values.get('sm_throughput')}")
record("pytorch-stalls.ergs", "--stalls", *TRAIN, "0")
codes = {notice["code"] for notice in notices("pytorch-stalls.ergs")}
check(len(stalls("pytorch-stalls.ergs")) > 20, f"with --stalls: notices {codes}")

"""Experiments name known bottlenecks, an edit halves a time, and the graphs have counters."""

import atexit
import json
import os
import subprocess
import time
import urllib.request
from pathlib import Path
from statistics import median

from common import check, opengl_workloads, record, report, skip, workload

# Enough for ten rounds. Each program ends by itself, so that none is killed in the middle of a draw.
FRAMES = 450
BOUNDS = ["pixels", "geometry", "textures", "cpu"]


class Running:
    def __init__(self, command, flags=""):
        Path("image.end").unlink(missing_ok=True)
        line = f"ergscope record --live --port 0 --no-open -o live.ergs {flags} -- {command}"
        self.process = subprocess.Popen(line.split(), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        atexit.register(Path("image.end").resolve().touch)
        self.base, self.token = self.process.stdout.readline().strip().split("/live#")
        while not self.get("viewer/live?after_ms=0")["points"]:
            pass

    def get(self, route, body=None):
        headers = {"authorization": f"Bearer {self.token}", "x-ergscope": "1", "content-type": "application/json"}
        request = urllib.request.Request(f"{self.base}/api/{route}", body and json.dumps(body).encode(), headers)
        return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))

    def ask(self, request):
        return self.get("viewer/live", request)

    def image(self):
        for _ in range(2):
            Path("image").unlink(missing_ok=True)
            time.sleep(0.3)
        return Path("image").read_bytes()

    def end(self):
        Path("image.end").touch()
        return self.process.communicate()[0]


def bottleneck(api, bound, command, timing):
    capture = f"{api}-{bound}-{timing}.ergs"
    record(capture, f"--experiment all --strict --timing {timing}", *command.split())
    verdict = report(capture, "summary")["experiment"]
    rows = [row for row in report(capture, "experiment") if row["measure"] == "gpu_time"]
    changes = ", ".join(f"{row['experiment']} {row['change_percent']:+.1f}%" for row in rows if row["change_percent"] is not None)
    times = f"{rows[0]['base_ns'] / 1e3:.0f} of {report(capture, 'experiment')[0]['base_ns'] / 1e3:.0f} us"
    check(verdict["bound"] == bound, f"{api}, {bound}, {timing}: {times}; {changes}: {verdict['bound']}")


def edit(api, command, whole, half, broken):
    running = Running(command, "--counters")
    time.sleep(1)
    file = running.ask({"capture": {"frames": 5}})["saved"]["file"]
    shader = next(it for it in report(file, "shaders") if it["name"] == "heavy.frag")
    draft, original = running.ask({"open": {"hash": shader["hash"], "form": "source"}})["draft"], running.image()
    time.sleep(1)
    running.ask({"apply": draft | {"text": draft["text"].replace(whole, half)}})
    effect, changed = running.ask("measure")["comparison"]["erg_time"], running.image()
    ratio = effect["after_ns"] / effect["before_ns"]
    is_half = abs(ratio / 0.5 - 1) < 0.05 and effect["is_certain"]
    check(is_half and changed != original, f"{api}: half the loop takes {ratio:.3f} of the time, {effect['interval_percent']}")
    errors = running.ask({"apply": draft | {"text": draft["text"].replace(whole, broken)}})["errors"]
    line = draft["text"].split(whole)[0].count("\n") + 1
    check(errors[0]["line"] == line and running.image() == changed, f"{api}: a mistake in line {line}: {errors}")
    running.ask({"revert": {"hash": draft["hash"]}})
    check(running.image() == original, f"{api}: the first image is back")
    statuses = [running.get("viewer/live") for _ in range(40) if not time.sleep(0.037)]
    ages_ms = [it["now_ms"] - it["points"][-1]["at_ms"] for it in statuses]
    counters = sorted({name for point in statuses[-1]["points"] for name, _ in point["counters"]})
    print(f"{api}: the last point is {median(ages_ms)} ms old, {max(ages_ms)} at most; counters: {counters}")
    running.end()


if workload("case no-work")["software"]:
    skip("no hardware device for Vulkan")
opengl = opengl_workloads()
for name in BOUNDS:
    os.environ["BOUND_BY"] = name
    for mode in ["erg", "pass"]:
        bottleneck("Vulkan", name, f"ergscope-workloads bound {name} --frames {FRAMES}", mode)
        bottleneck("OpenGL", name, f"{opengl} bound 1024 {FRAMES} 400", mode)
os.environ["BOUND_BY"] = "pixels"
vulkan = "ergscope-workloads bound pixels --frames 0 --image image"
edit("Vulkan", vulkan, "int(quad.iterations),", "int(quad.iterations) / 2,", "int(quad.iterations) /,")
edit("OpenGL", f"{opengl} bound 1024 0 400", "min(iterations,", "min(iterations / 2,", "min(iterations /,")

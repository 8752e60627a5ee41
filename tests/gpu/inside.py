"""Snapshots, tests of a pixel and the ray-tracing inspector, on scenes with known answers."""

import json
import subprocess
import urllib.request
from pathlib import Path
from statistics import median

from common import check, notices, opengl_workloads, record, report, run, skip, workload

# At the third eighth of the bands.
OUTCOMES = ["passed", "failed_depth", "passed", "discarded", "failed_stencil"]
KNOWN = {"Glow": [[2, 4, 6, 1], [5, 2, 3, 1]], "Depth": [[0.5]], "Depth, stencil": [[1]]}


def check_bands(api):
    targets = {it["name"]: it for it in report("bands.ergs", "targets")}
    found = {}
    for name in KNOWN:
        history = report("bands.ergs", f"pixel --target {targets[name]['id']} --pixel 22,70")
        found[name] = [it["after"] for it in history if it["shaders"]]
    is_whole = all(it["code"] != "missing_snapshots" for it in notices("bands.ergs"))
    sizes = {(it["width"], it["height"]) for it in targets.values()}
    check(found == KNOWN and is_whole and sizes == {(72, 72)}, f"{api}: histories {found}")


def check_live(api, *command):
    Path("image.end").unlink(missing_ok=True)
    live = ["ergscope", "record", "--live", "--snapshots", "--port", "0", "--no-open", "--", *command]
    with subprocess.Popen(live, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as running:
        try:
            base, token = running.stdout.readline().strip().split("/live#")
            headers = {"Authorization": f"Bearer {token}", "x-ergscope": "1", "Content-Type": "application/json"}
            body = json.dumps({"snapshots": {"pixel": [22, 30]}}).encode()
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            saved = json.load(opener.open(urllib.request.Request(f"{base}/api/viewer/live", body, headers)))["saved"]
        finally:
            Path("image.end").touch()
            running.stdout.read()
    outcomes = [it["outcome"] for it in report(saved["file"], "pixel --target 0 --pixel 22,30") if it["outcome"]]
    check(outcomes == OUTCOMES, f"{api}: the draws at a pixel {outcomes}")


if workload("case no-work")["software"]:
    skip("no hardware Vulkan device")
for timing in ["pass", "erg", "isolated"]:
    workload("case bands --size 72 --frames 10", "bands.ergs", f"--snapshots --frames 6..10 --timing {timing}")
    check_bands(f"Vulkan, {timing}")
for name in ["demo --size 1024", "case msaa", "case msaa2", "case hitch --prerecorded"]:
    args = f"{name} --frames 8 --image image.ppm"
    workload(args)
    image = Path("image.ppm").read_bytes()
    workload(args, "snapshots.ergs", "--snapshots --frames 7")
    targets, frame = report("snapshots.ergs", "targets"), report("snapshots.ergs", "frames")[0]
    megabytes = [size / 1e6 for size in (sum(it["bytes"] for it in targets), Path("snapshots.ergs").stat().st_size)]
    figures = f"{megabytes[0]:.1f} MB of tiles, {megabytes[1]:.1f} MB stored, {frame['duration_ns'] / 1e6:.0f} ms"
    check(Path("image.ppm").read_bytes() == image, f"{name}: the same image; {len(targets)} targets, {figures}")
for flag in [[], ["--dynamic-tests"]]:
    check_live("Vulkan", "ergscope-workloads", *"case bands --size 72 --frames 0 --image image".split(), *flag)

if "lacks" not in workload("case girders"):
    for flags, overlap, live_bytes in [("--careless", 96 / 169.5, 136), ("--split", 6 / 106.5, 8)]:
        workload(f"case girders {flags} --frames 4", "rays.ergs", "--structures")
        rows = sorted(report("rays.ergs", "structures"), key=lambda it: it["id"])
        counts = [(it["primitives"], it["flags"]) for it in rows]
        girder = [(7, ["prefer_fast_build"]), (66, ["allow_update"])]
        pieces = [(1, ["prefer_fast_trace"]), (72, ["allow_update"])]
        known = [(4, ["allow_compaction", "prefer_fast_trace"]), *(pieces if flags == "--split" else girder)]
        found = (rows[2]["overlap_percent"], report("rays.ergs", "traces")[0]["live_bytes"])
        holds = counts == known and abs(found[0] - 100 * overlap) < 1e-6 and found[1] == live_bytes
        check(holds, f"girders {flags}: {counts}, overlap {found[0]:.1f}%, {found[1]} live bytes")
    for name in ["whole", "split"]:
        args = f"case girders --girders 32 --size 1024 --frames 60 {'--split' * (name == 'split')}"
        workload(args, f"{name}.ergs", "--structures")
        trace_us = median(it["gpu_time_ns"] for it in report(f"{name}.ergs", "ergs") if it["kind"] == "rays") / 1e3
        print(f"32 girders, {name}: {trace_us:.0f} us a launch")
    print(run("ergscope", "diff", "whole.ergs", "split.ergs"))
    workload("case girders --girders 32 --size 1024 --frames 400", "threads.ergs", "--counters")
    print("active threads per warp:", report("threads.ergs", "traces")[0]["active_threads_per_warp"])

program = opengl_workloads()
seen = json.loads(record("bands.ergs", "--snapshots", program, "bands", "72", "4"))
check(seen["driver_errors"] == seen["other_images"] == 0, "OpenGL: no error, and no other image")
check_bands("OpenGL")
check_live("OpenGL", program, "bands", "72", "0")

"""Snapshots, tests of a pixel and the ray-tracing inspector, on scenes with known answers."""

import json
from pathlib import Path
from statistics import median

from device import need_opengl, need_vulkan, workload
from harness import TIMINGS, check, live_session, need, notices, record, report, run

# For a pixel in the third eighth of the workload `bands`: the outcome of each draw, and the values in each target.
OUTCOMES = ["passed", "failed_depth", "passed", "discarded", "failed_stencil"]
HISTORIES = {"Glow": [[2, 4, 6, 1], [5, 2, 3, 1]], "Depth": [[0.5]], "Depth, stencil": [[1]]}


def check_bands(api):
    targets = {target["name"]: target for target in report("bands.ergs", "targets")}
    found = {}
    for name in HISTORIES:
        history = report("bands.ergs", f"pixel --target {targets[name]['id']} --pixel 22,70")
        found[name] = [change["after"] for change in history if change["shaders"]]
    is_whole = all(notice["code"] != "missing_snapshots" for notice in notices("bands.ergs"))
    sizes = {(target["width"], target["height"]) for target in targets.values()}
    check(found == HISTORIES and is_whole and sizes == {(72, 72)}, f"{api}: histories {found}")


def check_tested_pixel(api, *command):
    with live_session("--snapshots", *command) as session:
        capture = session.request({"snapshots": {"pixel": [22, 30]}})["saved"]["file"]
    history = report(capture, "pixel --target 0 --pixel 22,30")
    outcomes = [change["outcome"] for change in history if change["outcome"]]
    check(outcomes == OUTCOMES, f"{api}: the draws at a pixel {outcomes}")


def test_vulkan_histories():
    need_vulkan()
    for timing in TIMINGS:
        workload("case bands --size 72 --frames 10", "bands.ergs", f"--snapshots --frames 6..10 --timing {timing}")
        check_bands(f"Vulkan, {timing}")
    bands = "ergscope-workloads case bands --size 72 --frames 0 --image image".split()
    check_tested_pixel("Vulkan", *bands)
    check_tested_pixel("Vulkan", *bands, "--dynamic-tests")


def test_opengl_histories():
    program = need_opengl()
    seen = json.loads(record("bands.ergs", "--snapshots", program, "bands", "72", "4"))
    check(seen["driver_errors"] == seen["other_images"] == 0, "OpenGL: no error, and no other image")
    check_bands("OpenGL")
    check_tested_pixel("OpenGL", program, "bands", "72", "0")


def test_snapshots_change_no_image():
    need_vulkan()
    for name in ["demo --size 1024", "case msaa", "case msaa2", "case hitch --prerecorded"]:
        args = f"{name} --frames 8 --image image.ppm"
        workload(args)
        image = Path("image.ppm").read_bytes()
        workload(args, "snapshots.ergs", "--snapshots --frames 7")

        targets = report("snapshots.ergs", "targets")
        tiles_mb = sum(target["bytes"] for target in targets) / 1e6
        stored_mb = Path("snapshots.ergs").stat().st_size / 1e6
        frame_ms = report("snapshots.ergs", "frames")[0]["duration_ns"] / 1e6
        figures = f"{len(targets)} targets, {tiles_mb:.1f} MB of tiles, {stored_mb:.1f} MB stored, {frame_ms:.0f} ms"
        check(Path("image.ppm").read_bytes() == image, f"{name}: the same image; {figures}")


def check_girders(flag, girder, instances, overlap, live_bytes):
    """`girder` is the number of primitives in the girder's structure, and its flags."""
    workload(f"case girders {flag} --frames 4", "rays.ergs", "--structures")
    rows = sorted(report("rays.ergs", "structures"), key=lambda row: row["id"])
    structures = [(row["primitives"], row["flags"]) for row in rows]
    expected = [(4, ["allow_compaction", "prefer_fast_trace"]), girder, (instances, ["allow_update"])]
    found_percent = rows[2]["overlap_percent"]
    found_bytes = report("rays.ergs", "traces")[0]["live_bytes"]
    holds = structures == expected and abs(found_percent - 100 * overlap) < 1e-6 and found_bytes == live_bytes
    check(holds, f"girders {flag}: {structures}, overlap {found_percent:.1f}%, {found_bytes} live bytes")


def print_effect_of_splitting():
    scene = "case girders --girders 32 --size 1024"
    for name, flag in [("whole", ""), ("split", "--split")]:
        workload(f"{scene} --frames 60 {flag}", f"{name}.ergs", "--structures")
        launches = [erg for erg in report(f"{name}.ergs", "ergs") if erg["kind"] == "rays"]
        print(f"32 girders, {name}: {median(erg['gpu_time_ns'] for erg in launches) / 1e3:.0f} us a launch")
    print(run("ergscope", "diff", "whole.ergs", "split.ergs"))
    workload(f"{scene} --frames 400", "threads.ergs", "--counters")
    print("active threads per warp:", report("threads.ergs", "traces")[0]["active_threads_per_warp"])


def test_ray_tracing_structures():
    need_vulkan()
    need("ray tracing on this device", "lacks" not in workload("case girders"))
    check_girders("--careless", girder=(7, ["prefer_fast_build"]), instances=66, overlap=96 / 169.5, live_bytes=136)
    check_girders("--split", girder=(1, ["prefer_fast_trace"]), instances=72, overlap=6 / 106.5, live_bytes=8)
    print_effect_of_splitting()

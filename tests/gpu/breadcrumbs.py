"""Breadcrumbs arrive in a normal run and change no image. Nothing here hangs or faults the GPU."""

from pathlib import Path
from statistics import median

from common import check, report, skip, workload

if workload("case no-work")["software"]:
    skip("no hardware Vulkan device")
for name in ["demo", "case fault", "case secondaries", "case multiview", "case queues"]:
    args = f"{name} --frames 4 --image image.ppm"
    workload(args)
    image = Path("image.ppm").read_bytes()
    for timing in ["pass", "erg", "isolated"]:
        workload(args, "crumbs.ergs", f"--crash-report --timing {timing}")
        summary = report("crumbs.ergs", "summary")
        has_arrived = not summary["crash"] and all(it["code"] != "no_breadcrumbs" for it in summary["notices"])
        check(has_arrived and Path("image.ppm").read_bytes() == image, f"{name}, {timing}: breadcrumbs arrive")
for timing in ["pass", "erg"]:
    for flag in ["--no-statistics", "--crash-report"]:
        workload("demo --frames 200", "crumbs.ergs", f"{flag} --timing {timing}")
        gpu_us = median(it["gpu_time_ns"] for it in report("crumbs.ergs", "frames")[1:]) / 1e3
        print(f"demo, {timing}, {flag}: {gpu_us:.0f} us of GPU time a frame")

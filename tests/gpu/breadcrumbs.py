"""Breadcrumbs arrive in a normal run and change no image. Nothing here hangs or faults the GPU."""

from pathlib import Path
from statistics import median

from device import need_vulkan, workload
from harness import TIMINGS, check, report

CAPTURE = "breadcrumbs.ergs"


def print_overhead():
    for timing in ["pass", "erg"]:
        for flag in ["--no-statistics", "--crash-report"]:
            workload("demo --frames 200", CAPTURE, f"{flag} --timing {timing}")
            gpu_us = median(frame["gpu_time_ns"] for frame in report(CAPTURE, "frames")[1:]) / 1e3
            print(f"demo, {timing}, {flag}: {gpu_us:.0f} us of GPU time a frame")


def test_they_arrive_and_change_no_image():
    need_vulkan()
    for name in ["demo", "case fault", "case secondaries", "case multiview", "case queues"]:
        args = f"{name} --frames 4 --image image.ppm"
        workload(args)
        image = Path("image.ppm").read_bytes()
        for timing in TIMINGS:
            workload(args, CAPTURE, f"--crash-report --timing {timing}")
            summary = report(CAPTURE, "summary")
            codes = [notice["code"] for notice in summary["notices"]]
            has_arrived = not summary["crash"] and "no_breadcrumbs" not in codes
            check(has_arrived and Path("image.ppm").read_bytes() == image, f"{name}, {timing}: breadcrumbs arrive")
    print_overhead()

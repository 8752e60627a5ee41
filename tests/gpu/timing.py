"""Vulkan timestamps: known ratios, and what recording costs."""

from statistics import median

from device import check_ratio, need_vulkan, workload
from harness import CAPTURE, report


def print_overhead():
    for args in ["demo --frames 200", "case many --frames 200"]:
        figures = []
        for timing in [None, "pass", "erg --no-statistics", "erg", "isolated"]:
            reported = workload(args, timing and CAPTURE, f"--timing {timing}")
            figures.append(f"{timing or 'bare'} {median(reported['frame_wall_ns'][1:]) / 1e6:.3f} ms")
        print(f"Submit to fence, {args}: {', '.join(figures)}")


def test_times_follow_the_work():
    need_vulkan()
    for timing in ["erg", "isolated"]:
        workload("ratio --frames 30", CAPTURE, f"--timing {timing}")
        ergs = report(CAPTURE, "ergs --frames 1..")
        check_ratio([median(erg["gpu_time_ns"] for erg in ergs[draw::4]) for draw in range(4)], f"with {timing} timing")
    print_overhead()

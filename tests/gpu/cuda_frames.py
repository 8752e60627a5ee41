"""Triggers and live mode keep PyTorch's steps whole: each has the ergs that it has in a recording of the whole run."""

import importlib.util
import sys
import time
from statistics import median

from device import CUDA_SOURCES, need_from_doctor
from harness import check, live_session, need, notices, record, report

STEPS = [sys.executable, str(CUDA_SOURCES / "steps.py")]
# The program is ended long before it has run this many steps.
ENDLESS = "10000000"
# Steps that are this far apart run the same kernels.
PERIOD = 3
# The reference steps start here, after PyTorch has loaded its libraries. It is a multiple of the period.
FIRST_REFERENCE = 12
START_TIMEOUT_S = 120


def steps_of(capture):
    """Returns the pass and the name of each erg, for each step of the program that the capture holds."""
    frames = report(capture, "frames")
    numbers = {frame["frame"]: frame["program_frame"] for frame in frames}
    steps = {number: [] for number in numbers.values()}
    for erg in report(capture, "ergs"):
        # An erg outside all frames is listed under None, and so fails each check.
        steps.setdefault(numbers.get(erg["frame"]), []).append((erg["pass"], erg["name"]))
    return steps


def record_reference():
    need_from_doctor("NVIDIA", "CUPTI")
    need("PyTorch", importlib.util.find_spec("torch"))
    record("whole.ergs", "--strict", *STEPS, "40")
    return steps_of("whole.ergs")


def check_whole(capture, reference, how):
    """Checks that each step has the reference's ergs, and returns the steps' numbers."""
    steps = steps_of(capture)
    differing = []
    for step, ergs in steps.items():
        like = FIRST_REFERENCE + (step or 0) % PERIOD
        expected = [(path.replace(f"work {like}", f"work {step}"), name) for path, name in reference[like]]
        if not ergs or ergs != expected:
            differing.append(step)
    codes = [notice["code"] for notice in notices(capture)]
    is_clean = not {"late", "dropped", "untimed", "unframed", "cut_short"} & set(codes)
    erg_count = sum(map(len, steps.values()))
    check(not differing and is_clean, f"{how}: {len(steps)} steps, {erg_count} ergs; differing: {differing}; {codes}")
    return list(steps)


def is_run(steps):
    return steps == list(range(steps[0], steps[0] + len(steps)))


def test_triggers_keep_whole_steps():
    reference = record_reference()
    for flags, count in [("--frames 10..20", "40"), ("--frames 10..20 --then-stop", ENDLESS)]:
        record("frames.ergs", f"--strict {flags}", *STEPS, count)
        steps = check_whole("frames.ergs", reference, flags)
        check(steps == list(range(10, 20)), f"{flags}: steps {steps}")

    flags = "--frames 500..1000000 --duration 1s --then-stop"
    record("duration.ergs", f"--strict {flags}", *STEPS, ENDLESS)
    steps = check_whole("duration.ergs", reference, flags)
    check(steps[0] == 500 and is_run(steps), f"{flags}: steps {steps[0]} to {steps[-1]}")


def test_live_graphs_and_captures_follow_the_steps():
    reference = record_reference()
    with live_session("-o live.ergs", *STEPS, ENDLESS) as session:
        deadline = time.monotonic() + START_TIMEOUT_S
        while not session.get("viewer/live?after_ms=0")["points"] and time.monotonic() < deadline:
            time.sleep(0.1)
        time.sleep(2)
        capture = session.request({"capture": {"frames": 30}})["saved"]["file"]
        status = session.get("viewer/live")

    steps = check_whole(capture, reference, "--live")
    check(len(steps) == 30 and is_run(steps), f"--live: steps {steps[0]} to {steps[-1]}")

    frames = report(capture, "frames")
    captured_ns = sum(frame["gpu_time_ns"] for frame in frames) / len(frames)
    graphed_ns = median(point["gpu_time_ns"] for point in status["points"][-10:])
    times = f"{graphed_ns / 1e6:.3f} ms in the graphs, {captured_ns / 1e6:.3f} ms in the capture"
    check(abs(graphed_ns / captured_ns - 1) < 0.1, f"--live: the GPU time of a step is {times}")
    age_ms = status["now_ms"] - status["points"][-1]["at_ms"]
    check(age_ms < 1000, f"--live: the last point is {age_ms} ms old")

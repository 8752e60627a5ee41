"""Finds out what the machine's GPU can do, and runs the workloads on it."""

import json
import os
import shutil
import sys

from harness import ROOT, attempt, build_opengl_workloads, check, need, record, report, run

CUDA_SOURCES = ROOT / "tests/workloads/cuda"
# The four draws of the workload `ratio` do this many units of work.
RATIO_UNITS = [1, 2, 4, 1]


def workload(args, capture=None, flags="--timing erg"):
    """Runs a Vulkan workload, recorded if `capture` is given. Returns what the workload reports."""
    command = ["ergscope-workloads", *args.split()]
    output = record(capture, flags, *command) if capture else run(*command)
    # Anything before the workload's JSON is a validation message.
    assert output.startswith("{"), f"{args} with {capture and flags}:\n{output}"
    return json.loads(output)


def need_vulkan():
    device = workload("case no-work")
    need("hardware Vulkan device", not device["software"])
    print(device["device"])


def need_opengl():
    """Returns the program with the OpenGL workloads. A machine without a compiler can have it on the PATH."""
    program = shutil.which("opengl-workloads")
    if not program:
        program = "./opengl-workloads"
        build_opengl_workloads(program)
    os.environ.setdefault("SPIRV", "loaded.spv")
    started = attempt(program, "passes")
    need("hardware device for EGL", started.returncode == 0 and "llvmpipe" not in started.stdout)
    print(json.loads(started.stdout)["renderer"])
    return program


def doctor():
    return run("ergscope", "doctor", sys.executable)


def need_from_doctor(*topics):
    """Skips unless `ergscope doctor` says `ok` for each of these topics."""
    lines = doctor().splitlines()
    for topic in topics:
        need(f"{topic}, says ergscope doctor", any(line.split()[:2] == ["ok", topic] for line in lines))


def need_stall_counters():
    need("counter for memory stalls on this chip; on Hopper it takes CUPTI 13.5", "long_scoreboard" in doctor())


def stalls(capture):
    """The percentage of each stall reason for each shader, by the shader's name without its arguments."""
    shares = {}
    for row in report(capture, "stalls"):
        shares.setdefault(row["name"].split("(")[0], {})[row["reason"]] = row["percent"]
    return shares


def check_ratio(times_ns, how):
    """Checks the times of the four draws of `ratio` against their units of work, to 3%."""
    unit_ns = times_ns[0]
    errors = [time_ns / unit_ns / units - 1 for time_ns, units in zip(times_ns, RATIO_UNITS, strict=True)]
    shown = " : ".join(f"{time_ns / unit_ns:.3f}" for time_ns in times_ns)
    check(all(abs(error) < 0.03 for error in errors), f"1:2:4:1 {how}: {shown} (one unit is {unit_ns / 1e3:.0f} us)")

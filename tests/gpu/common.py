"""What the checks on a real GPU share."""

import atexit
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

SOURCES = Path(__file__).parent.parent / "workloads/cuda"
failures = []


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def record(capture, flags, *command):
    return run("ergscope", "record", "-o", capture, *flags.split(), "--", *command)


def workload(args, capture=None, flags="--timing erg"):
    """Runs it bare, or recorded. Anything on stdout but its JSON is a validation message."""
    command = ["ergscope-workloads", *args.split()]
    output = record(capture, flags, *command) if capture else run(*command)
    if not output.startswith("{"):
        sys.exit(f"{args} with {capture and flags}:\n{output}")
    return json.loads(output)


def report(capture, args):
    return json.loads(run("ergscope", "report", capture, "--format", "json", "--table", *args.split()))


def notices(capture):
    return report(capture, "summary")["notices"]


def stalls(capture):
    """The shares of each shader, by its name up to the arguments."""
    shares = {}
    for row in report(capture, "stalls"):
        shares.setdefault(row["name"].split("(")[0], {})[row["reason"]] = row["percent"]
    return shares


def skip(why):
    print(f"SKIPPED {Path(sys.argv[0]).stem}: {why}")
    sys.exit(0)


def opengl_workloads():
    """Builds them, and skips without a GPU. A machine without a compiler can be given the program and its SPIR-V."""
    program = shutil.which("opengl-workloads") or "./opengl-workloads"
    if not shutil.which("opengl-workloads"):
        sources = SOURCES.with_name("opengl")
        run("cc", "-O1", "-o", program, *sources.glob("*.c"), "-lOpenGL", "-lEGL", "-lpthread", "-ldl")
        run("glslangValidator", "-G", sources / "loaded.comp", "-o", "loaded.spv")
    os.environ.setdefault("SPIRV", "loaded.spv")
    started = subprocess.run([program, "passes"], capture_output=True, text=True)
    if started.returncode != 0 or "llvmpipe" in started.stdout:
        skip("no hardware device for EGL")
    print(json.loads(started.stdout)["renderer"])
    return program


def needs(*topics):
    """Skips unless `ergscope doctor` finds each of them."""
    lines = run("ergscope", "doctor", sys.executable).splitlines()
    for topic in topics:
        if not any(line.split()[:2] == ["ok", topic] for line in lines):
            skip(f"ergscope doctor finds no {topic}")


def needs_stall_counters():
    if "long_scoreboard" not in run("ergscope", "doctor", sys.executable):
        skip("this chip and CUPTI have no counter for memory stalls; on Hopper, CUPTI 13.5 has")


def check(holds, text):
    print(f"{'ok    ' if holds else 'FAILED'} {text}", flush=True)
    if not holds:
        failures.append(text)


@atexit.register
def fail_at_the_end():
    if failures:
        os._exit(1)

"""Runs the Python tests of one class, each in a process of its own. It needs only the standard library.

Usage: runner.py quick|drivers|gpu FOLDER_WITH_THE_BINARIES [FILTER...]
A test runs if its name, `FILE::FUNCTION`, contains any FILTER. Captures are kept in ERGSCOPE_KEEP, if that is set.
"""

import importlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness

FOLDERS = {"quick": "programs", "drivers": "programs", "gpu": "gpu"}
# A test's process exits with this when it lacks something, as with Automake.
EXIT_SKIPPED = 77
# The runner exits with this when no test matches, as nextest does.
EXIT_NO_TESTS = 4


def discover(test_class: str, folder: Path) -> Iterator[str]:
    default_class = "gpu" if folder.name == "gpu" else "drivers"
    for file in sorted(folder.glob("*.py")):
        # The other files are programs, which would start if they were imported.
        if "\ndef test_" not in file.read_text():
            continue
        for name, test in vars(importlib.import_module(file.stem)).items():
            if name.startswith("test_") and getattr(test, "test_class", default_class) == test_class:
                yield f"{file.stem}::{name.removeprefix('test_')}"


def run_in_this_process(test_class: str, name: str) -> int:
    module, function = name.split("::")
    try:
        getattr(importlib.import_module(module), f"test_{function}")()
    except harness.Missing as missing:
        if "CI" in os.environ and test_class != "gpu":
            sys.exit(f"CI lacks {missing}")
        if not harness.failed_checks:
            with open(os.environ["TEST_SKIP_LOG"], "a") as log:
                log.write(f"SKIPPED {name}: no {missing}\n")
            return EXIT_SKIPPED
    return 1 if harness.failed_checks else 0


def isolated_environment(folder: Path) -> dict[str, str]:
    """The environment without the developer's own drivers, server, display, cache and settings."""
    hidden = ("VK_", "ERGSCOPE_", "WAYLAND_DISPLAY")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    return variables | {"XDG_CACHE_HOME": str(folder / "cache"), "XDG_CONFIG_HOME": str(folder / "config")}


def run_in_a_child(test_class: str, name: str, scratch: Path) -> bool:
    """Prints the test's result, and returns whether it passed or skipped."""
    command = [sys.executable, "-B", "-u", __file__, test_class, "--only", name]
    keep = os.environ.get("ERGSCOPE_KEEP")
    start = time.monotonic()
    if test_class == "gpu":
        # These print their measurements as they go, share what they compile, and use the machine's own drivers.
        done = subprocess.run(command, cwd=keep or scratch, text=True)
    else:
        folder = scratch / name.replace("::", "-")
        folder.mkdir()
        variables = isolated_environment(folder)
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        if keep and (folder / harness.CAPTURE).exists():
            shutil.copy(folder / harness.CAPTURE, Path(keep, f"{folder.name}.ergs"))
        shutil.rmtree(folder, ignore_errors=True)

    result = {0: "PASS", EXIT_SKIPPED: "SKIP"}.get(done.returncode, "FAIL")
    output = f"\n{done.stdout}{done.stderr}" if result == "FAIL" and done.stdout is not None else ""
    print(f"{result:>12} [{time.monotonic() - start:8.3f}s] {name}{output}", flush=True)
    return result != "FAIL"


def main(test_class: str, binaries: str, *filters: str) -> int:
    folder = harness.ROOT / "tests" / FOLDERS[test_class]
    sys.path.append(str(folder))
    if binaries == "--only":
        return run_in_this_process(test_class, filters[0])

    names = [name for name in discover(test_class, folder) if not filters or any(part in name for part in filters)]
    if not names:
        print(f"No Python test of the class {test_class} matches.")
        return EXIT_NO_TESTS
    os.environ["PATH"] = f"{Path(binaries).resolve()}:{os.environ['PATH']}"

    # Every test on a GPU compares with a clock, so those run one at a time.
    workers = 1 if test_class == "gpu" else len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(workers) as pool:
        # `scripts/test` names a log of its own, which it prints at its end.
        own_skip_log = Path(scratch, "skips")
        os.environ.setdefault("TEST_SKIP_LOG", str(own_skip_log))
        results = list(pool.map(lambda name: run_in_a_child(test_class, name, Path(scratch)), names))
        if own_skip_log.exists():
            print(own_skip_log.read_text(), end="")

    failed = [name for name, has_passed in zip(names, results, strict=True) if not has_passed]
    print(f"{len(names)} Python tests, {len(failed)} failed", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 and sys.argv[1] in FOLDERS else __doc__)

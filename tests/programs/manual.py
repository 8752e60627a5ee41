"""Runs the commands of the README and the manual, page by page, and follows their links."""

import contextlib
import functools
import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from harness import (
    CAPTURE,
    ROOT,
    XVFB,
    assert_equal,
    fetch,
    need_programs,
    newer_lavapipe,
    quick,
    record,
    report,
    run,
    serving,
)

README = ROOT / "README.md"
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [README, *MANUAL]
# The manual's examples use this as the start of a shader's hash.
EXAMPLE_HASH = "3fa81c07"
# A command with one of these needs what only a reader has, so only its flags are checked.
NOT_RUN = ["./cuda-program", "%command%", "postgres://", "counters.csv"]
# These scripts stand in for the programs that the manual names.
GAME = """#!/bin/sh
case $ERGSCOPE_PROBE in *'"overrides":true'* | *'"watch_key":true'*) frames=400 ;; *) frames=112 ;; esac
case $ERGSCOPE_PROBE in *'"structures":true'*) scene="case girders" ;; *) scene=demo ;; esac
exec ergscope-workloads $scene --size 48 --frames $frames >/dev/null
"""
GLMARK2 = f"#!/bin/sh\nexec {shutil.which('glmark2')} -s 64x64 -b build:duration=0.5"
DUCKDB = f"""#!{sys.executable}
import sys, duckdb
assert duckdb.sql(sys.argv[2]).fetchall()
"""


def commands(page):
    """Each line of each shell block, joined with those that continue it."""
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
        for line in re.split(r"\n(?=\S)", block.replace("\\\n", "").strip()):
            yield re.sub(r"\s+# .*", "", line)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@quick
def test_links_lead_somewhere_and_every_page_is_listed():
    for page in [*PAGES, *ROOT.glob("CONTRIBUTING.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, file, anchor)
    unlisted = [page.name for page in MANUAL if f"(docs/{page.name})" not in README.read_text()]
    assert_equal(unlisted, [], "pages that the README does not link to")


@quick
def test_every_help_has_an_example_and_every_synopsis_real_flags():
    listing = run("ergscope", "--help").split("Commands:")[1].split("Options:")[0]
    helps = {name: run("ergscope", "help", name) for name in re.findall(r"^  (\S+)", listing, re.MULTILINE)}
    assert len(helps) > 15
    without_example = [name for name, text in helps.items() if f"ergscope {name}" not in text.partition("Example")[2]]
    assert_equal(without_example, ["help"])

    for page in PAGES:
        for name, args in re.findall(r"^ergscope (\S+)((?:(?! -- ).)*)", page.read_text(), re.MULTILINE):
            assert_equal([flag for flag in re.findall(r"--[\w-]+", args) if flag not in helps[name]], [], page)


def check_serves_the_viewer(line):
    with serving("bash", "-c", f"exec {line}") as server:
        assert b"Ergscope" in fetch(server.url), line


def check_records_on_a_key(line):
    command = ["bash", "-c", f"exec {line}"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as recorder:
        # The recorder prints a line once it listens. The program then gets a moment to start.
        recorder.stderr.readline()
        time.sleep(1)
        recorder.send_signal(signal.SIGUSR1)
        assert "Recorded" in recorder.communicate()[1]


def run_line(line):
    if line.startswith("scripts/"):
        assert os.access(ROOT / line.split()[0], os.X_OK), line
    elif any(word in line for word in NOT_RUN):
        run("bash", "-c", "ergscope " + line.split("ergscope ")[1].split(" -- ")[0] + " --help")
    elif line.startswith("ergscope serve"):
        check_serves_the_viewer(f"{line} --listen 127.0.0.1:0")
    elif line.startswith("ergscope view") or "--live" in line:
        check_serves_the_viewer(re.sub(r"^(ergscope \w+)", r"\1 --port 0 --no-open", line))
    elif "--on-key" in line:
        check_records_on_a_key(line)
    elif "--fail-over" in line:
        # A software renderer's noise may pass for a regression, or leave a doubt.
        run(*XVFB, "bash", "-ec", f"{line} || [[ $? = [13] ]]")
    elif "doctor" in line:
        # It misses a GPU.
        run(*XVFB, "bash", "-ec", f"{line} || [ $? = 1 ]")
    else:
        run(*XVFB, "bash", "-ec", line)


def install_programs():
    for name, script in [("game", GAME), ("duckdb", DUCKDB), ("glmark2", GLMARK2)]:
        Path(name).write_text(script)
        Path(name).chmod(0o755)
    os.environ |= {"HOME": os.getcwd(), "PATH": f"{os.getcwd()}:{os.environ['PATH']}"}


def record_the_demo(copies):
    """Records the demo under each name in `copies`, and returns the start of its water shader's hash."""
    record(CAPTURE, "", "ergscope-workloads", "demo", "--size", "48")
    shutil.copytree(ROOT / "tests/workloads/shaders/demo", ".", dirs_exist_ok=True)
    for name in copies:
        shutil.copy(CAPTURE, f"{name}.ergs")
    water = next(shader for shader in report(CAPTURE, "shaders") if shader["name"] == "water.frag")
    return water["hash"][:8]


def prepare(page, text, servers):
    """Makes what the page's commands take for granted, and returns what replaces each of their placeholders."""
    install_programs()
    replacements = {"/var/lib/ergscope": "data", "20s": "1s", "-d game": "-d tables", "cd game": "cp -r tables/* ."}
    if "--structures" in text:
        os.environ |= newer_lavapipe()

    if page.stem in ("format", "importing"):
        replacements[EXAMPLE_HASH] = record_the_demo(["before", "after", "game"])
    elif EXAMPLE_HASH in text or "before.ergs" in text:
        replacements[EXAMPLE_HASH] = record_the_demo(["before", "after"])
    if page.stem == "crashes":
        shutil.copy(ROOT / "tests/fixtures/release-0.1/crash.ergs", "game.ergs")

    if "login" in text or "upload" in text:
        server = servers.enter_context(serving("ergscope", "serve", "--data", "team", "--listen", "127.0.0.1:0"))
        os.environ |= {"ERGSCOPE_SERVER": server.url, "ERGSCOPE_TOKEN": server.read_line().split()[-1]}
        replacements |= {"https://perf.example.com/": server.url, "http://127.0.0.1:3748/": server.url}

    event = {"name": "draw", "ph": "X", "ts": 0, "dur": 5, "pid": 1, "tid": 1}
    Path("trace.json.gz").write_bytes(gzip.compress(json.dumps({"traceEvents": [event]}).encode()))
    for rank in range(2):
        trace = {"distributedInfo": {"rank": rank, "world_size": 2}, "traceEvents": [event]}
        Path(f"rank-{rank}.json.gz").write_bytes(gzip.compress(json.dumps(trace).encode()))
    return replacements


def run_page(page):
    need_programs("xvfb-run")
    lines = list(commands(page))
    with contextlib.ExitStack() as servers:
        replacements = prepare(page, "\n".join(lines), servers)
        for line in lines:
            for placeholder, replacement in replacements.items():
                line = line.replace(placeholder, replacement)
            print("$", line)
            run_line(line)


# Each page with commands is a test of its own.
for page_with_commands in (page for page in PAGES if any(commands(page))):
    globals()[f"test_the_commands_of_{page_with_commands.stem}"] = functools.partial(run_page, page_with_commands)

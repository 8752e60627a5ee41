"""Runs the commands of the README and the manual, page by page, and follows their links.

Usage: target/venv/bin/python tests/programs/manual.py FOLDER_WITH_ERGSCOPE [-k NAME]
"""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import urllib.request

from harness import HERE, Harness, X, main

ROOT = HERE.parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These need what only a reader has, so only their flags are checked.
NOT_RUN = ["./cuda-program", "%command%", "postgres://", "counters.csv"]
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
    return {re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings}


class Manual(Harness):
    def test_links_lead_somewhere_and_every_page_is_listed(self):
        for page in PAGES:
            for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / file if file else page
                self.assertTrue(target.exists() and (not anchor or anchor in anchors(target)), (page, file, anchor))
        self.assertEqual([it.name for it in PAGES[1:] if f"(docs/{it.name})" not in PAGES[0].read_text()], [])

    def test_every_help_has_an_example_and_every_synopsis_real_flags(self):
        listed = self.output(self.ergscope, "--help").split("Commands:")[1].split("Options:")[0]
        helps = {it: self.output(self.ergscope, "help", it) for it in re.findall(r"^  (\S+)", listed, re.MULTILINE)}
        self.assertGreater(len(helps), 15)
        self.assertEqual([it for it in helps if f"ergscope {it}" not in helps[it].partition("Example")[2]], ["help"])
        for page in PAGES:
            for name, rest in re.findall(r"^ergscope (\S+)((?:(?! -- ).)*)", page.read_text(), re.MULTILINE):
                self.assertEqual([it for it in re.findall(r"--[\w-]+", rest) if it not in helps[name]], [], page)

    def serving(self, command):
        """Returns the process and the URL of a command that runs until it is stopped."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        process = subprocess.Popen(["bash", "-c", f"exec {command}"], cwd=self.folder, env=self.env, **pipes)
        self.addCleanup(process.communicate)
        self.addCleanup(process.terminate)
        url = process.stdout.readline().strip()
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
            self.assertIn("Ergscope", page.read().decode(), command)
        return process, url

    def press_key(self, command):
        pipes = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(["bash", "-c", f"exec {command}"], cwd=self.folder, env=self.env, **pipes) as process:
            process.stderr.readline()
            time.sleep(1)
            os.kill(process.pid, signal.SIGUSR1)
            self.assertIn("Recorded", process.communicate()[1])

    def run_line(self, line):
        if line.startswith("scripts/"):
            self.assertTrue(os.access(ROOT / line.split()[0], os.X_OK))
        elif any(it in line for it in NOT_RUN):
            self.output("bash", "-c", "ergscope " + re.split(r"ergscope ", line)[1].split(" -- ")[0] + " --help")
        elif line.startswith("ergscope serve"):
            self.serving(f"{line} --listen 127.0.0.1:0")[0].terminate()
        elif line.startswith("ergscope view") or "--live" in line:
            process, _ = self.serving(re.sub(r"^(ergscope \w+)", r"\1 --port 0 --no-open", line))
            process.terminate()
            process.wait()
        elif "--on-key" in line:
            self.press_key(line)
        else:
            # A software renderer's noise may pass for a regression or leave a doubt, and `doctor` misses a GPU.
            line += " || [[ $? = [13] ]]" if "--fail-over" in line else " || [ $? = 1 ]" if "doctor" in line else ""
            self.output(*X, "bash", "-ec", line)

    def prepare(self, page, text):
        """Makes what the page takes for granted, and returns what stands for its placeholders."""
        for name, script in [("game", GAME), ("duckdb", DUCKDB), ("glmark2", GLMARK2)]:
            (self.folder / name).write_text(script)
            (self.folder / name).chmod(0o755)
        self.env |= {"HOME": str(self.folder), "PATH": f"{self.folder}:{self.ergscope.parent}:{self.env['PATH']}"}
        if "--structures" in text:
            newer = ROOT / "target/lavapipe"
            self.need("lavapipe with ray tracing", newer.exists())
            self.env["VK_ICD_FILENAMES"] = str(next(newer.glob("share/vulkan/icd.d/lvp*")))
            self.env["LD_LIBRARY_PATH"] = str(newer / "lib")
        stand_ins = {"/var/lib/ergscope": "data", "20s": "1s", "-d game": "-d tables", "cd game": "cp -r tables/* ."}
        if "3fa81c07" in text or "before.ergs" in text or (page.stem in ("format", "importing")):
            self.output("ergscope", "record", "-o", "capture.ergs", "--", "ergscope-workloads", "demo", "--size", "48")
            water = next(it for it in self.table("shaders") if it["name"] == "water.frag")
            stand_ins["3fa81c07"] = water["hash"][:8]
            shutil.copytree(ROOT / "tests/workloads/shaders/demo", self.folder, dirs_exist_ok=True)
            for name in ["before", "after"] + ["game"] * (page.stem in ("format", "importing")):
                shutil.copy(self.folder / "capture.ergs", self.folder / f"{name}.ergs")
        if "login" in text or "upload" in text:
            server, url = self.serving("ergscope serve --data team --listen 127.0.0.1:0")
            self.env |= {"ERGSCOPE_SERVER": url, "ERGSCOPE_TOKEN": server.stdout.readline().split()[-1]}
            stand_ins |= {"https://perf.example.com/": url, "http://127.0.0.1:3748/": url}
        if page.stem == "crashes":
            shutil.copy(ROOT / "tests/fixtures/release-0.1/crash.ergs", self.folder / "game.ergs")
        event = {"name": "draw", "ph": "X", "ts": 0, "dur": 5, "pid": 1, "tid": 1}
        (self.folder / "trace.json.gz").write_bytes(gzip.compress(json.dumps({"traceEvents": [event]}).encode()))
        return stand_ins


def test_of(page, lines):
    def test(self):
        stand_ins = self.prepare(page, "\n".join(lines))
        for line in lines:
            for placeholder, real in stand_ins.items():
                line = line.replace(placeholder, real)
            with self.subTest(line):
                self.run_line(line)

    return test


for page in PAGES:
    if lines := list(commands(page)):
        setattr(Manual, f"test_the_commands_of_{page.stem}", test_of(page, lines))

if __name__ == "__main__":
    main(__doc__)

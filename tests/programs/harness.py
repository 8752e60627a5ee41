"""Runs programs from elsewhere in a temporary folder, and reads their captures."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
PATIENCE_S = 180
X = ["xvfb-run", "-a"]


def quit_by_key(window):
    """A shell command that waits until the last job has drawn frames, and then presses Escape until it ends."""
    frames = "until ls capture.ergs.partial/frames/* || ! kill -0 $!; do sleep 0.2; done"
    # Window 0 makes it a real key press. xdotool would otherwise send an event, which programs may ignore.
    escape = f"xdotool search {window} windowfocus key --window 0 Escape"
    return f"{frames}; while kill -0 $!; do {escape}; sleep 0.5; done; wait $!"


class Harness(unittest.TestCase):
    maxDiff = None
    ergscope = None

    def setUp(self):
        self.need_programs("xvfb-run")
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("VK_", "ERGSCOPE_"))}
        self.env |= {"XDG_CACHE_HOME": str(self.folder / "cache"), "XDG_CONFIG_HOME": str(self.folder / "config")}
        self.env.pop("WAYLAND_DISPLAY", None)

    def need(self, what, found):
        if not found:
            (self.fail if "CI" in os.environ else self.skipTest)(f"no {what}")

    def need_programs(self, *names):
        for name in names:
            self.need(name, shutil.which(name))

    def output(self, *command):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, cwd=self.folder, env=self.env, start_new_session=True, **pipes) as process:
            try:
                out, errors = process.communicate(timeout=PATIENCE_S)
            except (subprocess.TimeoutExpired, KeyboardInterrupt):
                os.killpg(process.pid, signal.SIGKILL)
                raise
        self.assertEqual(process.returncode, 0, f"{command}\n{(out + errors).decode(errors='replace')}")
        return out.decode()

    def table(self, name):
        return json.loads(self.output(self.ergscope, "report", "capture.ergs", "--format", "json", "--table", name))

    def record(self, *command, api="auto"):
        self.output(self.ergscope, "record", "-o", "capture.ergs", "--api", api, "--", *command)
        if keep := os.environ.get("ERGSCOPE_KEEP"):
            shutil.copy(self.folder / "capture.ergs", Path(keep, self._testMethodName.removeprefix("test_") + ".ergs"))

    def wine(self, renderer):
        """Returns the command that runs a Direct3D 11 program."""
        self.need_programs("x86_64-w64-mingw32-gcc", "wine", "wineserver")
        self.env |= {
            "WINEPREFIX": str(self.folder / "wine"),
            "WINEDEBUG": "-all",
            "WINE_D3D_CONFIG": f"renderer={renderer}",
            # Otherwise a new prefix offers to download Mono and Gecko, and adds to the user's menus.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
        }
        self.addCleanup(subprocess.run, ["wineserver", "--kill"], env=self.env, capture_output=True)
        self.output("x86_64-w64-mingw32-gcc", "-o", "d3d11.exe", HERE / "d3d11.c", "-ld3d11", "-ld3dcompiler")
        return ["sh", "-c", "wine d3d11.exe; status=$?; wineserver --kill; exit $status"]


def main(usage):
    if len(sys.argv) < 2:
        sys.exit(usage)
    Harness.ergscope = Path(sys.argv.pop(1), "ergscope").resolve()
    unittest.main(verbosity=2)

"""Checks the histories of pixels against RenderDoc's, for the same frame of the same program on lavapipe.

Usage: target/venv/bin/python tests/programs/pixels.py FOLDER_WITH_ERGSCOPE [-k NAME]
"""

import json
import subprocess
import urllib.request
from pathlib import Path

from harness import HERE, Harness, main

# RenderDoc listens on a port, so it gets a network of its own. Its module is for Debian's Python.
ALONE = ["unshare", "--map-root-user", "--net"]
PYTHON = "/usr/bin/python3"


class Pixels(Harness):
    def setUp(self):
        super().setUp()
        self.need_programs("renderdoccmd", "unshare")
        probe = subprocess.run([*ALONE, PYTHON, "-c", "import renderdoc"], capture_output=True)
        self.need("RenderDoc's Python module in a network namespace", probe.returncode == 0)
        drivers = Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")
        self.env |= {"VK_ICD_FILENAMES": ":".join(map(str, drivers)), "HOME": str(self.folder)}
        self.workloads = self.ergscope.with_name("ergscope-workloads")

    def peer(self, args, pixels):
        program = [self.workloads, *args, "--frames", "2"]
        self.output(*ALONE, "renderdoccmd", "capture", "-w", "-c", self.folder / "peer", *program)
        capture = next(self.folder.glob("peer*.rdc"))
        return json.loads(self.output(*ALONE, PYTHON, HERE / "renderdoc_history.py", capture, *pixels))

    def report(self, *args):
        return json.loads(self.output(self.ergscope, "report", "capture.ergs", "--format", "json", "--table", *args))

    def assert_same(self, ours, theirs):
        self.assertEqual([it["draw"] for it in ours], [it["draw"] for it in theirs])
        for own, other in zip(ours, theirs):
            # RenderDoc gives zeros for what is undefined.
            for a, b in zip(own["after"] + (own["before"] or []), other["after"] + other["before"]):
                self.assertAlmostEqual(a, b, delta=1e-6 * max(1, abs(a)), msg=f"{own} and {other}")

    def test_the_demo_has_the_same_changes(self):
        args = ["demo", "--size", "96"]
        pixels = [f"{x},{y}" for x in (14, 30, 47) for y in (28, 45)]
        peer = self.peer(args, pixels)
        self.output(self.ergscope, "record", "-o", "capture.ergs", "--snapshots", "--", self.workloads, *args)
        draws = [it["id"] for it in self.report("ergs", "--frames", "1") if it["kind"] == "draw"]
        targets = {it["name"]: str(it["id"]) for it in self.report("targets")}
        compared = 0
        for name, histories in peer.items():
            for pixel, theirs in histories.items():
                ours = self.report("pixel", "--target", targets[name], "--pixel", pixel)
                ours = [it | {"draw": draws.index(it["erg"])} for it in ours if it["cause"] == "erg"]
                defining = [it["draw"] for it in ours if it["before"] is None]
                self.assert_same(ours, [it for it in theirs if it["before"] != it["after"] or it["draw"] in defining])
                compared += len(ours)
        print(f"{compared} changes in {len(peer)} targets", end=" ", flush=True)
        self.assertGreaterEqual(compared, len(pixels) * 4)

    def test_the_bands_fail_the_same_tests(self):
        args = ["case", "bands", "--size", "72"]
        peer = self.peer(args, [f"{9 * eighth + 4},30" for eighth in range(8)])
        self.assertEqual(set(peer), {"Output", "Glow"})
        live = [self.ergscope, "record", "--live", "--snapshots", "--port", "0", "--no-open", "--", self.workloads]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen([*live, *args, "--frames", "0"], cwd=self.folder, env=self.env, **pipes) as running:
            try:
                self.compare_live(*running.stdout.readline().strip().split("/live#"), peer)
            finally:
                running.terminate()

    def compare_live(self, base, token, peer):
        def ask(route, body=None):
            headers = {"Authorization": f"Bearer {token}", "x-ergscope": "1", "Content-Type": "application/json"}
            request = urllib.request.Request(f"{base}/api/{route}", body and json.dumps(body).encode(), headers)
            return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))

        outcomes = set()
        for pixel in peer["Output"]:
            x, y = map(int, pixel.split(","))
            capture = ask("viewer/live", {"snapshots": {"pixel": [x, y]}})["saved"]["id"]
            for target, name in enumerate(["Output", "Glow"]):
                shown = ask(f"v1/captures/{capture}/targets?scope=all&target={target}&x={x}&y={y}")["shown"]
                ours = [it | {"draw": shown["ergs"].index(it["erg"])} for it in shown["history"] if it["outcome"]]
                self.assert_same(ours, peer[name][pixel])
                self.assertEqual([it["outcome"] for it in ours], [it["outcome"] for it in peer[name][pixel]], pixel)
                outcomes |= {it["outcome"] for it in ours}
        self.assertEqual(outcomes, {"passed", "discarded", "failed_depth", "failed_stencil"})


if __name__ == "__main__":
    main(__doc__)

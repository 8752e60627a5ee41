"""Opens what each release stored, and expects the answers that it gave.

Usage: target/venv/bin/python tests/programs/releases.py FOLDER_WITH_ERGSCOPE [-k NAME]
"""

import json
import shutil
import subprocess
import urllib.request

from harness import HERE, Harness, main

RELEASES = sorted(HERE.parent.glob("fixtures/release-*"))


class Releases(Harness):
    def each(self):
        self.assertTrue(RELEASES)
        temporary = self.folder
        for release in RELEASES:
            self.folder = shutil.copytree(release, temporary / release.name)
            self.output("tar", "--no-same-owner", "-xf", "folders.tar.gz")
            yield json.loads((self.folder / "known.json").read_text())

    def assert_holds(self, found, old, path):
        """Objects may gain fields, and nothing else may change."""
        if isinstance(old, dict):
            for name, value in old.items():
                self.assertIn(name, found, path)
                self.assert_holds(found[name], value, f"{path}.{name}")
        elif isinstance(old, list):
            self.assertEqual(len(found), len(old), path)
            for own, value in zip(found, old):
                self.assert_holds(own, value, path)
        else:
            self.assertEqual(found, old, path)

    def report(self, file, table):
        return json.loads(self.output(self.ergscope, "report", file, "--format", "json", "--table", *table.split()))

    def test_captures_read_as_they_did(self):
        for known in self.each():
            for name, tables in known["reports"].items():
                for table, rows in tables.items():
                    self.assert_holds(self.report(f"{name}.ergs", table), rows, f"{name}: {table}")

    def test_a_baseline_an_interrupted_recording_and_a_trace_can_be_used(self):
        self.need_programs("gfxrecon-replay")
        for known in self.each():
            diff = json.loads(self.output(self.ergscope, "diff", "baseline.json", "vulkan.ergs", "--format", "json"))
            self.assertEqual(diff["gpu_time"]["percent"], 0)
            self.output(self.ergscope, "recover", "interrupted.ergs.partial")
            self.assert_holds(self.report("interrupted.ergs", "passes"), known["reports"]["recovered"]["passes"], "")
            self.output(self.ergscope, "replay", "replayable.ergs", "-o", "capture.ergs")
            self.assertEqual(self.table("summary")["ergs"], known["reports"]["replayable"]["summary"]["ergs"])

    def test_a_servers_folder_and_its_backup_answer_as_they_did(self):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for known in self.each():
            self.output(self.ergscope, "restore", "backup", "--data", "restored")
            opener.addheaders = [("Authorization", f"Bearer {known['server']['token']}")]
            for data in ["server", "restored"]:
                serve = [self.ergscope, "serve", "--data", data, "--listen", "127.0.0.1:0"]
                with subprocess.Popen(serve, cwd=self.folder, env=self.env, **pipes) as server:
                    try:
                        url = server.stdout.readline().strip()
                        for route, answer in known["server"]["answers"].items():
                            self.assert_holds(json.load(opener.open(f"{url}api/v1/{route}")), answer, route)
                    finally:
                        server.terminate()


if __name__ == "__main__":
    main(__doc__)

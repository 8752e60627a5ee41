"""Opens what each release stored, and expects the answers that it gave."""

import json
import os
import shutil
from pathlib import Path

from harness import CAPTURE, ROOT, assert_equal, fetch, need_programs, quick, report, run, serving

RELEASES = sorted(ROOT.glob("tests/fixtures/release-*"))


def each_release():
    """Enters a copy of each release's files, and yields the answers that the release gave."""
    assert RELEASES
    scratch = Path.cwd()
    for release in RELEASES:
        os.chdir(shutil.copytree(release, scratch / release.name))
        run("tar", "--no-same-owner", "-xf", "folders.tar.gz")
        yield json.loads(Path("known.json").read_text())


def assert_holds(found, old, path):
    """Objects may gain fields, and nothing else may change."""
    if isinstance(old, dict):
        for name, old_field in old.items():
            assert name in found, f"{path} lacks {name}"
            assert_holds(found[name], old_field, f"{path}.{name}")
    elif isinstance(old, list):
        assert_equal(len(found), len(old), path)
        for item, old_item in zip(found, old):
            assert_holds(item, old_item, path)
    else:
        assert_equal(found, old, path)


@quick
def test_captures_read_as_they_did():
    for answers in each_release():
        for name, tables in answers["reports"].items():
            for table, rows in tables.items():
                assert_holds(report(f"{name}.ergs", table), rows, f"{name}: {table}")


@quick
def test_a_baseline_and_an_interrupted_recording_can_be_used():
    for answers in each_release():
        comparison = json.loads(run("ergscope", "diff", "baseline.json", "vulkan.ergs", "--format", "json"))
        assert_equal(comparison["gpu_time"]["percent"], 0)
        run("ergscope", "recover", "interrupted.ergs.partial")
        assert_holds(report("interrupted.ergs", "passes"), answers["reports"]["recovered"]["passes"], "passes")


def test_a_trace_can_be_replayed():
    need_programs("gfxrecon-replay")
    for answers in each_release():
        run("ergscope", "replay", "replayable.ergs", "-o", CAPTURE)
        assert_equal(report(CAPTURE, "summary")["ergs"], answers["reports"]["replayable"]["summary"]["ergs"])


@quick
def test_a_servers_folder_and_its_backup_answer_as_they_did():
    for answers in each_release():
        run("ergscope", "restore", "backup", "--data", "restored")
        token = answers["server"]["token"]
        for data in ["server", "restored"]:
            with serving("ergscope", "serve", "--data", data, "--listen", "127.0.0.1:0") as server:
                for route, old in answers["server"]["answers"].items():
                    assert_holds(json.loads(fetch(f"{server.url}api/v1/{route}", token)), old, route)

"""Checks the histories of pixels against RenderDoc's, for the same frame of the same program on lavapipe."""

import json
import os
import shutil
from pathlib import Path

from harness import CAPTURE, assert_equal, attempt, live_session, need, need_programs, record, report, run

# RenderDoc listens on a port, so it gets a network of its own.
PRIVATE_NETWORK = ["unshare", "--map-root-user", "--net"]
# RenderDoc's module is built for this interpreter.
DEBIAN_PYTHON = "/usr/bin/python3"


def renderdoc_histories(args, pixels):
    """RenderDoc's history of each pixel in each target of the workload's second frame."""
    need_programs("renderdoccmd", "unshare")
    has_module = attempt(*PRIVATE_NETWORK, DEBIAN_PYTHON, "-c", "import renderdoc").returncode == 0
    need("RenderDoc's Python module in a network namespace", has_module)
    drivers = Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")
    os.environ |= {"VK_ICD_FILENAMES": ":".join(map(str, drivers)), "HOME": os.getcwd()}

    workload = [shutil.which("ergscope-workloads"), *args, "--frames", "2"]
    run(*PRIVATE_NETWORK, "renderdoccmd", "capture", "-w", "-c", Path("peer").resolve(), *workload)
    capture = next(Path.cwd().glob("peer*.rdc"))
    script = Path(__file__).with_name("renderdoc_history.py")
    return json.loads(run(*PRIVATE_NETWORK, DEBIAN_PYTHON, script, capture, *pixels))


def column(rows, field):
    return [row[field] for row in rows]


def assert_same_history(ours, theirs):
    assert_equal(column(ours, "draw"), column(theirs, "draw"))
    for our_change, their_change in zip(ours, theirs):
        # Where the value before is undefined, ours is missing and RenderDoc's is zero.
        our_channels = our_change["after"] + (our_change["before"] or [])
        their_channels = their_change["after"] + their_change["before"]
        for a, b in zip(our_channels, their_channels):
            assert abs(a - b) <= 1e-6 * max(1, abs(a)), f"{our_change} and {their_change}"


def test_the_demo_has_the_same_changes():
    args = ["demo", "--size", "96"]
    pixels = [f"{x},{y}" for x in (14, 30, 47) for y in (28, 45)]
    renderdoc = renderdoc_histories(args, pixels)
    record(CAPTURE, "--snapshots", "ergscope-workloads", *args)
    draws = [erg["id"] for erg in report(CAPTURE, "ergs --frames 1") if erg["kind"] == "draw"]
    targets = {target["name"]: target["id"] for target in report(CAPTURE, "targets")}

    compared = 0
    for name, histories in renderdoc.items():
        for pixel, events in histories.items():
            changes = report(CAPTURE, f"pixel --target {targets[name]} --pixel {pixel}")
            ours = [change | {"draw": draws.index(change["erg"])} for change in changes if change["cause"] == "erg"]
            first_writes = [change["draw"] for change in ours if change["before"] is None]
            theirs = [event for event in events if event["before"] != event["after"] or event["draw"] in first_writes]
            assert_same_history(ours, theirs)
            compared += len(ours)
    assert compared >= len(pixels) * 4, compared


def test_the_bands_fail_the_same_tests():
    args = ["case", "bands", "--size", "72"]
    renderdoc = renderdoc_histories(args, [f"{9 * eighth + 4},30" for eighth in range(8)])
    assert_equal(set(renderdoc), {"Output", "Glow"})

    outcomes = set()
    with live_session("--snapshots", "ergscope-workloads", *args, "--frames", "0", "--image", "image") as session:
        for pixel in renderdoc["Output"]:
            x, y = map(int, pixel.split(","))
            capture = session.request({"snapshots": {"pixel": [x, y]}})["saved"]["id"]
            for target, name in enumerate(["Output", "Glow"]):
                shown = session.get(f"v1/captures/{capture}/targets?scope=all&target={target}&x={x}&y={y}")["shown"]
                tested = [change for change in shown["history"] if change["outcome"]]
                ours = [change | {"draw": shown["ergs"].index(change["erg"])} for change in tested]
                theirs = renderdoc[name][pixel]
                assert_same_history(ours, theirs)
                assert_equal(column(ours, "outcome"), column(theirs, "outcome"), pixel)
                outcomes.update(column(ours, "outcome"))
    assert_equal(outcomes, {"passed", "discarded", "failed_depth", "failed_stencil"})

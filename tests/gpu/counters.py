"""Hardware counters under Vulkan: known answers, findings, and a minute of sampling."""

import subprocess
import time
from pathlib import Path

from common import check, needs, needs_stall_counters, notices, record, report

EXPECTED = {
    "fma_loop.comp": "arithmetic",
    "pointer_chase.comp": "memory_latency",
    "stream.comp": "dram_bandwidth",
    "divergent.comp": "divergence",
    "few_groups.comp": "under_launched",
}


def known_answers(capture, frames):
    ids = {row["name"]: row["id"] for row in report(capture, "shaders")}
    chase, fma = (
        {row["name"]: row["value"] for row in report(capture, f"counters --frames {frames} --shader {ids[name]}")}
        for name in ["pointer_chase.comp", "fma_loop.comp"]
    )
    waits, idles, busy = chase["stall_long_scoreboard"], fma["stall_long_scoreboard"], fma["sm_throughput"]
    text = f"pointer chase {waits:.1f}% long scoreboard; FMA loop {idles:.1f}%, at {busy:.1f}% SM throughput"
    check(95 <= waits <= 100.5 and idles <= 2 and busy >= 95, f"{capture}, frames {frames}: {text}")


def findings(capture):
    found = report(capture, "findings")
    for name, expected in EXPECTED.items():
        kinds = [finding["kind"] for finding in found if finding["subject"].endswith(name)]
        check(kinds == [expected], f"{name}: {kinds}")


def peak_mb(process):
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith("VmHWM")), 0)


def sampler_of(recorder):
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_child = process.joinpath("stat").read_text().rsplit(")", 1)[1].split()[1] == str(recorder)
            if is_child and b"\0sample\0" in process.joinpath("cmdline").read_bytes():
                return process.name
        except OSError:
            continue
    return None


def a_minute(frames):
    """Memory is the recorder's peak plus the sampler's, or the recorder's alone once it builds the index."""
    command = ["ergscope", "record", "-o", "minute.ergs", "--counters", "--", "ergscope-workloads", "limits"]
    with subprocess.Popen([*command, f"--frames={frames}"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as it:
        most_mb = 0
        while it.poll() is None:
            try:
                most_mb = max(most_mb, sum(peak_mb(each) for each in [it.pid, sampler_of(it.pid)] if each))
            except OSError:
                continue
            time.sleep(0.02)
    seconds = sum(row["duration_ns"] for row in report("minute.ergs", "frames")) / 1e9
    size_mb = Path("minute.ergs").stat().st_size / 1e6
    check(seconds >= 60 and most_mb < 500, f"{seconds:.0f} s of sampling: {most_mb:.0f} MB, a file of {size_mb:.1f} MB")

    # Counters of one set have the same samples.
    rows = [row for row in report("minute.ergs", "counters") if "nvml" not in row["source"]]
    kept = sum(samples for samples, _ in {(row["samples"], row["sampled_ns"]) for row in rows})
    losses = [notice for notice in notices("minute.ergs") if notice["code"] == "lost_samples"]
    due = seconds / (rows[0]["sampled_ns"] / rows[0]["samples"] / 1e9)
    text = f"{due:.0f} samples were due; {kept} are there; counted as lost: {losses}"
    check(abs((kept + sum(loss["count"] for loss in losses)) / due - 1) < 0.02, text)
    known_answers("minute.ergs", f"{frames - 600}..")


needs("NVIDIA", "CUPTI", "Counters")
needs_stall_counters()
record("vulkan-counters.ergs", "--counters", "ergscope-workloads", "limits", "--frames=520")
known_answers("vulkan-counters.ergs", "1..")
findings("vulkan-counters.ergs")
record("bursts.ergs", "--stalls --one-counter-set --counter-interval 50", "ergscope-workloads", "limits", "--frames=100")
known_answers("bursts.ergs", "1..")
record("whole.ergs", "--counters --one-counter-set", "ergscope-workloads", "limits", "--frames=300")
print("With one set, counted as lost:", notices("whole.ergs"))
a_minute(int(61_000 / report("vulkan-counters.ergs", "summary")["frame_ms"]["median"]))

"""The CUDA probe: every kind of work, and stall reasons beside Nsight Compute's."""

import csv
import shutil

from common import SOURCES, check, needs, needs_stall_counters, notices, record, report, run, skip, stalls

TOP_REASONS = {"pointer_chase": "long_scoreboard", "fma_chains": "not_selected", "one_warp_works": "barrier"}
STEP = [
    ("clear", "Memset", "step/Upload", "cudaMemsetAsync"),
    ("copy", "Memcpy HtoD", "step/Upload", "cudaMemcpyAsync"),
    ("kernel", "void features::reverse<int>(int*)", "step/Compute", "cudaLaunchKernel"),
    ("kernel", "fma_chains(int, float, float*)", "step/Compute", "cudaGraphLaunch"),
    ("kernel", "void features::reverse<float>(float*)", "step/Compute", "cudaGraphLaunch"),
    ("copy", "Memcpy DtoH", "step/Compute", "cudaMemcpyAsync"),
]


def features(flags):
    record("features.ergs", flags, "./known", "features")
    ergs = report("features.ergs", "ergs")
    seen = [(erg["kind"], erg["name"], erg["pass"], erg["args"]["launched_by"]) for erg in ergs]
    is_whole = seen == STEP * 3 and [erg["frame"] for erg in ergs] == sorted([0, 1, 2] * len(STEP))
    launch = [ergs[2]["args"][name] for name in ["grid", "block", "static_shared_bytes", "dynamic_shared_bytes"]]
    holds = is_whole and launch == [[1, 2, 3], [128, 1, 1], 512, 64] and len({erg["queue"] for erg in ergs}) == 2
    codes = [notice["code"] for notice in notices("features.ergs")]
    check(holds, f"streams, ranges and graphs with {flags or 'no flags'}; notices {codes}")


def nsight_compute():
    flags = "--clock-control none --section SourceCounters --csv --page raw"
    lines = run("ncu", *flags.split(), "./known", "stalls", "1").splitlines()
    _units, *rows = csv.DictReader(line for line in lines if line.startswith('"'))
    prefix, shares = "smsp__pcsamp_warps_issue_stalled_", {}
    for row in rows:
        names = [name for name in row if name.startswith(prefix) and not name.endswith("_not_issued")]
        counts = {name.removeprefix(prefix): float(row[name].replace(",", "")) for name in names}
        counts["no_instruction"] = counts.pop("no_instructions")
        shares[row["Kernel Name"].split("(")[0]] = {name: 100 * n / sum(counts.values()) for name, n in counts.items()}
    return shares


needs("NVIDIA", "CUPTI")
if not (shutil.which("nvcc") and shutil.which("ncu")):
    skip("it needs nvcc and ncu")
run("nvcc", "-arch=native", "-lineinfo", SOURCES / "known.cu", "-o", "known")
features("")
features("--stalls")
check("fma_chains" in stalls("features.ergs"), "a kernel in a graph has stalls")

record("cuda-stalls.ergs", "--stalls", "./known", "stalls")
ours, theirs = stalls("cuda-stalls.ergs"), nsight_compute()
for kernel, reason in TOP_REASONS.items():
    apart = max(abs(ours[kernel].get(it, 0) - theirs[kernel].get(it, 0)) for it in ours[kernel] | theirs[kernel])
    text = f"{reason} {ours[kernel][reason]:.1f}%, Nsight Compute {theirs[kernel][reason]:.1f}%"
    holds = max(ours[kernel], key=ours[kernel].get) == reason and apart <= 5
    check(holds, f"{kernel}: {text}; no reason differs by more than {apart:.1f} points")

needs_stall_counters()
record("cuda-counters.ergs", "--counters --one-counter-set", "./known", "stalls", "40")
for kernel, shares in stalls("cuda-counters.ergs").items():
    if kernel in TOP_REASONS:
        by_counters, by_warps = shares["long_scoreboard"], ours[kernel].get("long_scoreboard", 0)
        text = f"{kernel}: long scoreboard {by_counters:.1f}% by counters, {by_warps:.1f}% by warp samples"
        check(abs(by_counters - by_warps) <= 5, text)

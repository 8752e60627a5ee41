"""OpenGL through EGL: known ratios, pauses of the CPU, what the program sees, counters, and what recording costs."""

import json
import shutil
from statistics import median

from common import check, notices, opengl_workloads, record, report, run

PROGRAM = opengl_workloads()
CASES = ["actions", "passes", "programs", "threads", "surfaceless", "queries", "legacy", "open_lists", "dialects"]


def workload(args, flags=None, **env):
    command = ["env", *(f"{name}={value}" for name, value in env.items()), PROGRAM, *args.split()]
    return json.loads(record("capture.ergs", flags, *command) if flags else run(*command))


def ratio(timing, **env):
    workload("ratio 1024 30 400", f"--strict --timing {timing}", **env)
    if timing == "pass":
        passes = {it["path"]: it["gpu_time_ns"] / 29 for it in report("capture.ergs", "passes --frames 1..")}
        times = [passes[name] for name in "abcd"]
    else:
        ergs = report("capture.ergs", "ergs --frames 1..")
        times = [median(erg["gpu_time_ns"] for erg in ergs[draw::4]) for draw in range(4)]
    errors = [time / times[0] / units - 1 for time, units in zip(times, [1, 2, 4, 1], strict=True)]
    shown = " : ".join(f"{time / times[0]:.3f}" for time in times)
    api = report("capture.ergs", "summary")["devices"][0]["api"]
    text = f"1:2:4:1 on {api} with {timing} timing: {shown} (one unit is {times[0] / 1e3:.0f} us)"
    check(all(abs(error) < 0.03 for error in errors), text)


def tiny_draws():
    slowest_ns = []
    for flags in ["--no-statistics", ""]:
        workload("heavy_and_cheap 1024 30 1000", f"--timing erg {flags}", NO_DEBUG=1)
        times = sorted(erg["gpu_time_ns"] for erg in report("capture.ergs", "ergs --frames 1..") if erg["id"] % 51 != 25)
        slowest_ns.append(times[len(times) * 9 // 10])
    check(slowest_ns[1] - slowest_ns[0] < 1000, f"p90 of tiny draws without and with statistics: {slowest_ns} ns")


def pauses(timing, **env):
    """A pause of 20 ms anywhere in a frame changes neither its GPU time nor its passes'."""

    def times_ms(**more):
        workload("pauses 512 30 300", f"--strict --no-statistics --timing {timing}", NO_DEBUG=1, **env, **more)
        frames = [frame["gpu_time_ns"] / 1e6 for frame in report("capture.ergs", "frames --frames 4..")]
        passes = {row["path"]: row["gpu_time_ns"] / 26e6 for row in report("capture.ergs", "passes --frames 4..")}
        return [median(frames), max(frames), passes["first"], passes["second"]]

    usual = times_ms()
    places = ["between_draws", "end_of_pass", "between_passes", "after_flush", "before_swap"]
    for place in places + ["every_draw"] * bool(env):
        paused = times_ms(PAUSE_AT=place, BUSY=1) if place == "end_of_pass" else times_ms(PAUSE_AT=place)
        holds = all(abs(ms - usual_ms) < 0.1 * usual[0] for ms, usual_ms in zip(paused, usual, strict=True))
        shown = ", ".join(f"{ms:.2f} ({usual_ms:.2f})" for ms, usual_ms in zip(paused, usual, strict=True))
        left_out = sum(notice["count"] for notice in notices("capture.ergs") if notice["code"] == "waited_for_cpu")
        what = f"a pause {place} with {timing} timing {env or ''}"
        check(holds, f"{what}: median, slowest, first, second in ms (without it): {shown}; {left_out} ergs left out")


def invisible(case):
    bare = workload(case) | {"frame_wall_ns": None}
    for timing in ["erg", "pass", "isolated"]:
        seen = workload(case, f"--timing {timing}") | {"frame_wall_ns": None}
        codes = {notice["code"]: notice["count"] for notice in notices("capture.ergs")}
        is_whole = not codes.keys() & {"probe_fault", "dropped", "cut_short"}
        check(seen == bare and is_whole, f"{case} with {timing} timing: {codes} {'' if seen == bare else (seen, bare)}")


def counters():
    if "ok      Counters" not in run("ergscope", "doctor"):
        return print("SKIPPED opengl's counters: ergscope doctor finds none")
    workload("heavy_and_cheap 1024 20 4000", "--counters")
    shutil.copy("capture.ergs", "opengl-counters.ergs")
    heavy = report("capture.ergs", "shaders --frames 1..")[0]
    values = {it["name"]: it["value"] for it in report("capture.ergs", f"counters --frames 1.. --shader {heavy['id']}")}
    check(heavy["name"] == "heavy.frag" and any(values.values()), f"{heavy['name']} has counters: {values}")


def print_overhead():
    for args in ["heavy_and_cheap 1024 100 1000", "many 256 100 5000"]:
        modes = [None, "pass", "erg --no-statistics", "erg", "isolated"]
        runs = [workload(args, timing and f"--timing {timing}", NO_DEBUG=1) for timing in modes]
        walls_ms = [median(said["frame_wall_ns"][1:]) / 1e6 for said in runs]
        times = ", ".join(f"{timing or 'bare'} {ms:.3f} ms" for timing, ms in zip(modes, walls_ms, strict=True))
        print(f"First draw to glFinish, {args}: {times}")


for mode in ["erg", "isolated", "pass"]:
    ratio(mode)
    pauses(mode)
for mode in ["erg", "pass"]:
    pauses(mode, SMALL_DRAWS=1)
ratio("erg", ES=1)
tiny_draws()
for name in CASES:
    invisible(name)
counters()
print_overhead()

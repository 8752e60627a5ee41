"""OpenGL through EGL: known ratios, pauses of the CPU, what the program sees, counters, and what recording costs."""

import functools
import json
import shutil
from statistics import median

from device import check_ratio, need_from_doctor, need_opengl
from harness import TIMINGS, check, notices, record, report, run

CASES = ["actions", "passes", "programs", "threads", "surfaceless", "queries", "legacy", "open_lists", "dialects"]


@functools.cache
def program():
    return need_opengl()


def workload(args, flags=None, **env):
    """Runs an OpenGL workload, recorded if `flags` are given, or skips without a GPU."""
    command = ["env", *(f"{name}={value}" for name, value in env.items()), program(), *args.split()]
    return json.loads(record("capture.ergs", flags, *command) if flags else run(*command))


def check_known_ratio(timing, **env):
    workload("ratio 1024 30 400", f"--strict --timing {timing}", **env)
    if timing == "pass":
        passes = {row["path"]: row["gpu_time_ns"] / 29 for row in report("capture.ergs", "passes --frames 1..")}
        times = [passes[name] for name in "abcd"]
    else:
        ergs = report("capture.ergs", "ergs --frames 1..")
        times = [median(erg["gpu_time_ns"] for erg in ergs[draw::4]) for draw in range(4)]
    api = report("capture.ergs", "summary")["devices"][0]["api"]
    check_ratio(times, f"on {api} with {timing} timing")


def test_statistics_barely_slow_tiny_draws():
    slowest_ns = []
    for flags in ["--no-statistics", ""]:
        workload("heavy_and_cheap 1024 30 1000", f"--timing erg {flags}", NO_DEBUG=1)
        times = sorted(erg["gpu_time_ns"] for erg in report("capture.ergs", "ergs --frames 1..") if erg["id"] % 51 != 25)
        slowest_ns.append(times[len(times) * 9 // 10])
    check(slowest_ns[1] - slowest_ns[0] < 1000, f"p90 of tiny draws without and with statistics: {slowest_ns} ns")


def check_pauses(timing, **env):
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
        check(holds, f"{what}: median, slowest, first, second in ms (without the pause): {shown}; {left_out} ergs left out")


def check_invisible(case):
    bare = workload(case) | {"frame_wall_ns": None}
    for timing in ["erg", "pass", "isolated"]:
        seen = workload(case, f"--timing {timing}") | {"frame_wall_ns": None}
        codes = {notice["code"]: notice["count"] for notice in notices("capture.ergs")}
        is_whole = not codes.keys() & {"probe_fault", "dropped", "cut_short"}
        check(seen == bare and is_whole, f"{case} with {timing} timing: {codes} {'' if seen == bare else (seen, bare)}")


def test_a_shader_has_counters():
    need_from_doctor("Counters")
    workload("heavy_and_cheap 1024 20 4000", "--counters")
    shutil.copy("capture.ergs", "opengl-counters.ergs")
    heavy = report("capture.ergs", "shaders --frames 1..")[0]
    values = {row["name"]: row["value"] for row in report("capture.ergs", f"counters --frames 1.. --shader {heavy['id']}")}
    check(heavy["name"] == "heavy.frag" and any(values.values()), f"{heavy['name']} has counters: {values}")


def print_overhead():
    for args in ["heavy_and_cheap 1024 100 1000", "many 256 100 5000"]:
        modes = [None, "pass", "erg --no-statistics", "erg", "isolated"]
        runs = [workload(args, timing and f"--timing {timing}", NO_DEBUG=1) for timing in modes]
        walls_ms = [median(reported["frame_wall_ns"][1:]) / 1e6 for reported in runs]
        times = ", ".join(f"{timing or 'bare'} {ms:.3f} ms" for timing, ms in zip(modes, walls_ms, strict=True))
        print(f"First draw to glFinish, {args}: {times}")


def test_times_follow_the_work():
    for timing in TIMINGS:
        check_known_ratio(timing)
    check_known_ratio("erg", ES=1)
    print_overhead()


def test_a_pause_is_no_gpu_time():
    for timing in TIMINGS:
        check_pauses(timing)
    for timing in ["erg", "pass"]:
        check_pauses(timing, SMALL_DRAWS=1)


def test_each_case_sees_the_same_as_without_the_probe():
    for case in CASES:
        check_invisible(case)

"""Callers and steps of real interpreters, of a real PyTorch and of a C program, whose kernels run on the stand-in."""

import os
import sysconfig
from collections import Counter
from pathlib import Path

from harness import CAPTURE, ROOT, assert_equal, line_of, need, need_programs, notices, record, report, run

SOURCES = ROOT / "tests/workloads/cuda"
STACKS = SOURCES / "python_stacks.py"
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]


def python(version):
    path = ROOT / f"target/python-{version}/bin/python"
    need(f"Python {version} from scripts/setup", path.exists())
    return path


def compile_c(source, *flags):
    run("cc", "-I", f"{sysconfig.get_path('purelib')}/nvidia/cu13/include", SOURCES / source, *flags)


def build_stand_in():
    need_programs("cc")
    compile_c("stand_in.c", "-shared", "-fPIC", "-Wl,-soname,libcupti.so.13,-Bsymbolic", "-o", "libcupti.so.13")
    compile_c("launcher.c", "-shared", "-fPIC", "./libcupti.so.13", "-o", "liblauncher.so")
    os.environ["LD_LIBRARY_PATH"] = str(Path.cwd())


def stacks_in(file):
    """Each stack that launched ergs itself, as the functions and lines in `file`, with the number of those ergs."""
    rows = {}
    stacks = Counter()
    for row in report(CAPTURE, "callers"):
        outer = rows.get(row["parent"], {"stack": ()})["stack"]
        name = row["path"][-1].rsplit(".", 1)[-1]
        row["stack"] = outer + ((f"{name}:{row['line']}",) if row["file"] == file else ())
        rows[row["id"]] = row
        stacks[" ".join(row["stack"])] += row["ergs"]
        stacks[" ".join(outer)] -= row["ergs"]
    del stacks[""]
    return +stacks


def test_every_python_gives_the_stacks_that_it_sees_itself():
    build_stand_in()
    for version in VERSIONS:
        record(CAPTURE, "--strict", python(version), STACKS, "stacks")
        names = Counter(erg["name"] for erg in report(CAPTURE, "ergs"))
        assert_equal(stacks_in(STACKS.name), names, version)
        assert_equal(names.total(), 70 * 7 + 6, version)


def test_an_unknown_python_costs_only_the_lines():
    build_stand_in()
    record(CAPTURE, "--strict", python("3.8"), STACKS, "loop")
    assert_equal(report(CAPTURE, "summary")["frames"], 9)
    (notice,) = notices(CAPTURE)
    assert notice["code"] == "no_callers" and "Python 3.8" in notice["message"], notice


def test_a_loop_has_steps_and_its_pauses_have_their_line():
    build_stand_in()
    record(CAPTURE, "--strict", python("3.12"), STACKS, "loop")
    assert_equal(report(CAPTURE, "summary")["frames_from"], "pattern")
    assert_equal([frame["ergs"] for frame in report(CAPTURE, "frames")], [6] + [4] * 8)
    longest = report(CAPTURE, "idle --frames 1..")[0]
    assert_equal(longest["caller"], {"file": STACKS.name, "line": line_of(STACKS, "sleep"), "function": "load_batch"})


def test_no_callers_leaves_the_steps():
    build_stand_in()
    record(CAPTURE, "--strict --no-callers", python("3.12"), STACKS, "loop")
    assert_equal((len(report(CAPTURE, "frames")), report(CAPTURE, "callers")), (9, []))


def test_only_the_steps_between_the_profilers_start_and_stop_are_kept():
    build_stand_in()
    record(CAPTURE, "--strict", python("3.12"), STACKS, "profiled")
    assert_equal([frame["ergs"] for frame in report(CAPTURE, "frames")], [4, 4])
    assert_equal([(notice["code"], notice["count"]) for notice in notices(CAPTURE)], [("profiler_range", 30)])


def test_a_trigger_counts_steps_that_nothing_marks():
    build_stand_in()
    record(CAPTURE, "--strict --frames 3..6", python("3.12"), STACKS, "loop")
    frames = report(CAPTURE, "frames")
    assert_equal([(frame["program_frame"], frame["ergs"]) for frame in frames], [(3, 4), (4, 4), (5, 4)])


def test_native_functions_and_lines():
    build_stand_in()
    source = SOURCES / "native_stacks.c"
    for flags, line in [("-g", line_of(source, "solve")), ("-g0", None)]:
        compile_c(source.name, flags, "./libcupti.so.13", "-o", "native")
        record(CAPTURE, "--strict", "./native")
        assert_equal(report(CAPTURE, "summary")["frames"], 6)
        assert_equal({(erg["caller"]["function"], erg["caller"]["line"]) for erg in report(CAPTURE, "ergs")}, {("solve", line)})
        leaves = {tuple(row["path"][-3:]): row["ergs"] for row in report(CAPTURE, "callers") if row["path"][-1] == "solve"}
        assert_equal(leaves, {("main", "advect", "solve"): 6, ("main", "project", "solve"): 6})


def test_the_pauses_of_a_native_program_have_their_line():
    build_stand_in()
    source = SOURCES / "native_stacks.c"
    for optimisation in ["-O0", "-O2"]:
        compile_c(source.name, "-g", optimisation, "./libcupti.so.13", "-o", "native")
        record(CAPTURE, "--strict", "./native")
        longest = report(CAPTURE, "idle --frames 1..")[:2]
        places = {(row["caller"]["function"], row["caller"]["line"]) for row in longest}
        assert_equal(places, {("read_input", line_of(source, "sleep")), ("prepare", line_of(source, "spin"))}, optimisation)


def test_compiled_kernels_have_the_models_line_even_from_a_cache_of_older_code():
    build_stand_in()
    script = Path("cpu_compiled.py")
    cache = f"TORCHINDUCTOR_CACHE_DIR={Path.cwd()}/torchinductor"
    for blank_lines in (0, 3):
        script.write_text("\n" * blank_lines + (SOURCES / script.name).read_text())
        record(CAPTURE, "--strict", "env", cache, "LD_PRELOAD=./liblauncher.so", python("3.12"), script)
        up, down = line_of(script, "up"), line_of(script, "down")
        found = [(erg["caller"]["file"], erg["caller"]["line"], erg["operator"]) for erg in report(CAPTURE, "ergs --frames 4..5")]
        assert_equal(found, [(script.name, line, "aten::mm") for line in (up, down, down, down, up, up)], blank_lines)


def test_two_models_of_one_class_stay_apart_and_their_optimizers_share_a_step():
    build_stand_in()
    record(CAPTURE, "--strict", "env", "LD_PRELOAD=./liblauncher.so", python("3.12"), SOURCES / "cpu_adversaries.py")
    assert_equal([frame["ergs"] for frame in report(CAPTURE, "frames")], [9] * 20)
    modules = {row["module"]: row["ergs"] for row in report(CAPTURE, "ergs --group-by module")}
    assert_equal(modules, {"Sequential.0": 2 * 20, "Sequential#2.0": 7 * 20})


def test_a_rank_that_waits_for_another_is_idle_in_a_collective():
    build_stand_in()
    script = SOURCES / "cpu_ranks.py"
    two_ranks = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", "--local-addr=127.0.0.1"]
    environment = ["GLOO_SOCKET_IFNAME=lo", "LD_PRELOAD=./liblauncher.so"]
    record(CAPTURE, "--strict", "env", *environment, python("3.12"), *two_ranks, script)
    assert_equal(report(CAPTURE, "summary")["frames"], 12)
    expected = {0: ("collective", line_of(script, "backward")), 1: ("input", line_of(script, "input"))}
    found = {}
    for process in report(CAPTURE, "processes"):
        longest = report(CAPTURE, f"idle --frames 3.. --select proc{process['id']}")[0]
        found[process["rank"]] = (longest["cause"], longest["caller"]["line"])
    assert_equal(found, expected)


def test_pytorchs_products_have_their_module_line_and_shapes_forward_and_backward():
    build_stand_in()
    script = SOURCES / "cpu_training.py"
    for version in ["3.9", "3.12"]:
        command = ["env", "LD_PRELOAD=./liblauncher.so", python(version), script]
        assert_equal(record(CAPTURE, "--strict", *command), run(*command), "the losses")
        # A step has two batches of four layers, each with one product forward and two backward.
        assert_equal([frame["ergs"] for frame in report(CAPTURE, "frames")], [24] * 60)
        ergs = report(CAPTURE, "ergs --frames 0..59")
        found = [(erg["module"], erg["caller"]["line"], erg["operator"]) for erg in ergs]
        blocks = [(f"blocks.{block}.0", line_of(script, "block")) for block in range(3)]
        head = ("head", line_of(script, "head"))
        forward = [(*block, "aten::addmm") for block in blocks] + [(*head, "aten::mm")]
        backward = [(*layer, "aten::mm") for layer in [head, *reversed(blocks)] for _ in range(2)]
        assert_equal(found, (forward + backward) * 2 * 59, version)
        assert_equal({erg["shapes"] for erg in ergs[3::12]}, {"float32[64, 48], float32[48, 57]"})
        # The one launch that shows the change has only its line.
        last_step = report(CAPTURE, "ergs --frames 59..60")
        assert_equal([erg["operator"] for erg in last_step].count(None), 1)
        assert all(erg["caller"] and "64" not in (erg["shapes"] or "") for erg in last_step), last_step
        assert not any(row["file"] and row["file"].startswith("/") for row in report(CAPTURE, "callers"))

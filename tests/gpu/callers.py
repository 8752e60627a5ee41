"""Steps, callers, findings and memory of PyTorch and JAX programs that mark nothing, and what recording costs them."""

import importlib.util
import json
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from device import CUDA_SOURCES, need_from_doctor
from harness import check, line_of, need, notices, record, report, run

GPT2 = CUDA_SOURCES / "gpt2.py"
DECODE = CUDA_SOURCES / "decode.py"
MISTAKES = CUDA_SOURCES / "mistakes.py"
TOKENS_PER_PROMPT = 40
# Each mistake, with the kind of finding that names it.
FINDINGS = {
    "loader": "idle_input",
    "item": "idle_synchronisation",
    "fp32": "no_tensor_cores",
    "pageable": "idle_upload",
    "recompile": "idle_compile",
}


def need_packages(*names):
    need_from_doctor("NVIDIA", "CUPTI")
    for name in names:
        need(name, importlib.util.find_spec(name))


def python(*args):
    return [sys.executable, *map(str, args)]


def results(output):
    return json.loads(output.splitlines()[-1])


def run_in_turn(**programs):
    """Runs each script alone on the GPU, and records it under its name unless its flags are `None`."""
    for ready in Path().glob("ready-*"):
        ready.unlink()

    def start(name):
        flags, *args = programs[name]
        command = python(CUDA_SOURCES / "in_turn.py", len(programs), *args)
        return results(run(*command) if flags is None else record(f"{name}.ergs", flags, *command))

    with ThreadPoolExecutor(len(programs)) as pool:
        return dict(zip(programs, pool.map(start, programs), strict=True))


def step_ms(runs, name):
    """The machine's other work only ever slows a run, so the fastest one of a kind counts."""
    return min(result["step_ms"] for other, result in runs.items() if other.startswith(name))


def steady_ergs(capture):
    return report(capture, f"ergs --frames {report(capture, 'summary')['warm_up_frames']}..")


def percent_of_time(ergs, has):
    return 100 * sum(erg["gpu_time_ns"] for erg in ergs if has(erg)) / sum(erg["gpu_time_ns"] for erg in ergs)


def has_line(erg):
    return erg["caller"] and erg["caller"]["line"]


def check_first_finding(capture, kind, source, line_name):
    findings = report(capture, "findings")
    first = findings[0] if findings else {"kind": None, "caller": None}
    place = first["caller"] and (first["caller"]["file"], first["caller"]["line"])
    expected = (kind, (source.name, line_of(source, line_name)))
    check((first["kind"], place) == expected, f"{capture}: the first finding is {first['kind']} at {place}")


def check_no_finding(capture, kind):
    kinds = [finding["kind"] for finding in report(capture, "findings")]
    check(kind not in kinds, f"{capture}: findings {kinds}")


def test_steps_are_counted_exactly():
    need_packages("torch", "transformers", "jax")
    two_ranks = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", "--local-addr=127.0.0.1"]
    programs = {
        "accumulated.ergs": (7, python(GPT2, "--steps", 7, "--accumulate", 4)),
        "compiled.ergs": (13, python(GPT2, "--steps", 13, "--compile", "default")),
        "graphs.ergs": (13, python(GPT2, "--steps", 13, "--compile", "reduce-overhead")),
        "jax.ergs": (12, ["env", "XLA_PYTHON_CLIENT_PREALLOCATE=false", *python(CUDA_SOURCES / "jax_training.py")]),
        "ranks.ergs": (9, ["env", "GLOO_SOCKET_IFNAME=lo", *python(*two_ranks, GPT2, "--steps", 9)]),
        "once.ergs": (0, python(MISTAKES, "once")),
    }
    # No time is compared here, so the programs may share the GPU.
    with ThreadPoolExecutor(len(programs)) as pool:
        for recording in [pool.submit(record, name, "--strict", *command) for name, (_, command) in programs.items()]:
            recording.result()
    for capture, (steps, _) in programs.items():
        frames = report(capture, "summary")["frames"]
        check(frames == steps, f"{capture}: {frames} steps of {steps}; {[notice['code'] for notice in notices(capture)]}")
    for capture in ["compiled.ergs", "graphs.ergs", "jax.ergs"]:
        ergs = steady_ergs(capture)
        lines = percent_of_time(ergs, has_line)
        operators = percent_of_time(ergs, lambda erg: erg["operator"])
        check(min(lines, operators) >= 95, f"{capture}: {lines:.1f}% has a line, and {operators:.1f}% an operator")
    ranks = sorted(process["rank"] for process in report("ranks.ergs", "processes"))
    check(ranks == [0, 1], f"ranks: {ranks}")


def test_gpt2_is_explained_at_little_cost():
    need_packages("torch", "transformers")
    runs = run_in_turn(
        bare=[None, GPT2],
        bare_again=[None, GPT2],
        gpt2=["--strict", GPT2],
        gpt2_again=["--strict", GPT2],
        no_callers=["--no-callers", GPT2],
        profiled=[None, GPT2, "--profile", "--steps", 10],
        padded=["--strict", GPT2, "--vocabulary", 50304],
    )
    bare, recorded, profiled = runs["bare"], runs["gpt2"], runs["profiled"]
    times = {name: round(result["step_ms"], 2) for name, result in runs.items()}
    check(step_ms(runs, "gpt2") <= 1.05 * step_ms(runs, "bare"), f"ms a step: {times}")
    check(abs(recorded["loss"] / bare["loss"] - 1) < 1e-4, f"loss {recorded['loss']}, bare {bare['loss']}")

    summary = report("gpt2.ergs", "summary")
    check(summary["frames"] == 30, f"{summary['frames']} steps of 30, of which {summary['warm_up_frames']} warm up")
    peaks = [summary["peak_memory_bytes"], recorded["peak_bytes"], bare["peak_bytes"]]
    check(len(set(peaks)) == 1, f"peak of memory in the capture, by PyTorch, and bare: {peaks}")
    explained = percent_of_time(steady_ergs("gpt2.ergs"), lambda erg: erg["operator"] and has_line(erg))
    check(explained >= 99, f"{explained:.2f}% of the GPU time has an operator and a line")

    ours = Counter()
    # The operators of the late steps are predicted. torch.profiler starts after the model has been uploaded.
    for erg in report("gpt2.ergs", "ergs --frames 0..1") + report("gpt2.ergs", "ergs --frames 21..30"):
        ours[erg["operator"]] += erg["gpu_time_ns"] * (erg["caller"]["line"] != line_of(GPT2, "upload"))
    theirs = profiled["operator_ns"]
    costly = [name for name, time_ns in theirs.items() if time_ns > sum(theirs.values()) / 100]
    errors = {name: round(100 * (ours[name] / theirs[name] - 1), 1) for name in costly}
    check(all(abs(error) <= 3 for error in errors.values()), f"percent off torch.profiler: {errors}")

    check_first_finding("gpt2.ergs", "misaligned_matrix", GPT2, "forward")
    check_no_finding("padded.ergs", "misaligned_matrix")


def test_decoding_is_slowed_half_as_much_as_by_torch_profiler():
    need_packages("torch", "transformers")
    prompts = 6
    runs = run_in_turn(
        bare=[None, DECODE, prompts],
        bare_again=[None, DECODE, prompts],
        decode=["--strict", DECODE, prompts],
        decode_again=["--strict", DECODE, prompts],
        no_callers=["--no-callers", DECODE, prompts],
        profiled=[None, DECODE, 3, "--profile"],
    )
    ours, theirs = (100 * (step_ms(runs, name) / step_ms(runs, "bare") - 1) for name in ("decode", "profiled"))
    times = {name: round(result["step_ms"], 2) for name, result in runs.items()}
    check(ours <= theirs / 2, f"ms a token: {times}; +{ours:.0f}%, torch.profiler +{theirs:.0f}%")
    check(runs["decode"]["text"] == runs["bare"]["text"], "the text is the same")
    explained = percent_of_time(steady_ergs("decode.ergs"), lambda erg: erg["operator"] and has_line(erg))
    check(explained >= 99, f"{explained:.2f}% of the GPU time has an operator and a line")
    frames = report("decode.ergs", "summary")["frames"]
    check(frames == prompts * TOKENS_PER_PROMPT, f"{frames} steps of {prompts * TOKENS_PER_PROMPT}")
    check_first_finding("decode.ergs", "idle_launches", DECODE, "generate")


def test_each_mistake_is_named_with_its_line():
    need_packages("torch")
    for mistake, kind in FINDINGS.items():
        command = partial(python, MISTAKES, mistake)
        record(f"{mistake}.ergs", "--strict", *command())
        check_first_finding(f"{mistake}.ergs", kind, MISTAKES, mistake)
        record(f"{mistake}-mended.ergs", "--strict", *command("mended"))
        check_no_finding(f"{mistake}-mended.ergs", kind)

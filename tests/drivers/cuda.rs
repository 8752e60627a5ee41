//! The CUDA probe and the recorder, on a stand-in for NVIDIA's driver and CUPTI. The program, NVTX, the dynamic linker,
//! forks and signals are real; the kernels are generated. `tests/gpu/losses.py` runs the same program on a GPU.

use std::process::Output;

use ergscope_harness::*;

/// Builds the programs and the stand-in, which is both `libcupti.so.13` and `libcuda.so.1`.
pub fn stand_in() -> Result<Sandbox, String> {
    let compiler = program("cc")?;
    let mut sandbox = Sandbox::new();
    let script = "import sysconfig; print(sysconfig.get_path('purelib') + '/nvidia/cu13/include', end='')";
    let include = text(&succeeded(sandbox.run(&python()?, &["-c", script])).stdout);
    let compile = |name: &str, flags: &str| {
        let source = repository("tests/workloads/cuda").join(name);
        let mut command = sandbox.command(&compiler, &["-I", &include]);
        succeeded(command.arg(source).args(flags.split(' ')).output().unwrap());
    };
    compile("stand_in.c", "-shared -fPIC -Wl,-soname,libcupti.so.13,-Bsymbolic -o libcupti.so.13");
    compile("losses.c", "./libcupti.so.13 -o losses");
    compile("losses.c", "./libcupti.so.13 -Wl,-z,now,-z,relro -o losses-bound");
    compile("steps.c", "./libcupti.so.13 -o steps");
    std::os::unix::fs::symlink("libcupti.so.13", sandbox.path("libcuda.so.1")).unwrap();
    sandbox.set_env("LD_LIBRARY_PATH", sandbox.folder.path().display().to_string());
    Ok(sandbox)
}

/// The first program binds each import at its first call, and the second binds all when it is loaded.
const PROGRAMS: [&str; 2] = ["./losses", "./losses-bound"];

fn record_strictly(sandbox: &Sandbox, command: &str) -> Output {
    let line = format!("record --strict -o {CAPTURE} -- {command}");
    sandbox.ergscope(&line)
}

fn timed_kernels(sandbox: &Sandbox) -> usize {
    sandbox.rows("ergs").iter().filter(|erg| erg["kind"] == "kernel" && erg["duration_ns"] == 10).count()
}

fn counted_as_lost(sandbox: &Sandbox) -> u64 {
    sandbox.notice("dropped").map_or(0, |notice| number(&notice["count"]))
}

fn passes(sandbox: &Sandbox) -> Vec<String> {
    sandbox.rows("ergs").iter().map(|erg| erg["pass"].as_str().unwrap_or_default().to_owned()).collect()
}

#[test]
fn a_program_and_its_own_profiler_both_get_every_kernel() {
    let sandbox = need!(stand_in());
    for program in PROGRAMS {
        let printed = text(&succeeded(record_strictly(&sandbox, &format!("{program} profiler"))).stdout);
        let expected =
            "200 kernels, 0 other records, 200 callbacks\n100 kernels, 0 other records, 100 callbacks\n";
        assert_eq!(printed, expected, "{program}");
        assert_eq!(timed_kernels(&sandbox), 600, "{program}");
    }
}

#[test]
fn a_profiler_that_starts_before_cuda_keeps_its_records_and_strict_fails() {
    let output = record_strictly(&need!(stand_in()), "./losses profiler-first");
    assert_eq!(text(&output.stdout), "100 kernels, 0 other records, 100 callbacks\n");
    assert!(text(&output.stderr).contains("the program's own profiler took"), "{}", text(&output.stderr));
    assert_eq!(output.status.code(), Some(2));
}

#[test]
fn a_worker_loses_nothing_that_it_waited_for_and_ends_as_it_would() {
    let sandbox = need!(stand_in());
    for (args, status) in [
        ("./losses worker rarely _exit", "7"),
        ("./losses worker often exit", "7"),
        ("./losses worker often _exit", "7"),
        ("./losses-bound worker often _exit", "7"),
        ("./losses worker often SIGTERM", "-15"),
    ] {
        assert_eq!(text(&succeeded(record_strictly(&sandbox, args)).stdout).trim(), status, "{args}");
        assert_eq!(timed_kernels(&sandbox), 1000, "{args}");
    }
}

#[test]
fn with_an_old_cupti_no_flush_overlaps_a_launch() {
    let mut sandbox = need!(stand_in());
    sandbox.set_env("STAND_IN_OLD_CUPTI", "1");
    assert_eq!(text(&succeeded(record_strictly(&sandbox, "./losses worker often exit")).stdout).trim(), "7");
    assert_eq!(timed_kernels(&sandbox), 1000);
}

#[test]
fn each_launch_of_a_killed_worker_is_recorded_or_counted() {
    let sandbox = need!(stand_in());
    let output = record_strictly(&sandbox, "./losses worker often SIGKILL");
    let lost = counted_as_lost(&sandbox);
    // A kill between a launch's work and the count that follows it has the launch both recorded and counted.
    assert!(timed_kernels(&sandbox) as u64 + lost >= 1000, "{lost} were counted");
    assert!(lost < 1000 && (lost == 0 || output.status.code() == Some(2)), "{lost} were counted");
}

#[test]
fn a_killed_program_keeps_the_work_before_an_event_and_counts_the_rest() {
    let sandbox = need!(stand_in());
    let output = record_strictly(&sandbox, "./losses unfinished");
    assert_eq!((timed_kernels(&sandbox), counted_as_lost(&sandbox)), (30, 12));
    assert_eq!(output.status.code(), Some(2));
}

#[test]
fn a_child_is_recorded_although_its_parent_had_a_range() {
    let sandbox = need!(stand_in());
    succeeded(record_strictly(&sandbox, "./losses range-before-fork"));
    assert_eq!(passes(&sandbox), ["Worker"; 100]);
}

#[test]
fn each_domain_has_its_own_ranges_and_a_library_does_not_set_the_frames() {
    let sandbox = need!(stand_in());
    succeeded(record_strictly(&sandbox, "./losses domains"));
    assert_eq!(passes(&sandbox), ["step", "step/solver:iteration", "solver:iteration"].repeat(3));
    assert_eq!(sandbox.rows("frames").len(), 3);
    for name in ["iteration", "solver:iteration"] {
        let args = ["record", "-o", CAPTURE, "--frame-range", name, "--", "./losses", "domains"];
        succeeded(sandbox.run(ERGSCOPE, &args));
        assert_eq!(sandbox.rows("frames").len(), 4, "{name}");
    }
}

#[test]
fn the_chosen_cupti_and_the_advice_fit_the_driver() {
    let mut sandbox = need!(stand_in());
    let older = sandbox.path("packages/nvidia/cuda_cupti/lib");
    std::fs::create_dir_all(&older).unwrap();
    std::fs::write(older.join("libcupti.so.11.8"), "").unwrap();
    sandbox.set_env("PYTHONPATH", sandbox.path("packages").display());
    for (driver, package) in [("11080", "nvidia-cuda-cupti-cu11"), ("12080", "nvidia-cuda-cupti-cu12")] {
        sandbox.set_env("STAND_IN_CUDA_VERSION", driver);
        let chosen = text(&sandbox.ergscope("record -- printenv ERGSCOPE_CUPTI").stdout);
        assert!(chosen.trim().ends_with("libcupti.so.11.8"), "{chosen}");
        let stdout = text(&sandbox.ergscope("doctor").stdout);
        let newer = stdout.lines().find(|line| line.contains("libcupti.so.13")).unwrap();
        assert!(newer.starts_with("missing") && newer.contains(package), "{stdout}");
    }
}

//! Findings, and what `record` and `doctor` say of hardware counters, on a machine that has none.

use ergscope_harness::*;

#[test]
fn a_compile_inside_a_frame_is_found_but_those_at_the_start_are_not() {
    let sandbox = need!(Sandbox::lavapipe());
    sandbox.record_workload("pass", "demo --frames 24 --size 32");
    let rows = sandbox.rows("findings");
    let compiles: Vec<_> = rows.iter().filter(|row| row["kind"] == "compile_in_frame").collect();
    assert_eq!(compiles.iter().map(|row| &row["selection"]["scope"]).collect::<Vec<_>>(), ["f20"]);
}

#[test]
fn without_the_hardware_record_still_times_and_says_what_is_missing() {
    let mut sandbox = need!(Sandbox::lavapipe());
    sandbox.set_env("ERGSCOPE_CUPTI", "/no/such/libcupti.so");
    let args = ["record", "-o", CAPTURE, "--stalls", "--", "ergscope-workloads", "limits", "--frames=2"];
    assert!(
        text(&succeeded(sandbox.run(ERGSCOPE, &args)).stderr).contains("Hardware counters are missing: ")
    );
    assert!(sandbox.rows("ergs").iter().all(|erg| erg["gpu_time_ns"].is_u64() && erg["counters"].is_null()));
    let stalls = succeeded(sandbox.ergscope(&format!("report {CAPTURE} --table stalls --format json")));
    assert!(
        text(&stalls.stderr).contains("Hardware counters are missing")
            && text(&stalls.stdout).trim() == "[\n]"
    );

    // As the CUDA driver would.
    let script = "import ctypes, os; ctypes.CDLL(os.environ['CUDA_INJECTION64_PATH']).InitializeInjection()";
    let stderr =
        text(&succeeded(sandbox.run(ERGSCOPE, &["record", "--", &need!(python()), "-c", script])).stderr);
    assert!(
        stderr.contains("The program used CUDA, which was not recorded") && stderr.contains("pip install"),
        "{stderr}"
    );
}

#[test]
fn doctor_finds_cupti_in_a_python_environment() {
    let stdout = text(&succeeded(Sandbox::new().run(ERGSCOPE, &["doctor", &need!(python())])).stdout);
    let found = |topic: &str, part: &str| {
        stdout.lines().any(|line| line.starts_with("ok") && line.contains(topic) && line.contains(part))
    };
    assert!(found("CUPTI     13.0", "target/venv/lib") && found("nvdisasm", "/bin/nvdisasm"), "{stdout}");
}

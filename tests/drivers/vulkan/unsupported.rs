//! What the probe cannot time is named, kept and weighed.

use ergscope_harness::*;

#[test]
fn generated_commands_are_one_erg_and_a_notice_with_their_share() {
    let sandbox = need!(Sandbox::validating_newer());
    let stderr = text(&sandbox.record_validated("", "case generated").stderr);
    assert!(
        stderr.contains("vkCmdExecuteGeneratedCommandsEXT is not supported")
            && stderr.contains("% of GPU time")
    );
    let mut ergs = sandbox.rows("ergs");
    ergs.retain(|erg| erg["kind"] == "other");
    let summary = sandbox.summary();
    let notice = sandbox.notice("unsupported").unwrap();
    let own_ns: u64 = ergs.iter().map(|erg| number(&erg["gpu_time_ns"])).sum();
    let share = 100.0 * own_ns as f64
        / (number(&summary["gpu_time_ns"]) + number(&summary["unattributed_ns"])) as f64;
    assert!(ergs.len() == 3 && notice["count"] == 3);
    assert!((notice["percent_gpu_time"].as_f64().unwrap() - share).abs() < 0.01, "{notice} against {share}");
}

#[test]
fn strict_fails_and_ignoring_is_silent_but_both_keep_the_notice() {
    let sandbox = need!(Sandbox::lavapipe());
    for (flags, code, is_named) in
        [("", 0, true), ("--strict", 2, true), ("--ignore-incompatibilities", 0, false)]
    {
        let _ = std::fs::remove_file(sandbox.path(CAPTURE));
        let output =
            sandbox.record_command(&format!("--timing erg {flags}"), "case simultaneous").output().unwrap();
        assert_eq!(
            (output.status.code(), text(&output.stderr).contains("simultaneous use")),
            (Some(code), is_named)
        );
        let notice = sandbox.notice("untimed").unwrap();
        assert!(notice["count"] == 12 && notice["percent_gpu_time"].is_f64(), "{notice}");
    }
    sandbox.record_validated("--strict", "case msaa");
}

#[test]
fn doctor_tries_the_probe_and_names_what_blocks_it() {
    let mut sandbox = need!(Sandbox::lavapipe());
    need!(program("vulkaninfo"));
    let line = |sandbox: &Sandbox, args: &[&str], topic: &str| {
        let stdout = text(&succeeded(sandbox.run(ERGSCOPE, args)).stdout);
        stdout.lines().find(|line| line.split_whitespace().nth(1) == Some(topic)).unwrap().to_owned()
    };
    let device = line(&sandbox, &["doctor"], "Layer");
    assert!(
        device.starts_with("ok") && device.contains("llvmpipe") && device.contains("isolated"),
        "{device}"
    );
    sandbox.write("old", b"\x7fELF\x01\x01\x01");
    assert!(line(&sandbox, &["doctor", "./old"], "Program").contains("32-bit"));
    sandbox.set_env("ERGSCOPE_VULKAN_OFF", "1");
    let device = line(&sandbox, &["doctor"], "Layer");
    assert!(device.starts_with("missing") && device.contains("unset ERGSCOPE_VULKAN_OFF"), "{device}");
}

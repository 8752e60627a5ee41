//! A program sees nothing of the probe: the same pixels, errors, bindings and query results.

use ergscope_harness::*;

use super::*;

#[test]
fn each_case_sees_the_same_as_without_the_probe() {
    let sandbox = need!(Sandbox::opengl());
    for case in "actions passes programs threads surfaceless queries legacy open_lists dialects".split(' ') {
        let mut bare = printed_json(&succeeded(sandbox.run("./opengl", &[case])));
        bare["frame_wall_ns"].take();
        for timing in TIMINGS {
            let mut recorded = record_case(&sandbox, &format!("--timing {timing}"), case);
            recorded["frame_wall_ns"].take();
            assert_eq!(recorded, bare, "{case} with {timing} timing");
            assert_eq!(sandbox.notice("probe_fault"), None);
        }
    }
}

#[test]
fn older_versions_of_es_get_no_call_that_they_lack() {
    let mut sandbox = need!(Sandbox::opengl());
    for version in ["2.0", "3.0", "3.1"] {
        sandbox.set_env("MESA_GLES_VERSION_OVERRIDE", version);
        for timing in TIMINGS {
            let reported = record_case(&sandbox, &format!("--strict --timing {timing}"), "old_es");
            assert_eq!(
                [&reported["last_error"], &reported["driver_errors"]],
                [0, 0],
                "{version} with {timing} timing"
            );
            assert_eq!(sandbox.summary()["devices"][0]["api"], format!("OpenGL ES {version}"));
        }
    }
}

#[test]
fn the_programs_queries_cost_only_the_statistics_of_their_own_draw() {
    let sandbox = need!(Sandbox::opengl());
    record_case(&sandbox, "--timing erg", "queries");
    assert_eq!(problem_notices(&sandbox), counted(&[("no_statistics", 1)]));
    assert!(sandbox.summary()["ergs"] == 8 && sandbox.summary()["untimed_ergs"] == 0);
}

#[test]
fn disjoint_timers_leave_ergs_untimed_and_the_program_hears_of_them() {
    let sandbox = need!(Sandbox::opengl());
    let reported = record_case(&sandbox, "--timing erg", "disjoint");
    assert_eq!([&reported["first"], &reported["second"], &reported["third"]], [1, 1, 0]);
    let is_timed: Vec<_> = sandbox.rows("ergs").iter().map(|erg| erg["gpu_time_ns"].is_u64()).collect();
    assert_eq!(is_timed, [true, false, true, false, true, true]);
    let notice = sandbox.notice("untimed").unwrap();
    assert!(notice["count"] == 2 && notice["message"].as_str().unwrap().contains("disjoint"), "{notice}");
}

#[test]
fn glmark2_validates_as_it_does_alone() {
    let sandbox = need!(Sandbox::opengl());
    let xvfb = need!(program("xvfb-run"));
    for glmark2 in [need!(program("glmark2")), need!(program("glmark2-es2"))] {
        let command = ["env", "-u", "EGL_PLATFORM", &xvfb, "-a", &glmark2, "--validate"];
        let bare = text(&succeeded(sandbox.run(command[0], &command[1..])).stdout);
        assert!(bare.matches("Validation: Success").count() > 20, "{bare}");
        assert_eq!(text(&sandbox.record("auto", &command).stdout), bare);
        assert_eq!(sandbox.notice("not_compiled"), None);
    }
}

//! A program sees nothing of the probe: the same pixels, errors, bindings and query results.

use crate::*;

#[test]
fn each_case_sees_the_same_as_without_the_probe() {
    let bench = need!(Bench::opengl());
    for case in "actions passes programs threads surfaceless queries legacy open_lists dialects".split(' ') {
        let mut bare = printed(&succeeded(bench.run("./opengl", &[case])));
        bare["frame_wall_ns"].take();
        for timing in TIMINGS {
            let mut recorded = bench.case(&format!("--timing {timing}"), case);
            recorded["frame_wall_ns"].take();
            assert_eq!(recorded, bare, "{case} with {timing} timing");
            assert_eq!(bench.notice("probe_fault"), None);
        }
    }
}

#[test]
fn older_versions_of_es_get_no_call_that_they_lack() {
    let mut bench = need!(Bench::opengl());
    for version in ["2.0", "3.0", "3.1"] {
        bench.env.push(("MESA_GLES_VERSION_OVERRIDE", version.into()));
        for timing in TIMINGS {
            let said = bench.case(&format!("--strict --timing {timing}"), "old_es");
            assert_eq!(
                [&said["last_error"], &said["driver_errors"]],
                [0, 0],
                "{version} with {timing} timing"
            );
            assert_eq!(bench.summary()["devices"][0]["api"], format!("OpenGL ES {version}"));
        }
    }
}

#[test]
fn the_programs_queries_cost_only_the_statistics_of_their_own_draw() {
    let bench = need!(Bench::opengl());
    bench.case("--timing erg", "queries");
    assert_eq!(bench.own_notices(), counted(&[("no_statistics", 1)]));
    assert!(bench.summary()["ergs"] == 8 && bench.summary()["untimed_ergs"] == 0);
}

#[test]
fn disjoint_timers_leave_ergs_untimed_and_the_program_hears_of_them() {
    let bench = need!(Bench::opengl());
    let said = bench.case("--timing erg", "disjoint");
    assert_eq!([&said["first"], &said["second"], &said["third"]], [1, 1, 0]);
    let is_timed: Vec<_> = bench.rows("ergs").iter().map(|erg| erg["gpu_time_ns"].is_u64()).collect();
    assert_eq!(is_timed, [true, false, true, false, true, true]);
    let notice = bench.notice("untimed").unwrap();
    assert!(notice["count"] == 2 && notice["message"].as_str().unwrap().contains("disjoint"), "{notice}");
}

#[test]
fn glmark2_validates_as_it_does_alone() {
    let bench = need!(Bench::opengl());
    let xvfb = need!(program("xvfb-run"));
    for glmark2 in [need!(program("glmark2")), need!(program("glmark2-es2"))] {
        let command = ["env", "-u", "EGL_PLATFORM", &xvfb, "-a", &glmark2, "--validate"];
        let bare = text(&succeeded(bench.run(command[0], &command[1..])).stdout);
        assert!(bare.matches("Validation: Success").count() > 20, "{bare}");
        assert_eq!(text(&bench.record("auto", &command).stdout), bare);
        assert_eq!(bench.notice("not_compiled"), None);
    }
}

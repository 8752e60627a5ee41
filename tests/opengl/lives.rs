//! Contexts, threads and processes that end in awkward ways.

use crate::*;

#[test]
fn an_idle_context_does_not_hold_up_the_others() {
    let bench = need!(Bench::opengl());
    bench.record("erg", &["./opengl", "idle_loader"]);
    assert_eq!(column(&bench.rows("frames"), "ergs"), [2, 1, 1]);
    assert_eq!(bench.notice("untimed").unwrap()["count"], 1);
}

#[test]
fn a_process_ends_with_its_last_thread() {
    let bench = need!(Bench::opengl());
    bench.record("erg", &["timeout", "-s", "KILL", "60", "./opengl", "last_thread"]);
    assert!(bench.summary()["ergs"] == 3 && bench.own_notices().is_empty());
}

#[test]
fn the_work_of_a_forked_child_is_reported_as_lost() {
    let bench = need!(Bench::opengl());
    bench.record("auto", &["./opengl", "forked"]);
    assert!(bench.notice("dropped").unwrap()["message"].as_str().unwrap().contains("forked"));
}

#[test]
fn nothing_is_shown_in_a_window_that_is_gone() {
    let bench = need!(Bench::opengl());
    let xvfb = need!(program("xvfb-run"));
    need!(bench.cc("loaders", "loaders/loaders.c", "-DFRONT -lGL -lX11"));
    for timing in TIMINGS {
        bench.record(timing, &[&xvfb, "-a", "./loaders"]);
        assert_eq!(bench.summary()["ergs"], 16);
    }
}

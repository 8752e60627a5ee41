//! Shaders that are edited while their program runs.

use serde_json::{Value, json};

use super::session::{LiveSession, edited, line_of};
use ergscope_harness::*;

fn assert_in_effect(answer: Value) {
    assert!(answer["is_in_effect"] == true, "{answer}");
}

/// Halves the loop, makes a mistake, and goes back.
fn try_a_change(session: &LiveSession, draft: &Value, [whole, half]: [&str; 2], broken: &str) {
    let original = session.image();
    assert_in_effect(session.apply(draft, whole, half));
    let changed = session.image();
    let measured = session.request(json!("measure"));
    assert!(changed != original && measured["comparison"]["erg_time"]["after_ns"].is_u64(), "{measured}");

    let answer = session.apply(draft, whole, broken);
    assert_eq!(answer["errors"][0]["line"], line_of(draft, whole), "{answer}");
    assert!(session.image() == changed && session.status()["edited"][0]["hash"] == draft["hash"]);

    assert_in_effect(session.request(json!({ "revert": { "hash": draft["hash"] } })));
    assert!(session.image() == original && session.status()["edited"] == json!([]));
}

#[test]
fn a_capture_names_only_the_edits_that_ran_in_it() {
    let sandbox = need!(Sandbox::lavapipe());
    for (case, has_run) in [("reused", false), ("labels", true)] {
        let session = LiveSession::vulkan(&sandbox, &format!("case {case} --size 32"));
        let draft = session.draft(&session.hash_of("quad.vert"), "source");
        session.apply(&draft, "place(corner)", "place(0.5 * corner)");
        std::fs::remove_file(sandbox.path(CAPTURE)).unwrap();
        session.request(json!({ "capture": { "frames": 2 } }));
        assert_eq!(sandbox.notice("replaced").is_some(), has_run, "{case}");
        assert_eq!(session.status()["edited"][0]["has_run"], has_run, "{case}");
        session.end();
    }
}

#[test]
fn vulkan_takes_source_and_assembly() {
    for sandbox in need!(Sandbox::on_both_lavapipes()) {
        let session = LiveSession::vulkan(&sandbox, "bound pixels");
        let hash = session.hash_of("heavy.frag");
        let source = session.draft(&hash, "source");
        try_a_change(&session, &source, ["i < iterations;", "i < iterations / 2;"], "i < iterations /;");
        let assembly = session.draft(&hash, "assembly");
        try_a_change(
            &session,
            &assembly,
            ["OpConstant %int 65000", "OpConstant %int 500"],
            "OpConstant %int %x",
        );

        let answer = session.apply(&source, "location = 0) in vec2", "location = 1) in vec2");
        assert_eq!(
            answer["errors"][0]["message"],
            "it uses the input at location 1, which the original does not"
        );
        let saved = session.request(json!({ "save": edited(&source, "i < iterations;", "i < 3;") }));
        session.end();
        let flag = saved["note"].as_str().unwrap().split_once(": ").unwrap().1;
        sandbox.record_validated(&format!("--strict {flag}"), "bound pixels --frames 2");
        assert!(sandbox.notice("replaced").is_some());
    }
}

#[test]
fn libraries_chained_code_and_compute_take_edits() {
    let sandbox = need!(Sandbox::validating_newer());
    for (args, name) in
        [("case libraries", "quad.vert"), ("case chained", "quad.vert"), ("demo", "tone_map.comp")]
    {
        let session = LiveSession::vulkan(&sandbox, &format!("{args} --size 64"));
        let draft = session.draft(&session.hash_of(name), "source");
        let original = session.image();
        let (old, new) = if args == "demo" {
            ("void main() {", "void main() { return;")
        } else {
            ("place(corner)", "place(0.5 * corner)")
        };
        assert_in_effect(session.apply(&draft, old, new));
        assert!(session.image() != original, "{args}");
        session.end();
    }
}

#[test]
fn opengl_takes_source_and_follows_uniforms() {
    for variable in ["DESKTOP", "ES"] {
        let mut sandbox = need!(Sandbox::opengl());
        sandbox.set_env(variable, "1");
        let session = LiveSession::opengl(&sandbox);
        let heavy = session.draft(&session.hash_of("heavy.frag"), "source");
        try_a_change(&session, &heavy, ["min(iterations,", "min(iterations / 2,"], "min(iterations /,");

        // The same picture from other code shows that the second program has every value of the first.
        let tinted = session.draft(&session.hash_of("tinted.frag"), "source");
        let original = session.image();
        assert_in_effect(session.apply(&tinted, "void main() {", "void main() { float unused;"));
        assert_eq!(session.image(), original);
        let answer = session.apply(
            &tinted,
            "void main() {",
            "uniform float more; void main() { if (more > 0.0) discard;",
        );
        assert!(
            answer["errors"][0]["message"].as_str().unwrap().contains("uses the uniform more"),
            "{answer}"
        );
        let seen = printed_json(&session.end());
        assert_eq!([&seen["driver_errors"], &seen["last_error"]], [0, 0]);
    }
}

#[test]
fn what_cannot_be_swapped_is_explained() {
    let sandbox = need!(Sandbox::validating_newer());
    for (case, name, why) in [
        ("reused", "quad.vert", "recorded once and run many times"),
        ("objects", "Stripes object", "shader objects"),
    ] {
        let session = LiveSession::vulkan(&sandbox, &format!("case {case} --size 32"));
        let answer = session.apply(
            &session.draft(&session.hash_of(name), "source"),
            "main() {",
            "main() { float unused = 1.0;",
        );
        let note = answer["note"].as_str().unwrap();
        assert!(
            answer["is_in_effect"] == false && note.contains(why) && note.contains("--replace-shader"),
            "{note}"
        );
        session.end();
    }
}

fn swap_200_times(session: &LiveSession, form: &str) {
    let draft = session.draft(&session.hash_of("heavy.frag"), form);
    let original = session.image();
    let old = if form == "assembly" { "%int 65000" } else { "65000" };
    for count in 1..=200 {
        assert_in_effect(session.apply(&draft, old, &old.replace("65000", &count.to_string())));
    }
    assert_in_effect(session.request(json!({ "revert": { "hash": draft["hash"] } })));
    assert!(session.image() == original);
}

#[test]
fn swaps_leak_no_pipelines() {
    let sandbox = need!(need!(Sandbox::validating()).with_test_layer("TEST_LAYER_PIPELINES=pipelines"));
    let session = LiveSession::vulkan(&sandbox, "bound pixels --size 32");
    let alive = || std::fs::read_to_string(sandbox.path("pipelines")).unwrap();
    assert_eq!(alive(), "3 of 3");
    swap_200_times(&session, "assembly");
    wait_until("the last variant is destroyed", || alive() == "3 of 203");
    session.end();
}

#[test]
fn swaps_leak_no_programs() {
    let sandbox = need!(Sandbox::opengl());
    let session = LiveSession::opengl(&sandbox);
    swap_200_times(&session, "source");
    assert_eq!(printed_json(&session.end())["programs"], 2);
}

mod wall_clock {
    use super::*;

    #[test]
    fn a_clock_that_changes_with_an_edit_is_not_taken_for_its_effect() {
        let sandbox = need!(Sandbox::opengl());
        sandbox.write("slow", "");
        // Short frames give more rounds in the time that a busy machine is allowed.
        let session = LiveSession::start(&sandbox, "-- ./opengl bound 64 0 1000");
        let draft = session.draft(&session.hash_of("heavy.frag"), "source");
        let effect = |new| {
            assert_in_effect(session.apply(&draft, "min(iterations,", new));
            session.request(json!("measure"))["comparison"]["erg_time"].clone()
        };

        // The work of the workload falls to a quarter just as the same code is applied.
        std::fs::remove_file(sandbox.path("slow")).unwrap();
        let unchanged = effect("min(iterations,");
        assert!(
            unchanged["is_certain"] == false && unchanged["percent"].as_f64() > Some(-40.0),
            "{unchanged}"
        );

        // It comes back just as the loop is halved.
        sandbox.write("slow", "");
        let halved = effect("min(iterations / 2,");
        let percent = halved["percent"].as_f64().unwrap();
        assert!(halved["is_certain"] == true && (-70.0..-25.0).contains(&percent), "{halved}");
        session.end();
    }
}

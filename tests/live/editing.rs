//! Shaders that are edited while their program runs.

use serde_json::{Value, json};

use crate::common::*;
use crate::need;
use crate::running::{Running, edited, line_of};

fn in_effect(answer: Value) {
    assert!(answer["is_in_effect"] == true, "{answer}");
}

/// Halves the loop, makes a mistake, and goes back.
fn try_a_change(running: &Running, draft: &Value, [whole, half]: [&str; 2], broken: &str) {
    let original = running.image();
    in_effect(running.apply(draft, whole, half));
    let changed = running.image();
    let measured = running.ask(json!("measure"));
    assert!(changed != original && measured["comparison"]["erg_time"]["after_ns"].is_u64(), "{measured}");

    let answer = running.apply(draft, whole, broken);
    assert_eq!(answer["errors"][0]["line"], line_of(draft, whole), "{answer}");
    assert!(running.image() == changed && running.status()["edited"][0]["hash"] == draft["hash"]);

    in_effect(running.ask(json!({ "revert": { "hash": draft["hash"] } })));
    assert!(running.image() == original && running.status()["edited"] == json!([]));
}

#[test]
fn a_clock_that_changes_with_an_edit_is_not_taken_for_its_effect() {
    let bench = need!(Bench::opengl());
    std::fs::write(bench.path("slow"), "").unwrap();
    // Short frames give more rounds in the time that a busy machine is allowed.
    let running = Running::start(&bench, "-- ./opengl bound 64 0 1000");
    let draft = running.draft(&running.hash_of("heavy.frag"), "source");
    let effect = |new| {
        in_effect(running.apply(&draft, "min(iterations,", new));
        running.ask(json!("measure"))["comparison"]["erg_time"].clone()
    };

    // The work of the workload falls to a quarter just as the same code is applied.
    std::fs::remove_file(bench.path("slow")).unwrap();
    let unchanged = effect("min(iterations,");
    assert!(unchanged["is_certain"] == false && unchanged["percent"].as_f64() > Some(-40.0), "{unchanged}");

    // It comes back just as the loop is halved.
    std::fs::write(bench.path("slow"), "").unwrap();
    let halved = effect("min(iterations / 2,");
    let percent = halved["percent"].as_f64().unwrap();
    assert!(halved["is_certain"] == true && (-70.0..-25.0).contains(&percent), "{halved}");
    running.end();
}

#[test]
fn a_capture_names_only_the_edits_that_ran_in_it() {
    let bench = need!(Bench::lavapipe());
    for (case, has_run) in [("reused", false), ("labels", true)] {
        let running = Running::vulkan(&bench, &format!("case {case} --size 32"));
        let draft = running.draft(&running.hash_of("quad.vert"), "source");
        running.apply(&draft, "place(corner)", "place(0.5 * corner)");
        std::fs::remove_file(bench.path(CAPTURE)).unwrap();
        running.ask(json!({ "capture": { "frames": 2 } }));
        assert_eq!(bench.notice("replaced").is_some(), has_run, "{case}");
        assert_eq!(running.status()["edited"][0]["has_run"], has_run, "{case}");
        running.end();
    }
}

#[test]
fn vulkan_takes_source_and_assembly() {
    for bench in need!(Bench::on_both_lavapipes()) {
        let running = Running::vulkan(&bench, "bound pixels");
        let hash = running.hash_of("heavy.frag");
        let source = running.draft(&hash, "source");
        try_a_change(&running, &source, ["i < iterations;", "i < iterations / 2;"], "i < iterations /;");
        let assembly = running.draft(&hash, "assembly");
        try_a_change(
            &running,
            &assembly,
            ["OpConstant %int 65000", "OpConstant %int 500"],
            "OpConstant %int %x",
        );

        let answer = running.apply(&source, "location = 0) in vec2", "location = 1) in vec2");
        assert_eq!(
            answer["errors"][0]["message"],
            "it uses the input at location 1, which the original does not"
        );
        let saved = running.ask(json!({ "save": edited(&source, "i < iterations;", "i < 3;") }));
        running.end();
        let flag = saved["note"].as_str().unwrap().split_once(": ").unwrap().1;
        bench.cleanly(&format!("--strict {flag}"), "bound pixels --frames 2");
        assert!(bench.notice("replaced").is_some());
    }
}

#[test]
fn libraries_chained_code_and_compute_take_edits() {
    let bench = need!(Bench::validating_newer());
    for (args, name) in
        [("case libraries", "quad.vert"), ("case chained", "quad.vert"), ("demo", "tone_map.comp")]
    {
        let running = Running::vulkan(&bench, &format!("{args} --size 64"));
        let draft = running.draft(&running.hash_of(name), "source");
        let original = running.image();
        let (old, new) = if args == "demo" {
            ("void main() {", "void main() { return;")
        } else {
            ("place(corner)", "place(0.5 * corner)")
        };
        in_effect(running.apply(&draft, old, new));
        assert!(running.image() != original, "{args}");
        running.end();
    }
}

#[test]
fn opengl_takes_source_and_follows_uniforms() {
    for variable in ["DESKTOP", "ES"] {
        let mut bench = need!(Bench::opengl());
        bench.env.push((variable, "1".into()));
        let running = Running::opengl(&bench);
        let heavy = running.draft(&running.hash_of("heavy.frag"), "source");
        try_a_change(&running, &heavy, ["min(iterations,", "min(iterations / 2,"], "min(iterations /,");

        // The same picture from other code shows that the second program has every value of the first.
        let tinted = running.draft(&running.hash_of("tinted.frag"), "source");
        let original = running.image();
        in_effect(running.apply(&tinted, "void main() {", "void main() { float unused;"));
        assert_eq!(running.image(), original);
        let answer = running.apply(
            &tinted,
            "void main() {",
            "uniform float more; void main() { if (more > 0.0) discard;",
        );
        assert!(
            answer["errors"][0]["message"].as_str().unwrap().contains("uses the uniform more"),
            "{answer}"
        );
        let seen = printed(&running.end());
        assert_eq!([&seen["driver_errors"], &seen["last_error"]], [0, 0]);
    }
}

#[test]
fn what_cannot_be_swapped_is_explained() {
    let bench = need!(Bench::validating_newer());
    for (case, name, why) in [
        ("reused", "quad.vert", "recorded once and run many times"),
        ("objects", "Stripes object", "shader objects"),
    ] {
        let running = Running::vulkan(&bench, &format!("case {case} --size 32"));
        let answer = running.apply(
            &running.draft(&running.hash_of(name), "source"),
            "main() {",
            "main() { float unused = 1.0;",
        );
        let note = answer["note"].as_str().unwrap();
        assert!(
            answer["is_in_effect"] == false && note.contains(why) && note.contains("--replace-shader"),
            "{note}"
        );
        running.end();
    }
}

fn swap_200_times(running: &Running, form: &str) {
    let draft = running.draft(&running.hash_of("heavy.frag"), form);
    let original = running.image();
    let old = if form == "assembly" { "%int 65000" } else { "65000" };
    (1..=200)
        .for_each(|count| in_effect(running.apply(&draft, old, &old.replace("65000", &count.to_string()))));
    in_effect(running.ask(json!({ "revert": { "hash": draft["hash"] } })));
    assert!(running.image() == original);
}

#[test]
fn swaps_leak_no_pipelines() {
    let bench = need!(need!(Bench::validating()).pretending("TEST_LAYER_PIPELINES=pipelines"));
    let running = Running::vulkan(&bench, "bound pixels --size 32");
    let alive = || std::fs::read_to_string(bench.path("pipelines")).unwrap();
    assert_eq!(alive(), "3 of 3");
    swap_200_times(&running, "assembly");
    wait_until("the last variant is destroyed", || alive() == "3 of 203");
    running.end();
}

#[test]
fn swaps_leak_no_programs() {
    let bench = need!(Bench::opengl());
    let running = Running::opengl(&bench);
    swap_200_times(&running, "source");
    assert_eq!(printed(&running.end())["programs"], 2);
}

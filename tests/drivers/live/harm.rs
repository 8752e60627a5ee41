//! An experiment must not hang a GPU, spoil what the program keeps, or corrupt its memory.

use serde_json::Value;

use ergscope_harness::*;

/// Runs an experiment on the whole frame. Returns what the program printed, and the verdict's caveats.
fn skip_everything(sandbox: &Sandbox, command: &str) -> (Value, String) {
    let line = format!("record -o {CAPTURE} --experiment skip,scissor --rounds 6 -- {command}");
    let output = succeeded(sandbox.ergscope(&line));
    assert_eq!(validation_messages(&output), [""; 0]);
    (printed_json(&output), sandbox.summary()["experiment"]["caveats"].to_string())
}

fn has_changed_ergs(sandbox: &Sandbox) -> bool {
    sandbox.rows("experiment").iter().any(|row| row["change_percent"].is_number())
}

#[test]
fn vulkan_leaves_alone_what_feeds_an_indirect_draw() {
    let sandbox = need!(Sandbox::validating());
    let (_, caveats) = skip_everything(&sandbox, "ergscope-workloads case indirect --size 32 --frames 500");
    assert!(caveats.contains("may feed indirect commands: Feed."), "{caveats}");
    assert!(has_changed_ergs(&sandbox));

    // This one does transform feedback, and copies an image into a buffer.
    let (_, caveats) = skip_everything(&sandbox, "ergscope-workloads case actions --size 32 --frames 300");
    assert!(
        caveats.contains("may write buffers") && caveats.contains("carry images into buffers"),
        "{caveats}"
    );
    assert!(!has_changed_ergs(&sandbox));
}

#[test]
fn opengl_leaves_alone_what_feeds_an_indirect_draw() {
    let mut sandbox = need!(Sandbox::opengl());
    for fed_by in ["compute", "feedback", "pixels", "late"] {
        sandbox.set_env("FED_BY", fed_by);
        let (seen, caveats) = skip_everything(&sandbox, "./opengl indirect 16 400");
        assert_eq!(
            [&seen["has_drawn"], &seen["spoilt_draws"], &seen["driver_errors"]],
            [1, 0, 0],
            "{fed_by}"
        );
        assert!(caveats.contains("indirect commands") && caveats.contains("Feed"), "{fed_by}: {caveats}");
        assert_eq!(has_changed_ergs(&sandbox), fed_by != "pixels", "{fed_by}");
    }
}

#[test]
fn a_program_that_runs_only_once_is_left_alone() {
    let sandbox = need!(Sandbox::lavapipe());
    let (_, caveats) = skip_everything(&sandbox, "ergscope-workloads case handles --size 32 --frames 200");
    assert!(caveats.contains("had hardly run before") && !has_changed_ergs(&sandbox), "{caveats}");
}

#[test]
fn the_pieces_of_a_split_pass_do_not_set_off_lavapipes_race() {
    const DRAWS: usize = 200;
    const FRAMES: usize = 10;
    for mut sandbox in need!(Sandbox::on_both_lavapipes()) {
        let source = repository("tests/drivers/live/slow_signal.c").display().to_string();
        succeeded(sandbox.run(&need!(program("cc")), &["-shared", "-fPIC", "-o", "slow_signal.so", &source]));
        sandbox.env.extend([("LP_NUM_THREADS", "1".into()), ("LD_PRELOAD", "./slow_signal.so".into())]);
        let args = format!("case many --draws {DRAWS} --frames {FRAMES} --size 32");
        let output = sandbox.record_validated("--timing isolated --no-statistics", &args);
        // The program's own pass can set it off too, with or without the layer.
        let races = text(&output.stderr).matches("was freed while it was locked").count();
        assert!(races <= 2 * FRAMES, "{races} in {FRAMES} frames");
    }
}

//! Shares, the costliest shader and findings: no untimed erg, loading screen or outlier may bend them.

use ergscope_query::Analysis;
use serde_json::Value;

use crate::common::{Bench, CAPTURE, ERGSCOPE, text};
use crate::generated::*;
use crate::{need, with_h200_runs, with_outside_runs};

fn rows(bench: &Bench, file: &str, table: &str) -> Vec<Value> {
    let line = format!("report {file} --format json --table {table}");
    serde_json::from_slice(&bench.run(ERGSCOPE, &line.split(' ').collect::<Vec<_>>()).stdout).unwrap()
}

fn costliest(bench: &Bench, file: &str) -> (String, f64) {
    let shader = Analysis::open(&bench.path(file)).unwrap().headline().unwrap().costliest_shader.unwrap();
    (format!("{} {}", shader.id, shader.name), shader.figures.percent_gpu.unwrap())
}

#[test]
fn a_share_is_of_all_gpu_time_when_ergs_are_untimed() {
    let bench = need!(with_outside_runs(&["webgl-shadows"]));
    let top_share = |filter: &str| {
        let shaders = rows(&bench, "webgl-shadows.ergs", &format!("shaders {filter}"));
        shaders.iter().filter_map(|shader| shader["percent_gpu"].as_f64()).fold(0.0, f64::max)
    };
    // The compositor's fill is 2.35 ms of 75 ms.
    assert!((top_share("--frames 10") - 3.1).abs() < 0.05, "{}", top_share("--frames 10"));
    let ergs = rows(&bench, "webgl-shadows.ergs", "ergs --frames 10");
    let ids = format!("--ergs {}..{}", ergs[0]["id"], ergs[ergs.len() - 1]["id"].as_u64().unwrap() + 1);
    assert!((3.1..3.5).contains(&top_share(&ids)), "{}", top_share(&ids));
}

#[test]
fn one_slow_draw_in_a_real_game_is_a_finding_and_not_the_costliest_shader() {
    let bench = need!(with_outside_runs(&["kart-outlier"]));
    let (shader, percent) = costliest(&bench, "kart-outlier.ergs");
    assert!(shader.starts_with("PS:7 ") && (40.0..56.0).contains(&percent), "{shader} {percent}");
    let first = &rows(&bench, "kart-outlier.ergs", "findings")[0];
    assert!(
        first["kind"] == "gpu_hitch" && first["subject"].as_str().unwrap().ends_with("of frame 75"),
        "{first}"
    );
}

#[test]
fn the_costliest_shader_is_that_of_the_steady_state() {
    let bench = Bench::new();
    Game::default().write(&bench, CAPTURE, |frame| match frame {
        ..30 => vec![labelled("Mipmaps", 1 + frame % 7, 500.0)],
        60 => usual_with_post(9000.0),
        _ => usual_frame(),
    });
    assert_eq!(costliest(&bench, CAPTURE), ("PS:2 Scene".to_owned(), 70.0));
    assert_eq!(bench.summary()["warm_up_frames"], 30 + 70 / 5);
}

#[test]
fn a_pause_or_the_start_up_does_not_make_the_gpu_wait_for_the_cpu() {
    // In frame 20, a compile keeps the GPU idle for most of the time that all other frames take.
    let bench = with_h200_runs();
    let kinds: Vec<_> =
        rows(&bench, "base.ergs", "findings").iter().map(|finding| finding["kind"].clone()).collect();
    assert_eq!(kinds, ["compile_in_frame"]);
}

#[test]
fn idle_time_is_that_of_the_frames_after_the_warm_up() {
    let bench = need!(Bench::lavapipe());
    let output =
        bench.workload("pass", "case hitch --frames 30 --frame-ms 20 --slow-frames 2,3,20 --slow-ms 700");
    assert!(text(&output.stderr).contains("After 6 frames of warm-up"), "{}", text(&output.stderr));
    let findings = bench.rows("findings");
    let idle = findings.iter().find(|finding| finding["kind"] == "waits_for_cpu").unwrap();
    // The long sleeps are in the warm-up and in an outlier. The other waits lie within the other frames.
    let frames = bench.rows("frames --frames 5..");
    let others = frames.iter().filter(|frame| frame["frame"] != 20);
    let others_ns: u64 = others.map(|frame| frame["duration_ns"].as_u64().unwrap()).sum();
    assert!((400_000_000..others_ns).contains(&idle["time_ns"].as_u64().unwrap()), "{idle}");
}

#[test]
fn where_little_time_can_be_split_the_costliest_shader_is_named_by_its_ergs() {
    let bench = need!(Bench::lavapipe());
    let output =
        bench.workload("isolated --no-statistics", "heavy-and-cheap --frames 3 --iterations 2000 --size 256");
    let summary = text(&output.stderr);
    assert!(
        summary.contains("heavy.frag, ") && summary.contains("with the other shaders of its ergs"),
        "{summary}"
    );
}

//! Shares, the costliest shader and findings: no untimed erg, loading screen or outlier may bend them.

use ergscope_query::Analysis;
use serde_json::Value;

use super::generated::*;
use super::{with_h200_runs, with_outside_runs};
use ergscope_harness::*;

fn rows(sandbox: &Sandbox, file: &str, table: &str) -> Vec<Value> {
    let line = format!("report {file} --format json --table {table}");
    serde_json::from_slice(&sandbox.ergscope(&line).stdout).unwrap()
}

fn costliest(sandbox: &Sandbox, file: &str) -> (String, f64) {
    let shader = Analysis::open(&sandbox.path(file)).unwrap().headline().unwrap().costliest_shader.unwrap();
    (format!("{} {}", shader.id, shader.name), shader.figures.percent_gpu.unwrap())
}

#[test]
fn a_share_is_of_all_gpu_time_when_ergs_are_untimed() {
    let sandbox = need!(with_outside_runs(&["webgl-shadows"]));
    let top_share = |filter: &str| {
        let shaders = rows(&sandbox, "webgl-shadows.ergs", &format!("shaders {filter}"));
        shaders.iter().filter_map(|shader| shader["percent_gpu"].as_f64()).fold(0.0, f64::max)
    };
    // The compositor's fill is 2.35 ms of 75 ms.
    assert!((top_share("--frames 10") - 3.1).abs() < 0.05, "{}", top_share("--frames 10"));
    let ergs = rows(&sandbox, "webgl-shadows.ergs", "ergs --frames 10");
    let ids = format!("--ergs {}..{}", ergs[0]["id"], ergs[ergs.len() - 1]["id"].as_u64().unwrap() + 1);
    assert!((3.1..3.5).contains(&top_share(&ids)), "{}", top_share(&ids));
}

#[test]
fn one_slow_draw_in_a_real_game_is_a_finding_and_not_the_costliest_shader() {
    let sandbox = need!(with_outside_runs(&["kart-outlier"]));
    let (shader, percent) = costliest(&sandbox, "kart-outlier.ergs");
    assert!(shader.starts_with("PS:7 ") && (40.0..56.0).contains(&percent), "{shader} {percent}");
    let first = &rows(&sandbox, "kart-outlier.ergs", "findings")[0];
    assert!(
        first["kind"] == "gpu_hitch" && first["subject"].as_str().unwrap().ends_with("of frame 75"),
        "{first}"
    );
}

#[test]
fn the_costliest_shader_is_that_of_the_steady_state() {
    let sandbox = Sandbox::new();
    Game::default().write(&sandbox, CAPTURE, |frame| match frame {
        ..30 => vec![labelled("Mipmaps", 1 + frame % 7, 500.0)],
        60 => usual_with_post(9000.0),
        _ => usual_frame(),
    });
    assert_eq!(costliest(&sandbox, CAPTURE), ("PS:2 Scene".to_owned(), 70.0));
    assert_eq!(sandbox.summary()["warm_up_frames"], 30 + 70 / 5);
}

#[test]
fn a_pause_or_the_start_up_does_not_make_the_gpu_wait_for_the_cpu() {
    // In frame 20, a compile keeps the GPU idle for most of the time that all other frames take.
    let sandbox = with_h200_runs();
    let kinds: Vec<_> =
        rows(&sandbox, "base.ergs", "findings").iter().map(|finding| finding["kind"].clone()).collect();
    assert_eq!(kinds, ["compile_in_frame"]);
}

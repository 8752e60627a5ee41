//! A pixel of a running program also lists the draws that covered it in vain.

use serde_json::{Value, json};

use crate::common::*;
use crate::need;
use crate::running::Running;

fn check(running: &Running) {
    for eighth in [2, 4, 7] {
        let x = 9 * eighth + 4;
        let answer = running.ask(json!({ "snapshots": { "pixel": [x, 30] } }));
        let id = answer["saved"]["id"].as_str().unwrap_or_else(|| panic!("{answer}"));
        for target in 0..4 {
            let history = |x| {
                let reply: Value = running
                    .get(&format!("v1/captures/{id}/targets?scope=all&target={target}&x={x}&y=30"))
                    .send()
                    .unwrap()
                    .json()
                    .unwrap();
                assert_eq!((&reply["caveats"], &reply["frame"]), (&json!([]), &json!(1)));
                reply["shown"]["history"].as_array().unwrap().clone()
            };
            check_bands(&history(x), target, eighth, true);
            check_bands(&history(10), target, 1, false);
        }
    }
}

#[test]
fn vulkan_draws_that_failed_a_test_or_were_discarded() {
    for bench in need!(Bench::on_both_lavapipes()) {
        for flag in ["", " --dynamic-tests"] {
            let running = Running::start(
                &bench,
                &format!(
                    "--snapshots -- ergscope-workloads case bands{flag} --size 72 --frames 0 --image image"
                ),
            );
            check(&running);
            running.end();
        }
    }
    let bench = need!(Bench::lavapipe());
    let running = Running::vulkan(&bench, "case bands --size 72");
    assert_eq!(
        running.ask(json!({ "snapshots": {} }))["error"],
        "the program was started without --snapshots"
    );
    running.end();
}

#[test]
fn opengl_draws_that_failed_a_test_or_were_discarded() {
    let bench = need!(Bench::opengl());
    let running = Running::start(&bench, "--snapshots -- ./opengl bands 72 0");
    check(&running);
    let answer = running.ask(json!({ "snapshots": { "pass": "Water" } }));
    assert!(answer["error"].as_str().unwrap().contains("nothing was drawn in a pass called"), "{answer}");
    let seen = printed(&running.end());
    assert_eq!([&seen["other_images"], &seen["driver_errors"], &seen["last_error"]], [0, 0, 0]);
}

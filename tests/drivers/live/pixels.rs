//! A pixel of a running program also lists the draws that covered it in vain.

use ergscope_harness::*;
use serde_json::{Value, json};

use super::session::LiveSession;
use crate::bands::check_bands;

fn check_tested_pixels(session: &LiveSession) {
    for eighth in [2, 4, 7] {
        let x = 9 * eighth + 4;
        let answer = session.request(json!({ "snapshots": { "pixel": [x, 30] } }));
        let id = answer["saved"]["id"].as_str().unwrap_or_else(|| panic!("{answer}"));
        for target in 0..4 {
            let history = |x| {
                let reply: Value = session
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
    for sandbox in need!(Sandbox::on_both_lavapipes()) {
        for flag in ["", " --dynamic-tests"] {
            let session = LiveSession::start(
                &sandbox,
                &format!(
                    "--snapshots -- ergscope-workloads case bands{flag} --size 72 --frames 0 --image image"
                ),
            );
            check_tested_pixels(&session);
            session.end();
        }
    }
    let sandbox = need!(Sandbox::lavapipe());
    let session = LiveSession::vulkan(&sandbox, "case bands --size 72");
    assert_eq!(
        session.request(json!({ "snapshots": {} }))["error"],
        "the program was started without --snapshots"
    );
    session.end();
}

#[test]
fn opengl_draws_that_failed_a_test_or_were_discarded() {
    let sandbox = need!(Sandbox::opengl());
    let session = LiveSession::start(&sandbox, "--snapshots -- ./opengl bands 72 0");
    check_tested_pixels(&session);
    let answer = session.request(json!({ "snapshots": { "pass": "Water" } }));
    assert!(answer["error"].as_str().unwrap().contains("nothing was drawn in a pass called"), "{answer}");
    let seen = printed_json(&session.end());
    assert_eq!([&seen["other_images"], &seen["driver_errors"], &seen["last_error"]], [0, 0, 0]);
}

//! Series, steps and the webhook.

use serde_json::{Value, json};

use crate::generated::capture;
use crate::team::*;
use ergscope_harness::*;

crate::on_both_storages!(a_slowdown_is_found_blamed_announced_once_and_acknowledged);

fn a_slowdown_is_found_blamed_announced_once_and_acknowledged(team: &Team) {
    let hook = Mock::start("");
    team.as_admin("PUT", "projects/game", json!({ "webhook": hook.url }));
    let upload = |commit: u64, branch: &str, water_us| {
        team.upload(&capture(commit, water_us), json!({ "branch": branch, "commit": format!("c{commit}"), "committed_unix_s": 1_000_000 + commit }))
    };
    // Commit 2 is uploaded late, and a slow branch must not show on the main one.
    let mut ids: Vec<_> = [0, 1, 3, 4, 5, 2].map(|commit| upload(commit, "main", 2000)).into();
    upload(50, "experiment", 9000);
    assert_eq!(team.get("projects/game/dashboard")["steps"], json!([]));
    ids.extend((6..11).map(|commit| upload(commit, "main", 2400)));

    let dashboard = team.get("projects/game/dashboard");
    assert_eq!(
        (&dashboard["branch"], &dashboard["branches"]),
        (&json!("main"), &json!(["main", "experiment"]))
    );
    let [step] = dashboard["steps"].as_array().unwrap().as_slice() else { panic!("{dashboard}") };
    assert_eq!(
        [&step["commit"], &step["blamed_pass"], &step["base"], &step["new"]],
        ["c6", "classified Water", &ids[4], &ids[6]]
    );
    let compared = team.get(&format!("compare?base={}&new={}", ids[4], ids[6]));
    assert_eq!(
        [&compared["verdict"], &compared["blamed_pass"], &compared["blamed_shader"]],
        ["regression", "classified Water", "classified-1.frag"]
    );

    let series = team
        .get("projects/game/series?branch=main&scenario=classified-game&device=classified+GPU&timing=erg");
    let commits: Vec<_> =
        series["points"].as_array().unwrap().iter().map(|point| string(&point["commit"])).collect();
    assert_eq!(commits, (0..11).map(|commit| format!("c{commit}")).collect::<Vec<_>>());
    let water: Vec<_> =
        series["passes"][1]["medians_ns"].as_array().unwrap().iter().map(|ns| number(ns) / 100_000).collect();
    assert_eq!(water, [20, 20, 20, 20, 20, 20, 24, 24, 24, 24, 24]);

    wait_until("the webhook", || !hook.requests().is_empty());
    team.as_admin("POST", &format!("projects/game/steps/{}/acknowledge", string(&step["id"])), Value::Null);
    upload(11, "main", 2400);
    assert_eq!(team.get("projects/game/dashboard")["steps"][0]["acknowledged_by"], "admin");
    let [call] = hook.requests().try_into().unwrap();
    let sent: Value = serde_json::from_str(call.split_once("\r\n\r\n").unwrap().1).unwrap();
    assert!(string(&sent["text"]).contains("at commit c6"), "{sent}");
    let url = string(&sent["url"]);
    let (base, new) = url.split_once("?base=").unwrap().1.split_once("&new=").unwrap();
    assert!(base.starts_with(&ids[4]) && base.split(',').count() == 5 && new.starts_with(&ids[6]), "{sent}");
}

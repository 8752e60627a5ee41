//! What becomes of a step as captures come and go, and how it is announced.

use serde_json::{Value, json};

use crate::generated::capture;
use crate::team::*;
use ergscope_harness::*;

crate::on_both_storages!(
    retention_keeps_an_open_step_and_its_comparison,
    a_late_upload_moves_an_acknowledged_step,
    an_acknowledged_step_outlives_its_first_capture,
    correcting_a_label_moves_the_capture_and_its_step,
);

const FAST_US: u64 = 2000;
const SLOW_US: u64 = 2400;

fn upload(team: &Team, commit: u64, water_us: u64) -> String {
    let labels =
        json!({ "branch": "main", "commit": format!("c{commit}"), "committed_unix_s": 1_000_000 + commit });
    team.upload(&capture(commit, water_us), labels)
}

/// Uploads commits, of which those from 7 on are slow.
fn upload_step_at_7(team: &Team, commits: impl IntoIterator<Item = u64>) -> Vec<String> {
    commits
        .into_iter()
        .map(|commit| upload(team, commit, if commit < 7 { FAST_US } else { SLOW_US }))
        .collect()
}

fn steps(team: &Team) -> Vec<Value> {
    team.get("projects/game/dashboard?branch=main")["steps"].as_array().unwrap().clone()
}

fn only_step(team: &Team) -> Value {
    let [step] = steps(team).try_into().unwrap_or_else(|steps| panic!("{steps:#?}"));
    step
}

fn acknowledge(team: &Team, step: &Value) {
    team.as_admin("POST", &format!("projects/game/steps/{}/acknowledge", string(&step["id"])), Value::Null);
}

fn comparison_of(team: &Team, step: &Value) -> Value {
    let side = |name: &str| step[name].as_array().unwrap().iter().map(string).collect::<Vec<_>>().join(",");
    team.get(&format!("compare?base={}&new={}", side("base_captures"), side("new_captures")))
}

fn first_call(hook: &Mock) -> Value {
    wait_until("the webhook", || !hook.requests().is_empty());
    serde_json::from_str(hook.requests()[0].split_once("\r\n\r\n").unwrap().1).unwrap()
}

/// Makes a new step, whose call comes after any that was due before, and returns the commits of all calls.
fn announced_commits(team: &Team, hook: &Mock) -> Vec<String> {
    for commit in 20..23 {
        upload(team, commit, 2 * SLOW_US);
    }
    wait_until("the last call", || hook.requests().iter().any(|call| call.contains("at commit c20")));
    let commit =
        |call: &String| call.split_once("at commit ").unwrap().1.split_once('.').unwrap().0.to_owned();
    hook.requests().iter().map(commit).collect()
}

fn retention_keeps_an_open_step_and_its_comparison(team: &Team) {
    let ids = upload_step_at_7(team, 1..=9);
    let exists = |id: &str| {
        team.call(&team.admin, &format!("GET api/v1/captures/{id}/entry"), Value::Null).status == 200
    };
    team.as_admin("PUT", "projects/game", json!({ "keep_captures": 4 }));
    wait_until("retention", || !exists(&ids[0]));
    upload(team, 10, SLOW_US);
    let step = only_step(team);
    assert_eq!([&step["commit"], &step["acknowledged_by"]], [&json!("c7"), &Value::Null]);
    team.get(&format!("compare?base={}&new={}", string(&step["base"]), string(&step["new"])));

    // The step's five captures on each side stay, beside the latest four.
    let later = upload_step_at_7(team, 11..=16);
    wait_until("retention", || !exists(&later[1]));
    assert_eq!(team.names("").len(), 5 + 5 + 4);
    let step = only_step(team);
    assert_eq!([&step["commit"], &comparison_of(team, &step)["verdict"]], ["c7", "regression"]);

    acknowledge(team, &step);
    upload(team, 17, SLOW_US);
    wait_until("retention of what the step held", || team.names("").len() == 4 && steps(team).is_empty());
}

fn a_late_upload_moves_an_acknowledged_step(team: &Team) {
    let hook = Mock::start("");
    team.as_admin("PUT", "projects/game", json!({ "webhook": hook.url }));
    upload_step_at_7(team, (1..=6).chain(8..=10));
    first_call(&hook);
    acknowledge(team, &only_step(team));
    upload(team, 7, SLOW_US);
    let step = only_step(team);
    assert_eq!([&step["commit"], &step["acknowledged_by"]], ["c7", "admin"]);
    assert_eq!(announced_commits(team, &hook), ["c8", "c20"]);
}

fn an_acknowledged_step_outlives_its_first_capture(team: &Team) {
    let hook = Mock::start("");
    team.as_admin("PUT", "projects/game", json!({ "webhook": hook.url }));
    let ids = upload_step_at_7(team, 1..=9);
    first_call(&hook);
    acknowledge(team, &only_step(team));
    // With one slow capture left, no search could find the step any more.
    for deleted in [6, 7] {
        team.as_admin("DELETE", &format!("captures/{}", ids[deleted]), Value::Null);
        let step = only_step(team);
        assert_eq!(
            [&step["acknowledged_by"], &step["commit"], &step["new"]],
            ["admin", "c7", &ids[deleted + 1]]
        );
        assert_eq!(comparison_of(team, &step)["verdict"], "regression");
    }
    upload_step_at_7(team, 10..=11);
    assert_eq!(only_step(team)["acknowledged_by"], "admin");
    assert_eq!(announced_commits(team, &hook), ["c7", "c20"]);
}

fn correcting_a_label_moves_the_capture_and_its_step(team: &Team) {
    let ids = upload_step_at_7(team, 1..=9);
    let correct = |id: &str, labels: Value| team.as_admin("PATCH", &format!("captures/{id}"), labels);
    correct(&ids[6], json!({ "commit": "meant", "tags": { "level": "docks" } }));
    assert_eq!(only_step(team)["commit"], "meant");
    assert_eq!(team.names("q=meant+level%3Ddocks").len(), 1);

    assert_eq!(correct(&ids[6], json!({ "branch": "topic" }))["commit"], "meant");
    assert_eq!(only_step(team)["commit"], "c8");
    assert_eq!(team.get("projects/game/dashboard")["branches"], json!(["main", "topic"]));
    for id in &ids[7..] {
        correct(id, json!({ "branch": "topic" }));
    }
    assert!(steps(team).is_empty(), "the slow captures were never the main branch's");

    correct(&ids[0], json!({ "committed_unix_s": 2_000_000 }));
    assert_eq!(team.series_commits("main"), ["c2", "c3", "c4", "c5", "c6", "c1"]);
}

#[test]
fn a_step_has_the_figures_and_the_threshold_of_its_comparison() {
    let team = Team::single(&[]);
    let hook = Mock::start("");
    team.as_admin("PUT", "projects/game", json!({ "webhook": hook.url, "threshold_percent": 8 }));
    // The times drift, so the figures depend on how many captures are taken on each side.
    for commit in 0..18 {
        upload(&team, commit, commit * 8 + if commit < 10 { FAST_US } else { 3000 });
    }
    assert!(string(&first_call(&hook)["url"]).ends_with("&threshold=8"));
    let step = only_step(&team);
    let compared = &comparison_of(&team, &step)["gpu_time"];
    assert_eq!(
        [&step["metric"], &step["percent"], &step["before_ns"], &step["after_ns"]],
        [
            &compared["name"],
            &compared["percent"],
            &compared["base"]["median_ns"],
            &compared["new"]["median_ns"]
        ]
    );
    team.as_admin("PATCH", "projects/game", json!({ "threshold_percent": 90 }));
    assert!(steps(&team).is_empty());
}

/// Sets up a slowdown in a project whose webhook is at `url`.
fn slow_down(team: &Team, project: &str, url: String) {
    team.as_admin("PUT", &format!("projects/{project}"), json!({ "webhook": url }));
    for (run, water_us) in (0..).zip([FAST_US, FAST_US, FAST_US, 4000, 4000]) {
        team.upload(&capture(run, water_us), json!({ "project": project, "commit": format!("c{run}") }));
    }
}

#[test]
fn each_chat_service_gets_the_body_that_it_takes() {
    let team = Team::single(&[]);
    let body_at = |project: &str, path: &str| {
        let hook = Mock::start("");
        slow_down(&team, project, format!("{}{path}", hook.url));
        first_call(&hook)
    };
    let tells_the_step = |text: &Value| text.as_str().is_some_and(|text| text.contains("at commit c3"));

    let discord = body_at("discord", "api/webhooks/123456789012345678/token");
    assert!(
        tells_the_step(&discord["content"]) && discord["allowed_mentions"]["parse"] == json!([]),
        "{discord}"
    );

    let google = body_at("google", "v1/spaces/AAAA/messages?key=k&token=t");
    assert!(tells_the_step(&google["text"]) && google.as_object().unwrap().len() == 1, "{google}");

    let teams = body_at("teams", "workflows/0a1b/triggers/manual/paths/invoke?sig=s");
    let card = &teams["attachments"][0]["content"];
    assert!(
        card["type"] == "AdaptiveCard" && tells_the_step(&card["body"][0]["inlines"][0]["text"]),
        "{teams}"
    );
}

#[test]
fn a_redirect_is_no_delivery() {
    let team = Team::single(&[]);
    let hook = Mock::with_status("302 Found", "");
    slow_down(&team, "game", hook.url.clone());
    first_call(&hook);
    wait_until("a warning", || team.log().contains("it answered 302"));
    succeeded(team.cli("backup saved --data data0"));
    let catalog: Value = serde_json::from_slice(&team.sandbox.read("saved/catalog.json")).unwrap();
    assert!(number(&catalog["tables"]["steps"][0]["calls_left"]) > 0, "it is tried again");
}

//! What a share link shows, and when it ends.

use ergscope_capture::{Capture, schema};
use serde_json::{Value, json};

use crate::generated::{capture, with_tables};
use crate::team::*;
use ergscope_harness::*;

crate::on_both_storages!(
    a_shared_verdict_does_not_depend_on_other_captures,
    a_link_ends_with_any_of_its_captures_and_with_its_token,
    a_stripped_copy_is_no_second_run,
);

fn share(team: &Team, token: &str, captures: &[&String]) -> Value {
    team.call(token, "POST api/v1/shares", json!({ "captures": captures })).ok()
}

fn as_guest(team: &Team, share: &Value, route: &str) -> Reply {
    team.call("", &format!("GET {}api/v1/{route}", string(&share["prefix"])), Value::Null)
}

fn a_shared_verdict_does_not_depend_on_other_captures(team: &Team) {
    // The earlier runs differ by more than the two that are compared.
    let runs = (0..).zip([1500, 2600, 1600, 2000, 2500]);
    let ids: Vec<_> = runs.map(|(run, water_us)| team.upload(&capture(run, water_us), json!({}))).collect();
    let link = share(team, &team.admin, &[&ids[4], &ids[3]]);
    let route = format!("compare?base={}&new={}", ids[3], ids[4]);
    let sent = team.get(&route);
    assert_eq!(sent["verdict"], "inconclusive");
    for earlier in &ids[..3] {
        team.as_admin("DELETE", &format!("captures/{earlier}"), Value::Null);
    }
    assert_eq!(team.get(&route)["verdict"], "regression", "the deleted runs did decide the verdict");
    let seen = as_guest(team, &link, &route).ok();
    assert_eq!(seen["verdict"], "inconclusive");
    assert_eq!(seen, sent);
}

fn a_link_ends_with_any_of_its_captures_and_with_its_token(team: &Team) {
    let [kept, deleted] =
        [0, 1].map(|run| team.upload(&capture(run, 2000), json!({ "name": format!("run{run}") })));
    let opens = |link: &Value| as_guest(team, link, &format!("captures/{kept}")).status == 200;
    let comparison = share(team, &team.admin, &[&kept, &deleted]);
    assert!(opens(&comparison));
    team.as_admin("DELETE", &format!("captures/{deleted}"), Value::Null);
    assert!(!opens(&comparison));

    // Two tokens have one name.
    let tokens = [(); 2]
        .map(|()| team.as_admin("POST", "tokens", json!({ "name": "ci", "grants": { "game": "upload" } })));
    let links = tokens.each_ref().map(|token| share(team, &string(&token["secret"]), &[&kept]));
    team.as_admin("DELETE", &format!("tokens/{}", string(&tokens[0]["id"])), Value::Null);
    assert_eq!(links.each_ref().map(opens), [false, true]);
    let [listed] = team.get("projects/game/shares").as_array().unwrap().clone().try_into().unwrap();
    assert_eq!(
        [&listed["id"], &listed["names"], &listed["prefix"]],
        [&links[1]["id"], &json!(["run0"]), &Value::Null]
    );
}

#[test]
fn the_links_of_a_single_sign_on_user_end_with_the_last_grant() {
    let team = Team::single(&["--trusted-header", "X-User", "--trusted-proxy", "127.0.0.1"]);
    let id = team.upload(&capture(0, 2000), json!({}));
    let grant = |name: &str| json!({ "name": name, "grants": { "game": "upload" }, "single_sign_on": true });
    let grants = ["ada", "*"].map(|name| team.as_admin("POST", "tokens", grant(name)));
    let request = team.request("", "POST api/v1/shares").header("x-user", "ada").header("x-ergscope", "1");
    let link = send(request.json(&json!({ "captures": [id] }))).unwrap().ok();
    let status_after_revoking = |grant: Value| {
        team.as_admin("DELETE", &format!("tokens/{}", string(&grant["id"])), Value::Null);
        as_guest(&team, &link, &format!("captures/{id}")).status
    };
    assert_eq!(grants.map(status_after_revoking), [200, 404]);
}

#[test]
fn no_route_shows_a_guest_a_tag_or_a_label() {
    const LABEL: &str = "acme";
    let team = Team::single(&[]);
    let labels = json!({ "branch": LABEL, "commit": LABEL, "scenario": LABEL, "device": LABEL, "tags": { "to": LABEL } });
    let [base, new] = [0, 1].map(|run| {
        let file = with_tables(run, 2000, |writer| {
            drop(writer.about().tags.insert("customer".into(), LABEL.into()))
        });
        team.upload(&file, labels.clone())
    });
    assert_eq!(team.get(&format!("captures/{new}"))["about"]["tags"]["customer"], LABEL);
    let link = share(&team, &team.admin, &[&new, &base]);
    let mut answered = 0;
    for route in team.get("openapi.json")["paths"].as_object().unwrap().keys() {
        let path =
            route[1..].replace("{capture}", &new).replace("{shader}", "PS:1").replace("{project}", "game");
        let path = path.replace("{table}", "summary");
        let line = format!("GET {}{path}?base={base}&new={new}&q=a&shaders=PS:1", string(&link["prefix"]));
        let reply = team.call("", &line, Value::Null);
        assert!(!text(&reply.bytes).contains(LABEL), "{route}: {}", text(&reply.bytes));
        answered += usize::from(reply.status == 200);
    }
    assert!(answered >= 15, "{answered}");
}

fn uploaded_id(team: &Team, command: &str) -> String {
    text(&succeeded(team.cli(command)).stdout).trim().rsplit('/').next().unwrap().to_owned()
}

fn a_stripped_copy_is_no_second_run(team: &Team) {
    team.as_admin("PUT", "projects/game", json!({ "keep_captures": 2 }));
    let upload = |run: u64, flags: &str| {
        let source = schema::Source { name: "water.frag".into(), text: "void main() {}".into() };
        let file = with_tables(run, 2000, |writer| writer.append(&[source]).unwrap());
        team.sandbox.write("a.ergs", file);
        uploaded_id(
            team,
            &format!("upload a.ergs --project game --branch main --commit c{run} --name run{run}{flags}"),
        )
    };
    upload(1, "");
    let original = upload(2, "");
    let copy = upload(2, " --strip-code --share");
    assert_ne!(copy, original, "the link must not lead to the code");
    assert_eq!(team.series_commits("main"), ["c1", "c2"]);
    assert_eq!(team.get(&format!("captures/{copy}/entry"))["copy_of"], original);
    assert_eq!(team.objects().iter().filter(|object| object.starts_with("labels/")).count(), 2);
    assert_eq!(team.as_admin("PATCH", "projects/game?dry_run=true", json!({}))["expired_captures"], 0);
    upload(3, "");
    wait_until("retention", || team.names("") == ["run3", "run2", "run2"]);
    upload(4, "");
    wait_until("retention of the copy", || team.names("") == ["run4", "run3"]);
}

#[test]
fn stripping_leaves_out_what_a_compiler_said() {
    const QUOTED: &str = "trade_secret";
    let recorder = need!(Sandbox::lavapipe());
    let team = Team::single(&[]);
    let record = |flags: &[&str]| {
        let workload = ["--", "ergscope-workloads", "demo", "--frames", "2", "--size", "32"];
        succeeded(recorder.run(ERGSCOPE, &[&["record", "-o", CAPTURE], flags, &workload].concat()));
        Capture::open(&recorder.path(CAPTURE)).unwrap()
    };
    let shaders = record(&[]).read_all::<schema::Shader>().unwrap();
    let hash = shaders.into_iter().find(|shader| shader.name == "water.frag").unwrap().hash.unwrap();
    let broken = format!(
        "#version 450\nlayout(location = 0) out vec4 colour;\nvoid main() {{ colour = {QUOTED}; }}\n"
    );
    std::fs::write(recorder.path(&format!("{QUOTED}.frag")), broken).unwrap();
    let notices = |capture: &Capture| format!("{:?}", capture.read_all::<schema::Notice>().unwrap());
    let recorded = notices(&record(&["--replace-shader", &format!("{hash}={QUOTED}.frag")]));
    assert!(recorded.contains(&format!("'{QUOTED}'")), "{recorded}");

    std::fs::copy(recorder.path(CAPTURE), team.sandbox.path("a.ergs")).unwrap();
    for flag in ["--strip-source", "--strip-code"] {
        let id = uploaded_id(&team, &format!("upload a.ergs {flag}"));
        team.sandbox.write("back.ergs", team.download(&id));
        let stored = notices(&Capture::open(&team.sandbox.path("back.ergs")).unwrap());
        assert!(stored.contains("A shader was not replaced") && !stored.contains(QUOTED), "{stored}");
    }
}

//! Uploading, finding, keeping and deleting captures.

use serde_json::{Value, json};

use crate::generated::{self, capture};
use crate::team::*;
use ergscope_harness::*;

crate::on_both_storages!(
    a_capture_comes_back_whole_and_goes_without_a_trace,
    search_is_literal,
    an_upload_resumes_where_it_stopped,
    retention_spares_pinned_captures_and_quotas_refuse,
    a_change_of_settings_touches_only_what_it_names,
    a_retry_with_other_labels_takes_over_the_interrupted_upload,
    a_file_is_attached_once,
    duckdb_queries_across_captures,
    a_backup_restores_to_either_storage,
);

fn a_capture_comes_back_whole_and_goes_without_a_trace(team: &Team) {
    let file = capture(0, 2000);
    let id = team.upload(&file, json!({ "commit": "abc", "tags": { "level": "docks" } }));
    for _replica in 0..2 {
        assert_eq!(team.get(&format!("captures/{id}/totals"))["ergs"], 2 * generated::FRAMES);
    }
    assert!(team.download(&id) == file);
    let entry = team.as_admin("PATCH", &format!("captures/{id}"), json!({ "name": "a \"b\"; ü/c" }));
    assert_eq!((&entry["scenario"], &entry["tags"]["level"]), (&json!("classified-game"), &json!("docks")));
    assert_eq!(team.get(&format!("captures/{id}"))["name"], "a \"b\"; ü/c");
    let headers = team.call(&team.admin, &format!("GET api/v1/captures/{id}/file"), Value::Null).headers;
    assert_eq!(headers["content-disposition"], "attachment; filename*=UTF-8''a%20%22b%22%3B%20%C3%BC_c.ergs");

    let dump: Vec<u8> = (0..12_000_000u32).map(|at| (at % 251) as u8).collect();
    team.upload(&dump, json!({ "name": "crash.html", "attach_to": id }));
    let attachment = string(&team.get(&format!("captures/{id}/attachments"))[0]["id"]);
    let fetched =
        team.call(&team.admin, &format!("GET api/v1/captures/{id}/attachments/{attachment}"), Value::Null);
    assert!(fetched.bytes == dump && fetched.headers["content-type"] == "application/octet-stream");
    let parts = team.objects().into_iter().filter(|object| object.starts_with("attachments/"));
    assert_eq!(parts.count(), 3, "each chunk is an object, so a kill leaves no multipart upload");
    team.as_admin(
        "POST",
        &format!("captures/{id}/comments"),
        json!({ "text": "'); DROP TABLE captures; \0", "view": "scope=f3" }),
    );
    assert_eq!(team.get(&format!("captures/{id}/comments"))[0]["text"], "'); DROP TABLE captures; \0");

    team.as_admin("DELETE", &format!("captures/{id}"), Value::Null);
    for _replica in 0..2 {
        assert_eq!(team.call(&team.admin, &format!("GET api/v1/captures/{id}"), Value::Null).status, 404);
    }
    wait_until("deleting the objects", || team.objects().is_empty());
}

fn search_is_literal(team: &Team) {
    for (run, name) in (0..).zip(["100%_done", "Harbour night", "o'brien"]) {
        team.upload(
            &capture(run, 2000),
            json!({ "name": name, "branch": format!("b{run}"), "tags": { "run": run.to_string() } }),
        );
    }
    assert_eq!(team.names(""), ["o'brien", "Harbour night", "100%_done"]);
    for (q, name) in [
        ("%25", "100%_done"),
        ("_", "100%_done"),
        ("'", "o'brien"),
        ("NIGHT+harb", "Harbour night"),
        ("run%3D1", "Harbour night"),
    ] {
        assert_eq!(team.names(&format!("q={q}")), [name], "{q}");
    }
    assert_eq!(team.call(&team.admin, "DELETE api/v1/tokens/%00", Value::Null).status, 400);
    let page = team.get("library?offset=2&limit=5");
    assert_eq!((&page["total"], page["rows"].as_array().unwrap().len()), (&json!(3), 1));
}

fn an_upload_resumes_where_it_stopped(team: &Team) {
    let file = capture(0, 2000);
    let about = json!({ "project": "game", "name": "a.ergs", "bytes": file.len(), "resume_key": "k" });
    let id = string(&team.as_admin("POST", "uploads", about.clone())["id"]);
    let put = |offset: usize, end: usize| {
        send(
            team.request(&team.admin, &format!("PUT api/v1/uploads/{id}?offset={offset}"))
                .body(file[offset..end].to_vec()),
        )
        .unwrap()
        .status
    };
    assert_eq!([put(0, 1000), put(0, 1000), put(2000, 3000)], [200, 409, 409]);
    assert_eq!(team.call(&team.admin, &format!("POST api/v1/uploads/{id}/finish"), Value::Null).status, 409);
    assert!(team.names("").is_empty());

    team.kill_last();
    team.revive();
    assert_eq!(
        team.as_admin("POST", "uploads", about.clone()),
        json!({ "id": id, "received": 1000, "chunk_bytes": 8 << 20 })
    );
    let capture = team.upload(&file, about);
    assert!(team.download(&capture) == file);
    assert_eq!(
        team.as_admin("POST", &format!("uploads/{id}/finish"), Value::Null)["capture"],
        capture,
        "a lost reply can be asked for again"
    );
}

fn retention_spares_pinned_captures_and_quotas_refuse(team: &Team) {
    let ids: Vec<_> =
        (0..4).map(|run| team.upload(&capture(run, 2000), json!({ "name": format!("run{run}") }))).collect();
    team.upload(&capture(9, 2000), json!({ "name": "other", "scenario": "other" }));
    team.as_admin("PATCH", &format!("captures/{}", ids[0]), json!({ "pinned": true }));
    team.as_admin("PUT", "projects/game", json!({ "keep_captures": 2, "keep_days": 1 }));
    wait_until("retention", || team.names("") == ["other", "run3", "run2", "run0"]);

    let used = number(&team.get("projects")[0]["bytes"]);
    team.as_admin("PUT", "projects/game", json!({ "quota_bytes": used + 100 }));
    let refused = team.try_upload(&capture(5, 2000), json!({}));
    assert!(refused.status == 413 && text(&refused.bytes).contains("quota"));
    team.upload(&[0; 100], json!({ "attach_to": ids[0] }));
    assert_eq!(team.try_upload(&[0; 1], json!({ "attach_to": ids[0] })).status, 413);
}

fn a_change_of_settings_touches_only_what_it_names(team: &Team) {
    for run in 0..3 {
        team.upload(&capture(run, 2000), json!({}));
    }
    let settings = || team.get("projects")[0]["settings"].clone();
    team.as_admin("PUT", "projects/game", json!({ "keep_days": 9, "branch": "main" }));
    let before = settings();
    let preview = team.as_admin("PATCH", "projects/game?dry_run=true", json!({ "keep_captures": 1 }));
    assert_eq!(preview["expired_captures"], 2);
    assert_eq!(settings(), before);

    team.as_admin("PATCH", "projects/game", json!({ "keep_days": null, "threshold_percent": 2.5 }));
    let after = settings();
    assert_eq!(
        [&after["keep_days"], &after["threshold_percent"], &after["branch"]],
        [&Value::Null, &json!(2.5), &json!("main")]
    );
    for wrong in [json!({ "keep_dys": 1 }), json!({ "keep_days": 0 }), json!({ "threshold_percent": 2000 })] {
        assert_eq!(team.call(&team.admin, "PATCH api/v1/projects/game", wrong).status, 400);
    }
    assert_eq!((settings(), team.names("").len()), (after, 3));
}

fn a_retry_with_other_labels_takes_over_the_interrupted_upload(team: &Team) {
    let file = capture(0, 2000);
    team.as_admin("PUT", "projects/game", json!({ "quota_bytes": file.len() * 3 / 2 }));
    let mut about = json!({ "project": "game", "name": "a.ergs", "bytes": file.len(), "resume_key": "k", "branch": "mian" });
    let id = string(&team.as_admin("POST", "uploads", about.clone())["id"]);
    let first_chunk = team.request(&team.admin, &format!("PUT api/v1/uploads/{id}?offset=0"));
    send(first_chunk.body(file[..1000].to_vec())).unwrap().ok();

    about["branch"] = "main".into();
    assert_eq!(team.as_admin("POST", "uploads", about.clone())["received"], 1000);
    let capture = team.upload(&file, about);
    assert_eq!(team.get(&format!("captures/{capture}/entry"))["branch"], "main");
}

#[test]
fn a_stalled_upload_holds_no_quota_and_must_fit_again_to_go_on() {
    let python = need!(python());
    let team = Team::single(&[]);
    let file = capture(0, 2000);
    team.as_admin("PUT", "projects/game", json!({ "quota_bytes": file.len() * 3 / 2 }));
    let stalled =
        team.as_admin("POST", "uploads", json!({ "project": "game", "name": "old", "bytes": file.len() }));
    assert_eq!(team.try_upload(&file, json!({})).status, 413);
    let ten_minutes_pass = "import sqlite3; sqlite3.connect('data0/catalog.sqlite', 30, isolation_level=None)\
        .execute('UPDATE uploads SET touched_ms = touched_ms - 600000')";
    succeeded(team.sandbox.run(&python, &["-c", ten_minutes_pass]));
    team.upload(&file, json!({}));
    let chunk = team.request(&team.admin, &format!("PUT api/v1/uploads/{}?offset=0", string(&stalled["id"])));
    assert_eq!(send(chunk.body(vec![0; 1000])).unwrap().status, 413);
}

fn a_file_is_attached_once(team: &Team) {
    let id = team.upload(&capture(0, 2000), json!({}));
    let is_duplicate = |contents: &str| {
        team.try_upload(contents.as_bytes(), json!({ "name": "log", "attach_to": id })).ok()["duplicate"]
            == true
    };
    assert_eq!(["first", "first", "other", ""].map(is_duplicate), [false, true, false, false]);
    let download = |attachment: &Value| {
        let line = format!("GET api/v1/captures/{id}/attachments/{}", string(&attachment["id"]));
        let reply = team.call(&team.admin, &line, Value::Null);
        assert_eq!(reply.status, 200);
        text(&reply.bytes)
    };
    let mut all: Vec<_> =
        team.get(&format!("captures/{id}/attachments")).as_array().unwrap().iter().map(download).collect();
    all.sort();
    assert_eq!(all, ["", "first", "other"]);
}

fn duckdb_queries_across_captures(team: &Team) {
    let python = need!(python());
    let ids = [(2000, "aaa"), (3000, "mistyped")]
        .map(|(us, commit)| team.upload(&capture(0, us), json!({ "commit": commit })));
    team.as_admin("PATCH", &format!("captures/{}", ids[1]), json!({ "commit": "bbb" }));
    // DuckDB would have to download its S3 extension, so the bucket's objects are copied out as they are.
    if let Some(prefix) = &team.prefix {
        for object in team.objects() {
            let copy = team.sandbox.path("data0/objects").join(&object);
            std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
            std::fs::write(copy, team.bucket(&format!("{prefix}/{object}"))).unwrap();
        }
    }
    let manual = std::fs::read_to_string(repository("docs/server.md")).unwrap();
    let query = manual.split("```sql").nth(1).unwrap().split("```").next().unwrap();
    let script = "import duckdb, json, os, sys; os.chdir('data0/objects'); print(json.dumps(dict(duckdb.sql(sys.argv[1]).fetchall())))";
    let found = printed_json(&succeeded(team.sandbox.run(&python, &["-c", script, query])));
    let total = |id: &str| team.get(&format!("captures/{id}/totals"))["gpu_time_ns"].clone();
    assert_eq!(found, json!({ "aaa": total(&ids[0]), "bbb": total(&ids[1]) }));
}

fn a_backup_restores_to_either_storage(team: &Team) {
    let file = capture(0, 2000);
    let id = team.upload(&file, json!({}));
    team.upload(b"dump", json!({ "attach_to": id }));
    team.as_admin("POST", &format!("captures/{id}/comments"), json!({ "text": "look", "view": "" }));
    let prefix = string(&team.as_admin("POST", "shares", json!({ "captures": [id] }))["prefix"]);
    succeeded(team.cli("backup saved --data data0"));
    assert!(text(&team.cli("restore saved --data data0").stderr).contains("has projects already"));

    let other = if team.prefix.is_some() { None } else { Team::shared_storage().ok() };
    let sandbox = other.map_or_else(Sandbox::new, |(sandbox, _)| sandbox);
    succeeded(
        sandbox.run(ERGSCOPE, &["restore", team.sandbox.path("saved").to_str().unwrap(), "--data", "data0"]),
    );
    let mut restored = Team::start(sandbox, &[], 1, None);
    assert!(restored.admin.is_empty(), "the old tokens hold");
    restored.admin.clone_from(&team.admin);
    assert!(restored.download(&id) == file);
    for route in
        ["library".to_owned(), format!("captures/{id}/comments"), format!("captures/{id}/attachments")]
    {
        assert_eq!(restored.get(&route), team.get(&route));
    }
    restored.call("", &format!("GET {prefix}api/v1/captures/{id}"), Value::Null).ok();
}

#[test]
fn a_watched_folder_is_taken_in() {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.path("drop/game")).unwrap();
    let team = Team::start(sandbox, &["--watch", "drop"], 1, None);
    let file = capture(0, 2000);
    let path = team.sandbox.path("drop/game/night.ergs");
    std::fs::write(path.with_extension("json"), "\u{feff}{ \"commit\": \"abc\" }\r\n").unwrap();
    std::fs::write(&path, &file[..file.len() / 2]).unwrap();
    let note = path.with_extension("ergs.error");
    wait_until("a note on the half file", || {
        std::fs::read_to_string(&note).is_ok_and(|why| why.contains("cut off"))
    });
    assert!(path.exists() && team.names("").is_empty());
    std::fs::write(&path, &file).unwrap();
    wait_until("taking the whole file", || files_under(&team.sandbox.path("drop")).is_empty());
    assert_eq!(team.names("project=game&q=abc"), ["night.ergs"]);
}

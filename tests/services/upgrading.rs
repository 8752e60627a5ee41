//! What release 0.1 stored is migrated, and then behaves as what is stored today.

use serde_json::{Value, json};

use crate::team::*;
use ergscope_harness::*;

const RELEASE: &str = "tests/fixtures/release-0.1";

fn read_json(path: std::path::PathBuf) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn unpack(sandbox: &Sandbox) {
    let archive = repository(RELEASE).join("folders.tar.gz");
    succeeded(sandbox.run("tar", &["--no-same-owner", "-xf", archive.to_str().unwrap()]));
}

#[test]
fn a_folder_is_migrated() {
    let sandbox = Sandbox::new();
    unpack(&sandbox);
    std::fs::rename(sandbox.path("server"), sandbox.path("data0")).unwrap();
    check_upgraded(Team::start(sandbox, &["--new-admin-token"], 1, None));
}

/// The release's backup fills the bucket and the tables. The catalog is then put back to the first migration,
/// with its rows, so that the server has to migrate it.
#[test]
fn a_postgresql_catalog_is_migrated() {
    let (sandbox, prefix) = need!(Team::shared_storage());
    unpack(&sandbox);
    succeeded(sandbox.ergscope("restore backup --data data0"));
    let mut script = "DELETE FROM _sqlx_migrations WHERE version > 1; ALTER TABLE _sqlx_migrations SET SCHEMA kept;
        DROP SCHEMA public CASCADE; CREATE SCHEMA public; ALTER TABLE kept._sqlx_migrations SET SCHEMA public;"
        .to_owned();
    script += &std::fs::read_to_string(repository("server/team/migrations/0001_first.sql")).unwrap();
    let tables = &read_json(sandbox.path("backup/catalog.json"))["tables"];
    for table in ["projects", "tokens", "captures", "profiles", "attachments", "comments", "shares"] {
        let rows = &tables[table];
        script += &format!(
            "INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, $rows${rows}$rows$);"
        );
    }
    sandbox.write("release.sql", script);
    let database = &sandbox.env.iter().find(|(name, _)| *name == "ERGSCOPE_DATABASE").unwrap().1;
    succeeded(
        sandbox.run(
            "psql",
            &[database, "-v", "ON_ERROR_STOP=1", "-c", "CREATE SCHEMA kept", "-f", "release.sql"],
        ),
    );
    check_upgraded(Team::start(sandbox, &["--new-admin-token"], 1, Some(prefix)));
}

fn check_upgraded(team: Team) {
    let known = &read_json(repository(RELEASE).join("known.json"))["server"];
    team.call(&string(&known["token"]), "GET api/v1/library", Value::Null).ok();
    wait_until("renewing the profiles", || team.log().contains("renewed the profiles"));
    assert!(!team.log().contains("could not be renewed"), "{}", team.log());
    assert_eq!(team.names(""), ["opengl.ergs", "replayable.ergs", "vulkan.ergs"]);
    let old = string(&team.get("library?q=vulkan")["rows"][0]["id"]);

    let attachment = string(&team.get(&format!("captures/{old}/attachments"))[0]["id"]);
    let attached =
        team.call(&team.admin, &format!("GET api/v1/captures/{old}/attachments/{attachment}"), Value::Null);
    assert!(attached.bytes == std::fs::read(repository(RELEASE).join("baseline.json")).unwrap());
    let again = team.try_upload(&attached.bytes, json!({ "name": "baseline.json", "attach_to": old }));
    assert_eq!(again.ok()["duplicate"], true);

    // The old capture has the profile that the same file gets today, and is known as the original of a copy.
    let file = team.download(&old);
    let fresh = team.upload(&file, json!({ "project": "other" }));
    team.sandbox.write("a.ergs", file);
    succeeded(team.cli("upload a.ergs --project game --strip-code"));
    assert_eq!(team.get("library?project=game")["rows"][0]["copy_of"], old);
    succeeded(team.cli("backup saved --data data0"));
    let profiles = &read_json(team.sandbox.path("saved/catalog.json"))["tables"]["profiles"];
    let profile_of = |id: &str| {
        let row = profiles.as_array().unwrap().iter().find(|row| row["capture"] == id).unwrap();
        let mut profile: Value = serde_json::from_str(&string(&row["profile"])).unwrap();
        profile["name"].take();
        (profile, row["version"].clone())
    };
    assert_eq!(profile_of(&old), profile_of(&fresh));
    assert_eq!(profile_of(&old).0["version"], ergscope_api::compare::Profile::VERSION);

    // The old link knows only its maker's name, which the new token has too, and still ends with the old token.
    let shared = format!("GET {}", string(&known["shared"][0]).replace("/c/", "/api/v1/captures/"));
    team.call("", &shared, Value::Null).ok();
    team.as_admin("DELETE", "tokens/first", Value::Null);
    assert_eq!(team.call("", &shared, Value::Null).status, 404);
}

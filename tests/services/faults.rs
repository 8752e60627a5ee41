//! Kills, full disks, hostile files and races.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use ergscope_capture::schema;
use serde_json::{Value, json};

use crate::generated::{self, capture, with_tables};
use crate::team::*;
use ergscope_harness::*;

crate::on_both_storages!(
    fifty_kills_lose_nothing_and_show_nothing_half,
    identical_uploads_at_once_make_one_capture,
    hostile_files_are_refused
);

fn fifty_kills_lose_nothing_and_show_nothing_half(team: &Team) {
    let started = Instant::now();
    let first = capture(0, 2000);
    let acknowledged = Mutex::new(vec![(team.upload(&first, json!({ "name": "0" })), 0)]);
    // The kills are spread over two uploads' time, so that they land in every part of one.
    let span = started.elapsed() * 2;
    let seed = seed();
    for kill in 0..50u64 {
        let random = u64::from_le_bytes(
            blake3::hash(format!("{seed} {kill}").as_bytes()).as_bytes()[..8].try_into().unwrap(),
        );
        let url = team.replicas.lock().unwrap().last().unwrap().url.clone();
        std::thread::scope(|scope| {
            for worker in 0..2 {
                let url = &url;
                let acknowledged = &acknowledged;
                scope.spawn(move || {
                    for run in (1 + kill * 1000 + worker * 500..).take(500) {
                        let Ok(reply) = team.upload_via(
                            || url.clone(),
                            &capture(run, 2000),
                            json!({ "name": run.to_string() }),
                        ) else {
                            break;
                        };
                        acknowledged.lock().unwrap().push((string(&reply.ok()["capture"]), run));
                    }
                });
            }
            std::thread::sleep(Duration::from_millis(5) + span.mul_f64((random % 1000) as f64 / 1000.0));
            team.kill_last();
        });
        if team.prefix.is_some() {
            team.get("library");
        }
        team.revive();
    }

    let library = team.get("library?limit=1000");
    let listed: Vec<(String, u64)> = library["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| (string(&row["id"]), string(&row["name"]).parse().unwrap()))
        .collect();
    let acknowledged = acknowledged.into_inner().unwrap();
    eprintln!("{} acknowledged, {} listed", acknowledged.len(), listed.len());
    assert!(acknowledged.iter().all(|upload| listed.contains(upload)));
    for (id, run) in listed {
        assert!(team.download(&id) == capture(run, 2000), "run {run}");
        assert_eq!(team.get(&format!("captures/{id}/totals"))["ergs"], 2 * generated::FRAMES);
    }
}

fn identical_uploads_at_once_make_one_capture(team: &Team) {
    for run in 0..4 {
        let file = capture(run, 2000);
        let [a, b] = std::thread::scope(|scope| {
            [(); 2]
                .map(|()| scope.spawn(|| team.try_upload(&file, json!({})).ok()))
                .map(|thread| thread.join().unwrap())
        });
        assert!(a["capture"] == b["capture"] && a["duplicate"] != b["duplicate"], "{a} {b}");
    }
    // Two commands with one token and one file also share the upload itself.
    team.sandbox.write("a.ergs", capture(9, 2000));
    let links = std::thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| succeeded(team.cli("upload a.ergs --project game"))))
            .map(|thread| thread.join().unwrap())
    });
    let [a, b] = links.map(|output| text(&output.stdout).rsplit_once("/c/").unwrap().1.to_owned());
    assert_eq!(a, b);
    assert_eq!(team.names("").len(), 5);
    assert_eq!(team.objects().iter().filter(|object| object.starts_with("manifests/")).count(), 5);
}

fn hostile_files_are_refused(team: &Team) {
    let good = capture(0, 2000);
    let part = "ergs/part-000000.parquet";
    let renamed = |name: &'static str| {
        let listed = with_manifest(&good, |manifest| manifest["tables"]["ergs"][0]["file"] = name.into());
        renamed_entry(&listed, part, name)
    };
    let zeros = schema::ShaderCode { id: 0, language: "spirv".into(), code: vec![0; 100 << 20] };
    let loose = schema::Pass {
        id: 0,
        track: 0,
        kind: ergscope_model::PassKind::Label,
        name: "a".into(),
        parent: Some(0),
        start_ns: None,
        duration_ns: None,
        first_erg: 0,
        erg_count: 0,
    };
    for (file, cause) in [
        (Vec::new(), "empty"),
        (deflated(&good), "zip -0"),
        (good[..good.len() / 2].to_vec(), "cut off"),
        (renamed("../../../escaped.parquet"), "TABLE/NAME.parquet"),
        (renamed("ergs/../../escaped.parquet"), "TABLE/NAME.parquet"),
        (
            with_manifest(&good, |manifest| manifest["tables"]["again"] = manifest["tables"]["ergs"].clone()),
            "TABLE/NAME.parquet",
        ),
        (with_manifest(&good, |manifest| manifest["hash"] = "0".into()), "hash"),
        (with_manifest(&good, |manifest| manifest["format_version"] = 9.into()), "format version 9"),
        (
            repacked(&good, |name, bytes| {
                Some(if name == part { [b"PAR1", &bytes[40..]].concat() } else { bytes })
            }),
            "damaged",
        ),
        (repacked(&good, |name, bytes| Some(if name == part { b"junk".to_vec() } else { bytes })), part),
        (with_tables(0, 2000, |writer| writer.append(&[zeros]).unwrap()), "unpacks to far more"),
        (with_tables(0, 2000, |writer| writer.replace(&[loose]).unwrap()), "table passes, row 0"),
    ] {
        let refused = team.try_upload(&file, json!({}));
        let message = string(&refused.json()["error"]);
        assert!(
            refused.status == 422 && message.contains(cause) && !message.contains("scratch"),
            "{cause}: {} {message}",
            refused.status
        );
    }
    for about in [json!({ "project": "../up" }), json!({ "name": "a\nb" }), json!({ "branch": "a\u{0}" })] {
        assert_eq!(team.try_upload(&good, about).status, 400);
    }
    assert_eq!((team.names(""), team.objects()), (vec![], vec![]));
    assert!(
        !files_under(team.sandbox.folder.path())
            .iter()
            .any(|file| file.to_string_lossy().contains("escaped"))
    );
    team.upload(&good, json!({}));
}

/// Every row uses one long text of a dictionary, so the file is small when unpacked and huge when decoded.
#[test]
fn a_file_that_exhausts_memory_ends_only_its_inspector() {
    let team = Team::single(&["--max-memory", "100"]);
    let notice =
        schema::Notice { code: "long".into(), message: "x".repeat(20_000), count: 1, percent_gpu_time: None };
    let bomb = with_tables(0, 2000, |writer| writer.append(&vec![notice; 8000]).unwrap());
    assert!(bomb.len() < 100_000);
    let refused = team.try_upload(&bomb, json!({}));
    assert!(
        refused.status == 422 && text(&refused.bytes).contains("more memory"),
        "{}",
        text(&refused.bytes)
    );
    team.upload(&capture(0, 2000), json!({}));
}

#[test]
fn a_full_disk_refuses_uploads_and_recovers() {
    let mut sandbox = Sandbox::new();
    let mount = "mkdir -p data0 && mount -t tmpfs -o size=8m small data0";
    let mounts = sandbox
        .command("unshare", &["-rm", "sh", "-c", mount])
        .output()
        .is_ok_and(|output| output.status.success());
    need!(mounts.then_some(()).ok_or("mount namespaces (unshare -rm)"));
    sandbox.wrapper =
        ["unshare", "-rm", "sh", "-c", &format!("{mount} && exec \"$0\" \"$@\"")].map(String::from).into();
    let team = Team::start(sandbox, &[], 1, None);
    let filler = format!("/proc/{}/cwd/data0/filler", team.process_id());
    let mut kept = vec![(team.upload(&capture(0, 2000), json!({})), 0)];

    // With a little more room each time, the disk fills at each stage of an upload in turn.
    let mut refusals = 0;
    for (run, room) in (1..).zip((0..400_000).step_by(12_000)) {
        let mut file = std::fs::File::options().create(true).append(true).open(&filler).unwrap();
        while std::io::Write::write_all(&mut file, &[1; 4096]).is_ok() {}
        file.set_len(file.metadata().unwrap().len() - room).unwrap();
        let reply = team.try_upload(&capture(run, 2000), json!({}));
        match reply.status {
            200 => kept.push((string(&reply.json()["capture"]), run)),
            507 => refusals += 1,
            status => panic!(
                "{status} with {room} bytes free: {}\n{}",
                text(&reply.bytes),
                team.log().lines().rfind(|line| line.contains("ERROR")).unwrap_or("")
            ),
        }
        assert_eq!(team.names("").len(), kept.len());
    }
    assert!(refusals > 5, "{refusals}");
    std::fs::remove_file(filler).unwrap();
    kept.push((team.upload(&capture(99, 2000), json!({})), 99));
    for (id, run) in kept {
        assert!(team.download(&id) == capture(run, 2000));
    }
    team.call("", "GET healthz", Value::Null).ok();
}

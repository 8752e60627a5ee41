//! `report` and `view` on stored captures, good and bad.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use ergscope_harness::*;
use serde_json::Value;

/// A sandbox with three frames of the demo scene on lavapipe, in format version 1.
fn stored() -> Sandbox {
    Sandbox::with_capture("format-1.ergs")
}

/// Requires that `found` is what an older version gave, but for new fields of objects.
fn assert_holds(found: &Value, old: &Value, path: &str) {
    match old {
        Value::Object(fields) => {
            for (name, old) in fields {
                let field = found.get(name).unwrap_or_else(|| panic!("{path} lacks {name}"));
                assert_holds(field, old, &format!("{path}.{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(found.as_array().map(Vec::len), Some(items.len()), "{path}");
            for (position, old) in items.iter().enumerate() {
                assert_holds(&found[position], old, path);
            }
        }
        _ => assert_eq!(found, old, "{path}"),
    }
}

#[test]
fn a_capture_of_format_1_reads_as_it_did() {
    let expected = std::fs::read_to_string(fixture("format-1.json")).unwrap();
    let expected: Value = serde_json::from_str(&expected).unwrap();
    let sandbox = stored();
    for (query, rows) in expected.as_object().unwrap() {
        let found = if query == "summary" { vec![sandbox.summary()] } else { sandbox.rows(query) };
        assert_holds(&found.into(), rows, query);
    }
}

#[test]
fn a_bad_file_is_named_with_its_cause() {
    let sandbox = stored();
    let good = sandbox.read(CAPTURE);
    let cases = [
        (Vec::new(), "the file is empty"),
        (good[..good.len() / 2].to_vec(), "cut off"),
        (good[..good.len() - 1].to_vec(), "cut off"),
        (b"{\"hello\": 1}".to_vec(), "not an Ergscope capture"),
        (
            repacked(&good, |name, bytes| (name != "manifest.json").then_some(bytes)),
            "without a manifest.json",
        ),
        (with_manifest(&good, |manifest| manifest["format"] = "other".into()), "another program"),
        (with_manifest(&good, |manifest| manifest["format_version"] = 2.into()), "format version 2"),
        (
            with_manifest(&good, |manifest| manifest["tables"]["programs"] = Value::Array(Vec::new())),
            "does not exist",
        ),
        (
            with_manifest(&good, |manifest| manifest["tables"]["ergs"][0]["rows"] = 1.into()),
            "the manifest says 1",
        ),
        (repacked(&good, |name, bytes| (!name.starts_with("passes/")).then_some(bytes)), "is missing"),
        (
            repacked(&good, |name, bytes| {
                Some(if name.starts_with("ergs/") { b"junk".to_vec() } else { bytes })
            }),
            "damaged",
        ),
    ];
    for (bytes, cause) in cases {
        sandbox.write("bad.ergs", bytes);
        for args in [&["report", "bad.ergs"][..], &["view", "bad.ergs", "--no-open", "--port", "0"]] {
            let output = sandbox.run(ERGSCOPE, args);
            let stderr = text(&output.stderr);
            assert_eq!(output.status.code(), Some(2), "{cause}: {stderr}");
            assert!(
                stderr.starts_with("ergscope: bad.ergs: ") && stderr.contains(cause),
                "{cause}: {stderr}"
            );
            assert!(output.stdout.is_empty());
        }
    }
}

#[test]
fn unknown_tables_and_fields_are_ignored() {
    let sandbox = stored();
    let before = sandbox.summary();
    let later = with_manifest(&sandbox.read(CAPTURE), |manifest| {
        manifest["weather"] = "fine".into();
        manifest["tables"]["clouds"] = manifest["tables"]["tracks"].clone();
    });
    sandbox.write(CAPTURE, later);
    assert_eq!(sandbox.summary(), before);
}

#[test]
fn a_damaged_index_is_built_again() {
    let sandbox = stored();
    let before = sandbox.rows("shaders");
    let path = sandbox.path("capture.ergs.index");
    let index = std::fs::read(&path).unwrap();
    let flipped = [&index[..200], &[0xff; 64], &index[264..]].concat();
    for damaged in [&[][..], &index[..index.len() / 2], &flipped] {
        std::fs::write(&path, damaged).unwrap();
        assert_eq!(sandbox.rows("shaders"), before);
    }
}

#[test]
fn the_index_of_another_capture_is_not_used_and_a_killed_build_is_cleared_away() {
    let sandbox = stored();
    let before = sandbox.summary();
    sandbox.copy_fixture("h100/stages.ergs", CAPTURE);
    let draft = sandbox.path(".capture.ergs.index.draft-abc123");
    std::fs::write(&draft, "half an index").unwrap();
    assert!(before["ergs"] != 1150 && sandbox.summary()["ergs"] == 1150 && !draft.exists());
}

#[test]
fn filters_intersect_and_name_what_is_not_there() {
    let sandbox = stored();
    let ids = |args: &str| sandbox.rows(args).iter().map(|erg| number(&erg["id"])).collect::<Vec<_>>();
    assert_eq!(ids("ergs --ergs 21,23,400..402"), [21, 23, 400, 401]);
    assert_eq!(ids("ergs --ergs 21,23,400..402 --frames 1..2"), [400, 401]);
    let shader = sandbox.rows("shaders --ergs 400")[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(ids(&format!("ergs --ergs 0,400 --shader {shader}")), [400]);
    assert_eq!(sandbox.report("--table ergs --ergs 21 --frames 2 --format csv").lines().count(), 1);
    for (flag, cause) in
        [("--frames=3..9", "no frame 3"), ("--ergs=99999", "no erg 99999"), ("--shader=PS:999", "no shader")]
    {
        let output = sandbox.run(ERGSCOPE, &["report", CAPTURE, "--table", "ergs", "--format", "json", flag]);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
        assert!(text(&output.stderr).contains(cause));
    }
}

/// A running `ergscope view`, which ends with the test.
struct Viewer {
    process: Child,
    address: String,
    capture_id: String,
}

impl Viewer {
    fn start(sandbox: &Sandbox) -> Self {
        let mut command = sandbox.ergscope_command("view --port 0 --no-open");
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut url = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut url).unwrap();
        let (address, id) = url.trim().strip_prefix("http://").unwrap().split_once("/c/").unwrap();
        Self { process, address: address.to_owned(), capture_id: id.to_owned() }
    }

    /// Sends a request with exactly these headers, and returns the whole reply.
    fn get(&self, path: &str, headers: &str) -> String {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        write!(stream, "GET {path} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n").unwrap();
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).unwrap();
        text(&reply)
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn the_viewer_answers_only_its_own_pages_on_loopback() {
    let sandbox = stored();
    let viewer = Viewer::start(&sandbox);
    let Viewer { address, capture_id: id, .. } = &viewer;
    assert!(address.starts_with("127.0.0.1:"));

    let api = format!("/api/v1/captures/{id}");
    let host = format!("Host: {address}");
    for (headers, status) in [
        (host.clone(), "200"),
        (format!("{host}\r\nOrigin: http://{address}"), "200"),
        ("Host: localhost:9".to_owned(), "200"),
        ("Host: evil.example".to_owned(), "403"),
        ("Host: 127.0.0.1.evil.example".to_owned(), "403"),
        (format!("{host}\r\nOrigin: http://evil.example"), "403"),
        (format!("{host}\r\nOrigin: http://127.0.0.1:9"), "403"),
        (format!("{host}\r\nOrigin: null"), "403"),
    ] {
        for path in ["/", &api] {
            assert_eq!(&viewer.get(path, &headers)[9..12], status, "{path} with {headers}");
        }
    }
    assert!(viewer.get("/", &host).contains("content-security-policy: default-src 'none'"));
    assert!(viewer.get(&format!("{api}/totals?sel=zz"), &host).contains("is not a selection term"));
    assert_eq!(
        &viewer.get(&format!("/api/viewer/captures/{id}/tile?level=200&index=1&first_lane=0&lanes=1"), &host)
            [9..12],
        "404"
    );

    let reply = viewer.get(&format!("{api}/shaders?scope=f1"), &host);
    let served: Value = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap();
    let times = |rows: &[Value]| {
        rows.iter().map(|row| (row["id"].clone(), row["erg_time_ns"].clone())).collect::<Vec<_>>()
    };
    assert_eq!(times(served["rows"].as_array().unwrap()), times(&sandbox.rows("shaders --frames 1")));
}

/// A browser must not keep it, or an edit would not show on the next reload.
#[cfg(debug_assertions)]
#[test]
fn a_debug_build_serves_the_style_sheets_of_the_checkout() {
    let sandbox = stored();
    let viewer = Viewer::start(&sandbox);
    let reply = viewer.get("/assets/any/style.css", &format!("Host: {}", viewer.address));
    let (headers, body) = reply.split_once("\r\n\r\n").unwrap();
    assert!(headers.contains("cache-control: no-store"), "{headers}");

    let files =
        walkdir::WalkDir::new(repository("static")).into_iter().map(|entry| entry.unwrap().into_path());
    let sheets: Vec<_> = files.filter(|path| path.extension().is_some_and(|name| name == "css")).collect();
    assert!(!sheets.is_empty());
    for sheet in sheets {
        assert!(
            body.contains(&std::fs::read_to_string(&sheet).unwrap()),
            "{} is not served",
            sheet.display()
        );
    }
}

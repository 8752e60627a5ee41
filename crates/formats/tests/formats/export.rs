//! Exports, and what survives when they are imported again.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ergscope_api::Selection;
use ergscope_api::report::Summary;
use ergscope_capture::{Capture, schema};
use ergscope_formats::export;
use ergscope_query::Analysis;
use serde_json::Value;
use tempfile::TempDir;

use crate::chrome::KINETO;
use crate::common::{import, refusal};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(name)
}

fn to_chrome(capture: &Capture) -> String {
    let mut json = Vec::new();
    export::chrome(capture, &mut json).unwrap();
    String::from_utf8(json).unwrap()
}

fn assert_nests(json: &str) {
    serde_json::from_str::<serde::de::IgnoredAny>(json).unwrap();
    // Most events are counters, which a test build parses slowly.
    let lines = json.lines().filter(|line| line.starts_with(r#"{"ph":"X""#) || line.contains("thread_name"));
    let events: Vec<Value> =
        lines.map(|line| serde_json::from_str(line.trim_end_matches(',')).unwrap()).collect();
    let mut threads = HashMap::<_, Vec<_>>::new();
    for event in events.iter().filter(|event| event["ph"] == "X") {
        let [start, duration] =
            ["ts", "dur"].map(|key| (event[key].as_f64().unwrap() * 1000.0).round() as u64);
        threads.entry(&event["tid"]).or_default().push((start, start + duration));
    }
    for (tid, mut slices) in threads {
        assert!(events.iter().any(|event| event["name"] == "thread_name" && event["tid"] == *tid));
        slices.sort_by_key(|(start, _)| *start);
        let mut ends = Vec::new();
        for (start, end) in slices {
            ends.retain(|open| *open > start);
            assert!(ends.iter().all(|open| end <= *open), "{tid} at {start}");
            ends.push(end);
        }
    }
}

/// Everything that must survive, as lines.
fn content(analysis: &Analysis) -> Vec<String> {
    fn lines<T: std::fmt::Debug>(rows: impl IntoIterator<Item = T>) -> Vec<String> {
        rows.into_iter().map(|row| format!("{row:?}")).collect()
    }
    let all = Selection::default();
    let capture = analysis.capture();
    let mut ergs = Vec::new();
    let add = |row| {
        ergs.push(row);
        Ok(())
    };
    analysis.ergs(&all, add).unwrap();
    let summary = analysis.summary(&all).unwrap();
    let span = |span: schema::Span| {
        (
            span.track,
            span.name,
            span.start_ns,
            span.duration_ns,
            span.first_erg.filter(|_| span.erg_count > Some(0)),
            span.caller,
        )
    };
    let mut spans = lines(capture.read_all().unwrap().into_iter().map(span));
    spans.sort();
    [
        lines(ergs),
        lines(capture.read_all::<schema::Pass>().unwrap()),
        lines(capture.read_all::<schema::Process>().unwrap()),
        lines(capture.read_all::<schema::Caller>().unwrap()),
        lines(capture.read_all::<schema::Erg>().unwrap().iter().map(|erg| erg.caller)),
        lines(capture.read_all::<schema::Frame>().unwrap().iter().map(|frame| frame.process)),
        lines(capture.read_all::<schema::MemoryPool>().unwrap()),
        lines(capture.read_all::<schema::Resource>().unwrap()),
        lines(
            capture
                .read_all::<schema::Shader>()
                .unwrap()
                .iter()
                .map(|shader| (shader.stage, &shader.name, &shader.hash)),
        ),
        lines(analysis.frames(&all).unwrap()),
        lines(analysis.passes(&all).unwrap()),
        lines(
            analysis
                .counters(&all)
                .unwrap()
                .rows
                .iter()
                .map(|counter| (&counter.name, counter.value.map(|value| value as f32))),
        ),
        lines(summary.about.devices.clone()),
        lines([Summary { about: Default::default(), notices: Vec::new(), ..summary }]),
        spans,
    ]
    .concat()
}

pub fn round_trip(analysis: &Analysis) {
    let json = to_chrome(analysis.capture());
    assert_nests(&json);
    let again = import(json);
    let before = content(analysis);
    let after = content(&again.analysis);
    before.iter().zip(&after).for_each(|(before, after)| assert_eq!(before, after));
    assert_eq!(before.len(), after.len());
    let [before, after] =
        [analysis, &again.analysis].map(|side| side.summary(&Selection::default()).unwrap().notices);
    assert!(before.iter().all(|notice| after.contains(notice)), "{before:?} are not all in {after:?}");
}

fn round_trip_fixture(name: &str) {
    // The index is written beside the capture.
    let folder = TempDir::new().unwrap();
    let copy = folder.path().join("copy.ergs");
    std::fs::copy(fixture(name), &copy).unwrap();
    round_trip(&Analysis::open(&copy).unwrap());
}

#[test]
fn vulkan_recordings_survive() {
    ["format-1.ergs", "h100/stages.ergs", "h200/vulkan-counters.ergs"]
        .into_iter()
        .for_each(round_trip_fixture);
}

#[test]
fn cuda_recordings_survive() {
    ["h200/cuda-stalls.ergs", "h200/pytorch-step.ergs"].into_iter().for_each(round_trip_fixture);
}

#[test]
fn an_import_survives_with_its_flows() {
    let imported = import(KINETO);
    round_trip(&imported.analysis);
    let json = to_chrome(imported.analysis.capture());
    assert_eq!([json.matches("flow_in").count(), json.matches("flow_out").count()], [2, 2]);
}

#[test]
fn untimed_ergs_survive() {
    let json = to_chrome(import(KINETO).analysis.capture());
    let imported = import(json.replace(r#","dur":8.500"#, ""));
    assert_eq!((imported.summary().ergs, imported.summary().untimed_ergs), (2, 1));
    round_trip(&imported.analysis);
}

#[test]
fn an_edited_export_is_refused_with_its_line() {
    let json = to_chrome(import(KINETO).analysis.capture());
    assert!(
        refusal(json.replace(r#""program":0"#, r#""program":5"#))
            .ends_with("program 5 has not been declared")
    );
    assert!(
        refusal(json.replace(r#""version":1"#, r#""version":2"#)).starts_with("0: line 2: another version")
    );
}

#[test]
fn parquet_copies_the_parts_into_an_empty_folder() {
    let capture = Capture::open(&fixture("format-1.ergs")).unwrap();
    let folder = TempDir::new().unwrap();
    let tables = folder.path().join("tables");
    export::parquet(&capture, &tables).unwrap();
    for file in capture.manifest().parts().map(|(_, file)| file).chain(["manifest.json"]) {
        assert_eq!(std::fs::read(tables.join(file)).unwrap(), capture.entry(file).unwrap());
    }
    assert!(export::parquet(&capture, &tables).unwrap_err().to_string().contains("not empty"));
}

#[test]
fn parquet_refuses_a_part_that_leads_out_of_the_folder() {
    use std::io::Write;
    let capture = Capture::open(&fixture("format-1.ergs")).unwrap();
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("odd.ergs");
    let mut archive = zip::ZipWriter::new(std::fs::File::create(&path).unwrap());
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for file in capture.manifest().parts().map(|(_, file)| file).chain(["manifest.json"]) {
        let mut bytes = capture.entry(file).unwrap();
        if file == "manifest.json" {
            bytes = String::from_utf8(bytes).unwrap().replace("\"ergs/", "\"../").into();
        }
        archive.start_file(file.replace("ergs/", "../"), stored).unwrap();
        archive.write_all(&bytes).unwrap();
    }
    archive.finish().unwrap();
    assert!(export::parquet(&Capture::open(&path).unwrap(), &folder.path().join("tables")).is_err());
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

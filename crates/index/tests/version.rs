//! The index's version follows the code that decides what an index holds, and no other code.

#![cfg(test)]

#[allow(dead_code)]
#[path = "../build.rs"]
mod build_script;

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

/// Whether the version changes when `line` is put at the top of the one file of a crate that holds `marker`.
fn changes_version(crate_name: &str, marker: &str, line: &str) -> bool {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let copy = tempfile::tempdir().unwrap();
    let mut edited = 0;
    for entry in WalkDir::new(&crates).into_iter().map(Result::unwrap) {
        let name = entry.path().strip_prefix(&crates).unwrap();
        if name.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let mut text = fs::read_to_string(entry.path()).unwrap();
        if name.starts_with(Path::new(crate_name).join("src")) && text.contains(marker) {
            text = format!("{line}\n{text}");
            edited += 1;
        }
        fs::create_dir_all(copy.path().join(name).parent().unwrap()).unwrap();
        fs::write(copy.path().join(name), text).unwrap();
    }
    assert_eq!(edited, 1, "files with {marker:?}");
    build_script::version(copy.path()).unwrap() != build_script::version(&crates).unwrap()
}

const CODE: &str = "const EDITED: u8 = 1;";

#[test]
fn a_change_of_layout_building_or_cost_model_changes_the_version() {
    assert!(changes_version("index", "pub struct PassRecord", CODE));
    assert!(changes_version("index", "pub struct Splitter", CODE));
    assert!(changes_version("shader", "pub struct Pricer", CODE));
    assert!(changes_version("api", "pub struct Lane ", CODE));
}

#[test]
fn other_edits_keep_the_version() {
    assert!(!changes_version("index", "pub struct PassRecord", "// A comment."));
    assert!(!changes_version("index", "pub struct SelectedErgs", CODE));
    assert!(!changes_version("api", "pub struct Dashboard ", CODE));
}

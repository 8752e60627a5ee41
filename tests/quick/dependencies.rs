//! The shape of the workspace: the crates depend on each other as the table in `docs/architecture.md` says, and so in
//! one direction, and the parts that run inside other programs stay small.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use ergscope_harness::*;
use serde_json::Value;

const PROBES: [&str; 3] = ["ergscope-vulkan", "ergscope-opengl", "ergscope-cuda"];
const VIEWER: &str = "ergscope-frontend";

fn cargo(line: &str) -> String {
    let mut command = Command::new(env!("CARGO"));
    text(&succeeded(command.args(line.split(' ')).current_dir(repository("")).output().unwrap()).stdout)
}

/// The names of all packages that a package is built from, directly or not.
fn dependencies(package: &str) -> BTreeSet<String> {
    let target = if package == VIEWER { "wasm32-unknown-unknown" } else { "x86_64-unknown-linux-gnu" };
    let tree =
        cargo(&format!("tree --locked --edges=normal,build --prefix=none --target {target} -p {package}"));
    tree.lines().skip(1).filter_map(|line| line.split(' ').next()).map(str::to_owned).collect()
}

/// The names of the workspace's packages, but for those under `tests`.
fn product_packages() -> BTreeSet<String> {
    let metadata: Value = serde_json::from_str(&cargo("metadata --no-deps --format-version 1")).unwrap();
    let packages = metadata["packages"].as_array().unwrap().iter();
    packages
        .filter(|package| !Path::new(&string(&package["manifest_path"])).starts_with(repository("tests")))
        .map(|package| string(&package["name"]))
        .collect()
}

/// The table names a package by its folder, or by the last part of that.
fn package_in(folder: &str) -> String {
    match folder.rsplit('/').next().unwrap() {
        "src" => "ergscope".into(),
        name => format!("ergscope-{name}"),
    }
}

/// For each package in the table, the packages that its row names, and all that those may use.
fn documented_dependencies() -> BTreeMap<String, BTreeSet<String>> {
    let page = std::fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| Crate"));
    let rows = table.skip(2).take_while(|line| line.starts_with('|'));

    let mut documented = BTreeMap::<String, BTreeSet<String>>::new();
    for row in rows {
        let cells: Vec<_> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
        let mut allowed = BTreeSet::new();
        for used in cells[3].split(", ").filter(|name| !name.is_empty()).map(package_in) {
            // Only an earlier row can be named, so there is no cycle.
            let indirect = documented.get(&used).unwrap_or_else(|| panic!("{used} has no row above {row}"));
            allowed.extend(indirect.iter().cloned());
            allowed.insert(used);
        }
        documented.insert(package_in(cells[1]), allowed);
    }
    documented
}

#[test]
fn each_crate_uses_only_those_in_its_row() {
    let documented = documented_dependencies();
    assert_eq!(BTreeSet::from_iter(documented.keys().cloned()), product_packages(), "each crate has a row");
    for (package, allowed) in documented {
        let mut used = dependencies(&package);
        used.retain(|name| name.starts_with("ergscope"));
        assert_eq!(used, allowed, "{package}");
    }
}

#[test]
fn probes_and_the_viewer_stay_light() {
    let heavy_families = ["arrow", "parquet", "tokio", "hyper", "reqwest", "axum"];
    for package in PROBES.into_iter().chain([VIEWER]) {
        let mut heavy = dependencies(package);
        heavy.retain(|name| heavy_families.iter().any(|family| name.starts_with(family)));
        assert_eq!(heavy, BTreeSet::new(), "{package}");
    }
}

/// Otherwise a change to a route or a column would rebuild the probes.
#[test]
fn no_probe_depends_on_the_api() {
    for probe in PROBES {
        assert!(!dependencies(probe).contains("ergscope-api"), "{probe}");
    }
}

/// Cargo would not build such a file, so its tests would never run.
#[test]
fn no_test_file_lies_outside_the_classes() {
    for entry in repository("tests").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let is_class = ["quick", "drivers", "services"].iter().any(|class| path.ends_with(class));
        let is_test =
            path.extension().is_some_and(|extension| extension == "rs") || path.join("main.rs").exists();
        assert!(is_class || !is_test, "move {} into a class", path.display());
    }
}

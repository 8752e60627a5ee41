//! The crates depend on each other as the table in `docs/architecture.md` says, and so in one direction.

#![cfg(test)]

mod common;

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use common::*;

/// The names of all that a package is built from.
fn linked(package: &str) -> BTreeSet<String> {
    let target =
        if package.ends_with("frontend") { "wasm32-unknown-unknown" } else { "x86_64-unknown-linux-gnu" };
    let args =
        ["tree", "--locked", "--edges=normal", "--prefix=none", "--target", target, "--package", package];
    let tree = text(
        &succeeded(Command::new(env!("CARGO")).args(args).current_dir(repository("")).output().unwrap())
            .stdout,
    );
    tree.lines().skip(1).filter_map(|line| line.split(' ').next()).map(str::to_owned).collect()
}

fn package(name: &str) -> String {
    if name == "src" { "ergscope".into() } else { format!("ergscope-{name}") }
}

#[test]
fn each_crate_uses_only_those_in_its_row() {
    let page = std::fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| Crate"))
        .skip(2)
        .take_while(|line| line.starts_with('|'));
    let mut reach = BTreeMap::<String, BTreeSet<String>>::new();
    for cells in rows.map(|row| Vec::from_iter(row.split('|').map(|cell| cell.trim().trim_matches('`')))) {
        let uses = cells[3].split(", ").filter(|name| !name.is_empty()).map(package);
        // Only an earlier row can be named, so there is no cycle.
        let allowed: BTreeSet<_> = uses.flat_map(|it| reach[&it].iter().cloned().chain([it])).collect();
        let own = package(cells[1].rsplit('/').next().unwrap());
        assert_eq!(
            linked(&own).into_iter().filter(|it| it.starts_with("ergscope")).collect::<BTreeSet<_>>(),
            allowed,
            "{own}"
        );
        reach.insert(own, allowed);
    }
    let manifest = std::fs::read_to_string(repository("Cargo.toml")).unwrap();
    let members = manifest.split_once("members = [").unwrap().1.split_once(']').unwrap().0;
    assert_eq!(
        reach.len(),
        1 + members.split(',').filter(|it| it.contains('"') && !it.contains("tests/")).count()
    );
}

#[test]
fn probes_and_the_viewer_stay_light() {
    for name in ["vulkan", "opengl", "cuda", "frontend"] {
        let mut heavy = linked(&package(name));
        heavy.retain(|it| {
            ["arrow", "parquet", "tokio", "hyper", "reqwest", "axum"]
                .iter()
                .any(|start| it.starts_with(start))
        });
        assert_eq!(heavy, BTreeSet::new(), "{name}");
    }
}

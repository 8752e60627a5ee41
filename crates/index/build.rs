//! Derives the version of the index from the code that decides what an index holds.
//!
//! An index stores the cost model's estimates, the texts of notices, and enums by their numbers. So its version is a
//! hash of the sources behind those, without their comments, indentation and tests. Any other edit keeps the version.
//! This script watches only crates that the index depends on, so it causes no compiling of its own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Every source of these crates counts, unless it is listed in [`NEVER_STORED`].
const STORED_CRATES: [&str; 5] = ["capture", "index", "model", "shader", "stats"];
/// Of this crate, only the files count that declare something which those sources import.
const API_CRATE: &str = "api";
/// Code that only reads a finished index, or that runs while recording or showing a shader.
const NEVER_STORED: [&str; 18] = [
    "capture/src/builder",
    "capture/src/destination.rs",
    "capture/src/writer.rs",
    "index/src/cache.rs",
    "index/src/call_tree.rs",
    "index/src/index.rs",
    "index/src/locations.rs",
    "index/src/select",
    "index/src/steady_state.rs",
    "shader/src/cubin",
    "shader/src/glslang",
    "shader/src/source_dir.rs",
    "shader/src/spirv/interface.rs",
    "shader/src/spirv/listing.rs",
    "shader/src/spirv/live",
    "shader/src/spirv/minimal.rs",
    "shader/src/spirv/strip.rs",
    "shader/src/tool.rs",
];

/// The Rust files under `folder`, in the order of their names.
fn rust_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(rust_files(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// A file's lines without comments, indentation and the tests at its end.
fn code_of(file: &Path) -> io::Result<String> {
    let text = fs::read_to_string(file)?;
    let lines = text.lines().take_while(|&line| line != "mod tests {").map(str::trim);
    Ok(lines.filter(|line| !line.is_empty() && !line.starts_with("//")).collect::<Vec<_>>().join("\n"))
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|character: char| !character.is_alphanumeric() && character != '_')
}

/// The types and constants that `code` takes from the API crate.
fn api_imports(code: &str) -> impl Iterator<Item = &str> {
    let statements = code.split("ergscope_api::").skip(1).filter_map(|rest| rest.split(';').next());
    statements.flat_map(words).filter(|word| word.starts_with(char::is_uppercase))
}

/// Whether `code` declares a type or a constant of this name, by itself or through `word_enum!`.
fn declares(code: &str, name: &str) -> bool {
    code.lines().any(|line| {
        let declared =
            words(line).skip_while(|word| !["struct", "enum", "type", "const"].contains(word)).nth(1);
        declared == Some(name) || line.starts_with(&format!("{name}, \""))
    })
}

/// The hash of all code under `crates` that decides what an index holds.
pub fn version(crates: &Path) -> io::Result<blake3::Hash> {
    let mut stored = Vec::new();
    for name in STORED_CRATES {
        for file in rust_files(&crates.join(name).join("src"))? {
            if !NEVER_STORED.iter().any(|skipped| file.starts_with(crates.join(skipped))) {
                stored.push(code_of(&file)?);
            }
        }
    }

    let api_files = rust_files(&crates.join(API_CRATE).join("src"))?;
    let api = api_files.iter().map(|file| code_of(file)).collect::<io::Result<Vec<_>>>()?;
    let imports: BTreeSet<_> = stored.iter().flat_map(|code| api_imports(code)).collect();
    // If a declaration cannot be found, the whole crate counts, which is safe.
    let are_all_found = imports.iter().all(|name| api.iter().any(|code| declares(code, name)));
    let used_api =
        api.iter().filter(|code| !are_all_found || imports.iter().any(|name| declares(code, name)));

    // The release stands in for the versions of other projects' crates, such as the SPIR-V parser.
    let mut hasher = blake3::Hasher::new();
    hasher.update(env!("CARGO_PKG_VERSION").as_bytes());
    for code in stored.iter().chain(used_api) {
        hasher.update(code.as_bytes());
    }
    Ok(hasher.finalize())
}

fn main() -> io::Result<()> {
    for name in STORED_CRATES.iter().chain([&API_CRATE]) {
        println!("cargo::rerun-if-changed=../{name}/src");
    }
    println!("cargo::rustc-env=ERGSCOPE_INDEX_VERSION={}", version(Path::new(".."))?);
    Ok(())
}

//! Builds the viewer and the probes, and hands them to `src/embedded.rs`.

#[path = "src/embedded/static_files.rs"]
mod static_files;

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};

const WASM_TARGET: &str = "wasm32-unknown-unknown";
/// The APIs that have a probe. Each is the package `ergscope-API`.
const PROBE_APIS: [&str; 3] = ["vulkan", "opengl", "cuda"];
/// All that the viewer and the probes are built from. Cargo then finds out which of them a change touches.
const SOURCES: &[&str] = &[
    "Cargo.toml",
    "Cargo.lock",
    "collector/cuda",
    "collector/cupti",
    "collector/opengl",
    "collector/platform",
    "collector/probe",
    "collector/protocol",
    "collector/vulkan",
    "crates/api",
    "crates/model",
    "frontend",
];
/// This many digits of the files' hash are the version in their URLs.
const VERSION_DIGITS: usize = 12;

fn main() -> Result<()> {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
    // A debug build serves `static/` from the checkout, so an edit there needs no build.
    if is_release() {
        println!("cargo::rerun-if-changed=static");
    }
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");

    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let assets_dir = out_dir.join("files");
    let _ = fs::remove_dir_all(&assets_dir);
    fs::create_dir_all(&assets_dir)?;

    if env::var_os("CLIPPY_ARGS").is_some() {
        // Clippy checks the source and runs nothing, so it need not wait for the embedded parts.
        for api in PROBE_APIS {
            fs::write(out_dir.join(probe_file(api)), [])?;
        }
    } else {
        // The two builds share the outer build's jobs, so each fills the cores that the other leaves idle.
        thread::scope(|scope| {
            let probes = scope.spawn(|| build_probes(&out_dir));
            build_viewer(&out_dir, &assets_dir)?;
            probes.join().expect("building the probes panicked")
        })?;
    }

    for name in static_files::names() {
        let bytes = static_files::read(name).with_context(|| format!("cannot read {name} from static/"))?;
        fs::write(assets_dir.join(name), bytes)?;
    }
    fs::write(out_dir.join("assets.rs"), assets_source(&assets_dir)?)?;
    Ok(())
}

fn is_release() -> bool {
    env::var("PROFILE").is_ok_and(|profile| profile == "release")
}

fn probe_file(api: &str) -> String {
    format!("libergscope_{api}.so")
}

fn build_probes(out_dir: &Path) -> Result<()> {
    // Only Linux can record.
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(());
    }
    let packages = PROBE_APIS.map(|api| format!("ergscope-{api}"));
    let built = cargo_build(out_dir, &packages, &env::var("TARGET")?, "probe")?;
    for file in PROBE_APIS.map(probe_file) {
        fs::copy(built.join(&file), out_dir.join(&file))?;
    }
    Ok(())
}

fn build_viewer(out_dir: &Path, assets_dir: &Path) -> Result<()> {
    let standard_library = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", WASM_TARGET])
        .output()?;
    ensure!(
        Path::new(String::from_utf8(standard_library.stdout)?.trim()).is_dir(),
        "the viewer needs Rust's WebAssembly target; add it with `rustup target add {WASM_TARGET}`"
    );

    let profile = if is_release() { "web" } else { "web-dev" };
    let built = cargo_build(out_dir, &["ergscope-frontend".to_owned()], WASM_TARGET, profile)?;
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(built.join("ergscope_frontend.wasm"))
        .out_name("viewer")
        .remove_name_section(true)
        .web(true)?
        .omit_default_module_path(false)
        .generate(assets_dir)
}

/// Builds packages of this workspace, and returns the folder that holds the results.
fn cargo_build(out_dir: &Path, packages: &[String], target: &str, profile: &str) -> Result<PathBuf> {
    // The outer build has its own folder locked. OUT_DIR is TARGET_DIR/PROFILE/build/PACKAGE-HASH/out,
    // whose hash changes too often to keep anything warm.
    let target_dir = out_dir.ancestors().nth(4).context("OUT_DIR has an unknown form")?.join("embedded");
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--locked", "--target", target, "--profile", profile])
        .args(packages.iter().map(|package| format!("--package={package}")))
        .arg("--target-dir")
        .arg(&target_dir)
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        // Leptos then builds all views from a few types, which makes the viewer smaller.
        .env("RUSTFLAGS", if target == WASM_TARGET { "--cfg erase_components" } else { "" })
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "{} did not build for {target}", packages.join(", "));
    Ok(target_dir.join(target).join(profile))
}

// A release is compressed as well as can be. A debug build does not wait for that.

fn brotli(bytes: &[u8]) -> Result<Vec<u8>> {
    let quality = if is_release() { 11 } else { 1 };
    let parameters = brotli::enc::BrotliEncoderParams { quality, ..Default::default() };
    let mut compressed = Vec::new();
    brotli::BrotliCompress(&mut &*bytes, &mut compressed, &parameters)?;
    Ok(compressed)
}

fn gzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let level = if is_release() { flate2::Compression::best() } else { flate2::Compression::fast() };
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), level);
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}

/// Compresses the files of `assets_dir`, and returns Rust source that defines them as `FILES`, with their hash as
/// `VERSION`.
fn assets_source(assets_dir: &Path) -> Result<String> {
    let mut paths = fs::read_dir(assets_dir)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.is_file());
    paths.sort();

    let mut source = "const FILES: &[Asset] = &[".to_owned();
    let mut hash = blake3::Hasher::new();
    for path in paths {
        let bytes = fs::read(&path)?;
        hash.update(&bytes);
        let name = path.file_name().context("a file has no name")?;
        write!(source, "Asset {{ name: {name:?}, encodings: &[")?;
        // Browsers take Brotli from HTTPS and loopback only, so gzip is there too.
        for (encoding, compressed) in [("br", brotli(&bytes)?), ("gzip", gzip(&bytes)?)] {
            let compressed_path = format!("{}.{encoding}", path.display());
            fs::write(&compressed_path, compressed)?;
            write!(source, "({encoding:?}, include_bytes!({compressed_path:?})),")?;
        }
        write!(source, "(\"identity\", include_bytes!({path:?}))] }},")?;
    }
    write!(source, "]; const VERSION: &str = {:?};", &hash.finalize().to_hex()[..VERSION_DIGITS])?;
    Ok(source)
}

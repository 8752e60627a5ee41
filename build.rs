//! Builds the viewer and the probes, and hands them to `src/embedded.rs`.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

const WASM: &str = "wasm32-unknown-unknown";
const INPUTS: &[&str] = &[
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
    "static",
];

/// In the order of the cascade. They become one file, because a browser makes six requests at once.
const STYLE_SHEETS: [&str; 9] =
    ["theme", "viewer", "shaders", "hardware", "team", "compare", "dashboard", "live", "inside"];

fn main() -> Result<()> {
    for input in INPUTS {
        println!("cargo::rerun-if-changed={input}");
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let files = out.join("files");
    let _ = fs::remove_dir_all(&files);
    fs::create_dir_all(&files)?;

    // Clippy checks the source and runs nothing, so it need not wait for the embedded parts.
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    let is_lint = env::var_os("CLIPPY_ARGS").is_some();
    if !is_lint {
        build_viewer(&out, &files)?;
    }
    let records = env::var("CARGO_CFG_TARGET_OS")? == "linux";
    for api in ["vulkan", "opengl", "cuda"].into_iter().filter(|_| records) {
        let name = format!("libergscope_{api}.so");
        if is_lint {
            fs::write(out.join(name), [])?;
        } else {
            let built = build(&out, &format!("ergscope-{api}"), &env::var("TARGET")?, "probe")?;
            fs::copy(built.join(&name), out.join(name))?;
        }
    }
    for entry in fs::read_dir("static")? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension != "html" && extension != "css") {
            fs::copy(&path, files.join(path.file_name().context("a file has no name")?))?;
        }
    }
    let sheets = STYLE_SHEETS.map(|name| fs::read_to_string(format!("static/{name}.css")));
    fs::write(files.join("style.css"), sheets.into_iter().collect::<Result<String, _>>()?)?;
    fs::write(out.join("assets.rs"), asset_list(&files)?)?;
    Ok(())
}

fn build_viewer(out: &Path, files: &Path) -> Result<()> {
    let libraries =
        Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", WASM]).output()?;
    ensure!(
        Path::new(String::from_utf8(libraries.stdout)?.trim()).is_dir(),
        "the viewer needs Rust's WebAssembly target; add it with `rustup target add {WASM}`"
    );
    let profile = if env::var("PROFILE")? == "release" { "web" } else { "web-dev" };
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(build(out, "ergscope-frontend", WASM, profile)?.join("ergscope_frontend.wasm"))
        .out_name("viewer")
        .remove_name_section(true)
        .web(true)?
        .omit_default_module_path(false)
        .generate(files)
}

/// Returns the folder that holds the result.
fn build(out: &Path, package: &str, target: &str, profile: &str) -> Result<PathBuf> {
    // The outer build has its own folder locked. OUT_DIR is TARGET_DIR/PROFILE/build/PACKAGE-HASH/out,
    // whose hash changes too often to keep anything warm.
    let target_dir = out.ancestors().nth(4).context("OUT_DIR has an unknown form")?.join("embedded");
    let status = Command::new(env::var("CARGO")?)
        .args([
            "build",
            "--locked",
            "--package",
            package,
            "--target",
            target,
            "--profile",
            profile,
            "--target-dir",
        ])
        .arg(&target_dir)
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        // Leptos then builds all views from a few types, which makes the viewer smaller.
        .env("RUSTFLAGS", if target == WASM { "--cfg erase_components" } else { "" })
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .context("cannot run cargo")?;
    if !status.success() {
        bail!("{package} did not build for {target}");
    }
    Ok(target_dir.join(target).join(profile))
}

/// Browsers take Brotli from HTTPS and loopback only. A debug build does not wait for the best.
fn compress(path: &Path) -> Result<[(&'static str, PathBuf); 2]> {
    let bytes = fs::read(path)?;
    let is_release = env::var("PROFILE")? == "release";
    let [br, gzip] = ["br", "gzip"].map(|it| (it, PathBuf::from(format!("{}.{it}", path.display()))));
    let (quality, level) = if is_release { (11, 9) } else { (1, 1) };
    let parameters = brotli::enc::BrotliEncoderParams { quality, ..Default::default() };
    brotli::BrotliCompress(&mut &*bytes, &mut fs::File::create(&br.1)?, &parameters)?;
    let mut encoder =
        flate2::write::GzEncoder::new(fs::File::create(&gzip.1)?, flate2::Compression::new(level));
    encoder.write_all(&bytes)?;
    encoder.finish()?;
    Ok([br, gzip])
}

/// Rust source for the list of files, and their hash.
fn asset_list(files: &Path) -> Result<String> {
    let mut paths = fs::read_dir(files)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    let mut list = String::new();
    let mut hash = blake3::Hasher::new();
    for path in paths.iter().filter(|path| path.is_file()) {
        hash.update(&fs::read(path)?);
        let name = path.file_name().context("a file has no name")?;
        write!(list, "Asset {{ name: {name:?}, encodings: &[")?;
        for (encoding, path) in compress(path)?.into_iter().chain([("identity", path.clone())]) {
            write!(list, "({encoding:?}, include_bytes!({path:?})),")?;
        }
        list.push_str("] },");
    }
    Ok(format!("(&[{list}], {:?})", &hash.finalize().to_hex()[..12]))
}

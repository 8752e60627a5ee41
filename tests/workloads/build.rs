//! Compiles the GLSL under `shaders/` and writes the table that embeds the SPIR-V.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=shaders");
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").context("cargo did not set OUT_DIR")?);
    let mut table = String::from("&[\n");
    for folder in ["shaders", "shaders/demo"] {
        for name in shader_names(folder)? {
            compile(folder, &name, &out_dir.join(format!("{name}.spv")))?;
            writeln!(table, r#"("{name}", include_bytes!(concat!(env!("OUT_DIR"), "/{name}.spv"))),"#)?;
        }
    }
    Ok(fs::write(out_dir.join("shaders.rs"), table + "]\n")?)
}

fn shader_names(folder: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {folder}"))? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.retain(|name| [".vert", ".frag", ".comp"].iter().any(|stage| name.ends_with(stage)));
    names.sort();
    Ok(names)
}

fn compile(folder: &str, name: &str, output: &Path) -> Result<()> {
    // `-g` embeds the source's path as given, so give only its name.
    let result = Command::new("glslangValidator")
        .current_dir(folder)
        .args(["-V", "-g", name, "-o"])
        .arg(output)
        .output()
        .context("cannot run glslangValidator: install the package glslang-tools")?;
    ensure!(
        result.status.success(),
        "{folder}/{name} does not compile:\n{}{}",
        String::from_utf8_lossy(&result.stdout),
        String::from_utf8_lossy(&result.stderr)
    );
    Ok(())
}

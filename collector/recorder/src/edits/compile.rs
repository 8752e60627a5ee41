//! Makes SPIR-V of the user's file, and checks that it can stand in for the original.

use std::path::{Path, PathBuf};
use std::process::Command;

use ergscope_model::Stage;
use ergscope_shader::glslang;
use ergscope_shader::spirv::{self, Module};
use ergscope_shader::tool::{self, run};

const MAGIC: [u8; 4] = 0x0723_0203u32.to_le_bytes();

pub fn needed(tool: Option<PathBuf>, name: &str, package: &str) -> Result<Command, String> {
    tool.map(Command::new).ok_or_else(|| format!("{name} is not on the PATH; install the package {package}"))
}

fn validate(code: &Path, minor: u8, flags: &[&str]) -> Result<(), String> {
    let vulkan = ["vulkan1.0", "vulkan1.1", "vulkan1.1", "vulkan1.1", "vulkan1.1spv1.4", "vulkan1.2"];
    let mut command = needed(tool::find(&["spirv-val"]), "spirv-val", "spirv-tools")?;
    run(command
        .args(["--target-env", vulkan.get(usize::from(minor)).unwrap_or(&"vulkan1.3")])
        .args(flags)
        .arg(code))
}

/// It runs in the file's folder, where its includes are, and so that no path enters the code.
fn translate(
    file: &Path,
    bytes: &[u8],
    minor: u8,
    (stage, entry_point): (Stage, &str),
    output: &Path,
) -> Result<(), String> {
    if bytes.starts_with(&MAGIC) {
        return std::fs::write(output, bytes).map_err(|error| error.to_string());
    }
    let mut command;
    if String::from_utf8_lossy(bytes).contains("OpEntryPoint") {
        command = needed(tool::find(&["spirv-as"]), "spirv-as", "spirv-tools")?;
        command.args(["--target-env", &format!("spv1.{minor}")]);
    } else {
        command = needed(glslang::find(), "glslangValidator", "glslang-tools")?;
        command.args([
            "-V",
            "-g",
            "--target-env",
            &format!("spirv1.{minor}"),
            "-S",
            glslang::stage_word(stage),
        ]);
        let is_hlsl = file.extension().is_some_and(|it| it == "hlsl");
        command.args(["-e", entry_point]).args(if is_hlsl {
            &["-D"][..]
        } else {
            &["--source-entrypoint", "main"]
        });
    }
    let name = Path::new(file.file_name().unwrap_or_default());
    let name =
        if name.to_string_lossy().starts_with('-') { Path::new(".").join(name) } else { name.to_owned() };
    run(command.arg("-o").arg(output).arg(name).current_dir(file.parent().unwrap_or(file)))
}

fn valid_code(file: &Path, bytes: &[u8], original: &[u8], wanted: (Stage, &str)) -> Result<Vec<u8>, String> {
    let old = Module::parse(original)?;
    let folder = ergscope_capture::private::temp_folder().map_err(|error| error.to_string())?;
    let minor = old.minor_version();
    let [old_file, new_file] = ["old", "new"].map(|it| folder.path().join(it));
    translate(file, bytes, minor, wanted, &new_file)?;
    std::fs::write(&old_file, original).map_err(|error| error.to_string())?;
    // The device's features are not known here. The original shows which layouts it may have.
    let is_strict = validate(&old_file, minor, &[]).is_ok();
    validate(&new_file, minor, if is_strict { &[] } else { &["--scalar-block-layout"] })?;
    std::fs::read(&new_file).map_err(|error| error.to_string())
}

/// `bytes` are those of `file`, which is absolute. The error is a tool's whole log, or a reason.
pub fn for_entry_point(
    file: &Path,
    bytes: &[u8],
    original: &[u8],
    wanted: (Stage, &str),
) -> Result<Vec<u8>, String> {
    let code = valid_code(file, bytes, original, wanted)?;
    spirv::fits(&Module::parse(original)?, &Module::parse(&code)?, wanted.0, wanted.1)?;
    Ok(code)
}

/// The same, for code that takes the place of the whole module.
pub fn for_module(
    file: &Path,
    bytes: &[u8],
    original: &[u8],
    wanted: (Stage, &str),
) -> Result<Vec<u8>, String> {
    let code = valid_code(file, bytes, original, wanted)?;
    let old = Module::parse(original)?;
    let new = Module::parse(&code)?;
    for (stage, name) in spirv::entry_points(original) {
        let is_there = spirv::entry_points(&code).contains(&(stage, name.clone()));
        let advice = if is_there { "" } else { "; the original has several, so edit its whole SPIR-V" };
        spirv::fits(&old, &new, stage, &name).map_err(|why| why + advice)?;
    }
    Ok(code)
}

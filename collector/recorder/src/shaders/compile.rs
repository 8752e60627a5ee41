//! Makes SPIR-V of the user's file, and checks that it can stand in for the original.
//!
//! Each error is a tool's whole log, or a reason.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ergscope_model::Stage;
use ergscope_shader::glslang;
use ergscope_shader::spirv::{self, Module};
use ergscope_shader::tool::{self, run};

/// Every SPIR-V binary starts with this number.
const SPIRV_MAGIC: [u8; 4] = 0x0723_0203u32.to_le_bytes();

/// The user's file, and the shader that it is to replace.
pub struct ShaderFile<'a> {
    /// The file's absolute path.
    pub path: &'a Path,
    /// GLSL, HLSL, or SPIR-V as text or binary.
    pub bytes: &'a [u8],
    pub stage: Stage,
    pub entry_point: &'a str,
}

fn require(found: Option<PathBuf>, name: &str, package: &str) -> Result<Command, String> {
    found.map(Command::new).ok_or_else(|| format!("{name} is not on the PATH; install the package {package}"))
}

/// Returns the command for one of the SPIR-V Tools, such as `spirv-dis`.
pub fn spirv_tool(name: &str) -> Result<Command, String> {
    require(tool::find(&[name]), name, "spirv-tools")
}

/// Validates a file of SPIR-V 1.`minor_version` for the oldest Vulkan that takes it.
fn validate(file: &Path, minor_version: u8, flags: &[&str]) -> Result<(), String> {
    let environment = match minor_version {
        0 => "vulkan1.0",
        1..=3 => "vulkan1.1",
        4 => "vulkan1.1spv1.4",
        5 => "vulkan1.2",
        _ => "vulkan1.3",
    };
    run(spirv_tool("spirv-val")?.args(["--target-env", environment]).args(flags).arg(file))
}

fn compiler_for(file: &ShaderFile, minor_version: u8) -> Result<Command, String> {
    if String::from_utf8_lossy(file.bytes).contains("OpEntryPoint") {
        let mut assembler = spirv_tool("spirv-as")?;
        assembler.args(["--target-env", &format!("spv1.{minor_version}")]);
        return Ok(assembler);
    }

    let mut compiler = require(glslang::find(), "glslangValidator", "glslang-tools")?;
    compiler.args(["-V", "-g", "--target-env", &format!("spirv1.{minor_version}")]);
    compiler.args(["-S", glslang::stage_word(file.stage), "-e", file.entry_point]);
    if file.path.extension().is_some_and(|extension| extension == "hlsl") {
        compiler.arg("-D");
    } else {
        compiler.args(["--source-entrypoint", "main"]);
    }
    Ok(compiler)
}

/// The compiler runs in the file's folder, where its includes are, and so that no path enters the code.
fn compile_to(output: &Path, file: &ShaderFile, minor_version: u8) -> Result<(), String> {
    if file.bytes.starts_with(&SPIRV_MAGIC) {
        return fs::write(output, file.bytes).map_err(|error| error.to_string());
    }
    let name = Path::new(file.path.file_name().unwrap_or_default());
    let looks_like_flag = name.to_string_lossy().starts_with('-');
    let name = if looks_like_flag { Path::new(".").join(name) } else { name.to_owned() };
    let folder = file.path.parent().unwrap_or(file.path);
    run(compiler_for(file, minor_version)?.arg("-o").arg(output).arg(name).current_dir(folder))
}

fn compile_and_validate(file: &ShaderFile, original: &[u8]) -> Result<Vec<u8>, String> {
    let minor_version = Module::parse(original)?.minor_version();
    let folder = ergscope_capture::private::temp_folder().map_err(|error| error.to_string())?;
    let old_file = folder.path().join("old");
    let new_file = folder.path().join("new");
    compile_to(&new_file, file, minor_version)?;

    // The device's features are not known here. The original shows which layouts it may have.
    fs::write(&old_file, original).map_err(|error| error.to_string())?;
    let has_standard_layout = validate(&old_file, minor_version, &[]).is_ok();
    validate(&new_file, minor_version, if has_standard_layout { &[] } else { &["--scalar-block-layout"] })?;
    fs::read(&new_file).map_err(|error| error.to_string())
}

/// Returns code that can take the place of one entry point of `original`.
pub fn for_entry_point(file: &ShaderFile, original: &[u8]) -> Result<Vec<u8>, String> {
    let code = compile_and_validate(file, original)?;
    spirv::fits(&Module::parse(original)?, &Module::parse(&code)?, file.stage, file.entry_point)?;
    Ok(code)
}

/// Returns code that can take the place of the whole module `original`, with all of its entry points.
pub fn for_module(file: &ShaderFile, original: &[u8]) -> Result<Vec<u8>, String> {
    let code = compile_and_validate(file, original)?;
    let old = Module::parse(original)?;
    let new = Module::parse(&code)?;
    for (stage, name) in spirv::entry_points(original) {
        let is_present = spirv::entry_points(&code).contains(&(stage, name.clone()));
        let advice = if is_present { "" } else { "; the original has several, so edit its whole SPIR-V" };
        spirv::fits(&old, &new, stage, &name).map_err(|why| why + advice)?;
    }
    Ok(code)
}

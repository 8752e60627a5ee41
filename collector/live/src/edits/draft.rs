//! Gives a shader's text in a form that compiles on its own, for the editor.

use ergscope_capture::SourceFile;
use ergscope_recorder::shaders::compile::spirv_tool;
use ergscope_shader::glslang::{directive, without_line_directives};
use ergscope_shader::spirv::{self, Module};
use ergscope_shader::{SourceDir, tool};

/// Includes are expanded only until the text is this long, since a few files can include each other endlessly often.
const MAX_EXPANDED_BYTES: usize = 1 << 20;

/// Disassembles the code, with its names but without its source.
pub fn assembly(code: &[u8]) -> Result<String, String> {
    let bare = spirv::with_names_alone(&Module::parse(code)?);
    let folder = ergscope_capture::private::temp_folder().map_err(|error| error.to_string())?;
    std::fs::write(folder.path().join("code"), bare).map_err(|error| error.to_string())?;
    let mut command = spirv_tool("spirv-dis")?;
    tool::run(command.args(["code", "-o", "text"]).current_dir(&folder))
        .map_err(|log| tool::first_error(&log))?;
    let text = std::fs::read(folder.path().join("text")).map_err(|error| error.to_string())?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// Appends `text` to `out`. `open` holds the files that are being included. One that includes itself again is left out, as
/// its guard would have done.
fn expand_includes(
    text: &str,
    find: &dyn Fn(&str) -> Option<String>,
    open: &mut Vec<String>,
    out: &mut String,
) {
    for line in text.lines() {
        let name = directive(line, "include").and_then(|rest| rest.split(['"', '<', '>']).nth(1));
        match name.filter(|_| out.len() < MAX_EXPANDED_BYTES).and_then(|name| Some((name, find(name)?))) {
            Some((name, _)) if open.iter().any(|outer| outer == name) => {}
            Some((name, text)) => {
                out.extend(["// ", name, "\n"]);
                open.push(name.to_owned());
                expand_includes(&text, find, open, out);
                open.pop();
                out.extend(["// End of ", name, "\n"]);
            }
            None => out.extend([line, "\n"]),
        }
    }
}

/// Returns the source of the shader called `name`, with its includes in their places and the macros that it was compiled with.
pub fn source(code: &[u8], name: &str, source_dir: &SourceDir) -> Result<String, String> {
    let module = Module::parse(code)?;
    let files = module.debug().files;
    let text_of = |file: &SourceFile| file.text.clone().or_else(|| source_dir.read(&file.name));
    let main = files.first().and_then(text_of).or_else(|| source_dir.read(SourceDir::file_of(name)));
    let main =
        main.ok_or("its code holds no source; edit the decompiled GLSL, or start with --source-dir")?;
    let find = |wanted: &str| {
        let tail = format!("/{}", wanted.trim_start_matches(['.', '/']));
        let file =
            files.iter().skip(1).find(|file| format!("/{}", file.name.replace('\\', "/")).ends_with(&tail));
        file.and_then(text_of).or_else(|| source_dir.read(wanted))
    };
    let mut text = String::new();
    expand_includes(&main, &find, &mut Vec::new(), &mut text);
    let mut macros: Vec<_> = module
        .macros()
        .iter()
        .map(|definition| format!("#define {}\n", definition.replacen('=', " ", 1)))
        .collect();
    macros.sort();
    macros.dedup();
    let mut lines: Vec<_> = text.split_inclusive('\n').collect();
    let start = lines.iter().position(|line| directive(line, "version").is_some()).map_or(0, |line| line + 1);
    lines.splice(start..start, macros.iter().map(String::as_str));
    Ok(without_line_directives(&lines.concat()))
}

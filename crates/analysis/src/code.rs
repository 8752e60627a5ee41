//! A shader's code, as text.

use ergscope_capture::{Listing, schema};
use ergscope_model::ShaderId;
use ergscope_model::api::ShaderCode;

use crate::spirv::{self, Module};
use crate::{Analysis, Result};

/// A file that is not in the capture is shown as empty lines, up to this many.
const MOST_EMPTY_LINES: u32 = 20_000;

pub(crate) enum Code {
    Spirv(Module),
    Sass(Listing),
}

impl Analysis {
    /// The inner error says why there is none.
    pub(crate) fn code(&self, id: ShaderId) -> Result<std::result::Result<Code, String>> {
        let stored = match self.index.shader(id)?.code.map(u64::from) {
            Some(code) => self.capture.read::<schema::ShaderCode>(code..code + 1)?.pop(),
            None => None,
        };
        Ok(match stored {
            None if id.stage == ergscope_model::Stage::Kernel => {
                Err("The capture holds no code for this kernel. Record with --stalls to keep it.".to_owned())
            }
            None => Err("The capture holds no code for this shader.".to_owned()),
            Some(stored) => match stored.language.as_str() {
                schema::SPIRV => Module::parse(&stored.code)
                    .map(Code::Spirv)
                    .map_err(|error| format!("The SPIR-V cannot be read: {error}.")),
                schema::SASS => Listing::parse(&stored.code)
                    .map(Code::Sass)
                    .map_err(|error| format!("The SASS cannot be read: {error}.")),
                language => Err(format!("This Ergscope cannot show code in the language {language:?}.")),
            },
        })
    }

    pub fn shader_code(&self, id: ShaderId) -> Result<ShaderCode> {
        let shader = self.index.shader(id)?;
        let (disassembly, source, problem) = match self.code(id)? {
            Ok(Code::Spirv(module)) => (Some(spirv::listing(&module)), source_text(&module), None),
            Ok(Code::Sass(listing)) => (
                Some(sass_text(&listing)),
                Some(sass_sources(&listing).concat()).filter(|text| !text.is_empty()),
                None,
            ),
            Err(problem) => (None, None, Some(problem)),
        };
        let (name, entry_point, hash) =
            (shader.name.clone(), shader.entry_point.clone(), shader.hash.clone());
        Ok(ShaderCode { id, name, entry_point, hash, disassembly, source, problem })
    }
}

/// A line for each instruction.
fn sass_text(listing: &Listing) -> String {
    let mut last_line = None;
    let lines = listing.instructions.iter().map(|instruction| {
        let line = instruction.line.filter(|&line| last_line.replace(line) != Some(line));
        let origin = line
            .and_then(|(file, line)| Some(format!("; {}:{line}", listing.files.get(file as usize)?.name)));
        let text = format!(
            "{:04x}  {:44} {}",
            instruction.offset,
            instruction.text.as_deref().unwrap_or("?"),
            origin.unwrap_or_default()
        );
        text.trim_end().replace('\n', " ") + "\n"
    });
    lines.collect()
}

/// The text of each file. Any but the first begins with two lines that name it.
fn sass_sources(listing: &Listing) -> Vec<String> {
    let texts = (0..).zip(&listing.files).map(|(number, file)| {
        let name = file.name.replace('\n', " ");
        let missing = || {
            let lines =
                listing.instructions.iter().filter_map(|it| it.line).filter(|(file, _)| *file == number);
            let count = lines.map(|(_, line)| line).max().unwrap_or(1).min(MOST_EMPTY_LINES);
            format!(
                "// {name} was missing, or had changed, when this was recorded.{}",
                "\n".repeat(count as usize)
            )
        };
        let heading = if number == 0 { String::new() } else { format!("\n// ── {name} ──\n") };
        let text = file.text.clone().unwrap_or_else(missing);
        format!("{heading}{text}{}", if text.ends_with('\n') { "" } else { "\n" })
    });
    texts.collect()
}

/// How many lines of the source view come before the first line of each file.
pub(crate) fn source_starts(listing: &Listing) -> Vec<u32> {
    let mut before = 0;
    let start = |text: &String| {
        let start = if before == 0 { 0 } else { before + 2 };
        before += text.matches('\n').count() as u32;
        start
    };
    sass_sources(listing).iter().map(start).collect()
}

/// The main file, then each included one under its name.
fn source_text(module: &Module) -> Option<String> {
    let mut sources = module.sources().into_iter().filter(|source| !source.text.is_empty());
    let mut text = sources.next()?.text;
    // glslang puts its options before the file, which would shift every line's number.
    if let Some((_, file)) =
        text.split_once("\n#line 1\n").filter(|_| text.starts_with("// OpModuleProcessed"))
    {
        text = file.to_owned();
    }
    for source in sources {
        text += &format!("\n// ── {} ──\n{}", source.file.unwrap_or_default(), source.text);
    }
    Some(text)
}

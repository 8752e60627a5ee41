//! A shader's code, as text.

use ergscope_capture::schema;
use ergscope_model::ShaderId;
use ergscope_model::api::ShaderCode;

use crate::spirv::{self, Module};
use crate::{Analysis, Result};

impl Analysis {
    pub fn shader_code(&self, id: ShaderId) -> Result<ShaderCode> {
        let shader = self.index.shader(id)?;
        let stored = match shader.code.map(u64::from) {
            Some(code) => self.capture.read::<schema::ShaderCode>(code..code + 1)?.pop(),
            None => None,
        };
        let module = match stored {
            None => Err("The capture holds no code for this shader.".to_owned()),
            Some(stored) if stored.language != schema::SPIRV => {
                Err(format!("This Ergscope cannot show code in the language {:?}.", stored.language))
            }
            Some(stored) => {
                Module::parse(&stored.code).map_err(|error| format!("The SPIR-V cannot be read: {error}."))
            }
        };
        Ok(ShaderCode {
            id,
            name: shader.name.clone(),
            entry_point: shader.entry_point.clone(),
            hash: shader.hash.clone(),
            disassembly: module.as_ref().ok().map(spirv::listing),
            source: module.as_ref().ok().and_then(source_text),
            problem: module.err(),
        })
    }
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

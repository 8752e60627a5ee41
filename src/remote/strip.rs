//! A copy of a capture without its shaders' source, or without their code at all.

use std::path::Path;

use anyhow::Result;
use ergscope_capture::{Capture, Listing, Writer, schema};
use ergscope_model::NoticeKind;
use ergscope_shader::spirv::without_source;

/// The detail of these notices is what a compiler, a disassembler or a failed probe said, or names a source file.
/// Returns a detail to put in its place.
fn detail_without_source(kind: NoticeKind) -> Option<&'static str> {
    match kind {
        NoticeKind::Replaced => Some("it ran with another shader in place of one of its own"),
        NoticeKind::NotReplaced => Some("the reason was left out with the source."),
        NoticeKind::NotCompiled | NoticeKind::NoDisassembly | NoticeKind::ProbeFault => {
            Some("the reason was left out with the source")
        }
        _ => None,
    }
}

fn notice_without_source(notice: schema::Notice) -> schema::Notice {
    let kind = notice.code.parse().ok();
    let replacement =
        kind.and_then(|kind| Some(NoticeKind::notice(kind, detail_without_source(kind)?, notice.count)));
    match replacement {
        Some(replacement) => schema::Notice { message: replacement.message, ..notice },
        None => notice,
    }
}

/// Writes the stripped copy. Names, hashes and times stay.
pub fn copy(capture: &Capture, output: &Path, keep_code: bool) -> Result<()> {
    let mut kept = Vec::new();
    let mut new_ids = Vec::new();
    for old in capture.read_all::<schema::ShaderCode>()? {
        let code = match old.language.as_str() {
            schema::SPIRV if keep_code => without_source(&old.code),
            schema::SASS if keep_code => {
                Listing::parse(&old.code).ok().map(|listing| listing.without_source().to_code())
            }
            _ => None,
        };
        new_ids.push(code.as_ref().map(|_| kept.len() as u32));
        kept.extend(code.map(|code| schema::ShaderCode { id: kept.len() as u32, code, ..old }));
    }
    let mut shaders = capture.read_all::<schema::Shader>()?;
    for shader in &mut shaders {
        shader.code = shader.code.and_then(|old| *new_ids.get(old as usize)?);
    }
    // A driver's text may quote the source, so it never stays.
    let mut links = capture.read_all::<schema::ProgramShader>()?;
    links.iter_mut().for_each(|link| link.driver_code = None);
    let notices: Vec<_> = capture.read_all()?.into_iter().map(notice_without_source).collect();
    let mut writer = Writer::copy_of(capture, output)?;
    writer.replace(&kept)?;
    writer.replace(&shaders)?;
    writer.replace(&links)?;
    writer.replace(&notices)?;
    writer.replace::<schema::Source>(&[])?;
    writer.replace::<schema::Replay>(&[])?;
    Ok(writer.finish()?)
}

pub fn has_source(capture: &Capture) -> Result<bool> {
    let mut modules = capture.read_all::<schema::ShaderCode>()?.into_iter();
    Ok(!capture.read::<schema::Source>(0..1)?.is_empty()
        || modules.any(|module| {
            module.language == schema::GLSL
                || ergscope_shader::spirv::Module::parse(&module.code)
                    .is_ok_and(|module| !module.debug().files.is_empty())
                || Listing::parse(&module.code).is_ok_and(|listing| !listing.files.is_empty())
        }))
}

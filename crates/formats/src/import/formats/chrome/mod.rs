//! Chrome trace JSON, from PyTorch, JAX, rocprof, wgpu-profiler, our own export and any other writer.

mod ahead;
mod category;
mod event;
mod file;
mod jax;
mod json;
mod own_export;
mod python;
mod pytorch;
mod scan;
mod trace;
mod tracks;
mod work;

use self::ahead::scan_ahead;
use self::own_export::ExportReader;
use self::scan::{Element, ScanError, scan};
use self::trace::Trace;
use super::Format;
use crate::import::build::Output;
use crate::import::input::{Head, Source};
use crate::{Options, Result};

pub const FORMAT: Format = Format { name: "Chrome trace JSON", recognises, joins: true, read };

/// rocprofv3's JSON is no Chrome trace, but those who bring it expect one.
const ROCPROF_V3: &str = "rocprofiler-sdk-tool";

fn recognises(head: &Head) -> bool {
    let has_key = |key: &str| {
        let quoted = format!("\"{key}\"");
        memchr::memmem::find_iter(head.text.as_bytes(), &quoted)
            .any(|at| head.text.as_bytes()[at + quoted.len()..].trim_ascii_start().starts_with(b":"))
    };
    match head.text.as_bytes().trim_ascii_start() {
        [b'{', ..] => (has_key("traceEvents") || has_key(ROCPROF_V3)) && !has_key("ergscope_baseline"),
        [b'[', rest @ ..] => matches!(rest.trim_ascii_start(), [b'{' | b',', ..]) && has_key("ph"),
        _ => false,
    }
}

/// The rank that PyTorch has written before the events.
pub fn rank(head: &Head) -> Option<u64> {
    let (_, rest) = head.text.split_once("\"distributedInfo\"").filter(|_| recognises(head))?;
    let json = rest.trim_start().strip_prefix(':')?;
    let info = serde_json::Deserializer::from_str(json).into_iter::<serde_json::Value>().next()?.ok()?;
    info["rank"].as_u64()
}

/// Scans a file for the time that its timestamps count from, which may stand after the events.
fn base_ns(source: &Source) -> Result<i64> {
    let mut base_ns = 0;
    scan(source, |element, _| {
        if let Element::Member("baseTimeNanoseconds", Some(value)) = element {
            base_ns = value.trim_matches('"').parse().unwrap_or(0);
        }
        Ok(())
    })?;
    Ok(base_ns)
}

fn read(sources: &[Source], options: &Options, out: &mut Output) -> Result<()> {
    let mut trace = Trace::new()?;
    let is_joined = sources.len() > 1;
    for source in sources {
        trace.begin_file(if is_joined { base_ns(source)? } else { 0 });
        let mut export = None::<ExportReader>;
        let mut is_first = true;
        scan_ahead(source, |element| match element {
            Element::Member(ROCPROF_V3, _) => Err(ScanError::Bad(
                "it is rocprofv3's own JSON, which is no Chrome trace; use --output-format pftrace".into(),
            )),
            Element::Member(key, value) => {
                trace.member(out, key, value);
                Ok(())
            }
            Element::Event(event, text) => {
                if std::mem::take(&mut is_first) && event.ergscope.is_some() {
                    export = Some(ExportReader::default());
                }
                match &mut export {
                    Some(_) if is_joined => {
                        Err(ScanError::Bad("an Ergscope export cannot be joined with other files".into()))
                    }
                    Some(export) => export.event(out, event),
                    None => trace.event(out, event, text),
                }
            }
        })?;
        if let Some(export) = export {
            return export.finish(out);
        }
        trace.end_file(out, is_joined);
    }
    if is_joined {
        out.caveat(
            "Each file keeps its own machine's clock, and the frames are the steps of the first rank or file that has any",
            1,
        );
    }
    trace.finish(out, options)
}

//! PresentMon's logs, and those of the tools that are built on it: FrameView, OCAT and CapFrameX.

mod capframex;
mod chains;
mod clock;
mod columns;
mod log;
pub(super) mod summary;

use super::Format;
use crate::import::build::Output;
use crate::import::input::{Head, Header, Source};
use crate::{Options, Result};

pub const FORMAT: Format = Format { name: "PresentMon", recognises, joins: true, read };

fn is_log(header: &Header) -> bool {
    header.has(&["Application", "ProcessID", "SwapChainAddress"])
}

fn is_summary(header: &Header) -> bool {
    header.has(&["Application", "Log Name", "Avg FPS"])
}

fn recognises(head: &Head) -> bool {
    capframex::recognises(head) || head.has_header(|header| is_log(header) || is_summary(header))
}

fn read(sources: &[Source], options: &Options, out: &mut Output) -> Result<()> {
    match summary::choose_log(sources, is_summary, out)? {
        Some(source) if capframex::recognises(&source.head()?) => capframex::read(source, options, out),
        Some(source) => log::read(source, options, out),
        None => Ok(()),
    }
}

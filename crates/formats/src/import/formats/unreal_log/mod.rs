//! Finds the dumps of `ProfileGPU` in an Unreal log. Each is a frame, with a tree of events for each queue.

mod line;
mod tree;

use std::collections::HashSet;

use line::{Heading, Patterns};
use tree::Tree;
pub(super) use tree::without_frame_number;

use super::Format;
use crate::import::build::{Outline, Output};
use crate::import::input::{Head, Lines, Source};
use crate::{Options, Result};

pub const FORMAT: Format = Format { name: "Unreal ProfileGPU log", recognises, joins: false, read };

/// Any Unreal log is accepted, because the dump itself may lie far beyond the head.
fn recognises(head: &Head) -> bool {
    let is_sure =
        |line: &str| line.starts_with("Log file open, ") || Heading::of(line::message(line).0).is_some();
    head.lines().any(is_sure) || head.lines().filter(|line| line::is_logged(line)).nth(2).is_some()
}

#[derive(Default)]
struct Frames {
    outline: Option<Outline>,
    /// The number of the frame that is being read. The fields below belong to that frame too.
    number: Option<u64>,
    queues: HashSet<String>,
    duration_ns: Option<u64>,
    has_work: bool,
    /// Whether another dump has been asked for since its last heading.
    is_over: bool,
}

impl Frames {
    /// The queues of a frame come in any order, and only some of their headings name it.
    fn enter(&mut self, heading: &Heading, out: &mut Output) -> Result<()> {
        let is_same = self.number.zip(heading.frame).map_or(!self.is_over, |(this, that)| this == that);
        if !is_same || self.queues.contains(&heading.queue) {
            self.end(out)?;
        }
        self.number = self.number.or(heading.frame);
        self.is_over = false;
        self.queues.insert(heading.queue.clone());
        Ok(())
    }

    fn add(&mut self, tree: Option<Tree>, source: &Source, out: &mut Output) -> Result<()> {
        let Some(tree) = tree else { return Ok(()) };
        if tree.lacks_end {
            source.mark_cut_off();
        }
        if tree.is_empty() {
            return Ok(());
        }
        let outline = self.outline.take().map_or_else(|| Outline::new(out, &tree.heading.queue), Ok)?;
        self.has_work = true;
        self.duration_ns = self.duration_ns.max(tree.frame_ns);
        tree.write(self.outline.insert(outline), out)
    }

    fn end(&mut self, out: &mut Output) -> Result<()> {
        if let Some(outline) = self.outline.as_mut().filter(|_| self.has_work) {
            outline.end_frame(out, self.duration_ns)?;
        }
        *self = Self { outline: self.outline.take(), ..Self::default() };
        Ok(())
    }
}

fn read(sources: &[Source], _: &Options, out: &mut Output) -> Result<()> {
    let source = &sources[0];
    let patterns = Patterns::new().map_err(|cause| out.refuse(cause))?;
    let mut lines = Lines::new(source)?;
    let mut frames = Frames::default();
    let mut tree = None::<Tree>;
    let mut has_heading = false;
    while let Some(line) = lines.read()? {
        // A dump that was pasted from a web page has these for its indents.
        let line = line.replace('\u{a0}', " ");
        let (message, has_category) = line::message(&line);
        if let Some(heading) = Heading::of(message) {
            frames.add(tree.take(), source, out)?;
            frames.enter(&heading, out)?;
            tree = Some(Tree::new(heading, has_category));
            has_heading = true;
        } else if line::asks_for_dump(message) {
            frames.is_over = true;
        } else if let Some(open) = tree.as_mut().filter(|tree| tree.has_category == has_category) {
            if message.trim_start().starts_with("Total Nodes") || message.trim_start().starts_with('┗') {
                open.lacks_end = false;
                frames.add(tree.take(), source, out)?;
            } else if lines.is_unended && message.trim_start().starts_with(line::BORDERS) {
                // A part of a row may look like a whole one with fewer columns.
                open.lacks_end = true;
            } else {
                open.take(message, &patterns, out).map_err(|cause| source.error_at(lines.number, cause))?;
            }
        }
    }
    frames.add(tree, source, out)?;
    frames.end(out)?;
    if frames.outline.is_none() {
        return Err(source.error(if has_heading {
            "its ProfileGPU dump lists no events"
        } else {
            "this Unreal log holds no ProfileGPU dump; run the console command ProfileGPU, and save the log again"
        }));
    }
    out.caveat("A dump gives the GPU's times alone, so each frame lasts as long as the GPU took for it", 1);
    Ok(())
}

//! Numbers the unnamed render passes of frame 0 across its submits.
//!
//! Until a program first presents, each submit is taken for a frame, and numbers its render passes from 1. The present then
//! shows that they were all one frame. By that time their rows may have been written, so this keeps a copy.

use std::collections::HashMap;
use std::sync::Arc;

use ergscope_capture::{Result, Writer, schema};

/// A program that has run this many passes without a present is taken to have none.
const MAX_PASSES: u32 = 200_000;

/// How many render passes without a name each path has had.
#[derive(Default)]
pub struct Numbering(HashMap<Vec<Arc<str>>, u32>);

impl Numbering {
    pub fn next_name(&mut self, path: Vec<Arc<str>>) -> Arc<str> {
        let number = self.0.entry(path).or_default();
        *number += 1;
        format!("Render pass {number}").into()
    }

    pub fn restart(&mut self) {
        self.0.clear();
    }
}

#[derive(Default)]
pub struct FirstFrame {
    /// Whether it is known where frame 0 ends.
    is_settled: bool,
    numbering: Numbering,
    /// The ids of passes, with the names that they have if all work so far is one frame.
    names: Vec<(u32, Arc<str>)>,
    /// A copy of the rows that have been written. They are in the order of their ids, from 0.
    written: Vec<schema::Pass>,
    /// Whether those rows have changed since.
    is_stale: bool,
}

impl FirstFrame {
    /// The name of the next unnamed render pass within `path`, should it turn out to lie in frame 0.
    pub fn next_name(&mut self, path: &[Arc<str>]) -> Option<Arc<str>> {
        (!self.is_settled).then(|| self.numbering.next_name(path.to_vec()))
    }

    /// Notes a new row, with its [`FirstFrame::next_name`] if it is an unnamed render pass.
    pub fn add_pass(&mut self, id: u32, name: Option<Arc<str>>) {
        self.is_settled |= id >= MAX_PASSES;
        if !self.is_settled {
            // The last row may have been taken back, and its id given out again.
            self.names.pop_if(|(last, _)| *last == id);
            self.names.extend(name.map(|name| (id, name)));
        }
    }

    /// All work so far has turned out to be frame 0. `is_final` says that no better kind of boundary can follow.
    pub fn rename(&mut self, unwritten: &mut [schema::Pass], is_final: bool) {
        if self.is_settled {
            return;
        }
        self.is_settled = is_final;
        let written = self.written.len();
        for (id, name) in &self.names {
            let id = *id as usize;
            let row = if id < written { self.written.get_mut(id) } else { unwritten.get_mut(id - written) };
            if let Some(row) = row.filter(|row| *row.name != **name) {
                row.name = name.to_string();
                self.is_stale |= id < written;
            }
        }
    }

    /// Appends `passes` to their table, after mending the rows before them.
    pub fn write(&mut self, writer: &mut Writer, passes: Vec<schema::Pass>) -> Result<()> {
        if std::mem::take(&mut self.is_stale) {
            writer.replace(&self.written)?;
        }
        writer.append(&passes)?;
        if self.is_settled {
            *self = Self { is_settled: true, ..Self::default() };
        } else {
            self.written.extend(passes);
        }
        Ok(())
    }
}

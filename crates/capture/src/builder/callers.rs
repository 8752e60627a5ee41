//! Builds the call tree. Stacks repeat from step to step, so each node is stored once.

use std::collections::HashMap;
use std::hash::BuildHasher;

use ergscope_model::NoticeKind;
use ergscope_model::callers::CallerKind;

use super::{CallerHandle, CaptureBuilder, truncate_name};
use crate::{Result, Writer, schema};

/// The tree stops growing here, so that a program which keeps making new stacks cannot fill the memory.
const MAX_CALLERS: usize = 1_000_000;
/// A program whose sequences grow has new shapes at every step. One operator at one place keeps this many.
const MAX_SHAPES_PER_OPERATOR: u32 = 64;
/// The name that stands for all further shapes.
const OTHER_SHAPES: &str = "other shapes";

/// One level of a stack. See [`schema::Caller`] for the fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct NewCaller<'a> {
    pub kind: CallerKind,
    pub name: &'a str,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
    pub is_library: bool,
}

impl<'a> NewCaller<'a> {
    /// A level that has no place in a file: a module, an operator, shapes or a range.
    pub fn named(kind: CallerKind, name: &'a str) -> Self {
        Self { kind, name, file: None, line: None, is_library: false }
    }
}

impl<'a> From<&'a schema::Caller> for NewCaller<'a> {
    fn from(row: &'a schema::Caller) -> Self {
        let schema::Caller { kind, name, file, line, is_library, .. } = row;
        Self { kind: *kind, name, file: file.as_deref(), line: *line, is_library: *is_library }
    }
}

#[derive(Default)]
pub(super) struct Callers {
    rows: Vec<schema::Caller>,
    written_rows: usize,
    /// The nodes, by the hash of their parent and level. Looking one up copies no text.
    by_hash: HashMap<u64, Vec<CallerHandle>>,
    shape_counts: HashMap<Option<CallerHandle>, u32>,
}

impl Callers {
    pub fn flush(&mut self, writer: &mut Writer) -> Result<()> {
        writer.append(&self.rows[self.written_rows..])?;
        self.written_rows = self.rows.len();
        Ok(())
    }
}

impl CaptureBuilder {
    /// Returns the node for `level` below `parent`, and adds it if it is new. Once the tree is full, it returns `parent`.
    pub fn add_caller(&mut self, parent: Option<CallerHandle>, level: NewCaller) -> Option<CallerHandle> {
        let level =
            NewCaller { name: truncate_name(level.name), file: level.file.map(truncate_name), ..level };
        let callers = &mut self.callers;
        let hash = callers.by_hash.hasher().hash_one((parent, level));
        let is_same = |node: &&CallerHandle| {
            let row = &callers.rows[node.index()];
            row.parent == parent.map(CallerHandle::id) && NewCaller::from(row) == level
        };
        if let Some(&known) = callers.by_hash.get(&hash).and_then(|nodes| nodes.iter().find(is_same)) {
            return Some(known);
        }
        if callers.rows.len() >= MAX_CALLERS {
            self.add_notice(NoticeKind::Skipped, "levels of call stacks beyond the first million", 1);
            return parent;
        }
        if level.kind == CallerKind::Shapes && level.name != OTHER_SHAPES {
            let count = callers.shape_counts.entry(parent).or_default();
            if *count == MAX_SHAPES_PER_OPERATOR {
                return self.add_caller(parent, NewCaller { name: OTHER_SHAPES, ..level });
            }
            *count += 1;
        }
        let node = CallerHandle(callers.rows.len() as u32);
        callers.by_hash.entry(hash).or_default().push(node);
        callers.rows.push(schema::Caller {
            id: node.id(),
            parent: parent.map(CallerHandle::id),
            kind: level.kind,
            name: level.name.to_owned(),
            file: level.file.map(str::to_owned),
            line: level.line,
            is_library: level.is_library,
        });
        Some(node)
    }

    pub fn caller(&self, node: CallerHandle) -> &schema::Caller {
        &self.callers.rows[node.index()]
    }

    /// Returns the handle of the node with this `id`, for an owner that keeps ids in a file.
    pub fn caller_with_id(&self, id: u32) -> Option<CallerHandle> {
        ((id as usize) < self.callers.rows.len()).then_some(CallerHandle(id))
    }

    pub fn parent_of_caller(&self, node: CallerHandle) -> Option<CallerHandle> {
        self.caller(node).parent.map(CallerHandle)
    }
}

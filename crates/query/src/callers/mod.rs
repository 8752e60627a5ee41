//! Questions about who launched the ergs.

mod search;
mod table;
mod tree;

use ergscope_api::callers::{Launch, SourceLine, StackLevel};
use ergscope_api::{CallerMatch, Term};
use ergscope_index::Index;
pub(crate) use search::named_terms;

/// What a stack says, in the words of a table's row.
pub(crate) struct CallerFields {
    pub operator: Option<String>,
    pub module: Option<String>,
    pub shapes: Option<String>,
    pub caller: Option<SourceLine>,
}

impl CallerFields {
    pub fn of(index: &Index, node: Option<u32>) -> Self {
        let tree = index.call_tree();
        let attribution = tree.attribution(node);
        let name = |level: Option<u32>| level.map(|level| tree.name(level).to_owned());
        Self {
            operator: name(attribution.operator),
            module: name(attribution.module),
            shapes: name(attribution.shapes),
            caller: attribution.line.map(|frame| tree.source_line(frame)),
        }
    }
}

pub(crate) fn launch_of(index: &Index, erg: u32) -> Option<Launch> {
    let position = index.launch_of(erg)?;
    let span = &index.spans()[position as usize];
    Some(Launch {
        span: position,
        name: index.catalog.span_names[span.name as usize].clone(),
        track: span.track,
        track_name: index.catalog.tracks[span.track as usize].name.clone(),
        start_ns: span.start_ns,
        duration_ns: span.duration_ns,
    })
}

/// The levels that led to a node, outermost first, and the node itself.
pub(crate) fn stack_of(index: &Index, node: Option<u32>) -> Vec<StackLevel> {
    let tree = index.call_tree();
    let describe = |level: u32| StackLevel {
        kind: tree.node(level).kind,
        name: tree.name(level).to_owned(),
        file: tree.file(level).map(str::to_owned),
        line: tree.node(level).line,
        is_library: tree.node(level).is_library,
        term: Term::Caller(CallerMatch::Subtree, level),
    };
    let mut stack: Vec<_> = tree.stack(node).map(describe).collect();
    stack.reverse();
    stack
}

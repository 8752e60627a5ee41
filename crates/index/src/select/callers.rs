//! Which nodes of the call tree the terms of a selection take.

use ergscope_api::{CallerMatch, Term};
use rustc_hash::FxHashSet;

use crate::call_tree::CallTree;
use crate::index::Index;

/// What two nodes must have in common to match. It is `None` for a node that lacks it.
fn identity(tree: CallTree, matching: CallerMatch, node: u32) -> Option<(u32, Option<u32>)> {
    let attribution = tree.attribution(Some(node));
    let entry = tree.node(node);
    let number = match matching {
        CallerMatch::Subtree => node,
        CallerMatch::Operator => attribution.operator?,
        CallerMatch::Shapes => attribution.shapes?,
        CallerMatch::Module => attribution.module?,
        CallerMatch::Line => attribution.line?,
        CallerMatch::File => entry.file?,
        CallerMatch::Function => return Some((entry.name, entry.file)),
    };
    Some((number, None))
}

/// For each node, whether any of the terms takes the stacks that end there. It is empty without such terms.
pub fn taken_callers(index: &Index, terms: &[Term]) -> Vec<bool> {
    let mut taken = Vec::new();
    for &matching in CallerMatch::ALL {
        let named = terms.iter().filter_map(|term| match *term {
            Term::Caller(other, node) if other == matching => identity(index.call_tree(), matching, node),
            _ => None,
        });
        let wanted: FxHashSet<_> = named.collect();
        if wanted.is_empty() {
            continue;
        }

        let tree = index.call_tree();
        let is_wanted = |node| identity(tree, matching, node).is_some_and(|found| wanted.contains(&found));
        let nodes = 0..tree.nodes().len() as u32;
        let matches: Vec<bool> = match matching {
            CallerMatch::Subtree | CallerMatch::Function | CallerMatch::File => tree.under_any(is_wanted),
            CallerMatch::Operator | CallerMatch::Shapes | CallerMatch::Line => nodes.map(is_wanted).collect(),
            CallerMatch::Module => {
                let modules_of = |node| tree.module_and_outer(tree.attribution(Some(node)).module);
                nodes.map(|node| modules_of(node).any(is_wanted)).collect()
            }
        };
        taken.resize(matches.len(), false);
        for (taken, matches) in taken.iter_mut().zip(matches) {
            *taken |= matches;
        }
    }
    taken
}

/// What to call a term of callers, if the capture has what it names.
pub fn caller_term_name(index: &Index, matching: CallerMatch, node: u32) -> Option<String> {
    let tree = index.call_tree();
    tree.nodes().get(node as usize)?;
    let attribution = tree.attribution(Some(node));
    Some(match matching {
        CallerMatch::Subtree => tree.source_line(node).to_string(),
        CallerMatch::Operator => tree.name(attribution.operator?).to_owned(),
        CallerMatch::Shapes => {
            let operator = attribution.operator.map_or("", |operator| tree.name(operator));
            format!("{operator}({})", tree.name(attribution.shapes?))
        }
        CallerMatch::Module => tree.name(attribution.module?).to_owned(),
        CallerMatch::Line => tree.source_line(attribution.line?).to_string(),
        CallerMatch::Function => match tree.file(node) {
            Some(file) => format!("{} in {file}", tree.name(node)),
            None => tree.name(node).to_owned(),
        },
        CallerMatch::File => tree.file(node)?.to_owned(),
    })
}

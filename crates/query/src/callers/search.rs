//! The operators, modules, functions, files and ranges that search can find.

use ergscope_api::{CallerMatch, Term};
use ergscope_index::{Index, optional_id, term_name};
use ergscope_model::callers::CallerKind;
use rustc_hash::FxHashSet;

/// Each thing under which an erg was launched, once: its kind of search hit, its name and its term. The user's own
/// code comes before that of libraries.
pub(crate) fn named_terms(index: &Index) -> Vec<(&'static str, String, Term)> {
    let tree = index.call_tree();
    let mut has_ergs = vec![false; tree.nodes().len()];
    let mut innermost_operators = FxHashSet::default();
    for caller in index.groups().iter().map(|group| optional_id(group.caller)) {
        innermost_operators.extend(tree.attribution(caller).operator);
        for level in tree.stack(caller) {
            if std::mem::replace(&mut has_ergs[level as usize], true) {
                break;
            }
        }
    }
    let mut nodes: Vec<_> = (0..).zip(tree.nodes()).filter(|(id, _)| has_ergs[*id as usize]).collect();
    nodes.sort_by_key(|(_, node)| node.is_library);

    let is_innermost =
        |id| tree.attribution(Some(id)).operator.is_some_and(|first| innermost_operators.contains(&first));
    let mut seen = FxHashSet::default();
    let mut terms = Vec::new();
    for (id, node) in nodes {
        let (kind, matching) = match node.kind {
            CallerKind::Shapes => continue,
            CallerKind::Module => ("Module", CallerMatch::Module),
            CallerKind::Operator if is_innermost(id) => ("Operator", CallerMatch::Operator),
            // An operator that only calls others selects what they launch.
            CallerKind::Operator => ("Operator", CallerMatch::Function),
            CallerKind::Range => ("Range", CallerMatch::Function),
            CallerKind::Python | CallerKind::Native => ("Function", CallerMatch::Function),
        };
        if seen.insert((kind, Some(node.name), node.file)) {
            terms.push((kind, Term::Caller(matching, id)));
        }
        if node.file.is_some() && seen.insert(("File", None, node.file)) {
            terms.push(("File", Term::Caller(CallerMatch::File, id)));
        }
    }
    terms.into_iter().filter_map(|(kind, term)| Some((kind, term_name(index, &term).ok()?, term))).collect()
}

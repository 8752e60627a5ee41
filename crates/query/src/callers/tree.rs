//! The viewer's tree, grouped by module, operator or caller.

use std::cmp::Reverse;

use ergscope_api::callers::{CallerTreeQuery, CallerTreeRow, TreeGrouping};
use ergscope_api::{CallerMatch, Page, PageQuery, Selection, Term};
use ergscope_index::{CallTree, SelectedErgs, TimeSum, optional_id};
use ergscope_model::callers::CallerKind;
use rustc_hash::FxHashMap;

use crate::{Analysis, Result};

/// The sums of one row, with those of the rows below it.
#[derive(Default)]
struct Branch {
    ergs: TimeSum,
    selected_ergs: u32,
    children: Vec<u32>,
}

/// A row in sight. The one without a node holds the ergs that no other row does.
struct Shown {
    node: Option<u32>,
    depth: u32,
    is_open: bool,
}

/// The rows that hold the ergs of one stack, innermost first.
fn rows_holding(tree: CallTree, by: TreeGrouping, caller: Option<u32>) -> Vec<u32> {
    let attribution = tree.attribution(caller);
    match by {
        TreeGrouping::Module => tree.module_and_outer(attribution.module).collect(),
        TreeGrouping::Operator => match attribution.operator {
            Some(operator) => attribution.shapes.into_iter().chain([operator]).collect(),
            None => Vec::new(),
        },
        TreeGrouping::Caller => {
            let is_shown =
                |&level: &u32| !tree.node(level).is_library && tree.node(level).kind != CallerKind::Shapes;
            tree.stack(caller).filter(is_shown).collect()
        }
    }
}

#[derive(Default)]
struct Branches {
    by_node: FxHashMap<u32, Branch>,
    roots: Vec<u32>,
    rest: Branch,
}

impl Branches {
    fn add(&mut self, rows: &[u32], ergs: TimeSum, selected_ergs: u32) {
        let mut new_child = None;
        for &node in rows {
            let branch = self.by_node.entry(node).or_default();
            branch.children.extend(new_child);
            new_child = (branch.ergs.count == 0).then_some(node);
            branch.ergs += ergs;
            branch.selected_ergs += selected_ergs;
        }
        self.roots.extend(new_child);
        if rows.is_empty() {
            self.rest.ergs += ergs;
            self.rest.selected_ergs += selected_ergs;
        }
    }

    fn in_sight(&self, toggled: &[u32]) -> Vec<Shown> {
        // Each pending row comes with whether it is on the costliest path. The costliest sibling is taken first.
        let pending_rows = |siblings: &[u32], depth: u32, is_on_path: bool| {
            let mut sorted = siblings.to_vec();
            sorted.sort_by_key(|&node| (self.by_node[&node].ergs.ns, Reverse(node)));
            let costliest = sorted.last().copied();
            sorted.into_iter().map(move |node| (node, depth, is_on_path && Some(node) == costliest))
        };
        let mut shown = Vec::new();
        let mut pending: Vec<_> = pending_rows(&self.roots, 0, true).collect();
        while let Some((node, depth, is_on_path)) = pending.pop() {
            let is_open = is_on_path != toggled.contains(&node);
            shown.push(Shown { node: Some(node), depth, is_open });
            if is_open {
                pending.extend(pending_rows(&self.by_node[&node].children, depth + 1, is_on_path));
            }
        }
        if self.rest.ergs.count > 0 {
            shown.push(Shown { node: None, depth: 0, is_open: false });
        }
        shown
    }
}

fn term_of(tree: CallTree, by: TreeGrouping, node: u32) -> Term {
    let matching = match (by, tree.node(node).kind) {
        (TreeGrouping::Module, _) => CallerMatch::Module,
        (TreeGrouping::Operator, CallerKind::Shapes) => CallerMatch::Shapes,
        (TreeGrouping::Operator, _) => CallerMatch::Operator,
        (TreeGrouping::Caller, _) => CallerMatch::Subtree,
    };
    Term::Caller(matching, node)
}

fn place_of(tree: CallTree, node: u32) -> Option<String> {
    let file = tree.file(node)?;
    Some(tree.node(node).line.map_or_else(|| file.to_owned(), |line| format!("{file}:{line}")))
}

impl Analysis {
    pub fn caller_tree(
        &self,
        selection: &Selection,
        query: &CallerTreeQuery,
        page: &PageQuery,
    ) -> Result<Page<CallerTreeRow>> {
        let index = &self.index;
        let tree = index.call_tree();
        let mut selected_ergs = vec![0; index.groups().len()];
        SelectedErgs::new(index, selection)?
            .for_each_group(|total| selected_ergs[total.number as usize] += total.ergs.count);
        let mut branches = Branches::default();
        SelectedErgs::new(index, &Selection::of(selection.scope.clone()))?.for_each_group(|total| {
            let rows = rows_holding(tree, query.by, optional_id(total.group.caller));
            branches.add(&rows, total.ergs, std::mem::take(&mut selected_ergs[total.number as usize]));
        });

        let shown = branches.in_sight(&query.toggled.0);
        let row = |&Shown { node, depth, is_open }: &Shown| {
            let branch = node.map_or(&branches.rest, |node| &branches.by_node[&node]);
            CallerTreeRow {
                node,
                term: node.map(|node| term_of(tree, query.by, node)),
                depth,
                name: node.map_or_else(|| format!("No {}", query.by), |node| tree.name(node).to_owned()),
                note: node.and_then(|node| place_of(tree, node)).unwrap_or_default(),
                open: (!branch.children.is_empty()).then_some(is_open),
                ergs: branch.ergs.count,
                selected_ergs: branch.selected_ergs,
                gpu_time_ns: branch.ergs.measured_ns(),
                partial: branch.ergs.untimed > 0,
            }
        };
        let rows = shown.iter().skip(page.offset as usize).take(page.rows()).map(row).collect();
        Ok(Page { total: shown.len() as u32, offset: page.offset, rows, is_pending: false })
    }
}

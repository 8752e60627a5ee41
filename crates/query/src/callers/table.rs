//! The table `callers`.

use std::cmp::Reverse;

use ergscope_api::Selection;
use ergscope_api::callers::{CALLERS, CallerRow};
use ergscope_api::table::Bases;
use ergscope_index::{SelectedErgs, TimeSum};

use crate::{Analysis, Result};

impl Analysis {
    /// The nodes under which a selected erg was launched. Each is followed by its children, costliest first.
    pub fn callers(&self, selection: &Selection) -> Result<impl Iterator<Item = CallerRow> + use<'_>> {
        let tree = self.index.call_tree();
        let nodes = tree.nodes();
        let mut own = vec![TimeSum::default(); nodes.len()];
        SelectedErgs::new(&self.index, selection)?.for_each_group(|total| {
            if let Some(sum) = own.get_mut(total.group.caller as usize) {
                *sum += total.ergs;
            }
        });

        let mut all = own.clone();
        let mut children = vec![Vec::new(); nodes.len()];
        let mut pending = Vec::new();
        for (id, node) in nodes.iter().enumerate().rev() {
            let sum = all[id];
            match node.parent {
                _ if sum.count == 0 => {}
                Some(parent) => {
                    all[parent as usize] += sum;
                    children[parent as usize].push(id as u32);
                }
                None => pending.push(id as u32),
            }
        }
        // The rows are taken from the ends of these lists.
        for siblings in children.iter_mut().chain([&mut pending]) {
            siblings.sort_by_key(|&id| (all[id as usize].ns, Reverse(id)));
        }

        Ok(std::iter::from_fn(move || {
            let id = pending.pop()?;
            pending.append(&mut children[id as usize]);
            let node = tree.node(id);
            let sum = all[id as usize];
            let mut path: Vec<_> = tree.stack(Some(id)).map(|level| tree.name(level).to_owned()).collect();
            path.reverse();
            let mut row = CallerRow {
                id,
                parent: node.parent,
                path,
                name: tree.name(id).to_owned(),
                kind: node.kind,
                file: tree.file(id).map(str::to_owned),
                line: node.line,
                is_library: node.is_library,
                ergs: sum.count,
                untimed_ergs: sum.untimed,
                gpu_time_ns: sum.measured_ns(),
                self_gpu_time_ns: own[id as usize].measured_ns(),
                basis: Bases::new(),
            };
            row.basis = CALLERS.bases(&row);
            Some(row)
        }))
    }
}

//! The short names of a capture's kernels.

use std::collections::{BTreeSet, HashMap};

use ergscope_api::names::distinct_kernels;
use ergscope_index::Index;
use ergscope_model::ErgKind;

use crate::Analysis;

/// The short name of each kernel whose name can be shortened, by its full name.
pub(crate) type ShortNames = HashMap<String, String>;

fn shorten_all(index: &Index) -> ShortNames {
    let kernels = index.catalog.classes.iter().filter(|class| class.kind == ErgKind::Kernel);
    let names: BTreeSet<_> = kernels.map(|class| index.class_label(class).name).collect();
    let names = Vec::from_iter(names);
    let pairs = names.iter().zip(distinct_kernels(&names));
    pairs.filter(|(name, short)| *name != short).map(|(name, short)| ((*name).to_owned(), short)).collect()
}

impl Analysis {
    /// What tells a kernel apart from the capture's others. Any other text, and a name that is short, gives `None`.
    pub fn short_name(&self, name: &str) -> Option<&str> {
        self.short_names.get_or_init(|| shorten_all(&self.index)).get(name).map(String::as_str)
    }
}

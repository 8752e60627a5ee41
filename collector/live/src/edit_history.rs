//! Remembers the user's edits of the running program's shaders.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ergscope_api::code::Form;
use ergscope_api::live::{EditText, Edited};
use ergscope_protocol::edits::Edit;
use ergscope_shader::tool::first_error;

use crate::catalog::Catalog;

#[derive(Clone)]
pub struct AppliedEdit {
    pub shader_name: String,
    /// The digest of each code that has the original's hash. They may differ in their debug info.
    pub digests: BTreeSet<u64>,
    pub edit: Edit,
    /// The hash of the edited shader.
    pub hash: String,
}

/// The last edit that took effect, which can be measured against what ran before it.
pub struct LastSwap {
    pub old_hash: String,
    pub new_hash: String,
    /// The edits of all shaders, as the plan had them before.
    pub old_edits: Vec<(u64, Edit)>,
}

#[derive(Default)]
pub struct EditHistory {
    /// The edit that runs in place of each shader, by the original's hash.
    pub applied: BTreeMap<String, AppliedEdit>,
    /// The last text that was applied, by the original's hash. It outlasts the page, and the edit.
    pub texts: HashMap<String, (Form, EditText)>,
    /// The hash of the original, by the hash of each edit of it.
    pub original_hashes: HashMap<String, String>,
    /// Edits are numbered from 1.
    pub last_number: usize,
    /// The driver's log for each edit that it has refused, by the edit's number.
    pub refusals: HashMap<usize, String>,
    pub last_swap: Option<LastSwap>,
}

impl EditHistory {
    /// Returns the edits as a plan lists them, with `candidate` last so that it wins.
    pub fn plan_edits(&self, candidate: Option<&AppliedEdit>) -> Vec<(u64, Edit)> {
        let all = self.applied.values().chain(candidate);
        all.flat_map(|applied| applied.digests.iter().map(|&digest| (digest, applied.edit.clone()))).collect()
    }

    pub fn original_hash<'a>(&'a self, hash: &'a str) -> &'a str {
        self.original_hashes.get(hash).map_or(hash, String::as_str)
    }

    /// Whether the shader with `hash` is the one whose hash starts with `prefix`, but for edits to either.
    pub fn is_version_of(&self, hash: &str, prefix: &str) -> bool {
        let original = self.original_hash(hash);
        original.starts_with(prefix)
            || self
                .original_hashes
                .iter()
                .any(|(edit, its_original)| its_original == original && edit.starts_with(prefix))
    }

    /// Returns the edits that the driver has not refused.
    pub fn accepted(&self, catalog: &Catalog) -> Vec<Edited> {
        let accepted =
            self.applied.iter().filter(|(_, applied)| !self.refusals.contains_key(&applied.edit.number));
        accepted
            .map(|(original_hash, applied)| Edited {
                hash: original_hash.clone(),
                name: applied.shader_name.clone(),
                number: applied.edit.number,
                has_run: catalog.hashes_in_variants.contains(&applied.hash),
            })
            .collect()
    }

    /// Returns a sentence for each edit that the driver refused only later, because its shader did not run at once.
    pub fn late_refusals(&self) -> impl Iterator<Item = String> {
        self.applied.values().filter_map(|applied| {
            let why = first_error(self.refusals.get(&applied.edit.number)?);
            Some(format!("The edit of {} was refused: {why}.", applied.shader_name))
        })
    }
}

//! What a link holds of the tree of callers.

use ergscope_api::callers::TreeGrouping;
use ergscope_api::{LaneKind, List, Overview};
use ergscope_model::ParseError;

use crate::browser::query_string::unless_default;

/// The word for the tree of passes and ergs, which a link without a grouping shows.
pub const BY_PASS: &str = "pass";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct CallerTreeView {
    /// `None` shows the scene overview, which is by pass.
    pub by: Option<TreeGrouping>,
    /// The rows that the user has folded on the costliest path, or unfolded beside it.
    pub toggled: List<u32>,
}

/// The groupings that a capture can fill, the most telling first.
pub fn groupings(overview: &Overview) -> impl Iterator<Item = TreeGrouping> + use<> {
    let candidates = [
        (TreeGrouping::Module, overview.has_modules),
        (TreeGrouping::Operator, overview.has_operators),
        (TreeGrouping::Caller, overview.has_callers),
    ];
    candidates.into_iter().filter_map(|(by, is_filled)| is_filled.then_some(by))
}

impl CallerTreeView {
    /// A framework marks a few passes of its own, such as the optimizer's step, so modules and operators come before
    /// passes. Bare functions come after them.
    pub fn first(overview: &Overview) -> Self {
        let has_passes = overview.lanes.iter().any(|lane| lane.kind == LaneKind::Passes);
        let by = groupings(overview).next().filter(|&by| by != TreeGrouping::Caller || !has_passes);
        Self { by, ..Self::default() }
    }

    /// Returns whether the key is one of the tree's.
    pub fn parse_pair(&mut self, key: &str, value: &str) -> Result<bool, ParseError> {
        match key {
            "tree" if value == BY_PASS => self.by = None,
            "tree" => self.by = Some(value.parse()?),
            "flipped" => self.toggled = value.parse()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn pairs(&self) -> [(&'static str, Option<String>); 2] {
        [("tree", self.by.map(|by| by.to_string())), ("flipped", unless_default(&self.toggled))]
    }
}

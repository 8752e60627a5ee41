//! Chooses the code of variants. A variant is a copy of one of the program's pipelines or GLSL programs, with a
//! user's edit or an experiment's change. Each API builds them itself.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ergscope_model::Stage;
use ergscope_model::experiment::Change;
use ergscope_protocol::edits::{Edit, ShaderRequest};
use ergscope_protocol::overrides::{OverridePlan, OverrideResult};
use ergscope_protocol::record::{Executable, ObjectId, Record};
use ergscope_protocol::variants::{ShaderSource, digest};

use crate::{edits, new_id, send};

/// The numbers of the edits that a driver has refused.
static REFUSED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

fn refused() -> MutexGuard<'static, BTreeSet<usize>> {
    REFUSED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The last of `edits` that is for this shader and that no driver has refused.
fn edit_for<'a>(source: &ShaderSource, edits: &'a [(u64, Edit)]) -> Option<&'a Edit> {
    let source_digest = edits.first().map(|_| digest(&source.code, source.stage, &source.entry_point))?;
    let last = edits
        .iter()
        .rfind(|(replaced, edit)| *replaced == source_digest && !refused().contains(&edit.number));
    last.map(|(_, edit)| edit)
}

/// The new code of each stage that differs from the original.
pub type StageCodes = Vec<(Stage, Arc<[u8]>)>;

/// A program from which variants can be made.
pub trait OriginalProgram {
    type Variant;

    fn id(&self) -> ObjectId;
    fn sources(&self) -> &[ShaderSource];
    /// Whether `change` alters any of the state that is built into it.
    fn holds_state(&self, change: Change) -> bool;
    fn build(
        &self,
        codes: &StageCodes,
        change: Option<Change>,
    ) -> Result<(Self::Variant, Vec<Executable>), String>;
}

/// A variant that the driver has built.
pub struct BuiltVariant<T> {
    /// The API's own pipeline or program.
    pub object: T,
    /// The id under which the recorder knows the variant.
    pub id: ObjectId,
}

pub type SharedVariant<T> = Arc<BuiltVariant<T>>;
/// A variant, `None` if the change makes no difference, or the reason why the build failed.
type BuildResult<T> = Result<Option<SharedVariant<T>>, Arc<str>>;

fn build<O: OriginalProgram>(
    original: &O,
    codes: StageCodes,
    change: Option<Change>,
) -> Result<SharedVariant<O::Variant>, String> {
    let build = || original.build(&codes, change);
    let (variant, executables) = crate::span("Ergscope's variant", ergscope_model::SpanKind::Compile, build)?;
    let id = new_id();
    send(Record::Variant { id, of: original.id(), change, codes, executables });
    Ok(Arc::new(BuiltVariant { object: variant, id }))
}

/// Returns the edits among `all` that apply to this program.
fn applicable_edits<'a>(original: &impl OriginalProgram, all: &'a [(u64, Edit)]) -> Vec<(Stage, &'a Edit)> {
    original.sources().iter().filter_map(|source| Some((source.stage, edit_for(source, all)?))).collect()
}

fn codes_with(original: &impl OriginalProgram, all: &[(u64, Edit)]) -> StageCodes {
    applicable_edits(original, all).into_iter().map(|(stage, edit)| (stage, Arc::clone(&edit.code))).collect()
}

/// The code of the edits that run.
pub fn edited_codes(original: &impl OriginalProgram, plan: &OverridePlan) -> StageCodes {
    codes_with(original, &plan.edits)
}

/// Builds what ran before the edit that is being measured, or returns `None` for a program without that edit. Even
/// the program's own code is built again, so that the cost of running a variant is on both sides.
fn build_baseline<O: OriginalProgram>(
    original: &O,
    plan: &OverridePlan,
) -> Option<SharedVariant<O::Variant>> {
    let before = plan.baseline.as_ref()?;
    let newest = |all| applicable_edits(original, all).iter().map(|(_, edit)| edit.number).max();
    if newest(before) == newest(&plan.edits) {
        return None;
    }
    build(original, codes_with(original, before), None).ok()
}

/// Builds the variant with the user's edits. If that fails, the newest edit takes the blame, and the ones before it
/// are tried.
fn build_edited<O: OriginalProgram>(original: &O, plan: &OverridePlan) -> Option<SharedVariant<O::Variant>> {
    loop {
        let number = applicable_edits(original, &plan.edits).iter().map(|(_, edit)| edit.number).max()?;
        let built = build(original, edited_codes(original, plan), None);
        send(Record::EditApplied { number, outcome: built.as_ref().map(drop).map_err(String::clone) });
        match built {
            Ok(built) => return Some(built),
            Err(_) => refused().insert(number),
        };
    }
}

/// Builds the variant with an experiment's change on top of the user's edits.
fn build_changed<O: OriginalProgram>(
    original: &O,
    plan: &OverridePlan,
    change: Change,
) -> BuildResult<O::Variant> {
    let mut codes = StageCodes::new();
    let mut is_changed = original.holds_state(change);
    for source @ ShaderSource { stage, entry_point, is_spirv, code } in original.sources() {
        let edited = edit_for(source, &plan.edits).map(|edit| Arc::clone(&edit.code));
        let minimal = change.rewrites(*stage).then(|| {
            let entry_point = entry_point.clone();
            let code = Arc::clone(edited.as_ref().unwrap_or(code));
            edits::request(&ShaderRequest::Minimal { change, is_spirv: *is_spirv, entry_point, code })
        });
        is_changed |= matches!(minimal, Some(Some(_)));
        codes.extend(minimal.flatten().map(|edit| edit.code).or(edited).map(|code| (*stage, code)));
    }
    Ok(is_changed.then(|| build(original, codes, Some(change))).transpose()?)
}

/// The variants of one program under the latest plan.
pub struct VariantCache<T> {
    generation: Option<u32>,
    edited: Option<SharedVariant<T>>,
    baseline: Option<SharedVariant<T>>,
    changed: Vec<(Change, BuildResult<T>)>,
}

impl<T> Default for VariantCache<T> {
    fn default() -> Self {
        Self { generation: None, edited: None, baseline: None, changed: Vec::new() }
    }
}

impl<T> VariantCache<T> {
    /// Returns the variant that is to run in the original's place, if any. The first call for each variant builds it,
    /// and the program waits for that.
    pub fn get(
        &mut self,
        original: &impl OriginalProgram<Variant = T>,
        plan: &OverridePlan,
        trial: Option<u32>,
        change: Option<Change>,
    ) -> (Option<SharedVariant<T>>, OverrideResult) {
        if self.generation != Some(plan.generation) {
            *self = Self {
                generation: Some(plan.generation),
                edited: build_edited(original, plan),
                baseline: build_baseline(original, plan),
                changed: Vec::new(),
            };
        }
        if self.baseline.is_some() && trial.is_some_and(|trial| plan.runs_baseline_in(trial)) {
            return (self.baseline.clone(), OverrideResult::Changed);
        }
        if let Some(change) =
            change.filter(|&change| self.changed.iter().all(|(built_for, _)| *built_for != change))
        {
            self.changed.push((change, build_changed(original, plan, change)));
        }
        match self.changed.iter().find(|(built_for, _)| Some(*built_for) == change).map(|(_, result)| result)
        {
            Some(Ok(Some(built))) => (Some(Arc::clone(built)), OverrideResult::Changed),
            Some(Err(why)) => (self.edited.clone(), OverrideResult::Failed(Arc::clone(why))),
            _ => (self.edited.clone(), OverrideResult::Untouched),
        }
    }
}

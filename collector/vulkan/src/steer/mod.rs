//! Runs the user's edits and experiments while a command buffer is recorded.
//!
//! Just before each erg, the layer binds the pipeline and sets the state that this erg is to have. So whatever the
//! program does between two ergs, it needs no undoing.

mod copy;
pub mod recipe;
pub mod store;
mod trial;

use std::sync::Arc;

use ergscope_model::Stage;
use ergscope_model::experiment::Change;
use ergscope_probe::overrides::{ActivePlan, must_skip_command};
use ergscope_probe::variants::SharedVariant;
use ergscope_protocol::hash;
use ergscope_protocol::overrides::{OverrideResult, OverrideTag};
use ergscope_protocol::record::ObjectId;
use recipe::{Recipe, Variant};
use rustc_hash::FxHashMap;
use vulkanalia_sys::{self as vk, DynamicState as Dynamic, PipelineBindPoint as Point};

use crate::recorded::Op;
use crate::recording::StampWriter;

const REUSED: &str = "their command buffers are recorded once and run many times";
const NO_RECIPE: &str = "they are shader objects, or of a kind of pipeline that cannot be made again";

fn one_pixel(scissor: vk::Rect2D) -> vk::Rect2D {
    let vk::Extent2D { width, height } = scissor.extent;
    vk::Rect2D { extent: vk::Extent2D { width: width.min(1), height: height.min(1) }, ..scissor }
}

/// # Safety
/// The buffer is recording, and its scissors are dynamic in this way.
unsafe fn set_scissors(writer: &StampWriter, all: &[vk::Rect2D], is_counted: bool) {
    let next = &writer.device.next;
    let count = all.len() as u32;
    // SAFETY: by the contract above.
    unsafe {
        match next.cmd_set_scissor_with_count.filter(|_| is_counted) {
            Some(set) => set(writer.buffer, count, all.as_ptr()),
            None => (next.cmd_set_scissor)(writer.buffer, 0, count, all.as_ptr()),
        }
    }
}

struct Pipeline {
    recipe: Arc<Recipe>,
    own: vk::Pipeline,
    /// What the driver has bound.
    actual: vk::Pipeline,
}

/// Dynamic state as the program has set it.
#[derive(Default)]
pub struct State<T> {
    values: Vec<Option<T>>,
    /// Whether the driver may have other values.
    is_changed: bool,
}

impl<T: Copy> State<T> {
    pub fn set(&mut self, first: u32, values: &[T]) {
        let end = first as usize + values.len();
        self.values.resize(self.values.len().max(end), None);
        self.values[first as usize..end].iter_mut().zip(values).for_each(|(old, &new)| *old = Some(new));
    }

    pub fn clear(&mut self) {
        self.values.clear();
    }

    /// What the driver must be told now, from position 0.
    fn due(&mut self, is_wanted: bool, change: impl Fn(T) -> T) -> Option<Vec<T>> {
        let is_due = std::mem::replace(&mut self.is_changed, is_wanted) || is_wanted;
        let values =
            self.values.iter().map_while(|&value| value.map(|it| if is_wanted { change(it) } else { it }));
        is_due.then(|| values.collect::<Vec<_>>()).filter(|values| !values.is_empty())
    }
}

/// The passes that have begun in this command buffer, as hashes of their paths.
#[derive(Default)]
struct Place {
    open: Vec<u64>,
    unnamed: FxHashMap<u64, u32>,
    ops_seen: usize,
}

impl Place {
    fn after(&mut self, ops: &[Op]) -> u64 {
        for op in &ops[std::mem::replace(&mut self.ops_seen, ops.len())..] {
            let parent = self.open.last().copied().unwrap_or(0);
            match op {
                Op::Begin { name: Some(name), .. } => self.open.push(hash((parent, name))),
                Op::Begin { .. } => {
                    let number = self.unnamed.entry(parent).and_modify(|number| *number += 1).or_default();
                    self.open.push(hash((parent, *number)));
                }
                Op::End { .. } => drop(self.open.pop()),
                _ => {}
            }
        }
        self.open.last().copied().unwrap_or(0)
    }
}

pub struct Steer {
    now: ActivePlan,
    /// A change would stay in such a command buffer for good.
    may_be_reused: bool,
    place: Place,
    /// For graphics and for compute.
    pipelines: [Option<Pipeline>; 2],
    has_objects: bool,
    /// No pipeline may be bound meanwhile.
    pub is_feeding_back: bool,
    pub scissors: State<vk::Rect2D>,
    pub blends: State<vk::Bool32>,
    pub tests: trial::Tests,
    /// They live for as long as the command buffer may run.
    pub used: Vec<SharedVariant<Variant>>,
}

/// What becomes of one erg.
#[derive(Default)]
pub struct Steered {
    pub is_skipped: bool,
    pub variant: Option<ObjectId>,
}

fn slot(point: Point) -> Option<usize> {
    [Point::GRAPHICS, Point::COMPUTE].iter().position(|&it| it == point)
}

impl Steer {
    /// `None` unless the layer is steered.
    pub fn new(may_be_reused: bool) -> Option<Box<Self>> {
        let now = ActivePlan::current()?;
        let (place, pipelines, has_objects, is_feeding_back, scissors, blends, tests, used) =
            Default::default();
        Some(Box::new(Self {
            now,
            may_be_reused,
            place,
            pipelines,
            has_objects,
            is_feeding_back,
            scissors,
            blends,
            tests,
            used,
        }))
    }

    pub fn bind(&mut self, point: Point, own: vk::Pipeline, recipe: Option<Arc<Recipe>>) {
        self.has_objects &= point != Point::GRAPHICS;
        if let Some(slot) = slot(point) {
            self.pipelines[slot] = recipe.map(|recipe| Pipeline { recipe, own, actual: own });
        }
    }

    /// Whether this command must be left out, because an experiment may have spoilt its arguments.
    pub fn must_skip_command(&self, command: &str) -> bool {
        must_skip_command(command) && !self.may_be_reused
    }

    /// A snapshot has bound the program's own compute pipeline again.
    pub fn unbind_compute_variant(&mut self) {
        self.pipelines[1].iter_mut().for_each(|it| it.actual = it.own);
    }

    pub fn bind_object(&mut self, stage: Stage) {
        self.pipelines[usize::from(stage == Stage::Compute)] = None;
        self.has_objects |= stage != Stage::Compute;
    }

    /// Returns whether dynamic state now has the change.
    unsafe fn set_state(&mut self, writer: &StampWriter, change: Option<Change>) -> bool {
        let next = &writer.device.next;
        let buffer = writer.buffer;
        let recipe = self.pipelines[0].as_ref().map(|it| &it.recipe);
        let is = |state| recipe.map_or(self.has_objects, |it| it.dynamic.contains(&state));
        let is_counted = is(Dynamic::SCISSOR_WITH_COUNT);
        let sets_blends = is(Dynamic::COLOR_BLEND_ENABLE_EXT);
        let scissor = match is_counted || is(Dynamic::SCISSOR) {
            true => self.scissors.due(change == Some(Change::Scissor), one_pixel),
            false => None,
        };
        let unblends = change == Some(Change::Blending) && self.blends.values.contains(&Some(vk::TRUE));
        let blends = sets_blends.then(|| self.blends.due(unblends, |_| vk::FALSE)).flatten();
        // SAFETY: the buffer is recording, the state is dynamic, and the program has made the same calls.
        unsafe {
            scissor.iter().for_each(|all| set_scissors(writer, all, is_counted));
            if let Some((all, set)) = blends.zip(next.cmd_set_color_blend_enable) {
                set(buffer, 0, all.len() as u32, all.as_ptr());
            }
        }
        (sets_blends && unblends) || (scissor.is_some() && change == Some(Change::Scissor))
    }

    /// `ops` are those so far.
    ///
    /// # Safety
    /// The buffer is recording, and the program is about to use what it has bound at `point`.
    #[inline(never)]
    pub unsafe fn prepare(
        &mut self,
        writer: &StampWriter,
        ops: &[Op],
        (point, program): (Point, Option<ObjectId>),
    ) -> (OverrideTag, Steered) {
        let (mut mark, change) = self.now.tag_erg(program, self.place.after(ops));
        let mut change = change.filter(|it| match point {
            Point::GRAPHICS => true,
            Point::COMPUTE => matches!(it, Change::Skip | Change::Textures),
            _ => *it == Change::Skip,
        });
        if self.may_be_reused {
            mark.trial = None;
            change = None;
            mark.result = OverrideResult::Failed(REUSED.into());
        }
        let mut steered = Steered { is_skipped: change == Some(Change::Skip), variant: None };
        match slot(point).and_then(|slot| self.pipelines[slot].as_mut()).zip(program) {
            Some((Pipeline { recipe, own, actual }, id)) => {
                if !(self.is_feeding_back && point == Point::GRAPHICS) {
                    let bound = recipe::Bound { device: &writer.device, recipe, id };
                    let (variant, result) =
                        recipe.variants.lock().get(&bound, &self.now.plan, mark.trial, change);
                    let wanted = variant.as_ref().map_or(*own, |it| it.object.handle);
                    if std::mem::replace(actual, wanted) != wanted {
                        // SAFETY: by the contract above. It has the layout and the dynamic state of the program's.
                        unsafe { (writer.device.next.cmd_bind_pipeline)(writer.buffer, point, wanted) };
                        self.used.extend(variant);
                    }
                    if change.is_some() || result == OverrideResult::Changed {
                        mark.result = result;
                    }
                }
                steered.variant = self
                    .used
                    .iter()
                    .rfind(|it| *actual != *own && it.object.handle == *actual)
                    .map(|it| it.id);
            }
            None if matches!(change, Some(Change::PixelShader | Change::Textures)) => {
                mark.result = OverrideResult::Failed(NO_RECIPE.into())
            }
            None => {}
        }
        // SAFETY: by the contract above.
        if (point == Point::GRAPHICS && unsafe { self.set_state(writer, change) }) || steered.is_skipped {
            mark.result = OverrideResult::Changed;
        } else if change == Some(Change::Scissor) && mark.result == OverrideResult::Untouched {
            mark.result = OverrideResult::Failed("their scissor is out of the layer's reach".into());
        }
        (mark, steered)
    }
}

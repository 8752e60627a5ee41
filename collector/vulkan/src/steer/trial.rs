//! Runs a draw four more times at one pixel, without writing, to learn why it does not show there.

use std::sync::Arc;

use ergscope_probe::snapshots::PixelTestStep;
use ergscope_probe::variants::{SharedVariant, edited_codes};
use vulkanalia_sys::{
    self as vk, DynamicState as Dynamic, PipelineBindPoint as Point, StencilFaceFlags as Face,
};

use super::recipe::{Bound, Variant};
use super::{NO_RECIPE, Pipeline, State, Steer};
use crate::recording::StampWriter;
use crate::slots::{Lease, Slot};

/// The pipelines of a recipe's trials, with the generation of the plan and the pixel that they are for.
pub type Trials = Option<((u32, [u32; 2]), Result<Vec<SharedVariant<Variant>>, String>)>;

/// The dynamic state that trials change, as the program has set it.
#[derive(Default)]
pub struct Tests {
    pub depth: vk::Bool32,
    pub depth_write: vk::Bool32,
    pub depth_bounds: vk::Bool32,
    pub stencil: vk::Bool32,
    /// Of the front and of the back.
    pub stencil_masks: State<u32>,
    pub colour_masks: State<vk::ColorComponentFlags>,
}

fn narrowed(scissor: vk::Rect2D, [x, y]: [u32; 2]) -> vk::Rect2D {
    let holds = |px: u32, start: i32, length: u32| px.checked_sub(start as u32).is_some_and(|it| it < length);
    let side = u32::from(
        holds(x, scissor.offset.x, scissor.extent.width) && holds(y, scissor.offset.y, scissor.extent.height),
    );
    let offset = if side == 1 { vk::Offset2D { x: x as i32, y: y as i32 } } else { scissor.offset };
    vk::Rect2D { offset, extent: vk::Extent2D { width: side, height: side } }
}

/// Changes the state that is built into a pipeline.
///
/// # Safety
/// `info` is a whole copy that nothing else uses.
pub unsafe fn prepare(info: &vk::GraphicsPipelineCreateInfo, trial: PixelTestStep, pixel: [u32; 2]) {
    // SAFETY: by the contract above.
    unsafe {
        if let Some(state) = info.viewport_state.as_ref().filter(|it| !it.scissors.is_null()) {
            let all = (0..state.scissor_count as usize).map(|at| state.scissors.add(at).cast_mut());
            all.for_each(|scissor| *scissor = narrowed(*scissor, pixel));
        }
        if let Some(state) = info.color_blend_state.as_ref().filter(|it| !it.attachments.is_null()) {
            let all = (0..state.attachment_count as usize).map(|at| state.attachments.add(at).cast_mut());
            all.for_each(|attachment| (*attachment).color_write_mask = Default::default());
        }
        if let Some(state) = info.depth_stencil_state.cast_mut().as_mut() {
            state.depth_write_enable = vk::FALSE;
            state.front.write_mask = 0;
            state.back.write_mask = 0;
            state.stencil_test_enable &= u32::from(trial >= PixelTestStep::Stencil);
            state.depth_test_enable &= u32::from(trial == PixelTestStep::Depth);
            state.depth_bounds_test_enable &= u32::from(trial == PixelTestStep::Depth);
        }
        if let Some(state) =
            info.multisample_state.cast_mut().as_mut().filter(|_| trial == PixelTestStep::Cover)
        {
            state.alpha_to_coverage_enable = vk::FALSE;
            state.sample_shading_enable = vk::FALSE;
        }
    }
}

impl Steer {
    /// Without a trial, it puts back what the program had set.
    unsafe fn set_tests(
        &mut self,
        writer: &StampWriter,
        dynamic: &[Dynamic],
        trial: Option<(PixelTestStep, [u32; 2])>,
    ) {
        let next = &writer.device.next;
        let buffer = writer.buffer;
        let own = &mut self.tests;
        let is = |state| dynamic.contains(&state);
        let has = |first| u32::from(trial.is_none_or(|it| it.0 >= first));
        let switches = [
            (
                Dynamic::DEPTH_TEST_ENABLE,
                next.cmd_set_depth_test_enable,
                own.depth & has(PixelTestStep::Depth),
            ),
            (
                Dynamic::DEPTH_BOUNDS_TEST_ENABLE,
                next.cmd_set_depth_bounds_test_enable,
                own.depth_bounds & has(PixelTestStep::Depth),
            ),
            (
                Dynamic::STENCIL_TEST_ENABLE,
                next.cmd_set_stencil_test_enable,
                own.stencil & has(PixelTestStep::Stencil),
            ),
            (
                Dynamic::DEPTH_WRITE_ENABLE,
                next.cmd_set_depth_write_enable,
                own.depth_write & u32::from(trial.is_none()),
            ),
        ];
        // SAFETY: the buffer is recording, and each state that is set is dynamic in the bound pipeline.
        unsafe {
            for (_, set, value) in switches.into_iter().filter(|it| is(it.0)) {
                set.into_iter().for_each(|set| set(buffer, value));
            }
            if is(Dynamic::STENCIL_WRITE_MASK) {
                let masks = own.stencil_masks.due(trial.is_some(), |_| 0).unwrap_or_default();
                [Face::FRONT, Face::BACK]
                    .into_iter()
                    .zip(masks)
                    .for_each(|(face, mask)| (next.cmd_set_stencil_write_mask)(buffer, face, mask));
            }
            if let Some(set) = next.cmd_set_color_write_mask.filter(|_| is(Dynamic::COLOR_WRITE_MASK_EXT)) {
                own.colour_masks
                    .due(trial.is_some(), |_| Default::default())
                    .inspect(|all| set(buffer, 0, all.len() as u32, all.as_ptr()));
            }
            if is(Dynamic::SCISSOR) || is(Dynamic::SCISSOR_WITH_COUNT) {
                let all = self
                    .scissors
                    .due(trial.is_some(), |it| trial.map_or(it, |(_, pixel)| narrowed(it, pixel)));
                all.inspect(|all| super::set_scissors(writer, all, is(Dynamic::SCISSOR_WITH_COUNT)));
            }
        }
    }

    /// Returns the first of the four queries. The error says why there are none.
    ///
    /// # Safety
    /// `draw` is about to be recorded within `area`, and no query or transform feedback is active.
    pub unsafe fn test(
        &mut self,
        writer: &StampWriter,
        lease: &mut Lease,
        (pixel, area): ([u32; 2], vk::Rect2D),
        draw: &dyn Fn(),
    ) -> Result<Option<Slot>, String> {
        if narrowed(area, pixel).extent.width == 0 {
            return Ok(None);
        }
        let Pipeline { recipe, actual, .. } = self.pipelines[0].as_ref().ok_or(NO_RECIPE)?;
        let recipe = Arc::clone(recipe);
        let actual = *actual;
        let device = &*writer.device;
        let key = (self.now.plan.generation, pixel);
        let pipelines = {
            let mut trials = recipe.trials.lock();
            let bound = Bound { device, recipe: &recipe, id: ergscope_probe::new_id() };
            let build = |trial| {
                let object = bound.make(&edited_codes(&bound, &self.now.plan), None, Some((trial, pixel)))?;
                Ok(Arc::new(ergscope_probe::variants::BuiltVariant { object, id: bound.id }))
            };
            trials.take_if(|it| it.0 != key);
            trials
                .get_or_insert_with(|| (key, PixelTestStep::ALL.into_iter().map(build).collect()))
                .1
                .clone()?
        };
        lease
            .reserve(device, pipelines.len() as u32)
            .map_err(|_| "the device had no memory left for queries")?;
        let mut first = None;
        // SAFETY: by the contract above. Each pipeline has the layout and the dynamic state of the program's.
        unsafe {
            for (trial, pipeline) in PixelTestStep::ALL.into_iter().zip(&pipelines) {
                let Ok((slot, query)) = lease.take(device, 1) else { continue };
                first.get_or_insert(slot);
                (device.next.cmd_bind_pipeline)(writer.buffer, Point::GRAPHICS, pipeline.object.handle);
                self.set_tests(writer, &recipe.dynamic, Some((trial, pixel)));
                (device.next.cmd_begin_query)(writer.buffer, query.pool, query.first, Default::default());
                draw();
                (device.next.cmd_end_query)(writer.buffer, query.pool, query.first);
            }
            (device.next.cmd_bind_pipeline)(writer.buffer, Point::GRAPHICS, actual);
            self.set_tests(writer, &recipe.dynamic, None);
        }
        self.used.extend(pipelines);
        Ok(first)
    }
}

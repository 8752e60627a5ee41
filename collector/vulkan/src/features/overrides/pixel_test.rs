//! Runs a draw four more times at one pixel, without writing, to learn why it does not show there.

use std::sync::Arc;

use ergscope_probe::snapshots::PixelTestStep;
use ergscope_probe::variants::{BuiltVariant, SharedVariant, edited_codes};
use vulkanalia_sys::{self as vk, DynamicState as Dynamic, PipelineBindPoint as Point};

use super::dynamic_state::{STENCIL_FACES, set_scissors};
use super::fixed_state::{TestStep, narrow_to_pixel};
use super::recipe::{Recipe, TestPipelines, Variant, VariantBuilder, VariantSpec};
use super::recorder::{NO_RECIPE, PipelineOverrides};
use crate::state::device::Device;
use crate::timing::lease::{QueryLease, QuerySlot};
use crate::timing::stamps::StampWriter;

impl PipelineOverrides {
    /// Sets the dynamic state for one step of the test. Without a step, it puts back what the program had set.
    ///
    /// # Safety
    /// The buffer is recording, and `dynamic` lists the dynamic state of the bound pipeline.
    unsafe fn set_test_state(&mut self, writer: &StampWriter, dynamic: &[Dynamic], test: Option<TestStep>) {
        let next = &writer.device.next;
        let buffer = writer.buffer;
        let state = &mut self.state;
        let is_dynamic = |state| dynamic.contains(&state);
        let from_step = |first| u32::from(test.is_none_or(|test| test.step >= first));
        let switches = [
            (
                Dynamic::DEPTH_TEST_ENABLE,
                next.cmd_set_depth_test_enable,
                state.depth_test & from_step(PixelTestStep::Depth),
            ),
            (
                Dynamic::DEPTH_BOUNDS_TEST_ENABLE,
                next.cmd_set_depth_bounds_test_enable,
                state.depth_bounds_test & from_step(PixelTestStep::Depth),
            ),
            (
                Dynamic::STENCIL_TEST_ENABLE,
                next.cmd_set_stencil_test_enable,
                state.stencil_test & from_step(PixelTestStep::Stencil),
            ),
            (
                Dynamic::DEPTH_WRITE_ENABLE,
                next.cmd_set_depth_write_enable,
                state.depth_write & u32::from(test.is_none()),
            ),
        ];

        // SAFETY: the buffer is recording, and each state that is set is dynamic in the bound pipeline.
        unsafe {
            for (switch, set, value) in switches {
                if is_dynamic(switch)
                    && let Some(set) = set
                {
                    set(buffer, value);
                }
            }
            if is_dynamic(Dynamic::STENCIL_WRITE_MASK) {
                let masks = state.stencil_masks.values_to_set(test.is_some(), |_| 0).unwrap_or_default();
                for (face, mask) in STENCIL_FACES.into_iter().zip(masks) {
                    (next.cmd_set_stencil_write_mask)(buffer, face, mask);
                }
            }
            if is_dynamic(Dynamic::COLOR_WRITE_MASK_EXT)
                && let Some(set) = next.cmd_set_color_write_mask
                && let Some(masks) =
                    state.colour_masks.values_to_set(test.is_some(), |_| vk::ColorComponentFlags::empty())
            {
                set(buffer, 0, masks.len() as u32, masks.as_ptr());
            }
            let is_counted = is_dynamic(Dynamic::SCISSOR_WITH_COUNT);
            let narrow = |scissor| test.map_or(scissor, |test| narrow_to_pixel(scissor, test.pixel));
            if (is_counted || is_dynamic(Dynamic::SCISSOR))
                && let Some(scissors) = state.scissors.values_to_set(test.is_some(), narrow)
            {
                set_scissors(writer, &scissors, is_counted);
            }
        }
    }

    /// Returns a pipeline for each step of the test at `pixel`. They are built the first time that they are needed.
    fn test_pipelines(
        &self,
        device: &Device,
        recipe: &Recipe,
        pixel: [u32; 2],
    ) -> Result<Vec<SharedVariant<Variant>>, String> {
        let plan = &self.active.plan;
        let mut cached = recipe.test_pipelines.lock();
        let builder = VariantBuilder { device, recipe, id: ergscope_probe::new_id() };
        let build = |step| {
            let codes = edited_codes(&builder, plan);
            let object = builder.make(VariantSpec {
                codes: &codes,
                change: None,
                test: Some(TestStep { step, pixel }),
            })?;
            Ok(Arc::new(BuiltVariant { object, id: builder.id }))
        };
        cached.take_if(|cached| cached.generation != plan.generation || cached.pixel != pixel);
        let cached = cached.get_or_insert_with(|| TestPipelines {
            generation: plan.generation,
            pixel,
            pipelines: PixelTestStep::ALL.into_iter().map(build).collect(),
        });
        cached.pipelines.clone()
    }

    /// Records the test of a draw at `pixel`, and returns the first of its four occlusion queries, or `None` if the pixel lies
    /// outside `area`. The error says why the draw cannot be tested.
    ///
    /// # Safety
    /// `draw` is about to be recorded within `area`, and no query or transform feedback is active.
    pub unsafe fn test_pixel(
        &mut self,
        writer: &StampWriter,
        lease: &mut QueryLease,
        pixel: [u32; 2],
        area: vk::Rect2D,
        draw: &dyn Fn(),
    ) -> Result<Option<QuerySlot>, String> {
        if narrow_to_pixel(area, pixel).extent.width == 0 {
            return Ok(None);
        }
        let bound = self.graphics.as_ref().ok_or(NO_RECIPE)?;
        let recipe = Arc::clone(&bound.recipe);
        let actual = bound.actual;
        let device = &*writer.device;
        let pipelines = self.test_pipelines(device, &recipe, pixel)?;
        lease
            .reserve(device, pipelines.len() as u32)
            .map_err(|_| "the device had no memory left for queries")?;

        let mut first = None;
        // SAFETY: by the contract above. Each pipeline has the layout and the dynamic state of the program's.
        unsafe {
            for (step, pipeline) in PixelTestStep::ALL.into_iter().zip(&pipelines) {
                let Ok((slot, query)) = lease.take(device, 1) else { continue };
                first.get_or_insert(slot);
                (device.next.cmd_bind_pipeline)(writer.buffer, Point::GRAPHICS, pipeline.object.handle);
                self.set_test_state(writer, &recipe.dynamic, Some(TestStep { step, pixel }));
                (device.next.cmd_begin_query)(writer.buffer, query.pool, query.first, Default::default());
                draw();
                (device.next.cmd_end_query)(writer.buffer, query.pool, query.first);
            }
            (device.next.cmd_bind_pipeline)(writer.buffer, Point::GRAPHICS, actual);
            self.set_test_state(writer, &recipe.dynamic, None);
        }
        self.used.extend(pipelines);
        Ok(first)
    }
}

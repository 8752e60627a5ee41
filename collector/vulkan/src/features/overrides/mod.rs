//! `--live` and `--experiment`: runs ergs with the user's edited shaders, or with an experiment's changes.
//!
//! Each pipeline leaves a `recipe`, from which its variants are built. The `recorder` binds them.

mod deep_copy;
mod dynamic_state;
mod fixed_state;
mod pixel_test;
mod recipe;
pub mod recorder;
pub mod replacement;
mod store;

use std::sync::Arc;

use ergscope_probe::overrides::ActivePlan;
use vulkanalia_sys as vk;

use self::recipe::{Recipe, Recipes, as_graphics_info};
use self::recorder::PipelineOverrides;
use self::store::ObjectStore;
use crate::api::ffi::slice;
use crate::features::registration::Registration;
use crate::state::events::ObjectEvent;
use crate::state::objects::Object;
use crate::timing::callbacks::{CommandBufferStart, CommandFeature, Feature};
use crate::timing::stamps::StampWriter;

pub const REGISTRATION: Registration = Registration {
    is_enabled: |config| config.overrides,
    hooks: &[
        "vkCmdSetScissor",
        "vkCmdSetColor",
        "vkCmdSetDepth",
        "vkCmdSetStencil",
        "vkDestroyPipelineLayout",
    ],
    instance_extensions: &[],
    vulkan_1_0_extensions: &[],
    prepare_device: |_, _, _| {
        Box::new(|_, device| Arc::new(Overrides { store: ObjectStore::new(device), recipes: Arc::default() }))
    },
};

struct Overrides {
    store: Arc<ObjectStore>,
    recipes: Arc<Recipes>,
}

impl Overrides {
    /// # Safety
    /// The driver has just created `pipeline` from `info` with these `stages`.
    unsafe fn add_recipe(
        &self,
        pipeline: vk::Pipeline,
        info: vk::GraphicsPipelineCreateInfo,
        stages: &[vk::PipelineShaderStageCreateInfo],
    ) {
        // SAFETY: by the contract above.
        if let Some(recipe) = unsafe { Recipe::new(&self.store, &self.recipes, info, stages) } {
            self.recipes.insert(pipeline, recipe);
        }
    }
}

impl Feature for Overrides {
    unsafe fn on_object(&self, event: ObjectEvent) {
        // SAFETY: the driver has just accepted the event's create info.
        unsafe {
            match event {
                ObjectEvent::ShaderModuleCreated(module, info) => {
                    let code = self.store.intern_code(slice(info.code.cast(), info.code_size as u32));
                    self.store.modules.insert(module, code);
                }
                ObjectEvent::GraphicsPipelineCreated(pipeline, info, stages) => {
                    self.add_recipe(pipeline, *info, stages)
                }
                ObjectEvent::ComputePipelineCreated(pipeline, info) => {
                    self.add_recipe(pipeline, as_graphics_info(info), &[info.stage])
                }
                ObjectEvent::Destroying(object) => {
                    if let Some(module) = object.downcast() {
                        self.store.modules.remove(&module);
                    } else if let Some(pipeline) = object.downcast() {
                        self.recipes.remove(&pipeline);
                    }
                }
                ObjectEvent::DestroyingDevice => self.store.retire(),
                _ => {}
            }
        }
    }

    fn postpones_destruction(&self, object: Object, allocator: Option<vk::AllocationCallbacks>) -> bool {
        self.store.postpone(object, allocator)
    }

    fn begin_command_buffer(
        self: Arc<Self>,
        start: CommandBufferStart,
        writer: &mut StampWriter,
    ) -> Option<Box<dyn CommandFeature>> {
        let may_be_reused = start.is_reusable && writer.device.reuse.has_reused();
        Some(Box::new(PipelineOverrides::new(
            ActivePlan::current()?,
            Arc::clone(&self.recipes),
            may_be_reused,
        )))
    }
}

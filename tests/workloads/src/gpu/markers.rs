//! Labels and names through `VK_EXT_debug_marker`. Without it, they are left out.

use std::ffi::CStr;

use anyhow::Result;
use vulkanalia::prelude::v1_3::*;
use vulkanalia::vk::ExtDebugMarkerExtensionDeviceCommands;

use super::{Capability, Commands, Gpu, Pipeline};

impl Gpu {
    pub fn mark_pipeline(&self, pipeline: Pipeline, name: &CStr) -> Result<()> {
        if self.has(Capability::DebugMarker) {
            let info = vk::DebugMarkerObjectNameInfoEXT::builder()
                .object_type(vk::DebugReportObjectTypeEXT::PIPELINE)
                .object(pipeline.raw.as_raw())
                .object_name(name.to_bytes_with_nul());
            // SAFETY: the extension is enabled, and the pipeline belongs to this device.
            unsafe { self.device.debug_marker_set_object_name_ext(&info) }?;
        }
        Ok(())
    }
}

impl Commands<'_> {
    pub fn marker(&mut self, name: &CStr, record: impl FnOnce(&mut Self)) {
        if !self.gpu.has(Capability::DebugMarker) {
            return record(self);
        }
        record!(self, cmd_debug_marker_begin_ext(&marker_info(name)));
        record(self);
        record!(self, cmd_debug_marker_end_ext());
    }

    pub fn insert_marker(&mut self, name: &CStr) {
        if self.gpu.has(Capability::DebugMarker) {
            record!(self, cmd_debug_marker_insert_ext(&marker_info(name)));
        }
    }
}

fn marker_info(name: &CStr) -> vk::DebugMarkerMarkerInfoEXTBuilder<'_> {
    vk::DebugMarkerMarkerInfoEXT::builder().marker_name(name.to_bytes_with_nul())
}

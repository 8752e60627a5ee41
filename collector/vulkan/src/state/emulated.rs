//! The extensions that the layer emulates where the driver lacks them, so that programs mark their frames and passes.

use std::ffi::CStr;

use vulkanalia_sys as vk;

pub const FRAME_BOUNDARY: &CStr = c"VK_EXT_frame_boundary";
pub const DEBUG_MARKER: &CStr = c"VK_EXT_debug_marker";

/// The extensions that the layer emulates. Their commands and structures must not reach the driver.
#[derive(Debug, Clone, Copy, Default)]
pub struct EmulatedExtensions {
    pub frame_boundary: bool,
    pub debug_marker: bool,
}

impl EmulatedExtensions {
    pub fn missing_from(supported: &[vk::ExtensionProperties]) -> Self {
        let lacks = |name| supported.iter().all(|extension| extension.extension_name.as_cstr() != name);
        Self { frame_boundary: lacks(FRAME_BOUNDARY), debug_marker: lacks(DEBUG_MARKER) }
    }

    /// Lists the name and the version of each extension.
    pub fn extensions(self) -> impl Iterator<Item = (&'static CStr, u32)> {
        self.frame_boundary
            .then_some((FRAME_BOUNDARY, 1))
            .into_iter()
            .chain(self.debug_marker.then_some((DEBUG_MARKER, 4)))
    }

    pub fn has_command(self, name: &str) -> bool {
        self.debug_marker && name.contains("DebugMarker")
    }
}

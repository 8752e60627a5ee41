//! Puts the user's SPIR-V in the place of the program's, in copies of its create infos.

use ergscope_probe::edits;
use ergscope_protocol::edits::ShaderRequest;
use vulkanalia_sys::{self as vk, StructureType as Type};

use crate::chain::Copies;
use crate::ffi::{find, slice};

/// Owns what the changed infos point to. Each method's argument must be valid, and must not outlive this.
#[derive(Default)]
pub struct Replaced {
    codes: Vec<Vec<u32>>,
    stages: Vec<Vec<vk::PipelineShaderStageCreateInfo>>,
    copies: Copies,
}

impl Replaced {
    /// The new code and its size in bytes.
    unsafe fn code(&mut self, code: *const u8, size: usize) -> Option<(*const u32, usize)> {
        // SAFETY: `code` holds `size` bytes.
        let edit =
            edits::find_replacement(|| ShaderRequest::Spirv(unsafe { slice(code, size as u32) }.to_vec()))?;
        edits::report_outcome(edit.number, Ok(()));
        self.codes.push(edit.code.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect());
        self.codes.last().map(|words| (words.as_ptr(), size_of_val(&words[..])))
    }

    pub unsafe fn module(&mut self, info: &mut vk::ShaderModuleCreateInfo) {
        // SAFETY: `info` is valid.
        if let Some(new) = unsafe { self.code(info.code.cast(), info.code_size) } {
            (info.code, info.code_size) = new;
        }
    }

    pub unsafe fn object(&mut self, info: &mut vk::ShaderCreateInfoEXT) {
        if info.code_type != vk::ShaderCodeTypeEXT::SPIRV {
            return;
        }
        // SAFETY: `info` is valid.
        if let Some((code, size)) = unsafe { self.code(info.code.cast(), info.code_size) } {
            info.code = code.cast();
            info.code_size = size;
        }
    }

    /// For code that is chained on the stage. That of a module was replaced when it was made.
    pub unsafe fn stage(&mut self, info: &mut vk::PipelineShaderStageCreateInfo) {
        // SAFETY: `info` is valid, and the type fits.
        unsafe {
            let chained: Option<&vk::ShaderModuleCreateInfo> =
                find(info.next, Type::SHADER_MODULE_CREATE_INFO);
            if let Some(new) = chained.and_then(|old| self.code(old.code.cast(), old.code_size)) {
                let set = |it: &mut vk::ShaderModuleCreateInfo| (it.code, it.code_size) = new;
                let _ = self.copies.edit(&mut info.next, Type::SHADER_MODULE_CREATE_INFO, set);
            }
        }
    }

    pub unsafe fn stages(&mut self, stages: &mut *const vk::PipelineShaderStageCreateInfo, count: u32) {
        // SAFETY: there are `count` valid stages.
        let mut copy = unsafe { slice(*stages, count) }.to_vec();
        // SAFETY: as above.
        copy.iter_mut().for_each(|stage| unsafe { self.stage(stage) });
        *stages = if copy.is_empty() { *stages } else { copy.as_ptr() };
        self.stages.push(copy);
    }
}

//! `--replace-shader`: puts the user's SPIR-V in the place of the program's, in copies of its create infos.

use std::sync::Arc;

use ergscope_probe::edits;
use ergscope_protocol::edits::ShaderRequest;
use vulkanalia_sys as vk;

use crate::api::chain::InfoCopies;
use crate::api::ffi::{find, slice, spirv_words};
use crate::features::registration::Registration;
use crate::state::events::CreateInfo;
use crate::timing::callbacks::Feature;

pub const REGISTRATION: Registration = Registration {
    is_enabled: |config| config.replace_shaders,
    hooks: &[],
    instance_extensions: &[],
    vulkan_1_0_extensions: &[],
    prepare_device: |_, _, _| Box::new(|_, _| Arc::new(ShaderReplacement)),
};

struct ShaderReplacement;

/// SPIR-V that lives in a [`InfoCopies`].
struct Code {
    words: *const u32,
    bytes: usize,
}

/// Asks the recorder for the code that replaces the program's.
///
/// # Safety
/// `code` holds `bytes` bytes.
unsafe fn replacement(code: *const u8, bytes: usize, copies: &mut InfoCopies) -> Option<Code> {
    // SAFETY: by the contract above.
    let original = unsafe { slice(code, bytes as u32) };
    let edit = edits::find_replacement(|| ShaderRequest::Spirv(original.to_vec()))?;
    edits::report_outcome(edit.number, Ok(()));
    let words = spirv_words(&edit.code);
    let bytes = size_of_val(&words[..]);
    Some(Code { words: copies.keep(words), bytes })
}

/// Replaces code that is chained on a stage. The code of a module was replaced when the module was created.
///
/// # Safety
/// `stage` is valid, and must then not outlive `copies`.
unsafe fn replace_in_stage(stage: &mut vk::PipelineShaderStageCreateInfo, copies: &mut InfoCopies) {
    let s_type = vk::StructureType::SHADER_MODULE_CREATE_INFO;
    // SAFETY: by the contract above, and the type is that of `s_type`.
    unsafe {
        let Some(module) = find::<vk::ShaderModuleCreateInfo>(stage.next, s_type) else { return };
        let Some(code) = replacement(module.code.cast(), module.code_size, copies) else { return };
        let _ = copies.edit(&mut stage.next, s_type, |module: &mut vk::ShaderModuleCreateInfo| {
            module.code = code.words;
            module.code_size = code.bytes;
        });
    }
}

impl Feature for ShaderReplacement {
    unsafe fn before_create(&self, info: &mut CreateInfo, copies: &mut InfoCopies) {
        // SAFETY: the create info is valid, and does not outlive `copies`.
        unsafe {
            match info {
                CreateInfo::ShaderModule(module) => {
                    if let Some(code) = replacement(module.code.cast(), module.code_size, copies) {
                        module.code = code.words;
                        module.code_size = code.bytes;
                    }
                }
                CreateInfo::ShaderObject(shader) if shader.code_type == vk::ShaderCodeTypeEXT::SPIRV => {
                    if let Some(code) = replacement(shader.code.cast(), shader.code_size, copies) {
                        shader.code = code.words.cast();
                        shader.code_size = code.bytes;
                    }
                }
                CreateInfo::ShaderStage(stage) => replace_in_stage(stage, copies),
                CreateInfo::ShaderStages { stages, count } => {
                    let mut copy = slice(**stages, *count).to_vec();
                    for stage in &mut copy {
                        replace_in_stage(stage, copies);
                    }
                    if !copy.is_empty() {
                        **stages = copies.keep(copy);
                    }
                }
                _ => {}
            }
        }
    }
}

//! Gets a pipeline's statistics from RADV only where that makes it compile nothing that the program would not.
//!
//! The flag that asks for them is a part of RADV's cache key (seen in Mesa 22.3 to 26). With it, a pipeline that the
//! program has compiled in an earlier run would be compiled again, and the capture would show a hitch that is not the program's.

use std::ffi::c_void;

use vulkanalia_sys::{self as vk, Handle, PipelineCreateFlags as Flags};

use super::device::Device;
use super::executables::add_flags;
use crate::api::chain::InfoCopies;
use crate::api::ffi::slice;

/// A call that creates pipelines from create infos of type `T`.
pub struct PipelineCreation<'a, T> {
    pub device: &'a Device,
    pub allocator: *const vk::AllocationCallbacks,
    /// The program's array, which takes a pipeline for each create info.
    pub pipelines: *mut vk::Pipeline,
    pub flags_and_chain: fn(&mut T) -> (&mut Flags, &mut *const c_void),
    pub create: &'a dyn Fn(&[T]) -> vk::Result,
}

/// How many of a call's pipelines the driver's cache holds.
enum Cached {
    All,
    Some,
    None,
}

impl<T: Copy> PipelineCreation<'_, T> {
    /// Creates the pipelines if none of them must be compiled, and otherwise leaves none.
    unsafe fn create_if_cached(&self, infos: &[T]) -> Cached {
        let mut infos = infos.to_vec();
        let mut copies = InfoCopies::default();
        // SAFETY: the create infos are valid and outlive the call, and the array has room for their pipelines.
        unsafe {
            for info in &mut infos {
                let (flags, chain) = (self.flags_and_chain)(info);
                if !add_flags(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED, &mut copies, flags, chain) {
                    return Cached::None;
                }
            }
            self.pipelines.write_bytes(0, infos.len());
            if (self.create)(&infos) == vk::Result::SUCCESS {
                return Cached::All;
            }
            let mut cached = Cached::None;
            for &pipeline in slice(self.pipelines, infos.len() as u32) {
                if !pipeline.is_null() {
                    (self.device.next.destroy_pipeline)(self.device.handle, pipeline, self.allocator);
                    cached = Cached::Some;
                }
            }
            cached
        }
    }

    /// Creates the pipelines from the program's `original` infos, or from the same `with_statistics`. Returns the driver's
    /// result, and whether the pipelines have statistics.
    ///
    /// # Safety
    /// Both lists of infos are valid, and the device has `pipelineCreationCacheControl`.
    pub unsafe fn run(&self, original: &[T], with_statistics: &[T]) -> (vk::Result, bool) {
        // SAFETY: by the contract above.
        unsafe {
            if let Cached::All = self.create_if_cached(with_statistics) {
                return (vk::Result::SUCCESS, true);
            }
            match self.create_if_cached(original) {
                Cached::All => (vk::Result::SUCCESS, false),
                Cached::Some => ((self.create)(original), false),
                Cached::None => ((self.create)(with_statistics), true),
            }
        }
    }
}

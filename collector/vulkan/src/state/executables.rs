//! Asks the driver what it compiled a pipeline to, through `VK_KHR_pipeline_executable_properties`.

use std::ffi::c_void;

use ergscope_model::driver::DriverStatistic;
use ergscope_protocol::record::Executable;
use vulkanalia_sys::{self as vk, PipelineCreateFlags as Flags, StructureType as Type};

use super::device::Device;
use super::programs::stages_in;
use crate::api::chain::InfoCopies;
use crate::api::ffi::{chain, enumerate};

/// Adds the device's capture flags to a create info's. Returns whether [`read_executables`] may then query the pipeline,
/// unless that is a library. A pipeline that is made from binaries is not compiled, so it has nothing to report.
///
/// # Safety
/// `next` is a valid chain, which must then not outlive `copies`.
pub unsafe fn add_capture_flags(
    device: &Device,
    copies: &mut InfoCopies,
    flags: &mut Flags,
    next: &mut *const c_void,
) -> bool {
    // SAFETY: by the contract above.
    let is_from_binaries =
        unsafe { chain(*next) }.any(|(s_type, _)| s_type == Type::PIPELINE_BINARY_INFO_KHR);
    // SAFETY: by the contract above.
    !device.capture_flags.is_empty()
        && !is_from_binaries
        && unsafe { add_flags(device.capture_flags, copies, flags, next) }
}

/// Adds to a create info's flags, which its chain may hold instead. Returns whether that succeeded.
///
/// # Safety
/// As for [`add_capture_flags`].
pub unsafe fn add_flags(
    added: Flags,
    copies: &mut InfoCopies,
    flags: &mut Flags,
    next: &mut *const c_void,
) -> bool {
    *flags |= added;
    let add = |info: &mut vk::PipelineCreateFlags2CreateInfo| {
        info.flags |= vk::PipelineCreateFlags2::from_bits_truncate(added.bits().into());
    };
    // SAFETY: by the contract above.
    unsafe { copies.edit(next, Type::PIPELINE_CREATE_FLAGS_2_CREATE_INFO, add) }.is_ok()
}

/// # Safety
/// `pipeline` is live, and [`add_capture_flags`] returned true for it.
pub unsafe fn read_executables(device: &Device, pipeline: vk::Pipeline) -> Vec<Executable> {
    let Some((list, statistics)) = device.next.get_executables.zip(device.next.get_executable_statistics)
    else {
        return Vec::new();
    };
    let info = vk::PipelineInfoKHR { pipeline, ..Default::default() };
    // SAFETY: by the contract above.
    let listed = enumerate(|count, items| unsafe { _ = list(device.handle, &info, count, items) });
    let executable = |(executable_index, properties): (u32, vk::PipelineExecutablePropertiesKHR)| {
        let info = vk::PipelineExecutableInfoKHR { pipeline, executable_index, ..Default::default() };
        // SAFETY: by the contract above, and the driver listed this executable.
        let statistics =
            enumerate(|count, items| unsafe { _ = statistics(device.handle, &info, count, items) });
        // SAFETY: as above.
        let texts = unsafe { texts(device, &info) };
        Executable {
            name: properties.name.to_string(),
            stages: stages_in(properties.stages).collect(),
            warp_size: properties.subgroup_size,
            register_file: device.adapter.register_file,
            statistics: statistics.iter().filter_map(driver_statistic).collect(),
            texts,
        }
    };
    (0..).zip(listed).map(executable).collect()
}

fn driver_statistic(statistic: &vk::PipelineExecutableStatisticKHR) -> Option<DriverStatistic> {
    use vk::PipelineExecutableStatisticFormatKHR as Format;
    // SAFETY: the format names the member that the driver wrote.
    let value = unsafe {
        match statistic.format {
            Format::BOOL32 => (statistic.value.b32 != vk::FALSE).to_string(),
            Format::INT64 => statistic.value.i64.to_string(),
            Format::UINT64 => statistic.value.u64.to_string(),
            Format::FLOAT64 => statistic.value.f64.to_string(),
            _ => return None,
        }
    };
    Some(DriverStatistic {
        name: statistic.name.to_string(),
        description: statistic.description.to_string(),
        value,
    })
}

/// Returns the name and the text of each form in which the driver shows an executable's code.
///
/// # Safety
/// `info` names an executable of a live pipeline that has the device's capture flags.
unsafe fn texts(device: &Device, info: &vk::PipelineExecutableInfoKHR) -> Vec<(String, String)> {
    let kept = device.capture_flags.contains(Flags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR);
    let Some(get) = device.next.get_executable_texts.filter(|_| kept) else { return Vec::new() };
    // SAFETY: by the contract above. Without data pointers, this gives the sizes.
    let mut forms = enumerate(|count, items| unsafe { _ = get(device.handle, info, count, items) });
    let mut buffers: Vec<_> = forms.iter().map(|form| vec![0u8; form.data_size]).collect();
    for (form, buffer) in forms.iter_mut().zip(buffers.iter_mut()).filter(|(form, _)| form.data_size > 0) {
        form.data = buffer.as_mut_ptr().cast();
    }
    // SAFETY: each buffer is as long as its form says.
    _ = unsafe { get(device.handle, info, &mut (forms.len() as u32), forms.as_mut_ptr()) };
    let texts =
        forms.iter().zip(buffers).filter(|(form, _)| form.is_text != vk::FALSE).map(|(form, bytes)| {
            (form.name.to_string(), String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned())
        });
    texts.filter(|(_, text)| !text.is_empty()).collect()
}

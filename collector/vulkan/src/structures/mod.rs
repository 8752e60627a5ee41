//! `--structures`: what each build of an acceleration structure was given.

mod input;
mod staging;

use std::sync::LazyLock;

use ergscope_model::rays::BuildMode;
use ergscope_protocol::rays::{BuildInput, BuildSource, Extent, StructureBuild};
use ergscope_protocol::record::ObjectId;
use input::Input;
use staging::Staging;
use vulkanalia_sys::{self as vk, AccessFlags as Access, PipelineStageFlags as Stage};

use crate::Map;
use crate::device::Device;
use crate::ffi::slice;
use crate::plan::Run;
use crate::recording::Recording;

pub static ARE_WANTED: LazyLock<bool> = LazyLock::new(|| ergscope_probe::config().structures);

#[derive(Default)]
pub struct Structures {
    pub by_handle: Map<vk::AccelerationStructureKHR, ObjectId>,
    /// An entry outlives its structure, because instances are read after they have been used.
    pub by_address: Map<u64, ObjectId>,
    pool: staging::Pool,
}

/// Those of one command buffer: the position of the erg, what is known, and the input that will tell the rest.
#[derive(Default)]
pub struct Builds {
    noted: Vec<(u32, StructureBuild, Option<Vec<Input>>)>,
    staging: Staging,
}

fn flag_words(flags: vk::BuildAccelerationStructureFlagsKHR) -> String {
    let words = ["allow_update", "allow_compaction", "prefer_fast_trace", "prefer_fast_build", "low_memory"];
    let word =
        |bit: usize| words.get(bit).map_or_else(|| format!("{:#x}", 1u32 << bit), |&word| word.to_owned());
    (0..32).filter(|bit| flags.bits() >> bit & 1 == 1).map(word).collect::<Vec<_>>().join(" ")
}

/// # Safety
/// The program's command follows, with these arguments.
pub unsafe fn note_builds(
    recording: &mut Recording,
    infos: &[vk::AccelerationStructureBuildGeometryInfoKHR],
    ranges: &[*const vk::AccelerationStructureBuildRangeInfoKHR],
) {
    let Recording { tracker, writer, builds, .. } = recording;
    if !*ARE_WANTED || tracker.is_passive() {
        return;
    }
    // The copies' time must not be the build's.
    tracker.gap(writer);
    let device = &*writer.device;
    let buffer = writer.buffer;
    let Builds { noted, staging } = &mut **builds.get_or_insert_default();
    // SAFETY: by the contract above. A build stands outside any render pass.
    unsafe {
        device.drain(buffer);
        for (info, &ranges) in infos.iter().zip(ranges) {
            let Some(structure) =
                device.objects.structures.by_handle.get(&info.dst_acceleration_structure).map(|id| *id)
            else {
                continue;
            };
            let ranges = slice(ranges, info.geometry_count);
            let geometry = |at| {
                if info.geometries.is_null() {
                    &**info.pointer_geometries.add(at)
                } else {
                    &*info.geometries.add(at)
                }
            };
            let filled = ranges.iter().enumerate().filter(|(_, range)| range.primitive_count > 0);
            let inputs = filled.map(|(at, range)| {
                Input::stage(geometry(at), range, |from, bytes| staging.copy(device, buffer, from, bytes))
            });
            let inputs = inputs.collect::<Result<Vec<_>, _>>();
            let source = BuildSource::Input {
                is_top: info.type_ == vk::AccelerationStructureTypeKHR::TOP_LEVEL,
                flags: flag_words(info.flags),
                geometries: info.geometry_count,
                primitives: ranges.iter().map(|range| u64::from(range.primitive_count)).sum(),
                content: Err(inputs.as_ref().err().unwrap_or(&"their submit was not timed").to_string()),
            };
            let mode = if info.mode == vk::BuildAccelerationStructureModeKHR::UPDATE {
                BuildMode::Update
            } else {
                BuildMode::Build
            };
            noted.push((writer.ergs, StructureBuild { structure, mode, source }, inputs.ok()));
        }
        device.barrier(
            buffer,
            (Stage::TRANSFER, Access::TRANSFER_WRITE),
            (Stage::HOST | Stage::ALL_COMMANDS, Access::HOST_READ),
        );
    }
}

pub fn note_copy(recording: &mut Recording, info: &vk::CopyAccelerationStructureInfoKHR) -> Option<()> {
    let known = &recording.writer.device.objects.structures.by_handle;
    let [from, structure] = [info.src, info.dst].map(|handle| known.get(&handle).map(|id| *id));
    let mode = if info.mode == vk::CopyAccelerationStructureModeKHR::COMPACT {
        BuildMode::Compact
    } else {
        BuildMode::Clone
    };
    let built = StructureBuild {
        structure: structure.filter(|_| !recording.tracker.is_passive())?,
        mode,
        source: BuildSource::Copy(from?),
    };
    recording.builds.get_or_insert_default().noted.push((recording.writer.ergs, built, None));
    Some(())
}

fn measure(device: &Device, is_top: bool, inputs: &[Input<Vec<u8>>]) -> Result<(BuildInput, u64), String> {
    if is_top {
        let at_address = |address| device.objects.structures.by_address.get(&address).map(|id| *id);
        let instances = inputs.iter().flat_map(|input| input.instances(at_address)).collect();
        return Ok((BuildInput::Instances(instances), ergscope_protocol::hash(inputs)));
    }
    let points = inputs.iter().map(Input::points).collect::<Option<Vec<_>>>();
    let points = points.ok_or("an index of theirs lies beyond maxVertex or its buffer")?.concat();
    // What lies between the vertices, or beside those in use, may change without any effect.
    let bits: Vec<_> = points.as_flattened().iter().map(|it| it.to_bits()).collect();
    Ok((BuildInput::Geometry(Extent::of(&points)), ergscope_protocol::hash(bits)))
}

/// # Safety
/// With `has_run`, the device is live and has finished the run.
pub unsafe fn built(device: &Device, run: &Run, has_run: bool) -> Vec<(u32, StructureBuild)> {
    let mut all = Vec::new();
    run.visit_placed(&mut |recorded, first| {
        for (position, built, inputs) in recorded.builds.iter().flat_map(|builds| &builds.noted) {
            let mut built = built.clone();
            if let (BuildSource::Input { is_top, content, .. }, Some(inputs), true) =
                (&mut built.source, inputs, has_run)
            {
                // SAFETY: by the contract above.
                *content = measure(
                    device,
                    *is_top,
                    &Vec::from_iter(inputs.iter().map(|input| unsafe { input.read() })),
                );
            }
            all.push((first + position, built));
        }
    });
    all.sort_by_key(|(position, _)| *position);
    all
}

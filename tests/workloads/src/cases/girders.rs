//! A ray-traced scene whose overlap is known: 64 cubes, and girders along the diagonal through them.
//!
//! Each cube has sides of 0.5, and they stand 1 apart. A whole girder's box holds them all. The box of each of its
//! seven pieces is that of a cube or of a gap.

use anyhow::Result;
use vulkanalia::vk::{BuildAccelerationStructureFlagsKHR as Flags, ImageLayout as Layout};

use super::Options;
use crate::gpu::{Binding, Gpu, Image, StructureInstance};
use crate::runner::Program;

const PIECES: u32 = 7;

/// Returns only the two faces of a cube that the rays do not cross head on, so that the rays go through the whole scene.
fn cube() -> Vec<[f32; 3]> {
    let face = |x| [[x, 0.0, 0.0], [x, 0.5, 0.0], [x, 0.0, 0.5], [x, 0.5, 0.5], [x, 0.0, 0.5], [x, 0.5, 0.0]];
    [face(0.0), face(0.5)].concat()
}

fn girder(pieces: u32) -> Vec<[f32; 3]> {
    let piece = |start: f32| [[start; 3], [start + 0.5; 3], [start + 0.3, start + 0.2, start + 0.25]];
    (0..pieces).flat_map(|at| piece(at as f32 / 2.0)).collect()
}

pub fn program(gpu: &Gpu, output: Image, options: Options) -> Result<Program> {
    let flags = if options.careless { Flags::PREFER_FAST_BUILD } else { Flags::PREFER_FAST_TRACE };
    let cube = gpu.triangle_structure("Cube", &cube(), Flags::PREFER_FAST_TRACE | Flags::ALLOW_COMPACTION)?;
    let (name, pieces, places) = if options.split { ("Piece", 1, PIECES) } else { ("Girder", PIECES, 1) };
    let girder = gpu.triangle_structure(name, &girder(pieces), flags)?;
    let cubes = (0..64u8).map(|at| StructureInstance {
        of: cube,
        offset: [at % 4, at / 4 % 4, at / 16].map(f32::from),
        mask: 0xff,
    });
    let girders = (0..places * options.girders).map(|at| StructureInstance {
        of: girder,
        offset: [(at % places) as f32 / 2.0; 3],
        mask: 1,
    });
    let hidden = StructureInstance { of: cube, offset: [0.25; 3], mask: 0 };
    let placed_instances: Vec<_> = cubes.chain(girders).chain([hidden]).collect();
    let scene = gpu.instance_structure("Scene", &placed_instances, Flags::ALLOW_UPDATE)?;
    let set = gpu.descriptor_set(&[Binding::StorageImage(output), Binding::Scene(scene)])?;
    let camera = if options.careless { "laden.rgen" } else { "lean.rgen" };
    let rays = gpu.ray_pipeline(
        "Rays",
        [camera, "background.rmiss", "surface.rchit", "hole.rahit", "brighten.rcall"],
        set,
        false,
    )?;
    let is_built = std::cell::Cell::new(false);
    Ok(Program::single(output, move |commands| {
        let is_first = !is_built.replace(true);
        commands.barrier();
        if is_first {
            commands.build(&cube);
        }
        if is_first || options.careless {
            commands.build(&girder);
        }
        commands.barrier();
        if is_first {
            commands.build(&scene)
        } else {
            commands.update(&scene)
        }
        commands.discard(output, Layout::GENERAL);
        commands.bind_with(rays.pipeline, set);
        commands.trace(&rays, output.size, output.size);
        commands.transition(output, Layout::GENERAL, Layout::TRANSFER_SRC_OPTIMAL);
    }))
}

//! The program's own pipeline-statistics queries, inside which a layer may begin none.

use anyhow::Result;
use vulkanalia::vk::{self, ImageLayout as Layout, QueryPipelineStatisticFlags as Counted};

use super::{TILES, tile_pass};
use crate::gpu::{Attachment, Capability, Gpu, Image, Subpass};
use crate::quad::{Quad, draw_tiles};
use crate::runner::Program;

const COUNTED: Counted = Counted::INPUT_ASSEMBLY_VERTICES
    .union(Counted::INPUT_ASSEMBLY_PRIMITIVES)
    .union(Counted::VERTEX_SHADER_INVOCATIONS)
    .union(Counted::FRAGMENT_SHADER_INVOCATIONS);
/// The names of the counters, in the order of their bits, which is the order of the results.
const NAMES: [&str; 4] = ["vertices", "primitives", "vertex_invocations", "pixel_invocations"];

pub fn program(gpu: &Gpu, output: Image) -> Result<Program> {
    let (pass, tiles) = tile_pass(gpu, Attachment::cleared(output))?;
    let inside = gpu.statistics_queries(COUNTED, 1)?;
    // A subpass that executes secondaries takes no other command, so they get a pass and a query of their own.
    let loaded = Attachment::loaded(output, Layout::TRANSFER_SRC_OPTIMAL).output();
    let second_pass = gpu.pass("Second pass", &[loaded], &[Subpass::COLOR])?;
    let around =
        gpu.has(Capability::InheritedQueries).then(|| gpu.statistics_queries(COUNTED, 1)).transpose()?;

    let mut program = Program::new(output, move |frame| {
        let secondary = around.map(|_| {
            frame.counted_secondary(Some(second_pass.raw), COUNTED, |commands| {
                commands.cover(output);
                commands.bind(tiles);
                Quad { half_size_ndc: 0.25, ..Quad::full_screen(TILES) }.draw(commands);
            })
        });
        let secondary = secondary.transpose()?;
        frame.record(|commands| {
            commands.reset_queries(inside, 1);
            commands.pass(&pass, |commands| {
                commands.bind(tiles);
                draw_tiles(commands, 0..3, TILES);
                commands.count(inside, 0, |commands| draw_tiles(commands, 3..6, TILES));
                draw_tiles(commands, 6..TILES, TILES);
            });
            if let Some((around, secondary)) = around.zip(secondary) {
                commands.reset_queries(around, 1);
                commands.count(around, 0, |commands| {
                    let contents = vk::SubpassContents::SECONDARY_COMMAND_BUFFERS;
                    commands.pass_with(&second_pass, contents, |commands| commands.execute(&[secondary]));
                });
            }
        })
    });
    program.add_to_report = Box::new(move |gpu, report| {
        let first: [u64; 4] = gpu.query_results(inside)?;
        let second = around.map_or(Ok([0; 4]), |pool| gpu.query_results(pool))?;
        for (index, name) in NAMES.into_iter().enumerate() {
            report["own_statistics"][name] = (first[index] + second[index]).into();
        }
        Ok(())
    });
    Ok(program)
}

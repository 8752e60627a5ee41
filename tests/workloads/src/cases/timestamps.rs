//! The program's own timestamps, which a layer must leave as they are.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::Result;
use serde_json::json;
use vulkanalia::vk;

use super::{TILES, tile_pass};
use crate::gpu::{Attachment, Gpu, Image};
use crate::quad::draw_tiles;
use crate::runner::Program;

const STAMPS: usize = 4;

/// What the timestamps of the frames so far have shown.
#[derive(Clone, Copy)]
struct TimestampChecks {
    available: bool,
    ordered: bool,
    latest: u64,
}

impl TimestampChecks {
    fn and_next_frame(self, gpu: &Gpu, pool: vk::QueryPool) -> Result<Self> {
        Ok(match gpu.timestamps::<STAMPS>(pool)? {
            // A stamp that an earlier frame left behind is out of order too.
            Some(stamps) => Self {
                ordered: self.ordered && self.latest < stamps[0] && stamps.is_sorted(),
                latest: stamps[STAMPS - 1],
                ..self
            },
            None => Self { available: false, ..self },
        })
    }
}

pub fn program(gpu: &Gpu, output: Image) -> Result<Program> {
    let (pass, tiles) = tile_pass(gpu, Attachment::cleared(output))?;
    let pool = gpu.timestamp_queries(STAMPS as u32)?;
    let seen = Rc::new(Cell::new(TimestampChecks { available: true, ordered: true, latest: 0 }));
    let seen_at_end = Rc::clone(&seen);
    let mut program = Program::new(output, move |frame| {
        if frame.index > 0 {
            seen.set(seen.get().and_next_frame(frame.gpu, pool)?);
        }
        let on_host = frame.index % 2 == 1;
        if on_host {
            frame.gpu.reset_queries_on_host(pool, STAMPS as u32);
        }
        frame.record(|commands| {
            if !on_host {
                commands.reset_queries(pool, STAMPS as u32);
            }
            commands.timestamp(pool, 0);
            commands.pass(&pass, |commands| {
                commands.bind(tiles);
                draw_tiles(commands, 0..3, TILES);
                commands.timestamp(pool, 1);
                draw_tiles(commands, 3..6, TILES);
                commands.timestamp2(pool, 2);
                draw_tiles(commands, 6..TILES, TILES);
            });
            commands.timestamp2(pool, 3);
        })
    });
    program.add_to_report = Box::new(move |gpu, report| {
        let TimestampChecks { available, ordered, .. } = seen_at_end.get().and_next_frame(gpu, pool)?;
        report["own_timestamps"] = json!({ "available": available, "ordered": ordered });
        Ok(())
    });
    Ok(program)
}

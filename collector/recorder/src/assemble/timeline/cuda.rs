//! Describes CUDA's kernels, copies and memsets as ergs.

use std::borrow::Cow;

use ergscope_capture::CaptureBuilder;
use ergscope_capture::builder::{CallerHandle, NewErg, TrackHandle};
use ergscope_model::{ErgKind, ProgramId, Statistic, Statistics};
use ergscope_protocol::cuda::WorkKind;
use serde_json::json;

use crate::items::{CudaErg, Launch};

/// `start_end_ns` counts from the capture's start.
pub fn add_erg(
    builder: &mut CaptureBuilder,
    track: TrackHandle,
    launch: &Launch,
    erg: &CudaErg,
    start_end_ns: Option<(u64, u64)>,
    program: Option<ProgramId>,
    caller: Option<CallerHandle>,
) {
    let mut statistics = Statistics::default();
    let (kind, name, mut args): (_, Cow<str>, _) = match &erg.activity.kind {
        WorkKind::Kernel { kernel, grid, block, dynamic_shared_bytes, graph } => {
            let threads =
                grid.iter().chain(block).try_fold(1u64, |product, &side| product.checked_mul(side.into()));
            statistics.set(Statistic::ComputeInvocations, threads);
            let mut args = json!({
                "grid": grid,
                "block": block,
                "registers": kernel.registers,
                "static_shared_bytes": kernel.static_shared_bytes,
                "dynamic_shared_bytes": dynamic_shared_bytes,
                "local_bytes": kernel.local_bytes,
            });
            if let Some(graph) = graph {
                args["graph"] = json!(graph);
            }
            (ErgKind::Kernel, erg.kernel.as_ref().map_or("", |kernel| &kernel.name).into(), args)
        }
        WorkKind::Copy { direction, bytes, is_pageable } => {
            let mut args = json!({ "bytes": bytes });
            if let Some(is_pageable) = *is_pageable {
                args["host_memory"] = json!(if is_pageable { "pageable" } else { "pinned" });
            }
            (ErgKind::Copy, format!("Memcpy {direction}").into(), args)
        }
        WorkKind::Set { value, bytes } => {
            (ErgKind::Clear, "Memset".into(), json!({ "bytes": bytes, "value": value }))
        }
    };
    if let Some(call) = &launch.call {
        args["launched_by"] = json!(call.name);
    }

    let args = args.to_string();
    let erg = NewErg { kind, name: &name, start_end_ns, program, args: Some(&args), statistics, caller };
    builder.add_erg_in_ranges(track, erg, &launch.ranges);
}

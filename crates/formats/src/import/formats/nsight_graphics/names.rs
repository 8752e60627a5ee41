//! What NVIDIA's names of metrics say, and which of them are our counters.

use ergscope_model::CounterKind;

use crate::import::formats::nvidia_metrics::is_count;

/// What a name in the table means when it has no suffix.
const OF_PEAK: &str = ".avg.pct_of_peak_sustained_elapsed";

/// NVIDIA's metrics with Ergscope's names for them, the most useful first.
const KNOWN: &[(&str, &str)] = &[
    ("sm__throughput", "sm_throughput"),
    ("gr__cycles_active", "gpu_busy"),
    ("l1tex__throughput", "l1_throughput"),
    ("lts__throughput", "l2_throughput"),
    ("dramc__throughput", "dram_throughput"),
    ("dram__throughput", "dram_throughput"),
    ("tpc__warps_active_realtime", "occupancy"),
    ("sm__warps_active_realtime", "occupancy"),
    ("tpc__warps_active_shader_vtg_realtime", "occupancy_vertex"),
    ("tpc__warps_active_shader_ps_realtime", "occupancy_pixel"),
    ("tpc__warps_active_shader_cs_realtime", "occupancy_compute"),
    ("tpc__sm_rf_registers_allocated_shader_cs_realtime", "registers_allocated"),
    ("l1tex__t_sector_hit_rate.pct", "l1_hit_rate"),
    ("lts__average_t_sector_hit_rate_realtime.pct", "l2_hit_rate"),
    ("lts__t_sector_hit_rate.pct", "l2_hit_rate"),
    ("sm__average_thread_inst_executed_pred_on_per_inst_executed_realtime.ratio", "active_threads_per_warp"),
    ("smsp__thread_inst_executed_pred_on_per_inst_executed.ratio", "active_threads_per_warp"),
    ("tpc__warp_launch_cycles_stalled_shader_cs_reason_register_allocation", "launch_stall_registers"),
    ("tpc__warp_launch_cycles_stalled_shader_cs_reason_warp_allocation", "launch_stall_warp_slots"),
    ("tpc__warp_launch_cycles_stalled_shader_cs_reason_shmem_allocation", "launch_stall_shared_memory"),
    ("tpc__warp_launch_cycles_stalled_shader_cs_reason_cta_allocation", "launch_stall_block_slots"),
    ("tpc__warp_launch_cycles_stalled_shader_ps", "launch_stall_pixel"),
    ("tpc__warp_launch_cycles_stalled_shader_vtg", "launch_stall_vertex"),
];

pub fn is_metric(name: &str) -> bool {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.'));
    let has_unit = name.split_once("__").is_some_and(|(unit, rest)| !unit.is_empty() && rest.contains('.'));
    is_plain && (has_unit || name.starts_with("GPUTrace."))
}

/// A metric's position in [`KNOWN`]. It may have its unit and group before it, as in
/// `FE_A.TriageSCG.gr__cycles_active`.
fn position(metric: &str) -> Option<usize> {
    let metric = metric.to_ascii_lowercase();
    let (before, _) = metric.split_once("__")?;
    let bare = &metric[before.rfind('.').map_or(0, |dot| dot + 1)..];
    KNOWN.iter().position(|(name, _)| *name == bare.strip_suffix(OF_PEAK).unwrap_or(bare))
}

/// A key that sorts Ergscope's own counters first, and then the other shares of a peak.
pub fn rank(metric: &str) -> usize {
    position(metric).unwrap_or(KNOWN.len() + usize::from(!metric.ends_with(OF_PEAK)))
}

/// Returns Ergscope's name for a metric, its unit and its kind.
pub fn describe(metric: &str) -> (Option<&'static str>, &'static str, CounterKind) {
    let known = position(metric).map(|position| KNOWN[position].1);
    let suffix = metric.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    let unit = known.and_then(ergscope_model::counters::describe).map(|description| description.unit);
    let kind = if is_count(&suffix) { CounterKind::Total } else { CounterKind::Mean };
    (known, unit.unwrap_or(if suffix.starts_with("pct") { "%" } else { "" }), kind)
}

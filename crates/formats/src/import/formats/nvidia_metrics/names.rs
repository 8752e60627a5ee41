//! What the names, labels and units of metrics mean.

use ergscope_model::CounterKind;

pub const DURATION: &str = "gpu__time_duration.sum";
pub const REGISTERS: &str = "launch__registers_per_thread";
pub const OCCUPANCY: &str = "sm__warps_active.avg.pct_of_peak_sustained_active";
pub const ACTIVE_CYCLES: &str = "sm__cycles_active.avg";
pub const WARP_LATENCY: &str = "smsp__average_warp_latency_per_inst_issued.ratio";

/// The denominator of a ratio. Each choice is a product of metrics, and the first that a file has is taken.
pub type Weights = &'static [&'static [&'static str]];

const TIME: Weights = &[&[DURATION]];
const L1_SECTORS: Weights = &[&["l1tex__t_sectors.sum"], &["sm_b.triagecompute.l1tex__t_sectors.sum"]];
const L2_SECTORS: Weights = &[&["lts__t_sectors.sum"]];
const INSTRUCTIONS: Weights = &[&["smsp__inst_executed.sum"], &["sm__inst_executed.sum"]];

/// Ergscope's counters, each with the metrics that it can be read from, and its weights.
#[rustfmt::skip]
pub const KNOWN_COUNTERS: &[(&str, &[&str], Weights)] = &[
    ("sm_throughput", &["sm__throughput.avg.pct_of_peak_sustained_elapsed"], TIME),
    ("dram_throughput", &["gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed", "dram__throughput.avg.pct_of_peak_sustained_elapsed"], TIME),
    ("l1_throughput", &["l1tex__throughput.avg.pct_of_peak_sustained_elapsed"], TIME),
    ("l2_throughput", &["lts__throughput.avg.pct_of_peak_sustained_elapsed"], TIME),
    ("gpu_busy", &["gr__cycles_active.avg.pct_of_peak_sustained_elapsed"], TIME),
    ("sm_throughput_active", &["sm__throughput.avg.pct_of_peak_sustained_active"], &[&[ACTIVE_CYCLES]]),
    ("occupancy", &[OCCUPANCY], &[&[ACTIVE_CYCLES]]),
    ("occupancy", &["sm__warps_active.avg.pct_of_peak_sustained_elapsed"], TIME),
    ("active_threads_per_warp", &["smsp__thread_inst_executed_pred_on_per_inst_executed.ratio"], INSTRUCTIONS),
    ("l1_hit_rate", &["l1tex__t_sector_hit_rate.pct"], L1_SECTORS),
    ("l2_hit_rate", &["lts__t_sector_hit_rate.pct", "lts__average_t_sector_hit_rate_realtime.pct"], L2_SECTORS),
    ("sm_clock", &["gpc__cycles_elapsed.avg.per_second", "sm__cycles_elapsed.avg.per_second"], TIME),
    ("memory_clock", &["dram__cycles_elapsed.avg.per_second"], TIME),
];

/// The labels of Nsight Compute's sections, of all versions, for the metrics that are looked up by name.
#[rustfmt::skip]
const LABELS: &[(&[&str], &str)] = &[
    (&["duration"], DURATION),
    (&["registers per thread"], REGISTERS),
    (&["achieved occupancy"], OCCUPANCY),
    (&["sm active cycles"], ACTIVE_CYCLES),
    (&["warp cycles per issued instruction"], WARP_LATENCY),
    (&["compute (sm) throughput", "compute (sm) [%]", "sm [%]"], "sm__throughput.avg.pct_of_peak_sustained_elapsed"),
    (&["dram throughput", "sol dram", "sol fb"], "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed"),
    (&["l1/tex cache throughput", "sol l1/tex cache"], "l1tex__throughput.avg.pct_of_peak_sustained_active"),
    (&["l2 cache throughput", "sol l2 cache", "sol l2"], "lts__throughput.avg.pct_of_peak_sustained_elapsed"),
    (&["l1/tex hit rate", "l1 hit rate"], "l1tex__t_sector_hit_rate.pct"),
    (&["l2 hit rate"], "lts__t_sector_hit_rate.pct"),
    (&["sm frequency"], "gpc__cycles_elapsed.avg.per_second"),
    (&["dram frequency", "memory frequency"], "dram__cycles_elapsed.avg.per_second"),
    (&["avg. not predicated off threads per warp"], "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio"),
    (&["achieved active warps per sm"], "sm__warps_active.avg.per_cycle_active"),
    (&["executed instructions"], "smsp__inst_executed.sum"),
    (&["issued instructions"], "smsp__inst_issued.sum"),
    (&["static shared memory per block"], "launch__shared_mem_per_block_static"),
    (&["dynamic shared memory per block"], "launch__shared_mem_per_block_dynamic"),
    (&["threads"], "launch__thread_count"),
];

/// One spelling for each metric: NVIDIA's name in small letters, where that is known.
pub fn key(name: &str, unit: &str) -> String {
    let name = name.to_lowercase();
    if let Some((_, metric)) = LABELS.iter().find(|(labels, _)| labels.contains(&name.as_str())) {
        return (*metric).to_owned();
    }
    match name.strip_prefix("stall ").or((name == "selected").then_some("selected")) {
        Some(reason) if unit == "inst" => {
            format!("smsp__average_warps_issue_stalled_{}_per_issue_active.ratio", reason.replace(' ', "_"))
        }
        // RenderDoc names a ratio with its roll-up.
        _ => match name.rsplit_once(".avg.") {
            Some((base, end @ ("pct" | "ratio"))) => format!("{base}.{end}"),
            _ => name,
        },
    }
}

fn simple_unit(unit: &str) -> (String, f64) {
    let lower = unit.to_lowercase();
    let (base, factor) = match lower.as_str() {
        "ns" | "nsecond" | "nanoseconds" => ("ns", 1.0),
        "us" | "µs" | "μs" | "usecond" | "microseconds" => ("ns", 1e3),
        "ms" | "msecond" | "milliseconds" => ("ns", 1e6),
        "s" | "second" | "seconds" => ("ns", 1e9),
        "bytes" => ("byte", 1.0),
        "cycles" => ("cycle", 1.0),
        "hz" => ("Hz", 1.0),
        // The prefixes are decimal: 1,024 bytes are written as 1.024 Kbyte.
        _ => match lower.split_at_checked(1).and_then(|(prefix, base)| Some(("kmgtp".find(prefix)?, base))) {
            Some((power, "byte")) => ("byte", 1e3f64.powi(power as i32 + 1)),
            Some((power, "hz")) => ("Hz", 1e3f64.powi(power as i32 + 1)),
            _ => (unit, 1.0),
        },
    };
    (base.to_owned(), factor)
}

/// The unit without its scale, which can differ from launch to launch, and the factor that leads to it.
pub fn base_unit(unit: &str) -> (String, f64) {
    let Some((over, under)) = unit.split_once('/') else { return simple_unit(unit) };
    let (over, factor) = simple_unit(over);
    let (under, divisor) = simple_unit(under);
    match (over.as_str(), under.as_str()) {
        ("cycle", "ns") => ("Hz".to_owned(), 1e9 / divisor),
        (_, "ns") => (format!("{over}/s"), factor * (1e9 / divisor)),
        _ => (format!("{over}/{under}"), factor / divisor),
    }
}

/// Whether a metric is a count, by the last part of its name. A bare `avg` is a count too: that of the mean hardware
/// unit.
pub fn is_count(suffix: &str) -> bool {
    ["sum", "avg", "min", "max"].contains(&suffix)
}

/// A name that does not show a count is taken for a level, because a sum of levels would mean nothing.
pub fn kind(key: &str, unit: &str) -> CounterKind {
    const LEVELS: [&str; 8] = ["per", "size", "interval", "latency", "ratio", "rate", "pct", "launch"];
    const UNITS: [&str; 8] = ["ns", "byte", "cycle", "inst", "sector", "sectors", "request", "branches"];
    const THINGS: [&str; 7] =
        ["samples", "invocations", "vertices", "prims", "primitives", "pixels", "quads"];
    let is_total = match key.rsplit_once('.').filter(|_| key.contains("__")) {
        Some((_, end)) => is_count(end),
        None if key.split(|c: char| !c.is_alphanumeric()).any(|word| LEVELS.contains(&word)) => false,
        None if key.starts_with("smsp__pcsamp_") => true,
        None => UNITS.contains(&unit) || (unit.is_empty() && THINGS.iter().any(|thing| key.contains(thing))),
    };
    if is_total { CounterKind::Total } else { CounterKind::Mean }
}

/// A key that sorts the most useful metrics first. A full set has more metrics than a capture takes.
pub fn rank(key: &str) -> u8 {
    // These are constants, and other forms of a metric.
    let is_minor =
        [".peak_sustained", "profiler__", ".sum.pct_", "tempmetric"].iter().any(|part| key.contains(part));
    u8::from(is_minor) + 2 * u8::from(key.contains(".min") || key.contains(".max"))
}

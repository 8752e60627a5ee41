//! Makes shares of the active warp-cycles of each family of stall metrics.

use ergscope_model::stalls::REASONS;

use super::Metrics;
use super::names::{ACTIVE_CYCLES, DURATION, OCCUPANCY, WARP_LATENCY, Weights};

pub const SAMPLED: &str = "smsp__pcsamp_warps_issue_stalled_";
/// A metric that no file has. A warp is `selected` for one cycle of each instruction, so it follows from that share.
pub const CYCLES_PER_INSTRUCTION: &str = "warp-cycles per instruction";

/// The weights of a stall's share. Each is in proportion to the active warp-cycles, the last only roughly.
pub const WARP_CYCLES: Weights = &[
    &["smsp__warps_active.sum"],
    &["sm__warps_active.sum"],
    &["smsp__warps_active.avg"],
    &["sm__warps_active.avg"],
    &[OCCUPANCY, ACTIVE_CYCLES],
    &[WARP_LATENCY, "smsp__inst_issued.sum"],
    &["sm__warps_active.avg.pct_of_peak_sustained_elapsed", DURATION],
    &[CYCLES_PER_INSTRUCTION, "smsp__inst_executed.sum"],
    &[CYCLES_PER_INSTRUCTION, "sm__inst_executed.sum"],
    &[OCCUPANCY, DURATION],
];

/// What all reasons of a family add up to.
enum Total {
    Is(f64),
    Metric(&'static str, f64),
}

/// The families of stall metrics: what stands before and after the reason, and their total. The best family comes
/// first.
#[rustfmt::skip]
const FAMILIES: [(&str, &str, Total); 8] = [
    ("smsp__warp_issue_stalled_", "_per_warp_active.pct", Total::Is(100.0)),
    ("smsp__warp_issue_stalled_", "_per_warp_active.ratio", Total::Is(1.0)),
    ("smsp__average_warps_issue_stalled_", "_per_issue_active.ratio", Total::Metric(WARP_LATENCY, 1.0)),
    ("smsp__average_warps_issue_stalled_", "_per_issue_active.pct", Total::Metric(WARP_LATENCY, 100.0)),
    ("smsp__average_warp_latency_issue_stalled_", ".ratio", Total::Metric("smsp__average_warp_latency.ratio", 1.0)),
    ("smsp__warps_issue_stalled_", ".sum", Total::Metric("smsp__warps_active.sum", 1.0)),
    ("smsp__warps_issue_stalled_", ".avg", Total::Metric("smsp__warps_active.avg", 1.0)),
    (SAMPLED, "", Total::Metric("smsp__pcsamp_sample_count", 1.0)),
];

/// Ergscope's name for a stall reason. Returns `None` for a part of another reason, which would count twice.
pub fn reason(name: &str) -> Option<&str> {
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    Some(match name {
        "long_sb" => "long_scoreboard",
        "short_sb" => "short_scoreboard",
        "lg" => "lg_throttle",
        "tex" => "tex_throttle",
        "mio" => "mio_throttle",
        "math" | "math_pipe_throttle" => "math_pipe_throttle",
        "dispatch" => "dispatch_stall",
        "no_inst" | "no_instructions" => "no_instruction",
        "imc" => "imc_miss",
        "sleep" => "sleeping",
        _ if !is_word || name.is_empty() || name.contains("_pipe_") || name.ends_with("_not_issued") => {
            return None;
        }
        _ => name,
    })
}

pub struct Share<'a> {
    pub key: &'a str,
    pub reason: &'a str,
    /// The share, or `None` where no warp was active.
    pub percent: Option<f64>,
}

/// The shares of the family with the most reasons. There are none if its total is not known.
pub fn shares(metrics: &Metrics) -> Vec<Share<'_>> {
    let families = FAMILIES.iter().filter_map(|(before, after, total)| {
        let named = metrics.0.iter().filter_map(|(key, metric)| {
            Some((key.as_str(), reason(key.strip_prefix(before)?.strip_suffix(after)?)?, metric.value))
        });
        let parts: Vec<_> = named.collect();
        let sum: f64 = parts.iter().map(|(.., value)| value).sum();
        // Only some chips have these two.
        let mut needed = REASONS.iter().filter(|reason| !["gmma", "imc_miss"].contains(&reason.name));
        let has_all = needed.all(|wanted| parts.iter().any(|(_, reason, _)| *reason == wanted.name));
        let total = match total {
            Total::Is(_) if has_all && sum == 0.0 => 0.0,
            Total::Is(total) => *total,
            // The whole is counted in another replay than its parts, so their own sum is the better one.
            Total::Metric(key, factor) => match metrics.get(key).map(|total| total * factor) {
                Some(total) if !has_all || sum < 0.95 * total => total.max(sum),
                _ => has_all.then_some(sum)?,
            },
        };
        let share = |(key, reason, value): (_, _, f64)| Share {
            key,
            reason,
            percent: (total > 0.0).then(|| value * (100.0 / total)),
        };
        Some((has_all, parts.into_iter().map(share).collect::<Vec<_>>()))
    });
    let best = families.min_by_key(|(has_all, shares)| if *has_all { 0 } else { usize::MAX - shares.len() });
    best.map(|(_, shares)| shares).unwrap_or_default()
}

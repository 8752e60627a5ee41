//! Stall shares laid end to end, in one order and one set of colours everywhere.

use std::ops::Range;

use ergscope_api::stalls::Share;
use ergscope_model::stalls::{REASONS, UNEXPLAINED, title};
use ergscope_model::units::percent;

/// The colour of each of `REASONS`. Warm colours are memory, yellows are waits for other warps, and blues and greens
/// are arithmetic. Most are from Paul Tol's schemes for colour-blind readers.
const COLOURS: [&str; REASONS.len()] = [
    "#ee8866", "#ffaabb", "#cc6677", "#a03a6c", "#aa4499", "#eedd88", "#aaaa00", "#77aadd", "#44bb99",
    "#6f63c9", "#99ddff", "#228833", "#bbcc33", "#ddaa33", "#8c7a3c", "#b08968", "#c3a6e0", "#5f8791",
    "#777777",
];
const UNKNOWN_COLOUR: &str = "#aeb7c4";

/// A tooltip lists no share that would be rounded to 0.0%.
const MIN_TOOLTIP_PERCENT: f64 = 0.05;
const MAX_TOOLTIP_SHARES: usize = 6;

/// One share's part of a bar.
pub struct Segment<'a> {
    pub share: &'a Share,
    /// Where it lies on a bar that runs from 0 to 100.
    pub percent: Range<f64>,
}

/// A reason's place in every bar: the known reasons, then the unknown ones, then the unexplained rest.
fn rank(reason: &str) -> usize {
    let known_rank = REASONS.iter().position(|known| known.name == reason);
    known_rank.unwrap_or(REASONS.len() + usize::from(reason == UNEXPLAINED))
}

pub fn colour(reason: &str) -> &'static str {
    COLOURS.get(rank(reason)).unwrap_or(&UNKNOWN_COLOUR)
}

/// Shares that were sampled at different times may add up to over 100%, and are then drawn in proportion.
pub fn stack(shares: &[Share]) -> Vec<Segment<'_>> {
    let mut shares: Vec<_> = shares.iter().filter(|share| share.percent > 0.0).collect();
    shares.sort_by_key(|share| rank(&share.reason));
    let scale = 100.0 / shares.iter().map(|share| share.percent).sum::<f64>().max(100.0);
    let mut segments = Vec::with_capacity(shares.len());
    let mut start = 0.0;
    for share in shares {
        let end = start + share.percent * scale;
        segments.push(Segment { share, percent: start..end });
        start = end;
    }
    segments
}

/// The first few shares, as the lines of a tooltip.
pub fn share_lines(shares: &[Share]) -> impl Iterator<Item = String> {
    let listed = shares.iter().filter(|share| share.percent >= MIN_TOOLTIP_PERCENT).take(MAX_TOOLTIP_SHARES);
    listed.map(|share| format!("{} {}", title(&share.reason), percent(Some(share.percent))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_stack_in_a_fixed_order_and_never_past_the_end() {
        let share = |(reason, percent): (&str, f64)| Share { reason: reason.into(), percent };
        let shares =
            [(UNEXPLAINED, 50.0), ("barrier", 100.0), ("wait", 0.0), ("long_scoreboard", 50.0)].map(share);
        let stacked: Vec<_> = stack(&shares)
            .into_iter()
            .map(|segment| (segment.share.reason.as_str(), segment.percent))
            .collect();
        assert_eq!(
            stacked,
            [("long_scoreboard", 0.0..25.0), ("barrier", 25.0..75.0), (UNEXPLAINED, 75.0..100.0)]
        );
    }
}

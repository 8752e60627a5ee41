//! Stall shares laid end to end, in one order and one set of colours everywhere.

use std::ops::Range;

use ergscope_api::stalls::Share;
use ergscope_model::stalls::{REASONS, UNEXPLAINED};

/// In the order of `REASONS`. Warm colours are memory, yellows are waits for other warps, and blues and greens
/// are arithmetic. Most are from Paul Tol's schemes for colour-blind readers.
const COLOURS: [&str; REASONS.len()] = [
    "#ee8866", "#ffaabb", "#cc6677", "#a03a6c", "#aa4499", "#eedd88", "#aaaa00", "#77aadd", "#44bb99",
    "#6f63c9", "#99ddff", "#228833", "#bbcc33", "#ddaa33", "#8c7a3c", "#b08968", "#c3a6e0", "#5f8791",
    "#777777",
];
const UNKNOWN_COLOUR: &str = "#aeb7c4";

fn place(reason: &str) -> usize {
    REASONS
        .iter()
        .position(|known| known.name == reason)
        .unwrap_or(REASONS.len() + usize::from(reason == UNEXPLAINED))
}

pub fn colour(reason: &str) -> &'static str {
    COLOURS.get(place(reason)).unwrap_or(&UNKNOWN_COLOUR)
}

/// Each share with the part of 0 to 100 that it takes. Shares that were sampled in turns may add up to more,
/// and are then drawn in proportion.
pub fn stack(shares: &[Share]) -> Vec<(&Share, Range<f64>)> {
    let mut shares: Vec<_> = shares.iter().filter(|share| share.percent > 0.0).collect();
    shares.sort_by_key(|share| place(&share.reason));
    let scale = 100.0 / shares.iter().map(|share| share.percent).sum::<f64>().max(100.0);
    let mut at = 0.0;
    let place = |share| {
        let share: &Share = share;
        let start = at;
        at += share.percent * scale;
        (share, start..at)
    };
    shares.into_iter().map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_stack_in_a_fixed_order_and_never_past_the_end() {
        let share = |(reason, percent): (&str, f64)| Share { reason: reason.into(), percent };
        let shares =
            [(UNEXPLAINED, 50.0), ("barrier", 100.0), ("wait", 0.0), ("long_scoreboard", 50.0)].map(share);
        let stacked: Vec<_> =
            stack(&shares).into_iter().map(|(share, part)| (share.reason.as_str(), part)).collect();
        assert_eq!(
            stacked,
            [("long_scoreboard", 0.0..25.0), ("barrier", 25.0..75.0), (UNEXPLAINED, 75.0..100.0)]
        );
    }
}

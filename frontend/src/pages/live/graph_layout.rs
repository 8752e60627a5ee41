//! The shapes of the live graphs, and the passes that they show.

use std::fmt::Write;

use ergscope_api::live::{HISTORY_MS, Point};

use ergscope_api::compare::path_inside;

/// A graph shows as many passes as there are colours.
const MAX_PASSES: usize = ergscope_api::PALETTE_SIZE as usize;
/// The side of the square in which a graph is drawn. CSS stretches it to the graph's room.
pub const VIEW_BOX: f64 = 1000.0;
/// A line breaks between two points that are further apart than this and one frame.
const MAX_GAP_MS: u64 = 500;
/// The passes that are offered are those of this many latest points.
const RECENT_POINTS: usize = 20;

/// An SVG path whose right edge is now and whose upper edge is the value `top`. It breaks where nothing was
/// measured.
pub fn path(points: &[Point], now_ms: u64, top: f64, value: impl Fn(&Point) -> Option<f64>) -> String {
    let mut text = String::new();
    let mut last_ms = None;
    for (point, value) in points.iter().filter_map(|point| Some((point, value(point)?))) {
        let x = VIEW_BOX * (1.0 - now_ms.saturating_sub(point.at_ms) as f64 / HISTORY_MS as f64);
        let reach_ms = MAX_GAP_MS + point.longest_frame_ns.unwrap_or(0) / 1_000_000;
        let is_joined = last_ms.replace(point.at_ms).is_some_and(|last| point.at_ms <= last + reach_ms);
        let y = VIEW_BOX * (1.0 - value / top);
        // A step of no length makes a dot.
        let _ = if is_joined { write!(text, "L{x:.1} {y:.0}") } else { write!(text, "M{x:.1} {y:.0}h0") };
    }
    text
}

pub fn pass_ns(point: &Point, path: &str) -> Option<f64> {
    let (_, ns) = point.passes.iter().find(|(pass, _)| pass == path)?;
    ns.map(|ns| ns as f64)
}

/// The paths of the passes that ran lately, in the order in which they ran.
pub fn paths(points: &[Point]) -> Vec<String> {
    let mut all = Vec::new();
    for (path, _) in
        points[points.len().saturating_sub(RECENT_POINTS)..].iter().flat_map(|point| &point.passes)
    {
        if !all.contains(path) {
            all.push(path.clone());
        }
    }
    all
}

/// The costliest passes directly in `parent`. A pass that holds all the others is opened, and one that holds none
/// stands for itself.
pub fn shown(points: &[Point], parent: &str) -> Vec<String> {
    let all = paths(points);
    let inside = |path: &str, outer: &str| outer.is_empty() || path_inside(path, outer).is_some();
    let below: Vec<_> = all.iter().filter(|path| inside(path, parent)).collect();
    let mut children: Vec<_> = below
        .iter()
        .filter(|path| !below.iter().any(|other| !other.is_empty() && inside(path, other)))
        .copied()
        .collect();
    match children[..] {
        [] => return all.iter().filter(|path| *path == parent).cloned().collect(),
        [only] if below.len() > 1 && !only.is_empty() => return shown(points, only),
        _ => {}
    }
    children.sort_by_cached_key(|path| {
        std::cmp::Reverse(points.iter().filter_map(|point| pass_ns(point, path)).sum::<f64>() as u64)
    });
    children.truncate(MAX_PASSES);
    all.iter().filter(|path| children.contains(path)).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_breaks_where_the_program_paused() {
        let points = [0, 300, 15_000].map(|at_ms| Point { at_ms, ergs: 1, ..Point::default() });
        assert_eq!(
            path(&points, 30_000, 4.0, |point| Some(point.ergs as f64)),
            "M0.0 750h0L10.0 750M500.0 750h0"
        );
        assert_eq!(path(&points, 30_000, 4.0, |_| None), "");
    }

    #[test]
    fn one_level_of_passes_is_shown() {
        let passes = ["Frame", "Frame/Sun", "Frame/Sun/a/b", "Frame/Sunset"]
            .map(|path| (path.to_owned(), Some(1)))
            .into();
        let points = [Point { passes, ..Point::default() }];
        assert_eq!(shown(&points, ""), ["Frame/Sun", "Frame/Sunset"]);
        assert_eq!(shown(&points, "Frame/Sun"), ["Frame/Sun/a/b"]);
        assert_eq!(shown(&points, "Frame/Sunset"), ["Frame/Sunset"]);
    }
}

//! How much the boxes of a scene's instances lie in each other.
//!
//! The chance that a ray meets a box grows with its surface. So the surface that two boxes share, over the surface of
//! all, says how often a ray that enters one structure must search another at the same place.

use ergscope_api::rays::surface;
use ergscope_model::rays::Bounds;

/// Bounds the time of a question, at about a second.
const MOST_TESTS: u64 = 200_000_000;
const LISTED_PAIRS: usize = 20;

#[derive(Debug, PartialEq)]
pub struct Overlaps {
    pub percent: Option<f64>,
    /// The shared surface and the two positions, the largest first.
    pub worst: Vec<(f64, [u32; 2])>,
}

/// Boxes that only touch share nothing. A flat one has nothing but its face.
fn shared(a: &Bounds, b: &Bounds) -> Option<Bounds> {
    let mut both = [[0.0; 3]; 2];
    for axis in 0..3 {
        let least = a[0][axis].max(b[0][axis]);
        let most = a[1][axis].min(b[1][axis]);
        let is_flat = [a, b].iter().any(|it| it[0][axis] == it[1][axis]);
        if most < least || (most == least && !is_flat) {
            return None;
        }
        both[0][axis] = least;
        both[1][axis] = most;
    }
    Some(both)
}

/// It equals a test of every pair, and sweeps along the axis that needs the fewest tests.
pub fn overlaps(boxes: &[(u32, Bounds)]) -> Overlaps {
    let sweep = |axis: usize| {
        let mut sorted = boxes.to_vec();
        sorted.sort_by(|a, b| a.1[0][axis].total_cmp(&b.1[0][axis]));
        let end = |(at, it): (usize, &(u32, Bounds))| {
            sorted.partition_point(|other| other.1[0][axis] <= it.1[1][axis]).max(at + 1)
        };
        let ends: Vec<_> = sorted.iter().enumerate().map(end).collect();
        (ends.iter().enumerate().map(|(at, end)| (end - at - 1) as u64).sum::<u64>(), sorted, ends)
    };
    let Some((_, sorted, ends)) = (0..3).map(sweep).min_by_key(|it| it.0).filter(|it| it.0 <= MOST_TESTS)
    else {
        return Overlaps { percent: None, worst: Vec::new() };
    };
    let mut sum = 0.0;
    let mut worst = Vec::<(f64, [u32; 2])>::new();
    for (at, (first, a)) in sorted.iter().enumerate() {
        for (second, b) in &sorted[at + 1..ends[at]] {
            let Some(area) = shared(a, b).map(|it| surface(&it)).filter(|&area| area > 0.0) else { continue };
            let pair = (area, [*first.min(second), *first.max(second)]);
            let is_before = |it: &(f64, [u32; 2])| it.0 > area || (it.0 == area && it.1 < pair.1);
            sum += area;
            if !worst.get(LISTED_PAIRS - 1).is_some_and(is_before) {
                worst.insert(worst.partition_point(is_before), pair);
                worst.truncate(LISTED_PAIRS);
            }
        }
    }
    let all: f64 = boxes.iter().map(|it| surface(&it.1)).sum();
    Overlaps { percent: (all > 0.0).then(|| 100.0 * sum / all), worst }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn touching_is_no_overlap_but_a_flat_box_inside_another_is() {
        let cube = |x: f32| [[x, 0.0, 0.0], [x + 2.0, 2.0, 2.0]];
        let of = |boxes: &[Bounds]| overlaps(&Vec::from_iter((0..).zip(boxes.iter().copied())));
        assert_eq!(of(&[cube(0.0), cube(2.0)]), Overlaps { percent: Some(0.0), worst: vec![] });
        assert_eq!(
            of(&[cube(1.0), cube(9.0), cube(0.0), cube(9.0)]),
            Overlaps { percent: Some(100.0 * 40.0 / 96.0), worst: vec![(24.0, [1, 3]), (16.0, [0, 2])] }
        );
        assert_eq!(of(&[cube(0.0), [[0.0, 1.0, 0.0], [2.0, 1.0, 2.0]]]).percent, Some(25.0));
        assert_eq!(of(&[]).percent, None);
    }

    #[test]
    fn the_sweep_equals_a_test_of_every_pair() {
        let number = |seed: u32| (seed.wrapping_mul(2_654_435_761) >> 27) as f32;
        let make = |at: u32| {
            let least = [0, 1, 2].map(|axis| number(at * 97 + axis * 31));
            (at, [least, [0, 1, 2].map(|axis| least[axis] + number(at * 13 + axis as u32) / 4.0)])
        };
        let boxes: Vec<_> = (0..400).map(make).collect();
        let pairs = boxes
            .iter()
            .enumerate()
            .flat_map(|(at, a)| boxes[..at].iter().filter_map(|b| shared(&a.1, &b.1)));
        let sum = pairs.map(|it| surface(&it)).sum::<f64>();
        let all = boxes.iter().map(|it| surface(&it.1)).sum::<f64>();
        assert!(sum > 0.0 && (overlaps(&boxes).percent.unwrap() - 100.0 * sum / all).abs() < 1e-9);
    }
}

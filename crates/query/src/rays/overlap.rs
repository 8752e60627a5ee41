//! How much the boxes of a scene's instances lie in each other.
//!
//! The chance that a ray meets a box grows with its surface. So the surface that two boxes share, over the surface of
//! all, says how often a ray that enters one structure must search another at the same place.

use ergscope_api::rays::surface;
use ergscope_model::rays::Bounds;

/// With more pairs to test than this, which take about a second, the overlap is left unknown.
const MAX_TESTED_PAIRS: u64 = 200_000_000;
const LISTED_PAIRS: usize = 20;

#[derive(Clone, Copy)]
pub struct InstanceBox {
    pub instance: u32,
    pub bounds: Bounds,
}

#[derive(Debug, PartialEq)]
pub struct OverlappingPair {
    /// The surface of the box that both share.
    pub area: f64,
    /// The lower position comes first.
    pub instances: [u32; 2],
}

#[derive(Debug, PartialEq)]
pub struct Overlaps {
    pub percent: Option<f64>,
    /// The pairs that share the most, the largest first.
    pub worst: Vec<OverlappingPair>,
}

/// Boxes that only touch share nothing. A flat one has nothing but its face.
fn intersection([a_min, a_max]: &Bounds, [b_min, b_max]: &Bounds) -> Option<Bounds> {
    let mut min = [0.0; 3];
    let mut max = [0.0; 3];
    for axis in 0..3 {
        min[axis] = a_min[axis].max(b_min[axis]);
        max[axis] = a_max[axis].min(b_max[axis]);
        let is_flat = a_min[axis] == a_max[axis] || b_min[axis] == b_max[axis];
        if max[axis] < min[axis] || (max[axis] == min[axis] && !is_flat) {
            return None;
        }
    }
    Some([min, max])
}

/// The boxes in order of their starts along one axis. A box can meet only those that start before it ends.
struct Sweep {
    boxes: Vec<InstanceBox>,
    /// For each box, the position of the first later box that it cannot meet.
    ends: Vec<usize>,
}

impl Sweep {
    fn along(axis: usize, boxes: &[InstanceBox]) -> Self {
        let start = |instance: &InstanceBox| instance.bounds[0][axis];
        let end = |instance: &InstanceBox| instance.bounds[1][axis];
        let mut boxes = boxes.to_vec();
        boxes.sort_by(|a, b| start(a).total_cmp(&start(b)));
        let ends = boxes.iter().enumerate().map(|(position, instance)| {
            boxes.partition_point(|other| start(other) <= end(instance)).max(position + 1)
        });
        Self { ends: ends.collect(), boxes }
    }

    fn pairs_to_test(&self) -> u64 {
        self.ends.iter().enumerate().map(|(position, end)| (end - position - 1) as u64).sum()
    }
}

/// It equals a test of every pair, and sweeps along the axis that needs the fewest tests.
pub fn overlaps(boxes: &[InstanceBox]) -> Overlaps {
    let sweep = (0..3).map(|axis| Sweep::along(axis, boxes)).min_by_key(Sweep::pairs_to_test);
    let Some(sweep) = sweep.filter(|sweep| sweep.pairs_to_test() <= MAX_TESTED_PAIRS) else {
        return Overlaps { percent: None, worst: Vec::new() };
    };

    let mut shared_surface = 0.0;
    let mut worst = Vec::<OverlappingPair>::new();
    for (position, a) in sweep.boxes.iter().enumerate() {
        for b in &sweep.boxes[position + 1..sweep.ends[position]] {
            let area = intersection(&a.bounds, &b.bounds).as_ref().map(surface);
            let Some(area) = area.filter(|&area| area > 0.0) else { continue };
            shared_surface += area;
            let instances = [a.instance.min(b.instance), a.instance.max(b.instance)];
            let is_worse = |other: &OverlappingPair| {
                other.area > area || (other.area == area && other.instances < instances)
            };
            if !worst.get(LISTED_PAIRS - 1).is_some_and(is_worse) {
                worst.insert(worst.partition_point(is_worse), OverlappingPair { area, instances });
                worst.truncate(LISTED_PAIRS);
            }
        }
    }
    let whole_surface: f64 = boxes.iter().map(|instance| surface(&instance.bounds)).sum();
    Overlaps { percent: (whole_surface > 0.0).then(|| 100.0 * shared_surface / whole_surface), worst }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overlaps_of(boxes: &[Bounds]) -> Overlaps {
        overlaps(&Vec::from_iter(
            (0..).zip(boxes).map(|(instance, &bounds)| InstanceBox { instance, bounds }),
        ))
    }

    #[test]
    fn touching_is_no_overlap_but_a_flat_box_inside_another_is() {
        let cube = |x: f32| [[x, 0.0, 0.0], [x + 2.0, 2.0, 2.0]];
        let pair = |area, instances| OverlappingPair { area, instances };
        assert_eq!(overlaps_of(&[cube(0.0), cube(2.0)]), Overlaps { percent: Some(0.0), worst: vec![] });
        assert_eq!(
            overlaps_of(&[cube(1.0), cube(9.0), cube(0.0), cube(9.0)]),
            Overlaps {
                percent: Some(100.0 * 40.0 / 96.0),
                worst: vec![pair(24.0, [1, 3]), pair(16.0, [0, 2])]
            }
        );
        assert_eq!(overlaps_of(&[cube(0.0), [[0.0, 1.0, 0.0], [2.0, 1.0, 2.0]]]).percent, Some(25.0));
        assert_eq!(overlaps_of(&[]).percent, None);
    }

    #[test]
    fn the_sweep_equals_a_test_of_every_pair() {
        // A multiplicative hash, which gives numbers from 0 to 31.
        let scattered = |seed: u32| (seed.wrapping_mul(2_654_435_761) >> 27) as f32;
        let scattered_box = |seed: u32| {
            let min = [0, 1, 2].map(|axis| scattered(seed * 97 + axis * 31));
            [min, [0, 1, 2].map(|axis| min[axis] + scattered(seed * 13 + axis as u32) / 4.0)]
        };
        let boxes: Vec<_> = (0..400).map(scattered_box).collect();
        let mut shared_surface = 0.0;
        for (position, a) in boxes.iter().enumerate() {
            for b in &boxes[..position] {
                shared_surface += intersection(a, b).as_ref().map_or(0.0, surface);
            }
        }
        let expected = 100.0 * shared_surface / boxes.iter().map(surface).sum::<f64>();
        assert!(expected > 0.0 && (overlaps_of(&boxes).percent.unwrap() - expected).abs() < 1e-9);
    }
}

//! The instances of one build of a top-level structure, placed in the world.

use std::sync::Arc;

use ergscope_api::rays::{InstanceRow, MOST_SHOWN, Overlap, Scene, surface};
use ergscope_capture::schema;
use ergscope_model::rays::{Bounds, MOST_ROWS};

use super::History;
use super::overlap::overlaps;
use crate::{Analysis, Result};

type Vector = [f64; 3];

/// An instance whose box is far larger than one that is turned to fit it.
#[derive(Clone, Copy)]
pub struct Askew {
    pub instance: u32,
    /// The surface of its box over that of the fitting one, and its share of the surface of the scene's box.
    pub waste: f64,
    pub percent_of_scene: f64,
    /// Its longest edge over the next.
    pub slenderness: f64,
}

/// With all of its instances.
pub struct Placed {
    pub scene: Scene,
    pub bounds: Option<Bounds>,
    /// The largest first.
    pub askew: Vec<Askew>,
}

fn turned(matrix: &[f64; 12], vector: Vector) -> Vector {
    [0, 4, 8].map(|row| (0..3).map(|at| matrix[row + at] * vector[at]).sum())
}

fn moved(matrix: &[f64; 12], [least, most]: Bounds) -> Option<Bounds> {
    let end = |pick: fn(f64, f64) -> f64| {
        let term = |row: usize, at: usize| {
            pick(matrix[row + at] * f64::from(least[at]), matrix[row + at] * f64::from(most[at]))
        };
        [0, 4, 8].map(|row| (matrix[row + 3] + (0..3).map(|at| term(row, at)).sum::<f64>()) as f32)
    };
    Some([end(f64::min), end(f64::max)]).filter(|it| it.as_flattened().iter().all(|it| it.is_finite()))
}

fn length(vector: Vector) -> f64 {
    vector.iter().map(|it| it * it).sum::<f64>().sqrt()
}

/// The surface of the box that these edges span, and its slenderness.
fn fitted(edges: [Vector; 3]) -> (f64, f64) {
    let face = |(a, b): (usize, usize)| {
        length([(1, 2), (2, 0), (0, 1)].map(|(x, y)| edges[a][x] * edges[b][y] - edges[a][y] * edges[b][x]))
    };
    let mut lengths = edges.map(length);
    lengths.sort_by(f64::total_cmp);
    (2.0 * [(0, 1), (1, 2), (2, 0)].map(face).iter().sum::<f64>(), lengths[2] / lengths[1])
}

fn place(history: &History, top: &schema::Build, stored: Vec<schema::Instance>) -> Placed {
    let mut instances = Vec::new();
    let mut fits = Vec::new();
    let mut unbounded = 0;
    for (instance, it) in (0..).zip(stored) {
        let build = it.build.and_then(|row| history.builds.get(row as usize));
        let transform: [Option<f32>; 12] = serde_json::from_str(&it.transform).unwrap_or_default();
        let matrix = transform.map(|it| it.map_or(f64::NAN, f64::from));
        let bounds = build
            .and_then(super::bounds)
            .filter(|_| !transform.contains(&None))
            .and_then(|it| moved(&matrix, it));
        let edges = build.and_then(|it| serde_json::from_str::<[Vector; 3]>(it.edges.as_ref()?).ok());
        fits.push(edges.map(|edges| fitted(edges.map(|edge| turned(&matrix, edge)))));
        unbounded += u32::from(bounds.is_none());
        let structure = build.map(|it| it.structure);
        let name = structure.map(|id| history.name(id));
        instances.push(InstanceRow {
            instance,
            structure,
            name,
            custom_index: it.custom_index,
            mask: it.mask,
            transform,
            bounds,
        });
    }
    let boxes: Vec<_> =
        instances.iter().filter_map(|it| Some((it.instance, *it.visible_bounds()?))).collect();
    let join = |a: Bounds, b: Bounds| {
        [[0, 1, 2].map(|at| a[0][at].min(b[0][at])), [0, 1, 2].map(|at| a[1][at].max(b[1][at]))]
    };
    let found = overlaps(&boxes);
    let bounds = boxes.iter().map(|it| it.1).reduce(join);
    let overlap = |(area, pair): (f64, [u32; 2])| {
        let both = pair.map(|at| &instances[at as usize]);
        let least = both.iter().filter_map(|it| it.bounds.as_ref()).map(surface).fold(f64::MAX, f64::min);
        Overlap {
            instances: pair,
            names: both.map(|it| it.name.clone().unwrap_or_default()),
            area,
            percent: 100.0 * area / least,
        }
    };
    let askew = |(instance, own): &(u32, Bounds)| {
        let (area, slenderness) = fits[*instance as usize].filter(|it| it.0 > 0.0)?;
        let percent_of_scene = 100.0 * surface(own) / surface(bounds.as_ref()?);
        Some(Askew { instance: *instance, waste: surface(own) / area, percent_of_scene, slenderness })
    };
    let mut askew: Vec<_> = boxes.iter().filter_map(askew).filter(super::rules::is_off_axis).collect();
    askew.sort_by(|a, b| b.percent_of_scene.total_cmp(&a.percent_of_scene));
    let scene = Scene {
        structure: top.structure,
        name: history.name(top.structure),
        erg: top.erg,
        instance_count: instances.len() as u32,
        unbounded,
        overlap_percent: found.percent,
        worst: found.worst.into_iter().map(overlap).collect(),
        instances,
    };
    Placed { scene, bounds, askew }
}

impl Placed {
    /// With as many instances as a browser draws.
    pub fn shown(&self) -> Scene {
        let Scene { name, worst, instances, .. } = &self.scene;
        let rank = |it: &InstanceRow| match worst.iter().any(|pair| pair.instances.contains(&it.instance)) {
            true => f64::MAX,
            false => it.visible_bounds().map_or(0.0, surface),
        };
        let mut ranked: Vec<_> = instances.iter().map(|it| (rank(it), it)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.truncate(MOST_SHOWN);
        ranked.sort_by_key(|it| it.1.instance);
        let instances = ranked.into_iter().map(|it| it.1.clone()).collect();
        Scene { name: name.clone(), worst: worst.clone(), instances, ..self.scene }
    }
}

impl Analysis {
    /// `None` where the instances were not read.
    pub(super) fn placed(&self, history: &History, row: usize) -> Result<Option<Arc<Placed>>> {
        let top = &history.builds[row];
        let Some(first) = top.first_instance.map(u64::from) else { return Ok(None) };
        let kept = || self.rays.scene.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some((_, placed)) = kept().clone().filter(|it| it.0 == row) {
            return Ok(Some(placed));
        }
        let stored = self.capture.read(first..first + top.primitives.min(MOST_ROWS.into()))?;
        let placed = Arc::new(place(history, top, stored));
        *kept() = Some((row, Arc::clone(&placed)));
        Ok(Some(placed))
    }
}

//! The instances of one build of a top-level structure, placed in the world.

use std::sync::Arc;

use ergscope_api::rays::{InstanceRow, MAX_SHOWN_INSTANCES, Overlap, Scene, surface};
use ergscope_capture::schema;
use ergscope_model::rays::{Bounds, MAX_STRUCTURE_ROWS};

use super::BuildHistory;
use super::overlap::{InstanceBox, OverlappingPair, overlaps};
use crate::{Analysis, Result};

/// An instance lies off the axes if it reaches all three of these limits on its [`BoxFit`].
const OFF_AXIS_MIN_SLENDERNESS: f64 = 5.0;
const OFF_AXIS_MIN_WASTE: f64 = 4.0;
const OFF_AXIS_MIN_PERCENT_OF_SCENE: f64 = 10.0;

type Vector = [f64; 3];
/// Three rows of four, whose last column is the translation.
type Matrix = [f64; 12];
const MATRIX_ROW_STARTS: [usize; 3] = [0, 4, 8];

/// How well an instance's box along the world's axes fits it.
#[derive(Clone, Copy)]
pub struct BoxFit {
    pub instance: u32,
    /// The surface of the box over that of a box that is turned to fit.
    pub waste: f64,
    /// The surface of the box, in percent of that of the scene's box.
    pub percent_of_scene: f64,
    /// The longest edge of the fitting box over the next longest.
    pub slenderness: f64,
}

impl BoxFit {
    fn is_off_axis(&self) -> bool {
        self.slenderness >= OFF_AXIS_MIN_SLENDERNESS
            && self.waste >= OFF_AXIS_MIN_WASTE
            && self.percent_of_scene >= OFF_AXIS_MIN_PERCENT_OF_SCENE
    }
}

/// A box that is turned to fit a structure.
#[derive(Clone, Copy)]
struct OrientedBox {
    surface: f64,
    slenderness: f64,
}

impl OrientedBox {
    fn spanned_by([a, b, c]: [Vector; 3]) -> Self {
        let mut lengths = [a, b, c].map(length);
        lengths.sort_by(f64::total_cmp);
        Self {
            surface: 2.0 * (length(cross(a, b)) + length(cross(b, c)) + length(cross(c, a))),
            slenderness: lengths[2] / lengths[1],
        }
    }
}

/// A scene with all of its instances.
pub struct PlacedScene {
    pub scene: Scene,
    pub bounds: Option<Bounds>,
    /// The instances that lie off the axes, the largest first.
    pub off_axis: Vec<BoxFit>,
}

fn length(vector: Vector) -> f64 {
    vector.iter().map(|component| component * component).sum::<f64>().sqrt()
}

fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

fn transform_direction(matrix: &Matrix, vector: Vector) -> Vector {
    MATRIX_ROW_STARTS.map(|row| (0..3).map(|axis| matrix[row + axis] * vector[axis]).sum())
}

/// The box along the world's axes around a transformed box. `None` unless it is finite.
fn transform_bounds(matrix: &Matrix, [min, max]: Bounds) -> Option<Bounds> {
    let corner = |extreme: fn(f64, f64) -> f64| {
        MATRIX_ROW_STARTS.map(|row| {
            let term = |axis: usize| {
                let factor = matrix[row + axis];
                extreme(factor * f64::from(min[axis]), factor * f64::from(max[axis]))
            };
            (matrix[row + 3] + (0..3).map(term).sum::<f64>()) as f32
        })
    };
    let bounds = [corner(f64::min), corner(f64::max)];
    bounds.as_flattened().iter().all(|coordinate| coordinate.is_finite()).then_some(bounds)
}

fn union([a_min, a_max]: Bounds, [b_min, b_max]: Bounds) -> Bounds {
    [[0, 1, 2].map(|axis| a_min[axis].min(b_min[axis])), [0, 1, 2].map(|axis| a_max[axis].max(b_max[axis]))]
}

fn place_instance(
    history: &BuildHistory,
    position: u32,
    stored: schema::Instance,
) -> (InstanceRow, Option<OrientedBox>) {
    let build = stored.build.and_then(|row| history.builds.get(row as usize));
    let transform: [Option<f32>; 12] = serde_json::from_str(&stored.transform).unwrap_or_default();
    let matrix = transform.map(|number| number.map_or(f64::NAN, f64::from));
    let local_bounds = build.and_then(super::bounds).filter(|_| !transform.contains(&None));
    let edges = build.and_then(|build| serde_json::from_str::<[Vector; 3]>(build.edges.as_ref()?).ok());
    let structure = build.map(|build| build.structure);
    let row = InstanceRow {
        instance: position,
        structure,
        name: structure.map(|id| history.name(id)),
        custom_index: stored.custom_index,
        mask: stored.mask,
        transform,
        bounds: local_bounds.and_then(|bounds| transform_bounds(&matrix, bounds)),
    };
    (row, edges.map(|edges| OrientedBox::spanned_by(edges.map(|edge| transform_direction(&matrix, edge)))))
}

fn describe_overlap(instances: &[InstanceRow], pair: OverlappingPair) -> Overlap {
    let both = pair.instances.map(|position| &instances[position as usize]);
    let surfaces = both.iter().filter_map(|instance| instance.bounds.as_ref()).map(surface);
    Overlap {
        instances: pair.instances,
        names: both.map(|instance| instance.name.clone().unwrap_or_default()),
        area: pair.area,
        percent: 100.0 * pair.area / surfaces.fold(f64::MAX, f64::min),
    }
}

fn place_scene(history: &BuildHistory, top: &schema::Build, stored: Vec<schema::Instance>) -> PlacedScene {
    let placed = (0..).zip(stored).map(|(position, stored)| place_instance(history, position, stored));
    let (instances, oriented_boxes): (Vec<_>, Vec<_>) = placed.unzip();
    let visible_box =
        |row: &InstanceRow| Some(InstanceBox { instance: row.instance, bounds: *row.visible_bounds()? });
    let boxes: Vec<_> = instances.iter().filter_map(visible_box).collect();
    let scene_bounds = boxes.iter().map(|visible| visible.bounds).reduce(union);

    let fit = |&InstanceBox { instance, bounds }: &InstanceBox| {
        let oriented = oriented_boxes[instance as usize].filter(|oriented| oriented.surface > 0.0)?;
        Some(BoxFit {
            instance,
            waste: surface(&bounds) / oriented.surface,
            percent_of_scene: 100.0 * surface(&bounds) / surface(scene_bounds.as_ref()?),
            slenderness: oriented.slenderness,
        })
    };
    let mut off_axis: Vec<_> = boxes.iter().filter_map(fit).filter(BoxFit::is_off_axis).collect();
    off_axis.sort_by(|a, b| b.percent_of_scene.total_cmp(&a.percent_of_scene));

    let overlaps = overlaps(&boxes);
    let scene = Scene {
        structure: top.structure,
        name: history.name(top.structure),
        erg: top.erg,
        instance_count: instances.len() as u32,
        unbounded: instances.iter().filter(|instance| instance.bounds.is_none()).count() as u32,
        overlap_percent: overlaps.percent,
        worst: overlaps.worst.into_iter().map(|pair| describe_overlap(&instances, pair)).collect(),
        instances,
    };
    PlacedScene { scene, bounds: scene_bounds, off_axis }
}

impl PlacedScene {
    /// The scene with only as many instances as a browser draws: those of the worst overlaps, and the largest.
    pub fn for_viewer(&self) -> Scene {
        let Scene { name, worst, instances, .. } = &self.scene;
        let importance = |row: &InstanceRow| {
            let is_among_worst = worst.iter().any(|pair| pair.instances.contains(&row.instance));
            if is_among_worst { f64::MAX } else { row.visible_bounds().map_or(0.0, surface) }
        };
        let mut ranked: Vec<_> = instances.iter().map(|row| (importance(row), row)).collect();
        ranked.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        ranked.truncate(MAX_SHOWN_INSTANCES);
        ranked.sort_by_key(|(_, row)| row.instance);
        let instances = ranked.into_iter().map(|(_, row)| row.clone()).collect();
        Scene { name: name.clone(), worst: worst.clone(), instances, ..self.scene }
    }
}

impl Analysis {
    /// The scene of the build in this row. `None` where its instances were not read.
    pub(super) fn placed_scene(
        &self,
        history: &BuildHistory,
        row: usize,
    ) -> Result<Option<Arc<PlacedScene>>> {
        let top = &history.builds[row];
        let Some(first) = top.first_instance.map(u64::from) else { return Ok(None) };
        let cached = || self.rays.scene.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some((_, placed)) = cached().clone().filter(|(cached_row, _)| *cached_row == row) {
            return Ok(Some(placed));
        }
        let stored = self.capture.read(first..first + top.primitives.min(MAX_STRUCTURE_ROWS.into()))?;
        let placed = Arc::new(place_scene(history, top, stored));
        *cached() = Some((row, Arc::clone(&placed)));
        Ok(Some(placed))
    }
}

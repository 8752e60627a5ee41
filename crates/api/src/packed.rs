//! A tile as it travels: by column, with differences for what rises, so that it is short and compresses well.

use std::ops::Range;

use ergscope_model::{PathId, ShaderId, Stage};
use serde::{Deserialize, Serialize};

use crate::{Colour, Place, Tile, TileBox};

#[derive(Default, Serialize, Deserialize)]
pub struct PackedTile {
    names: Vec<String>,
    /// The number of boxes in each.
    lanes: Vec<u32>,
    ids: Vec<i64>,
    starts_ns: Vec<i64>,
    durations_ns: Vec<u64>,
    counts: Vec<u32>,
    /// The sum less the duration.
    others_ns: Vec<u64>,
    name_numbers: Vec<u32>,
    colours: Vec<Colour>,
    paths: Vec<Option<PathId>>,
    have_waits: Vec<bool>,
    /// The stage's position, and the number.
    shaders: Vec<Option<(u8, u32)>>,
    launched: Vec<Option<Range<u32>>>,
    places: Vec<Place>,
    selected: Vec<bool>,
}

impl From<Tile> for PackedTile {
    fn from(Tile { names, lanes }: Tile) -> Self {
        let mut packed =
            Self { names, lanes: lanes.iter().map(|it| it.len() as u32).collect(), ..Self::default() };
        let mut id = 0;
        let mut start_ns = 0;
        for it in lanes.into_iter().flatten() {
            packed.ids.push(i64::from(it.id) - std::mem::replace(&mut id, it.id.into()));
            packed.starts_ns.push(it.start_ns as i64 - std::mem::replace(&mut start_ns, it.start_ns as i64));
            packed.durations_ns.push(it.duration_ns);
            packed.counts.push(it.count);
            packed.others_ns.push(it.sum_ns - it.duration_ns);
            packed.name_numbers.push(it.name);
            packed.colours.push(it.colour);
            packed.paths.push(it.path);
            packed.have_waits.push(it.has_waits);
            packed.shaders.push(it.shader.map(|shader| (shader.stage as u8, shader.number)));
            packed.launched.push(it.launched);
            packed.places.push(it.place);
            packed.selected.push(it.selected);
        }
        packed
    }
}

impl From<PackedTile> for Tile {
    fn from(packed: PackedTile) -> Self {
        let mut id = 0;
        let mut start_ns = 0;
        let shader = |(stage, number)| Some(ShaderId { stage: *Stage::ALL.get(usize::from(stage))?, number });
        let mut boxes = (0..).map_while(|at| {
            (id, start_ns) = (id + packed.ids.get(at)?, start_ns + packed.starts_ns.get(at)?);
            let duration_ns = *packed.durations_ns.get(at)?;
            Some(TileBox {
                id: id as u32,
                start_ns: start_ns as u64,
                duration_ns,
                count: *packed.counts.get(at)?,
                sum_ns: duration_ns + packed.others_ns.get(at)?,
                name: *packed.name_numbers.get(at)?,
                colour: *packed.colours.get(at)?,
                path: *packed.paths.get(at)?,
                has_waits: *packed.have_waits.get(at)?,
                shader: packed.shaders.get(at)?.and_then(shader),
                launched: packed.launched.get(at)?.clone(),
                place: *packed.places.get(at)?,
                selected: *packed.selected.get(at)?,
            })
        });
        let lanes = packed.lanes.iter().map(|&len| boxes.by_ref().take(len as usize).collect()).collect();
        Self { lanes, names: packed.names }
    }
}

//! A tile as it travels: by column, with differences for what rises, so that it is short and compresses well.

use std::ops::Range;

use ergscope_model::{PathId, ShaderId, Stage};
use serde::{Deserialize, Serialize};

use super::{Tile, TileBox};
use crate::{Colour, Place};

#[derive(Default, Serialize, Deserialize)]
pub struct PackedTile {
    names: Vec<String>,
    /// The number of boxes in each lane.
    lanes: Vec<u32>,
    /// Each id and each start is the difference from that of the box before.
    ids: Vec<i64>,
    starts_ns: Vec<i64>,
    durations_ns: Vec<u64>,
    counts: Vec<u32>,
    /// The time of the other events that each box stands for.
    others_ns: Vec<u64>,
    name_numbers: Vec<u32>,
    colours: Vec<Colour>,
    paths: Vec<Option<PathId>>,
    have_waits: Vec<bool>,
    /// Each shader as its stage's position in `Stage::ALL`, and its number.
    shaders: Vec<Option<(u8, u32)>>,
    launched: Vec<Option<Range<u32>>>,
    places: Vec<Place>,
    selected: Vec<bool>,
}

impl From<Tile> for PackedTile {
    fn from(Tile { names, lanes }: Tile) -> Self {
        let mut packed =
            Self { names, lanes: lanes.iter().map(|lane| lane.len() as u32).collect(), ..Self::default() };
        let mut id = 0;
        let mut start_ns = 0;
        for tile_box in lanes.into_iter().flatten() {
            packed.ids.push(i64::from(tile_box.id) - id);
            packed.starts_ns.push(tile_box.start_ns as i64 - start_ns);
            id = tile_box.id.into();
            start_ns = tile_box.start_ns as i64;
            packed.durations_ns.push(tile_box.duration_ns);
            packed.counts.push(tile_box.count);
            packed.others_ns.push(tile_box.sum_ns - tile_box.duration_ns);
            packed.name_numbers.push(tile_box.name);
            packed.colours.push(tile_box.colour);
            packed.paths.push(tile_box.path);
            packed.have_waits.push(tile_box.has_waits);
            packed.shaders.push(tile_box.shader.map(|shader| (shader.stage as u8, shader.number)));
            packed.launched.push(tile_box.launched);
            packed.places.push(tile_box.place);
            packed.selected.push(tile_box.selected);
        }
        packed
    }
}

impl From<PackedTile> for Tile {
    fn from(packed: PackedTile) -> Self {
        let mut id = 0;
        let mut start_ns = 0;
        let shader = |(stage, number)| Some(ShaderId { stage: *Stage::ALL.get(usize::from(stage))?, number });
        let mut boxes = (0..).map_while(|position| {
            id += packed.ids.get(position)?;
            start_ns += packed.starts_ns.get(position)?;
            let duration_ns = *packed.durations_ns.get(position)?;
            Some(TileBox {
                id: id as u32,
                start_ns: start_ns as u64,
                duration_ns,
                count: *packed.counts.get(position)?,
                sum_ns: duration_ns + packed.others_ns.get(position)?,
                name: *packed.name_numbers.get(position)?,
                colour: *packed.colours.get(position)?,
                path: *packed.paths.get(position)?,
                has_waits: *packed.have_waits.get(position)?,
                shader: packed.shaders.get(position)?.and_then(shader),
                launched: packed.launched.get(position)?.clone(),
                place: *packed.places.get(position)?,
                selected: *packed.selected.get(position)?,
            })
        });
        let lanes = packed.lanes.iter().map(|&len| boxes.by_ref().take(len as usize).collect()).collect();
        Self { lanes, names: packed.names }
    }
}

//! Render targets, as the ergs of one frame changed them, and the history of a pixel.

use std::sync::LazyLock;

use ergscope_model::targets::{Cause, Outcome};
use ergscope_model::{ShaderId, word_enum};
use serde::{Deserialize, Serialize};

use crate::table::Output::{Csv, Terminal, Viewer};
use crate::table::ValueKind::*;
use crate::table::{Table, field, words_to_values};

word_enum! {
    #[derive(Default)]
    Show, "a way to show a target" {
        #[default]
        Colour = "rgb",
        Red = "r",
        Green = "g",
        Blue = "b",
        Alpha = "a",
        Changes = "changes",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TargetRow {
    pub id: u32,
    pub name: String,
    pub format: String,
    /// A letter for each channel, such as `RGBA` or `D`.
    pub channels: String,
    pub width: u32,
    pub height: u32,
    /// The samples of each pixel. With several, the snapshots hold their mean.
    pub samples: u32,
    /// Whether row 0 is the lowest, as in OpenGL.
    pub bottom_up: bool,
    /// How many ergs drew to the target.
    pub ergs: u32,
    pub first_erg: Option<u32>,
    pub last_erg: Option<u32>,
    /// The size of the target's changed tiles, before compression.
    pub bytes: u64,
}

pub static TARGETS: LazyLock<Table<TargetRow>> = LazyLock::new(|| {
    Table::new(vec![
        field!(TargetRow.id, "Id", Id, "Its number in the capture"),
        field!(TargetRow.name, "Name", Text, "The program's name for it"),
        field!(TargetRow.format, "Format", Text, "The format of its pixels"),
        field!(TargetRow.channels, "Channels", Text, "A letter for each channel").only_in(&[]),
        field!(TargetRow.width, "Width", Id, "Its width in pixels"),
        field!(TargetRow.height, "Height", Id, "Its height in pixels"),
        field!(TargetRow.samples, "Samples", Count, "The samples of each pixel"),
        field!(TargetRow.bottom_up, "Bottom up", Flag, "Whether row 0 is the lowest").only_in(&[Csv]),
        field!(TargetRow.ergs, "Ergs", Count, "How many ergs drew to it"),
        field!(TargetRow.first_erg, "First", Id, "The first erg that drew to it"),
        field!(TargetRow.last_erg, "Last", Id, "The last erg that drew to it"),
        field!(TargetRow.bytes, "Bytes of tiles", Count, "The size of its changed tiles, before compression"),
    ])
});

/// A number, or `NaN`, `inf` or `-inf` as text.
pub type Number = serde_json::Value;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PixelEvent {
    pub erg: u32,
    pub cause: Cause,
    /// The erg's command, or words for another cause.
    pub name: String,
    pub pass: Option<String>,
    pub shaders: Vec<ShaderId>,
    pub shader_names: Vec<String>,
    /// The pixel's channels. They are null before the first snapshot, and where they are undefined.
    pub before: Option<Vec<Number>>,
    pub after: Option<Vec<Number>>,
    pub changed: bool,
    /// What became of the fragment. It is null unless this pixel was tested in the running program.
    pub outcome: Option<Outcome>,
}

words_to_values!(Cause, Outcome);

/// The viewer puts the values and the outcome into the cell of `changed`.
pub static PIXEL_HISTORY: LazyLock<Table<PixelEvent>> = LazyLock::new(|| {
    Table::new(vec![
        field!(PixelEvent.erg, "Erg", Id, "The erg that touched the pixel, with its shaders"),
        field!(PixelEvent.cause, "Cause", Text, "Whether an erg, a clear or earlier work set it")
            .only_in(&[Csv]),
        field!(PixelEvent.name, "What", Text, "The erg's command, or words for another cause")
            .only_in(&[Terminal, Csv]),
        field!(PixelEvent.outcome, "Test", Text, "What the pixel test found").only_in(&[Terminal, Csv]),
        field!(PixelEvent.changed, "Change", Flag, "Whether the pixel's value changed")
            .only_in(&[Csv, Viewer]),
        field!(PixelEvent.before, "Before", Channels, "The pixel's value before the erg")
            .only_in(&[Terminal, Csv]),
        field!(PixelEvent.after, "After", Channels, "The pixel's value after the erg")
            .only_in(&[Terminal, Csv]),
        field!(PixelEvent.pass, "Pass", Text, "The path of the innermost pass that holds the erg")
            .only_in(&[Terminal, Csv]),
        field!(PixelEvent.shaders, "Shader ids", Text, "The ids of the erg's shaders").only_in(&[Csv]),
        field!(PixelEvent.shader_names, "Shaders", Text, "The names of the erg's shaders")
            .only_in(&[Terminal, Csv]),
    ])
});

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TargetQuery {
    /// The target to show. Without it, the first that the last selected erg drew to.
    pub target: Option<u32>,
    /// The erg after which to show the target. Without it, the last that is selected.
    pub after: Option<u32>,
    /// The pixel whose history is wanted.
    pub x: Option<u32>,
    pub y: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct LookQuery {
    #[serde(default)]
    pub show: Show,
    /// The values that are shown as black and as white.
    pub black: Option<f64>,
    pub white: Option<f64>,
    /// Whether the pixels that selected ergs changed stand out.
    #[serde(default)]
    pub highlight: bool,
}

/// One target at one time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Shown {
    pub target: u32,
    /// The erg of the last snapshot up to the erg that was asked for.
    pub erg: u32,
    pub cause: Cause,
    /// The ergs that drew to it, in order.
    pub ergs: Vec<u32>,
    /// The least and the greatest finite value of the channels that are shown, and what is shown as black and as white.
    pub extremes: Option<[f64; 2]>,
    pub range: [f64; 2],
    pub most_changes: u32,
    /// How many pixels the selected ergs changed, up to here.
    pub selected_pixels: u32,
    /// The pixel's history through the whole frame. It is null without a pixel, or for one outside the target.
    pub history: Option<Vec<PixelEvent>>,
    pub is_tested: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Targets {
    pub frame: Option<u32>,
    pub rows: Vec<TargetRow>,
    /// The target that was asked for. It is null if it has no snapshot up to that erg.
    pub shown: Option<Shown>,
    /// What the snapshots lack.
    pub caveats: Vec<String>,
}

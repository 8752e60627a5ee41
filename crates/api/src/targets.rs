//! Render targets, as the ergs of one frame changed them, and the history of a pixel.

use ergscope_model::targets::{Cause, Outcome};
use ergscope_model::{ShaderId, word_enum};
use serde::{Deserialize, Serialize};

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
    /// A letter for each, such as `RGBA` or `D`.
    pub channels: String,
    pub width: u32,
    pub height: u32,
    /// With several, the snapshots hold their mean.
    pub samples: u32,
    /// Whether row 0 is the lowest, as in OpenGL.
    pub bottom_up: bool,
    /// How many drew to it, and the first and the last.
    pub ergs: u32,
    pub first_erg: Option<u32>,
    pub last_erg: Option<u32>,
    /// Of its changed tiles, before compression.
    pub bytes: u64,
}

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
    /// Null for the first snapshot, and for a value that is undefined.
    pub before: Option<Vec<Number>>,
    pub after: Option<Vec<Number>>,
    pub changed: bool,
    /// Null unless this pixel was tested in the running program.
    pub outcome: Option<Outcome>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TargetQuery {
    /// Without it, the first of those that the last selected erg drew to.
    pub target: Option<u32>,
    /// An erg. Without it, the last that is selected.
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
    /// Of the last snapshot up to the erg that was asked for.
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
    /// Through the whole frame. Null without a pixel, or for one outside the target.
    pub history: Option<Vec<PixelEvent>>,
    pub is_tested: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Targets {
    pub frame: Option<u32>,
    pub rows: Vec<TargetRow>,
    /// Null if the target has no snapshot up to that erg.
    pub shown: Option<Shown>,
    /// What the snapshots lack.
    pub caveats: Vec<String>,
}

/// To seven digits, about those of a 32-bit float.
pub fn short_number(value: f64) -> String {
    let rounded = if value.fract() == 0.0 { value } else { format!("{value:.6e}").parse().unwrap_or(value) };
    if rounded != 0.0 && !(1e-4..1e10).contains(&rounded.abs()) {
        format!("{value:.6e}")
    } else {
        rounded.to_string()
    }
}

pub fn short(values: &[Number]) -> String {
    let one =
        |it: &Number| it.as_f64().map_or_else(|| it.as_str().unwrap_or_default().to_owned(), short_number);
    values.iter().map(one).collect::<Vec<_>>().join("  ")
}

//! Requests and replies between the viewer and the server. `docs/http.md` lists the routes.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use ergscope_model::{About, Notice, NoticeKind, ParseError, PathId, ShaderId, serde_as_text, word_enum};
use serde::{Deserialize, Serialize};

use crate::report::{ErgRow, PassRow};
use crate::{Scope, Term};

/// A tile is this many buckets of 2^level nanoseconds.
pub const TILE_BUCKETS: u64 = 512;
/// The coarsest tile spans 2^53 ns, which is also the longest capture.
pub const MAX_TILE_LEVEL: u8 = 44;
pub const PALETTE_SIZE: u32 = 8;

/// A place in the palette. `None` is the neutral colour, for what has no shader or pass.
pub type Colour = Option<u8>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Overview {
    pub id: String,
    pub name: String,
    pub about: About,
    pub frames: u32,
    pub ergs: u32,
    pub shaders: u32,
    pub end_ns: u64,
    pub median_frame_ns: Option<u64>,
    pub typical_frame: Option<u32>,
    /// The passes to unfold at first, so that the tree fills one screen.
    pub open: PathSet,
    pub lanes: Vec<Lane>,
    pub counters: Vec<crate::counters::CounterInfo>,
    pub has_instruction_stalls: bool,
    /// Whether it has ray launches or acceleration structures.
    pub has_rays: bool,
    /// The ergs from the first snapshot to the last, and their frame.
    pub snapshots: Option<(Range<u32>, Option<u32>)>,
    pub notices: Vec<Notice>,
}

impl Overview {
    fn notice(&self, kinds: &[NoticeKind]) -> Option<String> {
        let notice = self.notices.iter().find(|notice| kinds.iter().any(|kind| kind.word() == notice.code));
        notice.map(|notice| notice.message.clone())
    }

    pub fn why_no_counters(&self) -> String {
        let unasked = match self.about.imported_from {
            Some(_) => "The imported file has no hardware counters.",
            None => "This capture has no hardware counters. Record with --counters on an NVIDIA GPU.",
        };
        self.notice(&[NoticeKind::NoCounters]).unwrap_or_else(|| unasked.to_owned())
    }

    /// Why a selection has no stall shares.
    pub fn why_no_stalls(&self) -> String {
        if self.has_instruction_stalls
            || self.counters.iter().any(|it| it.name.starts_with(ergscope_model::counters::STALL_PREFIX))
        {
            return "No stall sample belongs to this selection alone. Select longer ergs or more frames. The viewer's strip marks the frames that have samples."
                .to_owned();
        }
        let unasked = "This capture has no warp stalls. Record with --stalls on an NVIDIA GPU.";
        let failures = [NoticeKind::NoStalls, NoticeKind::NoCounters, NoticeKind::SomeCounters];
        self.notice(&failures).unwrap_or_else(|| unasked.to_owned())
    }
}

/// One row of the timeline. Its events do not overlap.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Lane {
    pub kind: LaneKind,
    pub track: Option<u32>,
    pub track_name: String,
}

word_enum! {
    LaneKind, "a kind of lane" {
        Frames = "frames",
        Spans = "spans",
        Submits = "submits",
        Passes = "passes",
        Barriers = "barriers",
        Ergs = "ergs",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TileQuery {
    pub level: u8,
    pub index: u64,
    pub first_lane: u32,
    pub lanes: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "crate::packed::PackedTile", into = "crate::packed::PackedTile")]
pub struct Tile {
    pub names: Vec<String>,
    /// The boxes of each lane that was asked for, in time order.
    pub lanes: Vec<Vec<TileBox>>,
}

/// The longest event of a bucket, standing for all that start there.
#[derive(Debug, Clone, PartialEq)]
pub struct TileBox {
    /// The id of the erg, pass, span or frame.
    pub id: u32,
    pub start_ns: u64,
    pub duration_ns: u64,
    /// How many events the box stands for, and their summed duration.
    pub count: u32,
    pub sum_ns: u64,
    /// Into [`Tile::names`].
    pub name: u32,
    pub colour: Colour,
    /// The path of a pass.
    pub path: Option<PathId>,
    /// Whether the pass spans waits between its ergs, which are no GPU time.
    pub has_waits: bool,
    /// The shader that stands for an erg.
    pub shader: Option<ShaderId>,
    /// The ergs that a call launched.
    pub launched: Option<Range<u32>>,
    pub place: Place,
    pub selected: bool,
}

/// Where something lies, so that a click on it can move the scope there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Place {
    InScope,
    InFrame(u32),
    /// After the last frame.
    Unframed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct BarsQuery {
    pub from: u32,
    pub to: u32,
    pub bars: u32,
}

/// The tallest of a run of ergs or frames.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Bar {
    pub ids: Range<u32>,
    pub id: u32,
    pub name: String,
    pub duration_ns: Option<u64>,
    pub gpu_time_ns: Option<u64>,
    pub colour: Colour,
    pub shader: Option<ShaderId>,
    pub place: Place,
    /// Whether the erg `id` is selected, and whether any of `ids` is.
    pub selected: bool,
    pub any_selected: bool,
    /// Whether the frame `id` has samples of the first set of counters for most of its work.
    pub sampled: bool,
    /// Whether snapshots slowed the frame `id`.
    pub disturbed: bool,
    /// The calls that compiled shaders during the frames `ids`, counted once for each frame.
    pub compiles: u32,
    /// The program's own number for the frame `id`.
    pub program_frame: Option<u64>,
}

/// What a selection amounts to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Totals {
    pub ergs: u32,
    pub untimed_ergs: u32,
    pub gpu_time_ns: Option<u64>,
    /// Where the selected ergs lie, in time and by id.
    pub span_ns: Option<Range<u64>>,
    pub ids: Option<Range<u32>>,
    pub scope: ScopeTotals,
    /// The names of the included terms, then of the excluded ones.
    pub term_names: Vec<String>,
    /// The erg, if exactly one is selected.
    pub erg: Option<ErgDetails>,
    /// The pass within the scope, if it is the only term.
    pub pass: Option<PassRow>,
    /// Where all terms are passes: their time, with what is unattributed in them.
    pub passes_ns: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ScopeTotals {
    /// How many frames the scope is, where it is made of whole frames.
    pub frames: Option<u32>,
    pub ergs: u32,
    /// Ergs and unattributed time together.
    pub gpu_time_ns: Option<u64>,
    pub span_ns: Option<Range<u64>>,
    pub ids: Option<Range<u32>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ErgDetails {
    pub row: ErgRow,
    pub shader_names: Vec<String>,
}

/// A window into a table that may be too long to send.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Page<Row> {
    pub total: u32,
    pub offset: u32,
    pub rows: Vec<Row>,
    /// Whether some rows still lack values, so that asking again brings more.
    pub is_pending: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct PageQuery {
    pub offset: u32,
    pub limit: u32,
}

impl PageQuery {
    /// The limit, held to what one reply may carry.
    pub fn rows(&self) -> usize {
        self.limit.min(1000) as usize
    }
}

impl Default for PageQuery {
    fn default() -> Self {
        Self { offset: 0, limit: 200 }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct TreeQuery {
    /// The passes that are unfolded.
    pub open: PathSet,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TreeRow {
    pub node: TreeNode,
    pub depth: u32,
    pub name: String,
    /// An erg's shader, or how often a pass ran.
    pub note: String,
    pub colour: Colour,
    pub ergs: u32,
    pub selected_ergs: u32,
    pub gpu_time_ns: Option<u64>,
    /// Whether some of the work under this row has no time, so that the sum is a lower bound.
    pub partial: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum TreeNode {
    Pass {
        path: PathId,
        open: bool,
    },
    Erg {
        id: u32,
        shader: Option<ShaderId>,
    },
    /// What the other rows under `path` do not explain.
    Unattributed {
        path: PathId,
    },
}

/// How to bring a selection into sight in the tree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Reveal {
    pub open: PathSet,
    pub row: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PathSet(pub std::collections::BTreeSet<PathId>);

impl fmt::Display for PathSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|path| path.0.to_string()).collect::<Vec<_>>().join(","))
    }
}

impl FromStr for PathSet {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let paths = text.split(',').filter(|part| !part.is_empty()).map(|part| part.parse().map(PathId));
        paths.collect::<Result<_, _>>().map(Self).map_err(|_| ParseError::new(text, "a list of pass numbers"))
    }
}

serde_as_text!(PathSet);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SearchQuery {
    pub q: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SearchHit {
    pub kind: String,
    pub name: String,
    pub term: Option<Term>,
    /// The scope to move to, for a hit that lies in one place.
    pub scope: Option<Scope>,
}

/// The body of every reply that is not a success.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Failure {
    pub error: String,
}

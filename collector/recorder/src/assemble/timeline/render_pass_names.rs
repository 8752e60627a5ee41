//! Numbers the render passes that have no name, within their label and their frame.
//!
//! Until a program first presents, each submit is taken for a frame, and numbers its render passes from 1. A present
//! then shows that they were all one frame, or the submits turn out to come in rounds. So until then, each such pass is
//! also counted among all work so far, from which its name in any frame follows.

use std::collections::HashMap;
use std::sync::Arc;

use ergscope_capture::CaptureBuilder;
use ergscope_capture::builder::PassHandle;
use ergscope_model::FrameSource;

use ergscope_protocol::record::UNNAMED_PASS_PREFIX;

/// A program that has run this many passes without a present is taken never to present.
const MAX_PASSES_IN_FRAME_0: u32 = 200_000;

/// The names of the open markers around a pass, outermost first.
type Path = Arc<[Arc<str>]>;

/// The number of an unnamed render pass among all so far that have its path.
#[derive(Clone)]
pub struct Ordinal {
    path: Path,
    number: u32,
}

pub struct PassName {
    pub current: Arc<str>,
    /// It is set for a pass that may have to be numbered again.
    pub ordinal: Option<Ordinal>,
}

fn numbered(number: u32) -> String {
    format!("{UNNAMED_PASS_PREFIX}{number}")
}

impl PassName {
    /// A name from the program, which does not depend on frames.
    pub fn given(name: Arc<str>) -> Self {
        Self { current: name, ordinal: None }
    }
}

/// How many unnamed render passes each path has had.
#[derive(Default)]
struct Numbering(HashMap<Path, u32>);

impl Numbering {
    fn next(&mut self, path: &Path) -> u32 {
        let number = self.0.entry(Arc::clone(path)).or_default();
        *number += 1;
        *number
    }
}

/// The numbering across all work so far, and the passes that it has counted.
#[derive(Default)]
struct AsOneFrame {
    numbering: Numbering,
    passes: Vec<(PassHandle, Ordinal)>,
}

#[derive(Default)]
pub struct RenderPassNames {
    in_open_frame: Numbering,
    /// `None` once it is known where frame 0 ends.
    as_one_frame: Option<AsOneFrame>,
}

/// Whether no better kind of boundary can follow.
fn is_final(source: FrameSource) -> bool {
    matches!(source, FrameSource::Presents | FrameSource::Boundaries)
}

impl RenderPassNames {
    pub fn while_frame_0_is_unknown(builder: &mut CaptureBuilder) -> Self {
        builder.keep_passes_for_renaming();
        Self { in_open_frame: Numbering::default(), as_one_frame: Some(AsOneFrame::default()) }
    }

    /// Names the next unnamed render pass within `path`.
    pub fn next(&mut self, path: Path) -> PassName {
        let current = numbered(self.in_open_frame.next(&path)).into();
        let number = self.as_one_frame.as_mut().map(|frame| frame.numbering.next(&path));
        PassName { current, ordinal: number.map(|number| Ordinal { path, number }) }
    }

    /// Call this for every pass that is begun, with its [`PassName::ordinal`].
    pub fn note_pass(
        &mut self,
        builder: &mut CaptureBuilder,
        pass: Option<PassHandle>,
        ordinal: Option<&Ordinal>,
    ) {
        let (Some(frame), Some(pass)) = (&mut self.as_one_frame, pass) else { return };
        if pass.id() >= MAX_PASSES_IN_FRAME_0 {
            return self.settle(builder);
        }
        // The builder leaves out empty pieces, and gives their ids out again.
        while frame.passes.pop_if(|(earlier, _)| *earlier >= pass).is_some() {}
        frame.passes.extend(ordinal.map(|ordinal| (pass, ordinal.clone())));
    }

    pub fn end_frame(&mut self, builder: &mut CaptureBuilder, source: FrameSource) {
        self.in_open_frame.0.clear();
        if is_final(source) {
            self.settle(builder);
        }
    }

    /// Numbers the passes so far for other frames. `frame_ends` has the id of the first pass after each frame.
    pub fn renumber(&mut self, builder: &mut CaptureBuilder, frame_ends: impl Iterator<Item = u32>) {
        let Some(all) = &self.as_one_frame else { return };
        let mut frame_ends = frame_ends.peekable();
        // For each path, how many passes came before the frame.
        let mut before_frame = HashMap::<&Path, u32>::new();
        let mut in_frame = Numbering::default();
        for (pass, Ordinal { path, number }) in &all.passes {
            while frame_ends.next_if(|&end| end <= pass.id()).is_some() {
                before_frame.clear();
                in_frame.0.clear();
            }
            let number = number - *before_frame.entry(path).or_insert(number - 1);
            in_frame.0.insert(Arc::clone(path), number);
            builder.rename_pass(*pass, &numbered(number));
        }
        self.in_open_frame = if frame_ends.next().is_some() { Numbering::default() } else { in_frame };
    }

    /// Renames the passes so far as those of one frame, which a boundary of `next_source` will end.
    pub fn join_frames(&mut self, builder: &mut CaptureBuilder, next_source: FrameSource) {
        self.renumber(builder, std::iter::empty());
        if is_final(next_source) {
            self.settle(builder);
        }
    }

    fn settle(&mut self, builder: &mut CaptureBuilder) {
        self.as_one_frame = None;
        builder.settle_pass_names();
    }
}

//! Numbers the render passes that have no name, within their label and their frame.
//!
//! Until a program first presents, each submit is taken for a frame, and numbers its render passes from 1. The present
//! then shows that they were all one frame. So until then, each such pass also gets the name that it would have in it.

use std::collections::HashMap;
use std::sync::Arc;

use ergscope_capture::CaptureBuilder;
use ergscope_capture::builder::PassHandle;
use ergscope_model::FrameSource;

use ergscope_protocol::record::UNNAMED_PASS_PREFIX;

/// A program that has run this many passes without a present is taken never to present.
const MAX_PASSES_IN_FRAME_0: u32 = 200_000;

/// The names of the open markers around a pass, outermost first.
type Path = Vec<Arc<str>>;

pub struct PassName {
    pub current: Arc<str>,
    /// The name that the pass gets if all work so far turns out to be frame 0.
    pub in_frame_0: Option<Arc<str>>,
}

impl PassName {
    /// A name from the program, which does not depend on frames.
    pub fn given(name: Arc<str>) -> Self {
        Self { current: name, in_frame_0: None }
    }
}

/// How many unnamed render passes each path has had.
#[derive(Clone, Default)]
struct Numbering(HashMap<Path, u32>);

impl Numbering {
    fn next_name(&mut self, path: Path) -> Arc<str> {
        let number = self.0.entry(path).or_default();
        *number += 1;
        format!("{UNNAMED_PASS_PREFIX}{number}").into()
    }
}

/// The numbering across all work so far, and the names that it gives.
#[derive(Default)]
struct AsOneFrame {
    numbering: Numbering,
    names: Vec<(PassHandle, Arc<str>)>,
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
        let in_frame_0 = self.as_one_frame.as_mut().map(|frame| frame.numbering.next_name(path.clone()));
        PassName { current: self.in_open_frame.next_name(path), in_frame_0 }
    }

    /// Call this for every pass that is begun, with its [`PassName::in_frame_0`].
    pub fn note_pass(
        &mut self,
        builder: &mut CaptureBuilder,
        pass: Option<PassHandle>,
        in_frame_0: Option<&Arc<str>>,
    ) {
        let (Some(frame), Some(pass)) = (&mut self.as_one_frame, pass) else { return };
        if pass.id() >= MAX_PASSES_IN_FRAME_0 {
            return self.settle(builder);
        }
        // The builder leaves out empty pieces, and gives their ids out again.
        while frame.names.pop_if(|(earlier, _)| *earlier >= pass).is_some() {}
        frame.names.extend(in_frame_0.map(|name| (pass, Arc::clone(name))));
    }

    pub fn end_frame(&mut self, builder: &mut CaptureBuilder, source: FrameSource) {
        self.in_open_frame.0.clear();
        if is_final(source) {
            self.settle(builder);
        }
    }

    /// Renames the passes so far as those of one frame, which a boundary of `next_source` will end.
    pub fn join_frames(&mut self, builder: &mut CaptureBuilder, next_source: FrameSource) {
        let Some(frame) = &self.as_one_frame else { return };
        for (pass, name) in &frame.names {
            builder.rename_pass(*pass, name);
        }
        self.in_open_frame = frame.numbering.clone();
        if is_final(next_source) {
            self.settle(builder);
        }
    }

    fn settle(&mut self, builder: &mut CaptureBuilder) {
        self.as_one_frame = None;
        builder.settle_pass_names();
    }
}

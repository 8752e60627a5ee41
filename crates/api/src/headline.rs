//! The first thing to say of a capture.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::findings::Finding;
use crate::idle::Bound;

/// It is of the frames after the warm-up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FirstScreen {
    /// The frames after the warm-up. The range is empty for a capture without frames.
    pub frames: Range<u32>,
    pub median_frame_ns: Option<u64>,
    pub bound: Option<Bound>,
    /// The largest cost.
    pub finding: Option<Finding>,
    /// All of that in a line, such as `Step 20.4 ms, bound by the GPU. 44% of GPU time is …`.
    pub text: String,
}

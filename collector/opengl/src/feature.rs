//! The interface between a context and the optional features.

use std::sync::Arc;

use ergscope_protocol::record::{Event, ObjectId};

use crate::state::command::ErgCommand;
use crate::state::device::Device;
use crate::state::share_group::ShareGroup;
use crate::timing::timeline::BatchFinisher;

/// Something that the probe does around each erg, beyond timing it. Each context has its own instances.
///
/// The calls lie outside the erg's stamps. Features nest: [`Feature::after_erg`] is called in the reverse order.
pub trait Feature: Send {
    fn before_erg(&mut self, erg: &UpcomingErg, changes: &mut ErgChanges);

    /// Restores whatever state [`Feature::before_erg`] has changed, so that the program never sees it.
    fn after_erg(&mut self, device: &Device, group: &ShareGroup);

    /// Returns what is to be done to the records of the batch that has just ended.
    fn end_batch(&mut self) -> Option<BatchFinisher> {
        None
    }
}

/// An erg that is about to run.
pub struct UpcomingErg<'a> {
    pub device: &'a Device,
    pub group: &'a ShareGroup,
    pub command: &'static ErgCommand,
    /// Makes the program's call. A feature may use this to run the erg an extra time.
    pub call: &'a dyn Fn(),
    /// The position of the erg among the ergs of its batch.
    pub position: u32,
    /// The framebuffer that the erg writes to, and the name of that framebuffer's pass.
    pub framebuffer: Option<(u32, Arc<str>)>,
    /// The debug groups around the erg, outermost first.
    pub labels: &'a [Arc<str>],
    /// A hash of the labels and the framebuffer.
    pub passes_key: u64,
    /// OpenGL's name of the program in use, or zero for none.
    pub program_name: u32,
    /// The id under which the recorder knows the shaders that the erg runs.
    pub program: Option<ObjectId>,
    /// Whether a display list holds the erg, or is being compiled.
    pub is_in_list: bool,
    /// The reason, if the probe may make no OpenGL call now.
    pub calls_forbidden: Option<&'static str>,
}

/// What the features change about an erg.
#[derive(Default)]
pub struct ErgChanges {
    /// Whether the program's call is left out.
    pub is_skipped: bool,
    /// The shaders that run in place of the program's own.
    pub program: Option<ObjectId>,
    /// Events that the recorder gets right before the erg's.
    pub events: Vec<Event>,
}

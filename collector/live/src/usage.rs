//! Notes what the program has run since its start, so that an experiment can tell which ergs are safe to change.

use std::collections::{HashMap, HashSet};

use ergscope_model::ErgKind;
use ergscope_protocol::overrides::{OverrideTag, is_indirect};
use ergscope_protocol::record::Call;
use ergscope_recorder::items::{ObjectKey, Submit};

use crate::frame::ergs_with_tags;

/// A program must have run in this many frames to be changed. What runs once, as a texture is baked, would stay spoilt.
pub const MIN_FRAMES: u32 = 3;
/// Parts of the names of commands that copy an image into a buffer. In OpenGL these are ergs only if they do so.
const IMAGE_TO_BUFFER_COMMANDS: [&str; 4] = ["ImageToBuffer", "ImageToMemory", "glRead", "glGet"];

#[derive(Clone, Default)]
pub struct ProgramUse {
    /// The number of frames in which the program has run, up to [`MIN_FRAMES`].
    pub frames: u32,
    last_frame: Option<u64>,
    /// The program and its variants. `None` stands for one whose shaders are unknown.
    pub versions: HashSet<Option<ObjectKey>>,
    pub may_use_transform_feedback: bool,
}

#[derive(Clone, Default)]
pub struct Usage {
    /// This rises with each change that may lead to another choice of ergs.
    pub revision: u64,
    pub has_indirect: bool,
    pub copies_images_to_buffers: bool,
    /// The programs, by [`OverrideTag::program_key`].
    pub programs: HashMap<u64, ProgramUse>,
}

impl Usage {
    pub fn add(&mut self, submit: &Submit, frame: u64) {
        for (call, tag) in ergs_with_tags(submit) {
            self.add_command(call, tag.is_some());
            if let Some(tag) = tag {
                self.add_program(tag, call.program.map(|id| submit.queue.connection.key(id)), frame);
            }
        }
    }

    fn add_command(&mut self, call: &Call, is_tagged: bool) {
        let may_copy_images = || match call.kind {
            ErgKind::Copy => IMAGE_TO_BUFFER_COMMANDS.iter().any(|part| call.name.contains(part)),
            ErgKind::Clear | ErgKind::Build => false,
            // An erg without a tag runs work that the probe cannot look into.
            _ => !is_tagged,
        };
        if !self.has_indirect && is_indirect(&call.name) {
            self.has_indirect = true;
            self.revision += 1;
        }
        if !self.copies_images_to_buffers && may_copy_images() {
            self.copies_images_to_buffers = true;
            self.revision += 1;
        }
    }

    fn add_program(&mut self, tag: &OverrideTag, version: Option<ObjectKey>, frame: u64) {
        let program = self.programs.entry(tag.program_key).or_default();
        let mut has_changed = program.versions.insert(version);
        if tag.may_use_transform_feedback && !program.may_use_transform_feedback {
            program.may_use_transform_feedback = true;
            has_changed = true;
        }
        if program.frames < MIN_FRAMES && program.last_frame.replace(frame) != Some(frame) {
            program.frames += 1;
            has_changed = true;
        }
        self.revision += u64::from(has_changed);
    }
}

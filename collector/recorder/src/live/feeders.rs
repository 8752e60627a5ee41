//! Chooses the ergs that an experiment on the whole frame may change without harm.
//!
//! An indirect command with stale or wrong arguments can hang a GPU. The probes do not see which buffer a shader
//! writes, so in a program with indirect commands, whatever writes any buffer may feed them. If anything also carries
//! an image's contents into a buffer, so may whatever writes an image, and that is every erg.

use std::collections::{HashMap, HashSet};

use ergscope_model::{ErgKind, Stage};
use ergscope_protocol::overrides::{OverrideTag, is_indirect};
use ergscope_protocol::record::{Batch, Call, Event};
use ergscope_protocol::variants::ShaderSource;
use ergscope_shader::spirv::{Module, access};

use super::Live;
use crate::listen::{Key, Process};

/// A program must have run in so many frames to be changed. What runs once, as a texture is baked, would stay spoilt.
pub const MIN_FRAMES: u32 = 3;
/// In OpenGL these are ergs only if they read into a buffer.
const IMAGE_TO_BUFFER_COMMANDS: [&str; 4] = ["ImageToBuffer", "ImageToMemory", "glRead", "glGet"];

#[derive(Clone, Default)]
struct ProgramUse {
    frames: u32,
    last_frame: Option<u32>,
    /// The program and its variants. `None` stands for one whose shaders are unknown.
    versions: HashSet<Option<Key>>,
    may_use_transform_feedback: bool,
}

/// What the program has run since its start.
#[derive(Clone, Default)]
pub struct Usage {
    /// It rises whenever another choice of ergs may follow.
    revision: u64,
    has_indirect: bool,
    copies_images_to_buffers: bool,
    /// By [`OverrideTag::program`].
    programs: HashMap<u64, ProgramUse>,
}

impl Usage {
    pub fn note(&mut self, process: Process, batches: &[Batch], frame: u32) {
        let mut mark = None;
        for event in batches.iter().flat_map(|batch| &batch.events) {
            match event {
                Event::OverrideTag(next) => mark = Some(next),
                Event::Erg { call, .. } => {
                    self.note_command(call, mark.is_some());
                    if let Some(mark) = mark.take() {
                        self.note_program(mark, call.program.map(|id| (process, id)), frame);
                    }
                }
                _ => {}
            }
        }
    }

    fn note_command(&mut self, call: &Call, is_marked: bool) {
        let may_copy_images = || match call.kind {
            ErgKind::Copy => IMAGE_TO_BUFFER_COMMANDS.iter().any(|part| call.name.contains(part)),
            ErgKind::Clear | ErgKind::Build => false,
            // Without a mark, it runs work that the probe cannot look into.
            _ => !is_marked,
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

    fn note_program(&mut self, mark: &OverrideTag, version: Option<Key>, frame: u32) {
        let program = self.programs.entry(mark.program_key).or_default();
        let mut is_news = program.versions.insert(version)
            || (mark.may_use_transform_feedback && !program.may_use_transform_feedback);
        program.may_use_transform_feedback |= mark.may_use_transform_feedback;
        if program.frames < MIN_FRAMES && program.last_frame.replace(frame) != Some(frame) {
            program.frames += 1;
            is_news = true;
        }
        self.revision += u64::from(is_news);
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Access {
    writes_buffers: bool,
    reads_images: bool,
}

impl Access {
    const UNKNOWN: Self = Self { writes_buffers: true, reads_images: true };

    fn or(self, other: Self) -> Self {
        Self {
            writes_buffers: self.writes_buffers || other.writes_buffers,
            reads_images: self.reads_images || other.reads_images,
        }
    }

    /// It goes by the words of the text, in comments and unused macros too, and so errs on the safe side.
    fn of_glsl(text: &str) -> Self {
        let mut access = Self::default();
        let mut is_read_only = false;
        for line in text.split([';', '{', '\n']) {
            for word in line.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_') {
                is_read_only |= word == "readonly";
                let writers = ["imageBuffer", "atomic_uint", "xfb_", "shader_buffer_store", "NV_gpu_shader5"];
                access.writes_buffers |=
                    (word == "buffer" && !is_read_only) || writers.iter().any(|part| word.contains(part));
                access.reads_images |=
                    ["sampler", "imageLoad", "imageAtomic"].iter().any(|part| word.contains(part));
            }
            is_read_only = false;
        }
        access
    }

    fn of(source: &ShaderSource) -> Self {
        let mut access = if source.is_spirv {
            Module::parse(&source.code).map_or(Self::UNKNOWN, |module| Self {
                writes_buffers: access::writes_buffers(&module),
                reads_images: access::reads_images(&module),
            })
        } else {
            Self::of_glsl(&String::from_utf8_lossy(&source.code))
        };
        // The depth and stencil images decide which pixels run, and so what they write.
        access.reads_images |= source.stage == Stage::Pixel && access.writes_buffers;
        access
    }
}

/// Why an erg is not changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    WritesBuffers,
    WritesImages,
    Rare,
}

impl Reason {
    /// It follows "The experiment left alone".
    pub fn words(self) -> &'static str {
        match self {
            Self::WritesBuffers => "the ergs that may write buffers, because they may feed indirect commands",
            Self::WritesImages => {
                "the ergs that write images, because the program may carry images into buffers that feed indirect commands"
            }
            Self::Rare => {
                "the ergs of programs that had hardly run before, because their results may be kept"
            }
        }
    }
}

/// The programs that may be changed, and those that feed indirect commands, both by [`OverrideTag::program`].
#[derive(Default)]
pub struct Choice {
    pub changeable: HashSet<u64>,
    pub has_indirect: bool,
    feeders: HashMap<u64, Reason>,
    revision: u64,
    accesses: HashMap<Key, Access>,
}

impl Choice {
    pub fn why_left(&self, mark: &OverrideTag) -> Option<Reason> {
        let reason = self.feeders.get(&mark.program_key).copied().unwrap_or(Reason::Rare);
        (!self.changeable.contains(&mark.program_key)).then_some(reason)
    }

    fn access(&mut self, live: &Live, program: &ProgramUse) -> Access {
        let of_version = |version: &Option<Key>| {
            let Some(key) = *version else { return Access::UNKNOWN };
            *self.accesses.entry(key).or_insert_with(|| {
                let Some(shaders) = live.catalog.lock().all_shaders(key) else { return Access::UNKNOWN };
                shaders.iter().map(|shader| Access::of(&shader.source)).fold(Access::default(), Access::or)
            })
        };
        let feedback = Access { writes_buffers: program.may_use_transform_feedback, reads_images: false };
        program.versions.iter().map(of_version).fold(feedback, Access::or)
    }

    /// Takes in what the program has run since the last call.
    pub fn update(&mut self, live: &Live) {
        let usage = {
            let usage = live.usage.lock();
            if usage.revision == self.revision {
                return;
            }
            usage.clone()
        };
        self.revision = usage.revision;
        self.has_indirect = usage.has_indirect;
        if usage.has_indirect {
            let accesses: Vec<_> =
                usage.programs.iter().map(|(&key, program)| (key, self.access(live, program))).collect();
            let images_reach_buffers = usage.copies_images_to_buffers
                || accesses.iter().any(|(_, access)| access.reads_images && access.writes_buffers);
            for (key, access) in accesses {
                if access.writes_buffers {
                    self.feeders.insert(key, Reason::WritesBuffers);
                } else if images_reach_buffers {
                    self.feeders.insert(key, Reason::WritesImages);
                }
            }
        }
        let recurring = usage.programs.iter().filter(|(_, program)| program.frames >= MIN_FRAMES);
        self.changeable =
            recurring.map(|(&key, _)| key).filter(|key| !self.feeders.contains_key(key)).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn glsl_that_may_write_a_buffer_is_found() {
        for (text, writes_buffers, reads_images) in [
            ("layout(std430) buffer Counts { uint count; };", true, false),
            ("readonly buffer In { uint a; }; buffer Out { uint b; };", true, false),
            ("// readonly\nbuffer Out { uint b; };", true, false),
            ("layout(r32ui) uniform uimageBuffer counts;", true, false),
            ("layout(binding = 0) uniform atomic_uint count;", true, false),
            ("layout(xfb_offset = 0) out vec4 position;", true, false),
            ("readonly buffer Lights { vec4 framebuffer; }; uniform usampler2D ids;", false, true),
            ("writeonly uniform image2D target;", false, false),
        ] {
            assert_eq!(Access::of_glsl(text), Access { writes_buffers, reads_images }, "{text}");
        }
    }
}

//! Chooses the ergs that an experiment on the whole frame may change without harm.
//!
//! An indirect command with stale or wrong arguments can hang a GPU. The probes do not see which buffer a shader
//! writes, so in a program with indirect commands, whatever writes any buffer may feed them. If anything also carries
//! an image's contents into a buffer, so may whatever writes an image, and that is every erg.

use std::collections::{HashMap, HashSet};

use ergscope_model::Stage;
use ergscope_protocol::overrides::OverrideTag;
use ergscope_protocol::variants::ShaderSource;
use ergscope_recorder::items::ObjectKey;
use ergscope_shader::spirv::{Module, access};

use crate::program::RunningProgram;
use crate::usage::{MIN_FRAMES, ProgramUse};

/// What a shader may do that carries data towards an indirect command.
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

    /// This goes by the words of the text, in comments and unused macros too, and so errs on the safe side.
    fn of_glsl(text: &str) -> Self {
        let mut access = Self::default();
        for line in text.split([';', '{', '\n']) {
            let mut is_read_only = false;
            for word in line.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_') {
                is_read_only |= word == "readonly";
                let writers = ["imageBuffer", "atomic_uint", "xfb_", "shader_buffer_store", "NV_gpu_shader5"];
                access.writes_buffers |=
                    (word == "buffer" && !is_read_only) || writers.iter().any(|part| word.contains(part));
                access.reads_images |=
                    ["sampler", "imageLoad", "imageAtomic"].iter().any(|part| word.contains(part));
            }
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
pub enum Exclusion {
    WritesBuffers,
    WritesImages,
    Rare,
}

impl Exclusion {
    /// Returns the words that follow "The experiment left alone".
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

/// Sorts the programs into those that may be changed and those that may not, each by [`OverrideTag::program_key`].
#[derive(Default)]
pub struct SafePrograms {
    pub changeable: HashSet<u64>,
    pub has_indirect: bool,
    /// The programs whose results may feed indirect commands.
    feeders: HashMap<u64, Exclusion>,
    /// The [`Usage::revision`](crate::usage::Usage::revision) that this is up to date with.
    revision: u64,
    accesses: HashMap<ObjectKey, Access>,
}

impl SafePrograms {
    pub fn why_excluded(&self, tag: &OverrideTag) -> Option<Exclusion> {
        let reason = self.feeders.get(&tag.program_key).copied().unwrap_or(Exclusion::Rare);
        (!self.changeable.contains(&tag.program_key)).then_some(reason)
    }

    fn access(&mut self, running: &RunningProgram, program: &ProgramUse) -> Access {
        let of_version = |version: &Option<ObjectKey>| {
            let Some(key) = *version else { return Access::UNKNOWN };
            *self.accesses.entry(key).or_insert_with(|| {
                let Some(shaders) = running.catalog.lock().all_shaders(key) else { return Access::UNKNOWN };
                shaders.iter().map(|shader| Access::of(&shader.source)).fold(Access::default(), Access::or)
            })
        };
        let feedback = Access { writes_buffers: program.may_use_transform_feedback, reads_images: false };
        program.versions.iter().map(of_version).fold(feedback, Access::or)
    }

    /// Takes in what the program has run since the last call.
    pub fn update(&mut self, running: &RunningProgram) {
        let usage = {
            let usage = running.usage.lock();
            if usage.revision == self.revision {
                return;
            }
            usage.clone()
        };
        self.revision = usage.revision;
        self.has_indirect = usage.has_indirect;
        if usage.has_indirect {
            let accesses: Vec<_> =
                usage.programs.iter().map(|(&key, program)| (key, self.access(running, program))).collect();
            let images_reach_buffers = usage.copies_images_to_buffers
                || accesses.iter().any(|(_, access)| access.reads_images && access.writes_buffers);
            for (key, access) in accesses {
                if access.writes_buffers {
                    self.feeders.insert(key, Exclusion::WritesBuffers);
                } else if images_reach_buffers {
                    self.feeders.insert(key, Exclusion::WritesImages);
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

//! A second program, linked like one of the program's own from other code, that follows its uniforms.

use std::collections::BTreeSet;
use std::sync::Arc;

use ergscope_model::Stage;
use ergscope_model::experiment::Change;
use ergscope_probe::variants::{OriginalProgram, StageCodes};
use ergscope_protocol::record::{Executable, ObjectId};
use ergscope_protocol::variants::ShaderSource;
use parking_lot::Mutex;

use super::Tools;
use super::calls::{Active, Block};
use super::uniforms::Uniform;
use crate::gl::Gl;
use crate::shaders::STAGES;

const ACTIVE_UNIFORMS: u32 = 0x8B86;
const ACTIVE_ATTRIBUTES: u32 = 0x8B89;
const ACTIVE_UNIFORM_BLOCKS: u32 = 0x8A36;

/// Programs that wait for a context of their group to delete them.
pub type Trash = Arc<Mutex<Vec<u32>>>;

pub struct Variant {
    name: u32,
    original: u32,
    uniforms: Mutex<Vec<Uniform>>,
    /// The original's and its own.
    blocks: Vec<[Block; 2]>,
    trash: Trash,
    /// Those that have run it.
    contexts: Mutex<BTreeSet<u64>>,
}

impl Drop for Variant {
    fn drop(&mut self) {
        // llvmpipe crashes when a program that ran in two contexts is deleted, so that one lasts as long as they do.
        if self.contexts.get_mut().len() < 2 {
            self.trash.lock().push(self.name);
        }
    }
}

impl Variant {
    pub fn take_over(&self, Tools { calls, context, .. }: &Tools) {
        self.contexts.lock().insert(*context);
        calls.use_program(self.name);
        self.uniforms.lock().iter_mut().for_each(|uniform| uniform.follow(self.original));
        for &[original, own] in &self.blocks {
            let binding = calls.binding(original);
            if calls.binding(own) != binding {
                calls.bind(own, binding);
            }
        }
    }
}

/// The program in use.
pub struct Linked<'a> {
    pub gl: &'a Gl,
    pub tools: &'a Tools,
    pub name: u32,
    pub id: ObjectId,
    pub sources: &'a [ShaderSource],
    /// Whether `sources` has the GLSL of each of its shader objects.
    pub is_whole: bool,
    pub trash: &'a Trash,
}

fn lacks(what: &str, name: &str) -> String {
    format!("it uses the {what} {name}, which the original does not, or with another type or size")
}

impl Linked<'_> {
    fn actives(&self, program: u32, is_uniform: bool) -> Vec<Active> {
        let count = self.gl.program(program, if is_uniform { ACTIVE_UNIFORMS } else { ACTIVE_ATTRIBUTES });
        let all = (0..count.unwrap_or(0)).map(|index| self.tools.calls.active(program, is_uniform, index));
        all.filter(|it| !it.name.starts_with("gl_")).collect()
    }

    fn blocks(&self, program: u32) -> Vec<(String, Block)> {
        let Tools { calls, .. } = self.tools;
        let uniform =
            self.tools.has((3, 1), Some((3, 0))).then(|| self.gl.program(program, ACTIVE_UNIFORM_BLOCKS));
        // In OpenGL ES, the code alone binds a storage block.
        let storage = self.tools.has((4, 3), None).then(|| calls.storage_blocks(program));
        let counts = [(false, uniform.flatten().unwrap_or(0)), (true, storage.unwrap_or(0))];
        let all = counts.into_iter().flat_map(|(is_storage, count)| {
            (0..count).map(move |index| Block { program, is_storage, index })
        });
        all.map(|block| (calls.block_name(block), block)).collect()
    }

    fn texts(&self) -> impl Iterator<Item = (Stage, &str)> {
        self.sources.iter().map(|it| (it.stage, str::from_utf8(&it.code).unwrap_or_default()))
    }

    fn obstacle(&self) -> Option<&'static str> {
        let names = |word| self.texts().any(|(_, text)| text.contains(word));
        let may_use_transform_feedback = self.tools.may_use_transform_feedback(self.gl, self.name);
        let has_parts =
            self.sources.iter().map(|it| it.stage).collect::<BTreeSet<_>>().len() < self.sources.len();
        let obstacles = [
            (!self.is_whole, "its program came as a binary or as SPIR-V"),
            (has_parts, "a stage of its program has several shader objects"),
            (may_use_transform_feedback || names("xfb_"), "its program does transform feedback"),
            (names("subroutine "), "its program has subroutines, which a change of program would reset"),
            (names("bindless_texture"), "its program has bindless textures"),
        ];
        obstacles.into_iter().find(|it| it.0).map(|it| it.1)
    }

    fn link(&self, program: u32, codes: &StageCodes) -> Result<(), String> {
        let Tools { calls, .. } = self.tools;
        let both = [self.name, program];
        for source in self.sources {
            let kind = STAGES.iter().find(|it| it.0 == source.stage).map_or(0, |it| it.1);
            let code = codes.iter().find(|it| it.0 == source.stage).map_or(&source.code, |it| &it.1);
            self.gl.compile(calls.attach_new(program, kind), code)?;
        }
        self.actives(self.name, false).iter().for_each(|it| calls.copy_attribute(both, &it.name));
        // Older versions cannot list the outputs, so each word is tried.
        let pixel = self.texts().filter(|it| it.0 == Stage::Pixel && self.tools.has((3, 0), None));
        let words: BTreeSet<_> =
            pixel.flat_map(|it| it.1.split(|it: char| !it.is_ascii_alphanumeric() && it != '_')).collect();
        for word in words.into_iter().filter(|it| !it.is_empty() && !it.starts_with("gl_")) {
            calls.copy_output(both, word, self.tools.has((3, 3), None));
        }
        calls.link(program);
        self.gl.link_outcome(program)
    }

    fn uniforms(&self, program: u32) -> Result<Vec<Uniform>, String> {
        let Tools { calls, find, .. } = self.tools;
        let theirs = self.actives(self.name, true);
        let mut all = Vec::new();
        for Active { name, kind, length } in self.actives(program, true) {
            let stem = name.strip_suffix("[0]").unwrap_or(&name);
            for element in (0..length).map(|at| if at == 0 { name.clone() } else { format!("{stem}[{at}]") })
            {
                // The members of blocks have no location.
                let Some(own) = calls.uniform_location(program, &element) else { continue };
                let is_alike = theirs.iter().any(|it| it.name == name && it.kind == kind);
                let original = calls.uniform_location(self.name, &element).filter(|_| is_alike);
                let locations = [original.ok_or_else(|| lacks("uniform", &element))?, own];
                let uniform = Uniform::new(*find, kind, program, locations);
                all.push(
                    uniform
                        .ok_or_else(|| format!("the uniform {name} is of a type that cannot be copied"))?,
                );
            }
        }
        Ok(all)
    }
}

impl OriginalProgram for Linked<'_> {
    type Variant = Variant;

    fn id(&self) -> ObjectId {
        self.id
    }

    fn sources(&self) -> &[ShaderSource] {
        self.sources
    }

    fn holds_state(&self, _: Change) -> bool {
        false
    }

    fn build(&self, codes: &StageCodes, _: Option<Change>) -> Result<(Variant, Vec<Executable>), String> {
        self.obstacle().map_or(Ok(()), Err)?;
        let Tools { calls, .. } = self.tools;
        let name = calls.create_program();
        let trash = Arc::clone(self.trash);
        let mut variant = Variant {
            name,
            original: self.name,
            uniforms: Mutex::default(),
            blocks: Vec::new(),
            trash,
            contexts: Mutex::default(),
        };
        self.gl.quietly(|| self.link(name, codes))?;
        let attributes = self.actives(self.name, false);
        let is_new = |own: &Active| !attributes.iter().any(|it| it.name == own.name && it.kind == own.kind);
        self.actives(name, false)
            .into_iter()
            .find(is_new)
            .map_or(Ok(()), |it| Err(lacks("input", &it.name)))?;
        *variant.uniforms.get_mut() = self.uniforms(name)?;
        let theirs = self.blocks(self.name);
        for (block_name, own) in self.blocks(name) {
            let fits = |it: &&(String, Block)| {
                it.0 == block_name
                    && it.1.is_storage == own.is_storage
                    && calls.block_bytes(it.1) >= calls.block_bytes(own)
            };
            variant
                .blocks
                .push([theirs.iter().find(fits).ok_or_else(|| lacks("block", &block_name))?.1, own]);
        }
        Ok((variant, Vec::new()))
    }
}

//! Adds the shaders and programs that a file names, each once however often it is named.

use std::collections::HashMap;

use ergscope_capture::builder::{ShaderHandle, truncate_name};
use ergscope_capture::{Listing, schema, shader_hash};
use ergscope_model::driver::Resources;
use ergscope_model::{ProgramId, Stage};

use super::Output;

#[derive(Default)]
pub(super) struct KnownShaders {
    /// The shaders by their stage, and their hash or else their name.
    by_identity: HashMap<(Stage, String), ShaderHandle>,
    /// The programs by their name and their shaders.
    programs: HashMap<(Option<String>, Vec<ShaderHandle>), ProgramId>,
}

impl Output {
    /// Finds or adds a shader. Without a `hash`, its name identifies it across captures.
    pub fn shader(&mut self, stage: Stage, name: &str, hash: Option<&str>) -> ShaderHandle {
        let name = truncate_name(name);
        *self.shaders.by_identity.entry((stage, hash.unwrap_or(name).to_owned())).or_insert_with(|| {
            let entry_point = if stage == Stage::Kernel { name } else { "main" };
            self.builder.add_shader(schema::Shader {
                hash: Some(hash.map_or_else(|| shader_hash::of_name(stage, name), str::to_owned)),
                ..schema::Shader::new(stage, name.to_owned(), entry_point.to_owned())
            })
        })
    }

    /// Finds or adds a program.
    pub fn program(&mut self, name: Option<&str>, shaders: &[ShaderHandle]) -> ProgramId {
        let key = (name.map(str::to_owned), shaders.to_vec());
        *self.shaders.programs.entry(key).or_insert_with(|| self.builder.add_program(name))
    }

    /// Finds or adds a kernel, and the program that consists of it alone.
    pub fn kernel(&mut self, name: &str, resources: Resources) -> (ProgramId, ShaderHandle) {
        let shader = self.shader(Stage::Kernel, name, None);
        self.add_resources(shader, resources);
        (self.program(None, &[shader]), shader)
    }

    /// A shader keeps the worst of all the resources that it is given.
    pub fn add_resources(&mut self, shader: ShaderHandle, resources: Resources) {
        let shader = self.builder.shader_mut(shader);
        shader.resources = shader.resources.worst(resources);
    }

    /// Gives a kernel its machine code, unless it has some already.
    pub fn set_listing(&mut self, shader: ShaderHandle, listing: &Listing) {
        if self.builder.shader(shader).code.is_none() {
            let code = self.builder.add_code(schema::SASS, listing.to_code());
            self.builder.shader_mut(shader).code = Some(code);
        }
    }

    /// This waits for the end, because only then are each shader's resources known.
    pub(super) fn link_programs_to_shaders(&mut self) {
        let mut programs: Vec<_> = self.shaders.programs.drain().collect();
        programs.sort_by_key(|(_, program)| *program);
        for ((_, shaders), program) in programs {
            for shader in shaders {
                self.builder.add_program_shader(schema::ProgramShader {
                    resources: self.builder.shader(shader).resources,
                    ..schema::ProgramShader::new(program, shader.id())
                });
            }
        }
    }
}

//! Adds programs, their shaders, and the code and sources of those.
//!
//! Which shaders are the same is for each source to say, because only it knows their code.

use ergscope_model::ProgramId;

use super::pending::SmallTable;
use super::{CaptureBuilder, ShaderHandle};
use crate::{Result, Writer, schema};

/// Showing one shader reads the whole part that holds its code, so those parts are kept small.
const MODULES_PER_PART: usize = 500;

#[derive(Default)]
pub(super) struct Programs {
    programs: SmallTable<schema::Program>,
    shaders: SmallTable<schema::Shader>,
    program_shaders: Vec<schema::ProgramShader>,
    code: Vec<schema::ShaderCode>,
    next_code_id: u32,
    sources: Vec<schema::Source>,
}

impl Programs {
    pub fn flush(&mut self, writer: &mut Writer) -> Result<()> {
        for modules in std::mem::take(&mut self.code).chunks(MODULES_PER_PART) {
            writer.append(modules)?;
        }
        writer.append(&std::mem::take(&mut self.program_shaders))?;
        writer.append(&std::mem::take(&mut self.sources))?;
        self.shaders.flush(writer)?;
        self.programs.flush(writer)
    }
}

impl CaptureBuilder {
    pub fn add_program(&mut self, name: Option<&str>) -> ProgramId {
        let id = self.programs.programs.next_id();
        self.programs.programs.rows_mut().push(schema::Program { id, name: name.map(str::to_owned) });
        ProgramId(id)
    }

    pub fn rename_program(&mut self, program: ProgramId, name: &str) {
        self.programs.programs.rows_mut()[program.index()].name = Some(name.to_owned());
    }

    pub fn programs(&self) -> &[schema::Program] {
        self.programs.programs.rows()
    }

    /// Adds a shader, such as one from [`schema::Shader::new`]. Its `id` is assigned here.
    pub fn add_shader(&mut self, shader: schema::Shader) -> ShaderHandle {
        let id = self.programs.shaders.next_id();
        self.programs.shaders.rows_mut().push(schema::Shader { id, ..shader });
        ShaderHandle(id)
    }

    pub fn shader(&self, shader: ShaderHandle) -> &schema::Shader {
        &self.shaders()[shader.index()]
    }

    /// Gives access to a shader for facts that arrive late, such as its name or its code.
    pub fn shader_mut(&mut self, shader: ShaderHandle) -> &mut schema::Shader {
        &mut self.programs.shaders.rows_mut()[shader.index()]
    }

    pub fn shaders(&self) -> &[schema::Shader] {
        self.programs.shaders.rows()
    }

    /// Puts a shader into a program. The shader keeps the worst resources that it has in any program.
    pub fn add_program_shader(&mut self, link: schema::ProgramShader) {
        let shader = self.shader_mut(ShaderHandle(link.shader));
        shader.resources = shader.resources.worst(link.resources);
        self.programs.program_shaders.push(link);
    }

    /// Stores a module in a language such as [`schema::SPIRV`], and returns the id by which shaders refer to it.
    pub fn add_code(&mut self, language: &str, code: Vec<u8>) -> u32 {
        let id = self.programs.next_code_id;
        self.programs.next_code_id += 1;
        self.programs.code.push(schema::ShaderCode { id, language: language.to_owned(), code });
        id
    }

    pub fn add_source(&mut self, source: schema::Source) {
        self.programs.sources.push(source);
    }
}

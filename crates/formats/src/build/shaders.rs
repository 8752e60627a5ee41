//! The shaders and programs that a file names.

use std::collections::HashMap;

use ergscope_capture::{Listing, Writer, schema};
use ergscope_model::driver::Resources;
use ergscope_model::{ProgramId, Stage};

#[derive(Default)]
pub struct Shaders {
    shaders: Vec<schema::Shader>,
    by_identity: HashMap<(Stage, String), u32>,
    programs: Vec<(Option<String>, Vec<u32>)>,
    by_content: HashMap<(Option<String>, Vec<u32>), ProgramId>,
    code: Vec<schema::ShaderCode>,
}

impl Shaders {
    /// Without a `hash`, the name identifies it across captures.
    pub fn shader(&mut self, stage: Stage, name: &str, hash: Option<&str>) -> u32 {
        let name = super::short(name);
        *self.by_identity.entry((stage, hash.unwrap_or(name).to_owned())).or_insert_with(|| {
            let of_name = || blake3::hash(format!("{stage} {name}").as_bytes()).to_hex()[..32].to_owned();
            let id = self.shaders.len() as u32;
            let hash = Some(hash.map_or_else(of_name, str::to_owned));
            let entry_point = if stage == Stage::Kernel { name } else { "main" }.to_owned();
            let name = name.to_owned();
            let resources = Resources::default();
            self.shaders.push(schema::Shader { id, stage, name, entry_point, hash, code: None, resources });
            id
        })
    }

    pub fn program(&mut self, name: Option<&str>, shaders: &[u32]) -> ProgramId {
        *self.by_content.entry((name.map(str::to_owned), shaders.to_vec())).or_insert_with_key(|key| {
            self.programs.push(key.clone());
            ProgramId(self.programs.len() as u32 - 1)
        })
    }

    /// A program of one kernel, and that shader. It keeps the worst of the `resources` that it is given.
    pub fn kernel(&mut self, name: &str, resources: Resources) -> (ProgramId, u32) {
        let shader = self.shader(Stage::Kernel, name, None);
        self.add_resources(shader, resources);
        (self.program(None, &[shader]), shader)
    }

    pub fn add_resources(&mut self, shader: u32, resources: Resources) {
        let known = &mut self.shaders[shader as usize].resources;
        *known = known.worst(resources);
    }

    /// The first listing stands.
    pub fn set_listing(&mut self, shader: u32, listing: &Listing) {
        self.shaders[shader as usize].code.get_or_insert_with(|| {
            let id = self.code.len() as u32;
            self.code.push(schema::ShaderCode { id, language: schema::SASS.into(), code: listing.to_code() });
            id
        });
    }

    pub(super) fn count(&self) -> usize {
        self.shaders.len() + self.programs.len()
    }

    pub(super) fn write(&self, writer: &mut Writer) -> ergscope_capture::Result<()> {
        let mut programs = Vec::new();
        let mut links = Vec::new();
        for (id, (name, shaders)) in (0..).zip(&self.programs) {
            programs.push(schema::Program { id, name: name.clone() });
            links.extend(shaders.iter().map(|&shader| schema::ProgramShader {
                resources: self.shaders[shader as usize].resources,
                ..schema::ProgramShader::new(ProgramId(id), shader)
            }));
        }
        writer.append(&self.shaders)?;
        writer.append(&programs)?;
        writer.append(&links)?;
        writer.append(&self.code)
    }
}

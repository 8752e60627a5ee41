//! Gathers modules and pipelines into the tables of programs, shaders and code.

mod glsl;

use std::collections::{BTreeMap, HashMap};

use ergscope_capture::{Listing, Result, SourceFile, Writer, schema};
use ergscope_model::driver::Resources;
use ergscope_model::{ProgramId, Stage};
use ergscope_protocol::record::{Executable, ProgramStage};
use ergscope_shader::SourceDir;
use ergscope_shader::spirv::{self, Module};

use crate::driver;
use crate::listen::Key;

struct KnownModule {
    /// Into `Programs::code`.
    code: usize,
    name: Option<String>,
    shaders: Vec<u32>,
}

#[derive(Default)]
struct Codeless {
    /// What the program gave in place of the code.
    key: Vec<u8>,
    name: Option<String>,
    shader: Option<u32>,
}

struct Code {
    spirv: Vec<u8>,
    /// Its row, once a shader uses it.
    row: Option<u32>,
}

#[derive(Default)]
pub struct Programs {
    modules: HashMap<Key, KnownModule>,
    codeless: HashMap<Key, Codeless>,
    glsl: glsl::Known,
    code: Vec<Code>,
    code_by_bytes: HashMap<blake3::Hash, usize>,
    by_entry: HashMap<(usize, Stage, String), u32>,
    /// Each shader, and whether its code holds its source.
    by_hash: HashMap<String, (u32, bool)>,
    ids: HashMap<Key, ProgramId>,
    programs: Vec<schema::Program>,
    shaders: Vec<schema::Shader>,
    /// For each shader, whether the user has named it.
    named: Vec<bool>,
    new_links: Vec<schema::ProgramShader>,
    new_code: Vec<schema::ShaderCode>,
    code_rows: u32,
    changed: bool,
    /// The names by which a shader may find its source in a `--source-dir`.
    wanted_files: Vec<String>,
    new_sources: Vec<schema::Source>,
    /// The shaders whose code cannot be parsed.
    pub unreadable: u64,
}

impl Programs {
    pub fn id(&self, key: Key) -> Option<ProgramId> {
        self.ids.get(&key).copied()
    }

    pub fn add_module(&mut self, key: Key, spirv: Vec<u8>) {
        let code = *self.code_by_bytes.entry(blake3::hash(&spirv)).or_insert_with(|| {
            self.code.push(Code { spirv, row: None });
            self.code.len() - 1
        });
        self.modules.insert(key, KnownModule { code, name: None, shaders: Vec::new() });
    }

    pub fn add_codeless(&mut self, module: Key, key: Vec<u8>) {
        self.codeless.insert(module, Codeless { key, ..Codeless::default() });
    }

    pub fn add_program(&mut self, key: Key, stages: Vec<ProgramStage>, executables: &[Executable]) {
        let program = ProgramId(self.programs.len() as u32);
        self.ids.insert(key, program);
        self.programs.push(schema::Program { id: program.0, name: None });
        for (position, own) in stages.iter().enumerate() {
            if stages[..position].iter().any(|earlier| earlier.stage == own.stage) {
                continue;
            }
            let parts = stages.iter().filter(|it| it.stage == own.stage).map(|it| (key.0, it.module));
            let shader = self.linked_glsl(parts.collect());
            let shader = shader
                .unwrap_or_else(|| self.shader((key.0, own.module), own.stage, own.entry_point.clone()));
            let holding: Vec<_> = executables.iter().filter(|it| it.stages.contains(&own.stage)).collect();
            let driver::Compiled { resources, statistics, text } = driver::compiled(&holding);
            let worst = &mut self.shaders[shader as usize].resources;
            *worst = worst.worst(resources);
            let constants: BTreeMap<_, _> = own.constants.iter().copied().collect();
            let driver_code = (!text.is_empty()).then(|| self.add_code(schema::DRIVER, text.into_bytes()));
            self.new_links.push(schema::ProgramShader {
                program,
                shader,
                specialization: serde_json::to_string(&constants).ok().filter(|_| !constants.is_empty()),
                resources,
                driver_statistics: serde_json::to_string(&statistics).ok().filter(|_| !statistics.is_empty()),
                driver_code,
            });
        }
        self.changed = true;
    }

    /// Adds the shaders that no program has taken, and the sources that the code does not hold.
    pub fn finish(&mut self, source_dir: &SourceDir) {
        let mut modules: Vec<_> = self.modules.iter().map(|(&key, module)| (module.code, key)).collect();
        modules.sort_by_key(|&(code, (_, id))| (code, id.0));
        for (code, key) in modules {
            for (stage, entry_point) in spirv::entry_points(&self.code[code].spirv) {
                self.shader(key, stage, entry_point);
            }
        }
        self.add_unused_glsl();
        let mut names = std::mem::take(&mut self.wanted_files);
        names.extend(self.shaders.iter().map(|shader| SourceDir::file_of(&shader.name).to_owned()));
        names.sort();
        names.dedup();
        let source = |name: String| Some(schema::Source { text: source_dir.read(&name)?, name });
        self.new_sources = names.into_iter().filter_map(source).collect();
        self.changed = true;
    }

    fn add_code(&mut self, language: &str, code: Vec<u8>) -> u32 {
        self.new_code.push(schema::ShaderCode { id: self.code_rows, language: language.into(), code });
        self.code_rows += 1;
        self.code_rows - 1
    }

    /// A program of one shader that comes with its own hash.
    pub fn add_whole(&mut self, shader: schema::Shader) -> (ProgramId, u32) {
        let program = ProgramId(self.programs.len() as u32);
        self.programs.push(schema::Program { id: program.0, name: None });
        let resources = shader.resources;
        let shader = self.push(shader);
        self.new_links
            .push(schema::ProgramShader { resources, ..schema::ProgramShader::new(program, shader) });
        self.changed = true;
        (program, shader)
    }

    pub fn set_listing(&mut self, shader: u32, listing: &Listing) {
        self.shaders[shader as usize].code = Some(self.add_code(schema::SASS, listing.to_code()));
        self.want(&listing.files);
        self.changed = true;
    }

    fn want(&mut self, files: &[SourceFile]) {
        self.wanted_files
            .extend(files.iter().filter(|file| file.text.is_none()).map(|file| file.name.clone()));
    }

    pub fn name(&mut self, key: Key, name: &str) {
        if let Some(program) = self.id(key) {
            self.programs[program.index()].name = Some(name.to_owned());
        } else if let Some(module) = self.modules.get_mut(&key) {
            module.name = Some(name.to_owned());
            for shader in module.shaders.clone() {
                self.name_shader(shader, name);
            }
        } else if let Some(codeless) = self.codeless.get_mut(&key) {
            codeless.name = Some(name.to_owned());
            codeless.shader.into_iter().for_each(|shader| self.name_shader(shader, name));
        } else {
            self.name_glsl(key, name);
        }
        self.changed = true;
    }

    /// The first name that the user gives stands, because many modules may hold the same shader.
    fn name_shader(&mut self, id: u32, name: &str) {
        if !std::mem::replace(&mut self.named[id as usize], true) {
            let shader = &mut self.shaders[id as usize];
            shader.name = with_entry_point(name, &shader.entry_point);
        }
    }

    fn codeless_shader(&mut self, module: Key, stage: Stage, entry_point: String) -> u32 {
        let Codeless { key, name, shader } = self.codeless.remove(&module).unwrap_or_default();
        let hash = (!key.is_empty()).then(|| spirv::raw_hash(&key, stage, &entry_point));
        let id = shader.or_else(|| Some(self.by_hash.get(hash.as_ref()?)?.0)).unwrap_or_else(|| {
            let name = format!("{} shader (code unavailable)", stage.long_name());
            self.push(schema::Shader { hash: hash.clone(), ..blank_shader(stage, name, entry_point) })
        });
        self.by_hash.extend(hash.map(|hash| (hash, (id, false))));
        name.inspect(|name| self.name_shader(id, name));
        self.codeless.insert(module, Codeless { shader: Some(id), ..Codeless::default() });
        id
    }

    fn shader(&mut self, key: Key, stage: Stage, entry_point: String) -> u32 {
        let Some(code) = self.modules.get(&key).map(|module| module.code) else {
            return self.codeless_shader(key, stage, entry_point);
        };
        let id = match self.by_entry.get(&(code, stage, entry_point.clone())) {
            Some(&id) => id,
            None => {
                let id = self.identify(code, stage, &entry_point);
                *self.by_entry.entry((code, stage, entry_point)).or_insert(id)
            }
        };
        let name = self.modules.get_mut(&key).and_then(|module| {
            if !module.shaders.contains(&id) {
                module.shaders.push(id);
            }
            module.name.clone()
        });
        name.inspect(|name| self.name_shader(id, name));
        id
    }

    fn identify(&mut self, code: usize, stage: Stage, entry_point: &str) -> u32 {
        let Code { spirv, row } = &self.code[code];
        let module = Module::parse(spirv).ok();
        let hash = module.as_ref().and_then(|module| spirv::shader_hash(module, stage, entry_point));
        let hash = hash.unwrap_or_else(|| spirv::raw_hash(spirv, stage, entry_point));
        let is_readable = module.is_some();
        let files = module.map(|module| module.debug().files).unwrap_or_default();
        let known = self.by_hash.get(&hash).copied();
        let has_source = files.iter().any(|file| file.text.is_some());
        // Of modules that differ in debug info alone, the first that holds its source is kept.
        if let Some((id, _)) = known.filter(|&(_, had_source)| had_source || !has_source) {
            return id;
        }
        let row = match *row {
            Some(row) => row,
            None => self.add_code(schema::SPIRV, spirv.clone()),
        };
        self.code[code].row = Some(row);
        if let Some((id, _)) = known {
            self.shaders[id as usize].code = Some(row);
            self.by_hash.insert(hash, (id, true));
            return id;
        }
        self.unreadable += u64::from(!is_readable);
        self.want(&files);
        let file =
            files.iter().filter_map(|file| file.name.rsplit(['/', '\\']).next()).find(|it| !it.is_empty());
        let name = file.map_or_else(|| format!("shader {}", &hash[..8]), str::to_owned);
        let name = with_entry_point(&name, entry_point);
        let entry_point = entry_point.to_owned();
        let id = self.push(schema::Shader {
            hash: Some(hash.clone()),
            code: Some(row),
            ..blank_shader(stage, name, entry_point)
        });
        self.by_hash.insert(hash, (id, has_source));
        id
    }

    fn push(&mut self, shader: schema::Shader) -> u32 {
        let id = self.shaders.len() as u32;
        self.shaders.push(schema::Shader { id, ..shader });
        self.named.push(false);
        id
    }

    /// Names may still change, so the two tables that hold them are written whole.
    pub fn write(&mut self, writer: &mut Writer) -> Result<()> {
        if std::mem::take(&mut self.changed) {
            writer.append(&std::mem::take(&mut self.new_code))?;
            writer.append(&std::mem::take(&mut self.new_links))?;
            writer.append(&std::mem::take(&mut self.new_sources))?;
            writer.replace(&self.shaders)?;
            writer.replace(&self.programs)?;
        }
        Ok(())
    }
}

pub fn blank_shader(stage: Stage, name: String, entry_point: String) -> schema::Shader {
    schema::Shader {
        id: 0,
        stage,
        name,
        entry_point,
        hash: None,
        code: None,
        resources: Resources::default(),
    }
}

fn with_entry_point(name: &str, entry_point: &str) -> String {
    if entry_point == "main" { name.to_owned() } else { format!("{name} ({entry_point})") }
}

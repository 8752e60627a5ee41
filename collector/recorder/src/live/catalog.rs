//! What a running program has made so far, from which each of its captures takes what it needs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use ergscope_model::{DeviceInfo, NoticeKind, Stage};
use ergscope_protocol::record::{ObjectId, ProgramStage, Record};
use ergscope_protocol::variants::ShaderSource;
use ergscope_shader::glslang;
use ergscope_shader::spirv::{self, Module};

use crate::listen::{Key, Process};

enum Object {
    /// With a stage, it is GLSL.
    Code(Arc<[u8]>, Option<Stage>),
    Other(Record),
}

pub struct Shader {
    pub source: ShaderSource,
    pub hash: String,
    pub name: String,
}

pub fn hash(ShaderSource { stage, entry_point, is_spirv, code }: &ShaderSource) -> String {
    if !is_spirv {
        return glslang::hash(*stage, &String::from_utf8_lossy(code));
    }
    let hash = Module::parse(code).ok().and_then(|module| spirv::shader_hash(&module, *stage, entry_point));
    hash.unwrap_or_else(|| spirv::raw_hash(code, *stage, entry_point))
}

#[derive(Default)]
pub struct Catalog {
    objects: HashMap<Key, Object>,
    names: HashMap<Key, String>,
    codes: HashSet<Arc<[u8]>>,
    extensions: HashSet<String>,
    /// By their modules, stages and entry points. Only those that have been asked for.
    shaders: HashMap<(Key, Stage, String), Arc<Shader>>,
    /// Each variant, with the shaders that the user has edited in it. An experiment's variants list none.
    variants: HashMap<Key, Vec<Arc<Shader>>>,
    /// The hashes of the shaders in variants that have run.
    pub hashes_in_variants: HashSet<String>,
    variants_run: HashSet<Key>,
    /// The program's own programs that have run.
    pub ran: HashSet<Key>,
    pub devices: Vec<DeviceInfo>,
    pub sampler: Option<Process>,
    /// In the order of their numbers.
    pub counters: Vec<Record>,
    /// Those that hold for every frame.
    pub notices: BTreeMap<(NoticeKind, String), u64>,
}

fn lasts(kind: NoticeKind) -> bool {
    use NoticeKind::*;
    matches!(
        kind,
        UnreliableStamps
            | SourceLimit
            | UnknownShaders
            | NoCounters
            | SomeCounters
            | CounterTurns
            | Replaced
            | NotReplaced
            | ProbeFault
    )
}

impl Catalog {
    /// Gives back what belongs to a frame.
    pub fn take(&mut self, process: Process, record: Record) -> Option<Record> {
        match record {
            Record::Module { id, spirv } => self.add_code((process, id), spirv.into(), None),
            Record::Glsl { id, stage, text, extensions } => {
                self.extensions.extend(extensions);
                self.add_code((process, id), text.into_bytes().into(), Some(stage));
            }
            Record::Device { id, .. }
            | Record::Queue { id, .. }
            | Record::Thread { id, .. }
            | Record::Codeless { id, .. }
            | Record::Program { id, .. } => {
                if let Record::Device { info, .. } = &record
                    && !self.devices.contains(info)
                {
                    self.devices.push(info.clone());
                }
                self.objects.insert((process, id), Object::Other(record));
            }
            Record::Variant { .. } => drop(self.add_variant(process, record)),
            // Programs also name objects that have no record.
            Record::Name { object, name } => self
                .names
                .extend(self.objects.contains_key(&(process, object)).then_some(((process, object), name))),
            Record::Counter { .. } => self.counters.push(record),
            Record::Notice { kind, detail, count } if lasts(kind) => {
                *self.notices.entry((kind, detail)).or_default() += count
            }
            record => return Some(record),
        }
        None
    }

    fn add_code(&mut self, key: Key, code: Arc<[u8]>, stage: Option<Stage>) {
        let code = self.codes.get(&code).cloned().unwrap_or(code);
        self.codes.insert(Arc::clone(&code));
        self.objects.insert(key, Object::Code(code, stage));
    }

    fn stages(&self, program: Key) -> &[ProgramStage] {
        if let Some(Object::Other(Record::Program { stages, .. })) = self.objects.get(&program) {
            stages
        } else {
            &[]
        }
    }

    /// An edit keeps its shader's name, so that a comparison pairs the two.
    fn add_variant(&mut self, process: Process, record: Record) -> Option<()> {
        let Record::Variant { id, of, change, codes, executables } = record else { return None };
        let mut stages = self.stages((process, of)).to_vec();
        let named = |name: &str| change.map_or(name.to_owned(), |change| format!("{name} [{change}]"));
        let mut edited = Vec::new();
        for (stage, code) in codes {
            let own = stages.iter_mut().find(|it| it.stage == stage)?;
            let original = self.shader(process, own)?;
            own.module = ObjectId(u64::MAX - self.objects.len() as u64);
            self.names.insert((process, own.module), named(&original.name));
            self.add_code((process, own.module), code, (!original.source.is_spirv).then_some(stage));
            if change.is_none() {
                edited.extend(self.shader(process, own).filter(|shader| shader.hash != original.hash));
            }
        }
        self.names.extend(self.names.get(&(process, of)).map(|name| ((process, id), named(name))));
        self.objects.insert((process, id), Object::Other(Record::Program { id, stages, executables }));
        self.variants.insert((process, id), edited);
        self.ran.insert((process, of));
        Some(())
    }

    pub fn note_run(&mut self, program: Key) {
        if !self.variants.contains_key(&program) {
            self.ran.insert(program);
        } else if self.variants_run.insert(program) {
            let shaders = self.shaders(program);
            self.hashes_in_variants.extend(shaders.iter().map(|shader| shader.hash.clone()));
        }
    }

    /// The names of the shaders whose code the user has changed in this program.
    pub fn edited_names(&self, program: Key) -> impl Iterator<Item = String> {
        self.variants.get(&program).into_iter().flatten().map(|shader| shader.name.clone())
    }

    fn shader(
        &mut self,
        process: Process,
        ProgramStage { stage, module, entry_point, .. }: &ProgramStage,
    ) -> Option<Arc<Shader>> {
        let Object::Code(code, glsl) = self.objects.get(&(process, *module))? else { return None };
        let shader =
            self.shaders.entry(((process, *module), *stage, entry_point.clone())).or_insert_with(|| {
                let source = ShaderSource {
                    stage: *stage,
                    entry_point: entry_point.clone(),
                    is_spirv: glsl.is_none(),
                    code: Arc::clone(code),
                };
                let file = || {
                    let files = Module::parse(code).ok().filter(|_| source.is_spirv)?.debug().files;
                    files
                        .iter()
                        .filter_map(|file| file.name.rsplit(['/', '\\']).next())
                        .find(|it| !it.is_empty())
                        .map(str::to_owned)
                };
                let hash = hash(&source);
                let name = self.names.get(&(process, *module)).cloned().or_else(file);
                Arc::new(Shader {
                    name: name.unwrap_or_else(|| format!("shader {}", &hash[..8])),
                    hash,
                    source,
                })
            });
        Some(Arc::clone(shader))
    }

    /// Those that have code.
    pub fn shaders(&mut self, program: Key) -> Vec<Arc<Shader>> {
        let stages = self.stages(program).to_vec();
        stages.iter().filter_map(|stage| self.shader(program.0, stage)).collect()
    }

    /// `None` unless the code of each is known.
    pub fn all_shaders(&mut self, program: Key) -> Option<Vec<Arc<Shader>>> {
        let shaders = self.shaders(program);
        (!shaders.is_empty() && shaders.len() == self.stages(program).len()).then_some(shaders)
    }

    /// Adds the records of an object, and of what it refers to, unless they have been `told`.
    pub fn tell(&self, key @ (process, id): Key, told: &mut HashSet<Key>, out: &mut Vec<Record>) {
        let Some(object) = self.objects.get(&key).filter(|_| told.insert(key)) else { return };
        let record = match object {
            Object::Code(code, None) => Record::Module { id, spirv: code.to_vec() },
            Object::Code(code, Some(stage)) => {
                let text = String::from_utf8_lossy(code).into_owned();
                Record::Glsl {
                    id,
                    stage: *stage,
                    text,
                    extensions: self.extensions.iter().cloned().collect(),
                }
            }
            Object::Other(record) => record.clone(),
        };
        if let Record::Queue { device, .. } = record {
            self.tell((process, device), told, out);
        }
        self.stages(key).iter().for_each(|stage| self.tell((process, stage.module), told, out));
        out.push(record);
        out.extend(self.names.get(&key).map(|name| Record::Name { object: id, name: name.clone() }));
    }
}

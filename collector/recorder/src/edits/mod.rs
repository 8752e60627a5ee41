//! Answers the probes' questions about shaders, and notes what became of each `--replace-shader`.

pub mod compile;
pub mod diagnostics;
pub mod draft;

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ergscope_model::NoticeKind;
use ergscope_model::experiment::{Change, is_hash};
use ergscope_protocol::edits::{Edit, ShaderRequest};
use ergscope_protocol::wire;
use ergscope_shader::spirv::{self, Module};
use ergscope_shader::{glslang, tool};

#[derive(Debug, Clone)]
pub struct Replacement {
    /// The start of the original's.
    pub(crate) hash: String,
    file: PathBuf,
    bytes: Vec<u8>,
}

impl Replacement {
    /// From `HASH=FILE`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (hash, file) = text.split_once('=').filter(|(hash, _)| is_hash(hash)).ok_or(
            "it has the form HASH=FILE, with 8 to 32 digits of a hash from `report --table shaders --format json`",
        )?;
        let read = std::path::absolute(file).and_then(|path| Ok((std::fs::read(&path)?, path)));
        let (bytes, file) = read.map_err(|error| format!("cannot read {file}: {error}"))?;
        Ok(Self { hash: hash.to_ascii_lowercase(), file, bytes })
    }

    /// For the capture, which holds no paths.
    fn words(&self) -> String {
        format!(
            "{} in place of the shader {}",
            self.file.file_name().unwrap_or_default().display(),
            self.hash
        )
    }
}

#[derive(Default)]
struct State {
    /// What has been said of each replacement, by its number.
    said: BTreeSet<(usize, NoticeKind, String)>,
    news: Vec<(NoticeKind, String)>,
    /// By the original module. A program may make it many times.
    compiled: HashMap<blake3::Hash, Option<Edit>>,
}

pub struct Edits {
    replacements: Vec<Replacement>,
    state: Mutex<State>,
}

pub fn socket_beside(records: &Path) -> PathBuf {
    records.with_file_name("edits")
}

fn minimal(change: Change, is_spirv: bool, entry_point: &str, code: &[u8]) -> Option<Vec<u8>> {
    match (change, is_spirv) {
        (Change::PixelShader, true) => spirv::minimal::pixel_shader(code, entry_point),
        (_, true) => spirv::minimal::textures(code),
        (Change::PixelShader, false) => {
            Some(glslang::minimal::pixel_shader(str::from_utf8(code).ok()?).into())
        }
        (_, false) => glslang::minimal::textures(str::from_utf8(code).ok()?).map(Vec::from),
    }
}

impl Edits {
    pub fn serve(replacements: &[Replacement], steers: bool, socket: &Path) -> io::Result<Arc<Self>> {
        let edits = Arc::new(Self { replacements: replacements.to_vec(), state: Mutex::default() });
        if steers || !replacements.is_empty() {
            let listener = UnixListener::bind(socket)?;
            let edits = Arc::clone(&edits);
            // A probe that is stopped halfway through a question must not hold up the others.
            let converse = move |probe| {
                let edits = Arc::clone(&edits);
                std::thread::spawn(move || edits.converse(probe));
            };
            std::thread::spawn(move || listener.incoming().flatten().for_each(converse));
        }
        Ok(edits)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn converse(&self, mut probe: UnixStream) -> io::Result<()> {
        let answer = wire::read(&mut probe)?.and_then(|question| match question {
            ShaderRequest::Spirv(code) => self.spirv(&code),
            ShaderRequest::Glsl { stage, text } => {
                let number = self.find(&glslang::hash(stage, &text))?;
                Some(Edit { number, code: self.replacements[number].bytes[..].into() })
            }
            ShaderRequest::Minimal { change, is_spirv, entry_point, code } => {
                minimal(change, is_spirv, &entry_point, &code)
                    .map(|code| Edit { number: 0, code: code.into() })
            }
            ShaderRequest::Outcome { number, outcome } => {
                self.note(
                    number,
                    outcome.map_err(|log| format!("the driver says: {}", tool::first_error(&log))),
                );
                None
            }
        });
        probe.write_all(&wire::encode(&answer)?)
    }

    fn find(&self, hash: &str) -> Option<usize> {
        self.replacements.iter().position(|it| hash.starts_with(&it.hash))
    }

    fn spirv(&self, code: &[u8]) -> Option<Edit> {
        let key = blake3::hash(code);
        if let Some(known) = self.state().compiled.get(&key) {
            return known.clone();
        }
        let module = Module::parse(code).ok()?;
        let edit = spirv::entry_points(code).into_iter().find_map(|(stage, name)| {
            let number = self.find(&spirv::shader_hash(&module, stage, &name)?)?;
            let Replacement { file, bytes, .. } = &self.replacements[number];
            let code = compile::for_module(file, bytes, code, (stage, &name));
            Some(Edit {
                number,
                code: code.map_err(|log| self.note(number, Err(tool::first_error(&log)))).ok()?.into(),
            })
        });
        self.state().compiled.insert(key, edit.clone());
        edit
    }

    fn note(&self, number: usize, outcome: Result<(), String>) {
        let Some(words) = self.replacements.get(number).map(Replacement::words) else { return };
        let (kind, detail) = match outcome {
            Ok(()) => (NoticeKind::Replaced, format!("it ran with {words}")),
            Err(why) => (NoticeKind::NotReplaced, format!("{words}: {}.", why.trim_end_matches('.'))),
        };
        let mut state = self.state();
        if state.said.insert((number, kind, detail.clone())) {
            state.news.push((kind, detail));
        }
    }

    /// The notices since the last call.
    pub fn news(&self) -> Vec<(NoticeKind, String)> {
        std::mem::take(&mut self.state().news)
    }

    /// The program has ended.
    pub fn finish(&self) {
        for number in 0..self.replacements.len() {
            if !self.state().said.iter().any(|it| it.0 == number) {
                self.note(number, Err("the program compiled no shader with that hash from its code".into()));
            }
        }
    }
}

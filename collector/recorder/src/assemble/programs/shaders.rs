//! Keeps one row for each shader hash, with the shader's name and its source files.

use std::collections::{BTreeSet, HashMap, HashSet};

use ergscope_capture::builder::ShaderHandle;
use ergscope_capture::{CaptureBuilder, SourceFile, schema};
use ergscope_shader::SourceDir;

/// How many digits of its hash stand for a shader in its name.
const HASH_DIGITS_IN_NAME: usize = 8;

/// Returns the name of a shader that the user has not named: that of its first source file, or else part of its hash.
pub fn default_shader_name(files: &[SourceFile], hash: &str) -> String {
    let file_names = files.iter().filter_map(|file| file.name.rsplit(['/', '\\']).next());
    match file_names.into_iter().find(|name| !name.is_empty()) {
        Some(name) => name.to_owned(),
        None => format!("shader {}", &hash[..HASH_DIGITS_IN_NAME]),
    }
}

pub fn with_entry_point(name: &str, entry_point: &str) -> String {
    if entry_point == "main" { name.to_owned() } else { format!("{name} ({entry_point})") }
}

#[derive(Default)]
pub struct Shaders {
    by_hash: HashMap<String, ShaderHandle>,
    named_by_user: HashSet<ShaderHandle>,
    /// The files that shaders name without holding their text. A `--source-dir` may have them.
    wanted_sources: BTreeSet<String>,
}

impl Shaders {
    pub fn find(&self, hash: &str) -> Option<ShaderHandle> {
        self.by_hash.get(hash).copied()
    }

    pub fn add(&mut self, builder: &mut CaptureBuilder, shader: schema::Shader) -> ShaderHandle {
        let hash = shader.hash.clone();
        let handle = builder.add_shader(shader);
        self.by_hash.extend(hash.map(|hash| (hash, handle)));
        handle
    }

    /// Gives shaders the name of their module, if it has one. The first name stands, since many modules may hold a shader.
    pub fn name(
        &mut self,
        builder: &mut CaptureBuilder,
        shaders: &[ShaderHandle],
        module_name: Option<&str>,
    ) {
        let Some(name) = module_name else { return };
        for &handle in shaders {
            if self.named_by_user.insert(handle) {
                let shader = builder.shader_mut(handle);
                shader.name = with_entry_point(name, &shader.entry_point);
            }
        }
    }

    pub fn want_sources(&mut self, files: &[SourceFile]) {
        let without_text = files.iter().filter(|file| file.text.is_none());
        self.wanted_sources.extend(without_text.map(|file| file.name.clone()));
    }

    /// Adds the wanted files that `source_dir` has, and those that are called as a shader is.
    pub fn add_sources(&mut self, builder: &mut CaptureBuilder, source_dir: &SourceDir) {
        let mut names = std::mem::take(&mut self.wanted_sources);
        names.extend(builder.shaders().iter().map(|shader| SourceDir::file_of(&shader.name).to_owned()));
        for name in names {
            if let Some(text) = source_dir.read(&name) {
                builder.add_source(schema::Source { name, text });
            }
        }
    }
}

//! Shaders that come as GLSL. Their text is kept at once, and those that ran get SPIR-V at the end.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use ergscope_capture::schema;
use ergscope_model::Stage;
use ergscope_shader::glslang;

use super::{Programs, blank_shader};
use crate::listen::Key;

struct Part {
    stage: Stage,
    text: Rc<str>,
    name: Option<String>,
    shaders: Vec<u32>,
}

#[derive(Default)]
pub struct Known {
    parts: HashMap<Key, Part>,
    /// A program may compile the same text again and again.
    texts: HashSet<Rc<str>>,
    /// The text of each shader that a program has.
    linked: BTreeMap<u32, String>,
    extensions: HashSet<String>,
}

impl Programs {
    pub fn add_glsl(&mut self, key: Key, stage: Stage, text: String, extensions: Vec<String>) {
        self.glsl.extensions.extend(extensions);
        let text = self.glsl.texts.get(&*text).cloned().unwrap_or_else(|| text.into());
        self.glsl.texts.insert(Rc::clone(&text));
        self.glsl.parts.insert(key, Part { stage, text, name: None, shaders: Vec::new() });
    }

    pub(super) fn name_glsl(&mut self, key: Key, name: &str) {
        let Some(part) = self.glsl.parts.get_mut(&key) else { return };
        part.name = Some(name.to_owned());
        part.shaders.clone().into_iter().for_each(|shader| self.name_shader(shader, name));
    }

    /// The shader that the parts make together, and its text. `None` unless they are GLSL.
    fn glsl_shader(&mut self, keys: Vec<Key>) -> Option<(u32, String)> {
        let mut parts = keys.iter().map(|key| self.glsl.parts.get(key)).collect::<Option<Vec<_>>>()?;
        // Drivers list them in any order. The one with `main` goes last, after what it calls.
        parts.sort_by_key(|part| (part.text.contains("void main"), &part.text));
        let stage = parts.first()?.stage;
        let name = parts.iter().rev().find_map(|part| part.name.clone());
        let text = parts.iter().map(|part| &*part.text).collect::<Vec<_>>().join("\n");
        let hash = glslang::hash(stage, &text);
        let id = self.by_hash.get(&hash).map(|known| known.0).unwrap_or_else(|| {
            let code = Some(self.add_code(schema::GLSL, text.clone().into_bytes()));
            let blank = blank_shader(stage, format!("shader {}", &hash[..8]), "main".into());
            let id = self.push(schema::Shader { hash: Some(hash.clone()), code, ..blank });
            self.by_hash.insert(hash, (id, true));
            id
        });
        for key in keys {
            let shaders = &mut self.glsl.parts.get_mut(&key)?.shaders;
            if !shaders.contains(&id) {
                shaders.push(id);
            }
        }
        name.inspect(|name| self.name_shader(id, name));
        Some((id, text))
    }

    pub(super) fn linked_glsl(&mut self, parts: Vec<Key>) -> Option<u32> {
        let (id, text) = self.glsl_shader(parts)?;
        self.glsl.linked.entry(id).or_insert(text);
        Some(id)
    }

    pub(super) fn add_unused_glsl(&mut self) {
        let unused = self.glsl.parts.iter().filter(|(_, part)| part.shaders.is_empty());
        let mut unused: Vec<_> = unused.map(|(&key, _)| key).collect();
        unused.sort_by_key(|(process, id)| (process.0, id.0));
        unused.into_iter().for_each(|key| drop(self.glsl_shader(vec![key])));
    }

    /// Returns why some have no SPIR-V, and how many.
    pub fn compile_glsl(&mut self) -> Option<(String, u64)> {
        let linked = std::mem::take(&mut self.glsl.linked);
        let jobs: Vec<_> =
            linked.iter().map(|(&id, text)| (self.shaders[id as usize].stage, &**text)).collect();
        let mut failed = None;
        for (&id, result) in linked.keys().zip(glslang::compile_all(&jobs, &self.glsl.extensions)) {
            match result {
                Ok(spirv) => self.shaders[id as usize].code = Some(self.add_code(schema::SPIRV, spirv)),
                Err(why) => failed.get_or_insert_with(|| (why.of(&self.shaders[id as usize].name), 0)).1 += 1,
            }
        }
        failed
    }
}

//! Finds the shaders that come as GLSL. Their text is stored at once, and those that programs use get SPIR-V at the end.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use ergscope_capture::builder::ShaderHandle;
use ergscope_capture::{CaptureBuilder, schema};
use ergscope_model::{NoticeKind, Stage};
use ergscope_shader::glslang;

use super::shaders::{Shaders, default_shader_name};
use crate::assemble::notices::NoticeTally;
use crate::items::ObjectKey;

/// One of OpenGL's shader objects. Several may be linked into one shader.
struct GlslModule {
    stage: Stage,
    text: Arc<str>,
    name: Option<String>,
    shaders: Vec<ShaderHandle>,
}

#[derive(Default)]
pub struct GlslModules {
    modules: HashMap<ObjectKey, GlslModule>,
    /// Each text is held once, because a program may compile the same one again and again.
    texts: HashSet<Arc<str>>,
    /// The whole text of each shader that a program uses.
    linked: BTreeMap<ShaderHandle, String>,
    /// The extensions that any text names and the driver has.
    extensions: HashSet<String>,
}

impl GlslModules {
    pub fn define(&mut self, key: ObjectKey, stage: Stage, text: Arc<str>, extensions: Vec<String>) {
        self.extensions.extend(extensions);
        let text = self.texts.get(&text).cloned().unwrap_or(text);
        self.texts.insert(Arc::clone(&text));
        self.modules.insert(key, GlslModule { stage, text, name: None, shaders: Vec::new() });
    }

    /// Names a module, and returns its shaders so far. `None` if `key` is no GLSL module.
    pub fn rename(&mut self, key: ObjectKey, name: &str) -> Option<&[ShaderHandle]> {
        let module = self.modules.get_mut(&key)?;
        module.name = Some(name.to_owned());
        Some(&module.shaders)
    }

    /// Returns the shader that a program makes of these modules. `None` unless they are GLSL.
    pub fn link(
        &mut self,
        builder: &mut CaptureBuilder,
        shaders: &mut Shaders,
        keys: &[ObjectKey],
    ) -> Option<ShaderHandle> {
        let (shader, text) = self.join(builder, shaders, keys)?;
        self.linked.entry(shader).or_insert(text);
        Some(shader)
    }

    /// Returns the shader that the modules make together, and its text.
    fn join(
        &mut self,
        builder: &mut CaptureBuilder,
        shaders: &mut Shaders,
        keys: &[ObjectKey],
    ) -> Option<(ShaderHandle, String)> {
        let mut modules = keys.iter().map(|key| self.modules.get(key)).collect::<Option<Vec<_>>>()?;
        // Drivers list modules in any order. The one with `main` goes last, after what it calls.
        modules.sort_by_key(|module| (module.text.contains("void main"), &module.text));
        let stage = modules.first()?.stage;
        let text = modules.iter().map(|module| &*module.text).collect::<Vec<_>>().join("\n");

        let hash = glslang::hash(stage, &text);
        let shader = shaders.find(&hash).unwrap_or_else(|| {
            let code = Some(builder.add_code(schema::GLSL, text.clone().into_bytes()));
            let name = default_shader_name(&[], &hash);
            shaders.add(
                builder,
                schema::Shader { hash: Some(hash), code, ..schema::Shader::new(stage, name, "main".into()) },
            )
        });
        shaders.name(builder, &[shader], modules.iter().rev().find_map(|module| module.name.as_deref()));

        for key in keys {
            let module = self.modules.get_mut(key)?;
            if !module.shaders.contains(&shader) {
                module.shaders.push(shader);
            }
        }
        Some((shader, text))
    }

    /// Adds each module that no program has used as a shader of its own.
    pub fn add_unused_shaders(&mut self, builder: &mut CaptureBuilder, shaders: &mut Shaders) {
        let unused = self.modules.iter().filter(|(_, module)| module.shaders.is_empty());
        let mut unused: Vec<_> = unused.map(|(&key, _)| key).collect();
        unused.sort_by_key(|key| (key.connection, key.id.0));
        for key in unused {
            self.join(builder, shaders, &[key]);
        }
    }

    /// Replaces the text of each linked shader by SPIR-V. One notice counts the failures, and explains the first.
    pub fn compile(&mut self, builder: &mut CaptureBuilder, notices: &mut NoticeTally) {
        let linked = std::mem::take(&mut self.linked);
        let jobs: Vec<_> =
            linked.iter().map(|(&shader, text)| (builder.shader(shader).stage, &**text)).collect();
        let mut first_failure = None;
        for (&shader, result) in linked.keys().zip(glslang::compile_all(&jobs, &self.extensions)) {
            match result {
                Ok(spirv) => builder.shader_mut(shader).code = Some(builder.add_code(schema::SPIRV, spirv)),
                Err(failure) => {
                    let why = first_failure.get_or_insert_with(|| failure.of(&builder.shader(shader).name));
                    notices.add(NoticeKind::NotCompiled, why.clone(), 1);
                }
            }
        }
    }
}

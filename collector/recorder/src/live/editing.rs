//! Swaps the user's code in for a running shader, and out again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ergscope_api::code::Form;
use ergscope_api::live::{Answer, Draft, EditText, Edited};
use ergscope_protocol::edits::Edit;
use ergscope_protocol::variants::{ShaderSource, digest};
use ergscope_shader::glslang;
use ergscope_shader::spirv::Module;

use super::catalog::{Catalog, Shader, hash};
use super::{Live, RECORDED_ONCE};
use crate::edits::{compile, diagnostics, draft};

/// How long a change may take to show: so many frames and so much time, or else the longer time.
const PATIENCE: (u32, Duration, Duration) = (10, Duration::from_secs(2), Duration::from_secs(10));

#[derive(Clone)]
struct EditApplied {
    name: String,
    /// Of each code that has the shader's hash. They may differ in their debug info.
    digests: BTreeSet<u64>,
    edit: Edit,
    hash: String,
}

/// The last edit that took effect.
pub struct Swap {
    pub old_hash: String,
    pub new_hash: String,
    /// The edits of all shaders that ran before it.
    pub old_edits: Vec<(u64, Edit)>,
}

/// All maps but `originals` are by the original's hash.
#[derive(Default)]
pub struct Editing {
    applied: BTreeMap<String, EditApplied>,
    /// The last text that was applied. It outlasts the page, and the edit.
    texts: HashMap<String, (Form, EditText)>,
    originals: HashMap<String, String>,
    edits: usize,
    /// The driver's words, by the edit's number.
    pub refusals: HashMap<usize, String>,
    pub last: Option<Swap>,
}

impl Editing {
    fn edits(&self, candidate: Option<&EditApplied>) -> Vec<(u64, Edit)> {
        let all = self.applied.values().chain(candidate);
        all.flat_map(|it| it.digests.iter().map(|&digest| (digest, it.edit.clone()))).collect()
    }

    /// Whether a shader is the one whose hash starts so, but for edits to either.
    pub fn is_version_of(&self, hash: &str, start: &str) -> bool {
        let original = self.originals.get(hash).map_or(hash, String::as_str);
        original.starts_with(start)
            || self.originals.iter().any(|it| it.1 == original && it.0.starts_with(start))
    }

    pub fn running(&self, catalog: &Catalog) -> Vec<Edited> {
        let accepted = self.applied.iter().filter(|(_, it)| !self.refusals.contains_key(&it.edit.number));
        let edited = |(hash, applied): (&String, &EditApplied)| Edited {
            hash: hash.clone(),
            name: applied.name.clone(),
            number: applied.edit.number,
            has_run: catalog.hashes_in_variants.contains(&applied.hash),
        };
        accepted.map(edited).collect()
    }

    /// For the edits of shaders that did not run at once.
    pub fn late_refusals(&self) -> impl Iterator<Item = String> {
        self.applied.values().filter_map(|it| {
            let why = ergscope_shader::tool::first_error(self.refusals.get(&it.edit.number)?);
            Some(format!("The edit of {} was refused: {why}.", it.name))
        })
    }
}

fn file_name(shader: &Shader, form: Form) -> String {
    let stem = shader.name.split('.').next().unwrap_or_default().chars();
    let stem: String = stem.filter(|it| it.is_ascii_alphanumeric() || *it == '_').take(40).collect();
    let is_hlsl =
        || shader.source.is_spirv && Module::parse(&shader.source.code).is_ok_and(|it| it.is_from_hlsl());
    let extension = match form {
        Form::Assembly => "spvasm",
        Form::Source if is_hlsl() => "hlsl",
        _ => glslang::stage_word(shader.source.stage),
    };
    format!("{}_{}.{extension}", if stem.starts_with("shader") { "shader" } else { &stem }, &shader.hash[..8])
}

/// The error is a log, or a reason.
fn compile(shader: &Shader, Draft { form, text, .. }: &Draft) -> Result<ShaderSource, String> {
    let ShaderSource { stage, entry_point, is_spirv, code } = &shader.source;
    let code = if *is_spirv {
        let folder = ergscope_capture::private::temp_folder().map_err(|error| error.to_string())?;
        let file = folder.path().join(file_name(shader, *form));
        std::fs::write(&file, text).map_err(|error| error.to_string())?;
        compile::for_entry_point(&file, text.as_bytes(), code, (*stage, entry_point))?
    } else {
        glslang::without_line_directives(text).into_bytes()
    };
    Ok(ShaderSource { code: code.into(), ..shader.source.clone() })
}

impl Live {
    /// The program's own codes with that hash, or with that of the shader that it is an edit of. There is at least one.
    fn originals(&self, hash: &str) -> Result<Vec<Arc<Shader>>, String> {
        let hash = self.editing.lock().originals.get(hash).cloned().unwrap_or(hash.to_owned());
        let programs = self.catalog.lock().ran.clone();
        let all = programs.into_iter().flat_map(|program| self.catalog.lock().shaders(program));
        let mut found: Vec<_> = all.filter(|shader| shader.hash == hash).collect();
        // Source makes the code longer.
        found.sort_by_key(|shader| std::cmp::Reverse(shader.source.code.len()));
        let missing = "the running program has no code of its own, in one piece, for this shader";
        (!found.is_empty()).then_some(found).ok_or(missing.into())
    }

    pub(super) fn open(&self, hash: &str, form: Form) -> Result<Answer, String> {
        let shader = self.originals(hash)?.swap_remove(0);
        let ShaderSource { is_spirv, code, .. } = &shader.source;
        let last = self.editing.lock().texts.get(&shader.hash).cloned();
        let edit = last.filter(|(edit_form, _)| *edit_form == form).map(|(_, edit)| edit);
        let text = match form {
            Form::Source if !is_spirv => String::from_utf8_lossy(code).into_owned(),
            _ if !is_spirv => return Err("an OpenGL driver takes the source alone".into()),
            Form::Source => draft::source(code, &shader.name, &self.source_dir)?,
            Form::Assembly => draft::assembly(code)?,
            // The viewer has that text.
            Form::Glsl => String::new(),
            _ => return Err("the source, the decompiled GLSL and the SPIR-V can be edited".into()),
        };
        let draft = Draft { hash: shader.hash.clone(), form, text };
        let is_same =
            form != Form::Glsl && compile(&shader, &draft).is_ok_and(|it| self::hash(&it) == shader.hash);
        let note = "This text does not compile to quite the program's code. Apply it unchanged first, so that the next \
            comparison shows your change alone.";
        Ok(Answer {
            note: (!is_same && *is_spirv && form != Form::Assembly && edit.is_none()).then(|| note.into()),
            draft: Some(draft),
            edit,
            ..Answer::default()
        })
    }

    /// Sends the plan, and watches the frames until `new` has taken the place of `old`. The error is a refusal of the
    /// candidate.
    fn swap(&self, [old, new]: [&str; 2], candidate: Option<&EditApplied>) -> Result<Answer, String> {
        let frames = self.frames();
        let start = Instant::now();
        let edits = self.editing.lock().edits(candidate);
        let generation = self.steer(true, |plan| plan.edits = edits).generation;
        let mut note = "It takes effect when the program next uses the shader.".to_owned();
        let refusal = || self.editing.lock().refusals.get(&candidate?.edit.number).cloned();
        for (count, frame) in (1..).zip(frames.within(PATIENCE.2)) {
            refusal().map_or(Ok(()), Err)?;
            let uses: std::collections::HashSet<_> = frame
                .marked
                .iter()
                .filter_map(|erg| Some((erg.program?, erg.mark.generation >= generation)))
                .collect();
            let runs = |hash: &str, is_fresh| {
                let has = |program| self.catalog.lock().shaders(program).iter().any(|it| it.hash == hash);
                uses.iter().any(|&(program, own)| own == is_fresh && has(program))
            };
            let has_new = runs(new, true);
            let is_stale = runs(old, false);
            let is_stuck = old != new && runs(old, true);
            if has_new && !is_stale && !is_stuck {
                return Ok(Answer { is_in_effect: true, ..Answer::default() });
            } else if is_stale || is_stuck {
                let why = if is_stale {
                    RECORDED_ONCE
                } else {
                    "they use shader objects, a ray-tracing pipeline, a program pipeline or a display list"
                };
                let advice = if candidate.is_some() {
                    " Save the edit, and start the program with --replace-shader."
                } else {
                    ""
                };
                note = format!(
                    "{} ergs still run the old code, because {why}.{advice}",
                    if has_new { "Some" } else { "Its" }
                );
            }
            if count >= PATIENCE.0 && start.elapsed() > PATIENCE.1 {
                break;
            }
        }
        refusal().map_or(Ok(Answer { note: Some(note), ..Answer::default() }), Err)
    }

    pub(super) fn apply(&self, draft: Draft) -> Result<Answer, String> {
        let originals = self.originals(&draft.hash)?;
        self.say("Compiling the edit".into());
        let shader = &originals[0];
        let refused = |log: &str| {
            let errors = diagnostics::find(log, (draft.form == Form::Assembly).then_some(&draft.text));
            Ok(Answer { errors, ..Answer::default() })
        };
        let new = match compile(shader, &draft) {
            Ok(new) => new,
            Err(log) => return refused(&log),
        };
        let (number, old) = {
            let mut editing = self.editing.lock();
            editing.edits += 1;
            (editing.edits, editing.applied.get(&shader.hash).map_or(&shader.hash, |it| &it.hash).clone())
        };
        let digests = originals
            .iter()
            .map(|it| digest(&it.source.code, it.source.stage, &it.source.entry_point))
            .collect();
        let candidate = EditApplied {
            name: shader.name.clone(),
            digests,
            hash: hash(&new),
            edit: Edit { number, code: new.code },
        };
        self.say("Waiting for the edit to run".into());
        let mut answer = self.swap([&old, &candidate.hash], Some(&candidate));
        let mut editing = self.editing.lock();
        if let Ok(answer) = &mut answer {
            let swap =
                Swap { old_hash: old, new_hash: candidate.hash.clone(), old_edits: editing.edits(None) };
            editing.last = answer.is_in_effect.then_some(swap);
            editing.originals.insert(candidate.hash.clone(), shader.hash.clone());
            editing.applied.insert(shader.hash.clone(), candidate);
            let edit = EditText { number, text: draft.text.clone() };
            editing.texts.insert(shader.hash.clone(), (draft.form, edit.clone()));
            answer.edit = Some(edit);
        }
        let edits = editing.edits(None);
        drop(editing);
        // After a refusal, the programs that did take it go back too.
        self.steer(answer.is_err(), |plan| plan.edits = edits);
        answer.or_else(|log| refused(&log))
    }

    pub(super) fn revert(&self, hash: &str) -> Result<Answer, String> {
        let original = self.originals(hash)?.swap_remove(0);
        let mut editing = self.editing.lock();
        let applied = editing.applied.remove(&original.hash).ok_or("this shader has no edit")?;
        editing.last = None;
        drop(editing);
        self.swap([&applied.hash, &original.hash], None)
    }

    /// For when no page is left to do it.
    pub(super) fn revert_all(&self) {
        let mut editing = self.editing.lock();
        editing.last = None;
        if !std::mem::take(&mut editing.applied).is_empty() {
            self.steer(true, |plan| plan.edits.clear());
        }
    }

    /// Beside the captures, and over no other file.
    pub(super) fn save(&self, draft: &Draft) -> Result<Answer, String> {
        let shader = self.originals(&draft.hash)?.swap_remove(0);
        let path: PathBuf = super::free_path(&self.output.with_file_name(file_name(&shader, draft.form)));
        let written =
            std::fs::File::create_new(&path).and_then(|mut file| file.write_all(draft.text.as_bytes()));
        written.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        let note = format!(
            "Saved. To run it from the start: --replace-shader {}={}",
            &shader.hash[..8],
            (self.quote)(&path)
        );
        Ok(Answer { note: Some(note), ..Answer::default() })
    }
}

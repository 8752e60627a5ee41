//! Swaps the user's code in for a running shader, and out again.

mod diagnostics;
mod draft;
mod measure;

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ergscope_api::code::Form;
use ergscope_api::live::{Answer, Draft, EditText};
use ergscope_protocol::edits::Edit;
use ergscope_protocol::variants::{ShaderSource, digest};
use ergscope_recorder::free_path;
use ergscope_recorder::shaders::compile::{self, ShaderFile};
use ergscope_shader::glslang;
use ergscope_shader::spirv::Module;
pub use measure::{MeasuredCaptures, measure};

use crate::catalog::{Shader, shader_hash};
use crate::edit_history::{AppliedEdit, LastSwap};
use crate::frame::LiveFrame;
use crate::program::{Generation, RECORDED_ONCE, RunningProgram};

/// An edit is given at least this many frames, and this much time, to show.
const MIN_WAIT_FRAMES: u32 = 10;
const MIN_WAIT: Duration = Duration::from_secs(2);
/// The wait ends after this long, however few frames have come.
const MAX_WAIT: Duration = Duration::from_secs(10);
const MAX_FILE_STEM_CHARS: usize = 40;
/// How many digits of a hash name a shader in a file name or a flag.
const SHORT_HASH_DIGITS: usize = 8;

/// Returns a name for the file of a draft. Compilers go by its extension.
fn file_name(shader: &Shader, form: Form) -> String {
    let letters = shader.name.split('.').next().unwrap_or_default().chars();
    let stem: String = letters
        .filter(|letter| letter.is_ascii_alphanumeric() || *letter == '_')
        .take(MAX_FILE_STEM_CHARS)
        .collect();
    // A shader without a name is called after its hash, which follows anyway.
    let stem = if stem.starts_with("shader") { "shader" } else { &stem };

    let is_hlsl = || {
        shader.source.is_spirv && Module::parse(&shader.source.code).is_ok_and(|module| module.is_from_hlsl())
    };
    let extension = match form {
        Form::Assembly => "spvasm",
        Form::Source if is_hlsl() => "hlsl",
        _ => glslang::stage_word(shader.source.stage),
    };
    format!("{stem}_{}.{extension}", &shader.hash[..SHORT_HASH_DIGITS])
}

/// Turns a draft into code in the shader's own language. The error is a compiler's log, or a reason.
fn compile_draft(shader: &Shader, draft: &Draft) -> Result<ShaderSource, String> {
    let original = &shader.source;
    let code = if original.is_spirv {
        let folder = ergscope_capture::private::temp_folder().map_err(|error| error.to_string())?;
        let path = folder.path().join(file_name(shader, draft.form));
        std::fs::write(&path, &draft.text).map_err(|error| error.to_string())?;
        let file = ShaderFile {
            path: &path,
            bytes: draft.text.as_bytes(),
            stage: original.stage,
            entry_point: &original.entry_point,
        };
        compile::for_entry_point(&file, &original.code)?
    } else {
        glslang::without_line_directives(&draft.text).into_bytes()
    };
    Ok(ShaderSource { code: code.into(), ..original.clone() })
}

/// Returns the program's own shaders that have this hash, or that of which it is an edit. There is at least one, and
/// the first is the likeliest to hold its source.
fn originals(program: &RunningProgram, hash: &str) -> Result<Vec<Arc<Shader>>, String> {
    let hash = program.edits.lock().original_hash(hash).to_owned();
    // The lock is taken anew for each pipeline, because hashing all of them would hold up the recorder.
    let pipelines = program.catalog.lock().programs_that_ran.clone();
    let shaders = pipelines.into_iter().flat_map(|pipeline| program.catalog.lock().shaders(pipeline));
    let mut found: Vec<_> = shaders.filter(|shader| shader.hash == hash).collect();
    if found.is_empty() {
        return Err("the running program has no code of its own, in one piece, for this shader".into());
    }
    // Source text makes the code longer.
    found.sort_by_key(|shader| std::cmp::Reverse(shader.source.code.len()));
    Ok(found)
}

/// Returns a shader's text for the editor, with the user's last edit in that form.
pub fn open(program: &RunningProgram, hash: &str, form: Form) -> Result<Answer, String> {
    let shader = originals(program, hash)?.swap_remove(0);
    let ShaderSource { is_spirv, code, .. } = &shader.source;
    let text = match form {
        Form::Source if !is_spirv => String::from_utf8_lossy(code).into_owned(),
        _ if !is_spirv => return Err("an OpenGL driver takes the source alone".into()),
        Form::Source => draft::source(code, &shader.name, &program.options.source_dir)?,
        Form::Assembly => draft::assembly(code)?,
        // The viewer has the decompiled text already.
        Form::Glsl => String::new(),
        _ => return Err("the source, the decompiled GLSL and the SPIR-V can be edited".into()),
    };
    let draft = Draft { hash: shader.hash.clone(), form, text };
    let last_text = program.edits.lock().texts.get(&shader.hash).cloned();
    let edit = last_text.filter(|(last_form, _)| *last_form == form).map(|(_, edit)| edit);

    let compiles_to_original = || {
        form != Form::Glsl && compile_draft(&shader, &draft).is_ok_and(|new| shader_hash(&new) == shader.hash)
    };
    let needs_note = *is_spirv && form != Form::Assembly && edit.is_none() && !compiles_to_original();
    let note = "This text does not compile to quite the program's code. Apply it unchanged first, so that the next \
        comparison shows your change alone.";
    Ok(Answer { note: needs_note.then(|| note.into()), draft: Some(draft), edit, ..Answer::default() })
}

/// What one frame shows of a swap of one shader for another.
struct SwapProgress {
    runs_new_code: bool,
    /// Why some ergs still run the old code, if any do.
    why_old_code_runs: Option<&'static str>,
}

fn swap_progress(
    program: &RunningProgram,
    frame: &LiveFrame,
    generation: u32,
    old_hash: &str,
    new_hash: &str,
) -> SwapProgress {
    // Each pipeline that ran, and whether its erg was recorded under the new plan.
    let runs: HashSet<_> = frame
        .tagged_ergs
        .iter()
        .filter_map(|erg| Some((erg.program?, erg.tag.generation >= generation)))
        .collect();
    let has_run = |hash: &str, under_new_plan: bool| {
        let pipelines =
            runs.iter().filter(|(_, is_new)| *is_new == under_new_plan).map(|(pipeline, _)| *pipeline);
        pipelines
            .flat_map(|pipeline| program.catalog.lock().shaders(pipeline))
            .any(|shader| shader.hash == hash)
    };

    let why_old_code_runs = if has_run(old_hash, false) {
        Some(RECORDED_ONCE)
    } else if old_hash != new_hash && has_run(old_hash, true) {
        Some("they use shader objects, a ray-tracing pipeline, a program pipeline or a display list")
    } else {
        None
    };
    SwapProgress { runs_new_code: has_run(new_hash, true), why_old_code_runs }
}

/// Sends the plan, and watches the frames until the new shader has taken the place of the old one. The error is the
/// driver's refusal of the candidate.
fn swap(
    program: &RunningProgram,
    old_hash: &str,
    new_hash: &str,
    candidate: Option<&AppliedEdit>,
) -> Result<Answer, String> {
    let frames = program.subscribe();
    let start = Instant::now();
    let edits = program.edits.lock().plan_edits(candidate);
    let generation = program.change_plan(Generation::New, |plan| plan.edits = edits).generation;
    let check_refusal = || {
        let refusal = candidate
            .and_then(|candidate| program.edits.lock().refusals.get(&candidate.edit.number).cloned());
        refusal.map_or(Ok(()), Err)
    };

    let mut note = "It takes effect when the program next uses the shader.".to_owned();
    for (frame_count, frame) in (1..).zip(frames.within(MAX_WAIT)) {
        check_refusal()?;
        let progress = swap_progress(program, &frame, generation, old_hash, new_hash);
        if let Some(why) = progress.why_old_code_runs {
            let which = if progress.runs_new_code { "Some" } else { "Its" };
            let advice = if candidate.is_some() {
                " Save the edit, and start the program with --replace-shader."
            } else {
                ""
            };
            note = format!("{which} ergs still run the old code, because {why}.{advice}");
        } else if progress.runs_new_code {
            return Ok(Answer { is_in_effect: true, ..Answer::default() });
        }
        if frame_count >= MIN_WAIT_FRAMES && start.elapsed() > MIN_WAIT {
            break;
        }
    }
    check_refusal()?;
    Ok(Answer { note: Some(note), ..Answer::default() })
}

/// Returns the answer for a draft that a compiler or the driver has refused with `log`.
fn refusal(draft: &Draft, log: &str) -> Answer {
    let assembly = (draft.form == Form::Assembly).then_some(draft.text.as_str());
    Answer { errors: diagnostics::find(log, assembly), ..Answer::default() }
}

/// Compiles a draft, and has it run in place of its shader.
pub fn apply(program: &RunningProgram, draft: &Draft) -> Result<Answer, String> {
    let originals = originals(program, &draft.hash)?;
    let shader = &originals[0];
    program.set_task("Compiling the edit");
    let new_source = match compile_draft(shader, draft) {
        Ok(new_source) => new_source,
        Err(log) => return Ok(refusal(draft, &log)),
    };

    let mut history = program.edits.lock();
    history.last_number += 1;
    let number = history.last_number;
    let old_hash = history.applied.get(&shader.hash).map_or(&shader.hash, |applied| &applied.hash).clone();
    drop(history);
    let sources = originals.iter().map(|original| &original.source);
    let candidate = AppliedEdit {
        shader_name: shader.name.clone(),
        digests: sources.map(|source| digest(&source.code, source.stage, &source.entry_point)).collect(),
        hash: shader_hash(&new_source),
        edit: Edit { number, code: new_source.code },
    };

    program.set_task("Waiting for the edit to run");
    let swapped = swap(program, &old_hash, &candidate.hash, Some(&candidate));
    let mut history = program.edits.lock();
    let old_edits = history.plan_edits(None);
    let answer = match swapped {
        Ok(answer) => answer,
        Err(log) => {
            // The pipelines that did take the edit go back too.
            program.change_plan(Generation::New, |plan| plan.edits = old_edits);
            return Ok(refusal(draft, &log));
        }
    };

    let edit = EditText { number, text: draft.text.clone() };
    history.last_swap =
        answer.is_in_effect.then(|| LastSwap { old_hash, new_hash: candidate.hash.clone(), old_edits });
    history.original_hashes.insert(candidate.hash.clone(), shader.hash.clone());
    history.applied.insert(shader.hash.clone(), candidate);
    history.texts.insert(shader.hash.clone(), (draft.form, edit.clone()));
    program.change_plan(Generation::Same, |plan| plan.edits = history.plan_edits(None));
    Ok(Answer { edit: Some(edit), ..answer })
}

/// Has the program's own shader run again.
pub fn revert(program: &RunningProgram, hash: &str) -> Result<Answer, String> {
    let original = originals(program, hash)?.swap_remove(0);
    let mut history = program.edits.lock();
    let applied = history.applied.remove(&original.hash).ok_or("this shader has no edit")?;
    history.last_swap = None;
    drop(history);
    swap(program, &applied.hash, &original.hash, None)
}

/// Writes a draft beside the captures, and over no other file.
pub fn save(program: &RunningProgram, draft: &Draft) -> Result<Answer, String> {
    let shader = originals(program, &draft.hash)?.swap_remove(0);
    let path = free_path(&program.options.output.with_file_name(file_name(&shader, draft.form)));
    std::fs::File::create_new(&path)
        .and_then(|mut file| file.write_all(draft.text.as_bytes()))
        .map_err(|error| format!("cannot write {}: {error}", path.display()))?;

    let short_hash = &shader.hash[..SHORT_HASH_DIGITS];
    let note =
        format!("Saved. To run it from the start: --replace-shader {short_hash}={}", (program.quote)(&path));
    Ok(Answer { note: Some(note), ..Answer::default() })
}

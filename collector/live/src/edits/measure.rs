//! Measures what an edit did. Its trials alternate with those of the code that it replaced, so that the GPU's clock and
//! the machine's other work fall on both alike.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ergscope_api::live::{Answer, EditComparison, Reading, TimeChange};
use ergscope_api::{Selection, Term};
use ergscope_protocol::overrides::OverrideResult;
use ergscope_query::Analysis;
use ergscope_query::experiment::Series;
use tempfile::TempDir;

use crate::capture::LiveCapture;
use crate::edit_history::LastSwap;
use crate::frame::{LiveFrame, TaggedErg};
use crate::program::{Generation, RECORDED_ONCE, RunningProgram, Subscription};
use crate::trials::Trials;

/// With twelve rounds, the interval can pass over one wild round at each end.
const MIN_ROUNDS: u32 = 12;
const MAX_ROUNDS: u32 = 60;
/// After the first rounds, more follow while the interval is wider than this, and for [`NOISY_TIMEOUT`] at most.
const MAX_WIDTH_PERCENT: f64 = 10.0;
const NOISY_TIMEOUT: Duration = Duration::from_secs(8);
const TIMEOUT: Duration = Duration::from_secs(60);
/// Each side's capture holds at most this many frames. The times come from all frames.
const MAX_CAPTURED_FRAMES: u32 = 60;

/// The captures before and after the last edit. Their files last as long as this value.
pub struct MeasuredCaptures {
    pub captures: [Arc<Analysis>; 2],
    _folder: TempDir,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Before,
    After,
}

#[derive(Default)]
struct Times {
    rounds: u32,
    /// The time of the ergs that run the shader.
    ergs: Series<()>,
    gpu: Series<()>,
    frame: Series<()>,
}

impl Times {
    fn add(&mut self, frame: &LiveFrame, shader_ergs: &[&TaggedErg], side: Side) {
        let change = (side == Side::After).then_some(());
        let place = (change, self.rounds, frame.ergs as u32);
        if !shader_ergs.is_empty() {
            self.ergs.add(place, shader_ergs.iter().map(|erg| erg.gpu_time_ns).sum());
        }
        self.gpu.add(place, frame.gpu_time_ns);
        self.frame.add(place, Some(frame.duration_ns()));
    }

    /// This goes by the interval's width alone. Stopping as soon as a change looks certain would find false ones.
    fn are_enough(&self, elapsed: Duration) -> bool {
        let is_precise = || {
            let effect = self.ergs.effect_of_edit().or_else(|| self.gpu.effect_of_edit());
            let interval = effect.and_then(|effect| effect.interval_percent);
            interval.is_some_and(|(low, high)| high - low <= MAX_WIDTH_PERCENT)
        };
        self.rounds >= MAX_ROUNDS || (self.rounds >= MIN_ROUNDS && (elapsed > NOISY_TIMEOUT || is_precise()))
    }
}

struct Measurement<'a> {
    program: &'a RunningProgram,
    swap: &'a LastSwap,
    trials: Trials,
    times: Times,
    before: LiveCapture<'a>,
    after: LiveCapture<'a>,
}

impl Measurement<'_> {
    /// Adds each settled frame to the times and the capture of its side, until there are enough.
    fn run(&mut self, frames: &Subscription) -> Result<(), String> {
        let start = Instant::now();
        let mut has_shader = HashMap::new();
        for frame in frames.until_cancelled_or(TIMEOUT) {
            let mut runs_shader = |pipeline| {
                *has_shader.entry(pipeline).or_insert_with(|| {
                    let shaders = self.program.catalog.lock().shaders(pipeline);
                    shaders
                        .iter()
                        .any(|shader| shader.hash == self.swap.old_hash || shader.hash == self.swap.new_hash)
                })
            };
            let shader_ergs: Vec<_> =
                frame.tagged_ergs.iter().filter(|erg| erg.program.is_some_and(&mut runs_shader)).collect();
            let side = self.side_of(&frame, &shader_ergs);

            if let Some(round) = self.trials.round().filter(|&round| round > self.times.rounds) {
                self.times.rounds = round;
                if self.times.are_enough(start.elapsed()) {
                    break;
                }
                self.program.set_task(format!("Measuring the edit: round {}", round + 1));
            } else if self.trials.are_stuck() {
                break;
            }

            if let Some(side) = side {
                self.times.add(&frame, &shader_ergs, side);
            }
            keep_if(side == Some(Side::Before), &mut self.before, &frame)?;
            keep_if(side == Some(Side::After), &mut self.after, &frame)?;
        }
        Ok(())
    }

    /// Returns `None` for a frame that counts for neither side.
    fn side_of(&mut self, frame: &LiveFrame, shader_ergs: &[&TaggedErg]) -> Option<Side> {
        let trial = self.trials.settled_trial(frame, shader_ergs)?;
        if !self.trials.plan.runs_baseline_in(trial) {
            return Some(Side::After);
        }
        // A probe that could not build the old code runs the edit in that trial too, which would hide any change.
        let ran_old_code = shader_ergs.iter().all(|erg| erg.tag.result == OverrideResult::Changed);
        ran_old_code.then_some(Side::Before)
    }
}

fn keep_if(is_its_side: bool, capture: &mut LiveCapture, frame: &LiveFrame) -> Result<(), String> {
    if is_its_side && capture.frame_count() < MAX_CAPTURED_FRAMES {
        return capture.keep(frame);
    }
    capture.skip(frame);
    Ok(())
}

/// Returns what a capture says of the shader with this hash, or `None` if it does not have it.
fn reading(capture: &Analysis, hash: &str) -> ergscope_query::Result<Option<Reading>> {
    let shaders = capture.shaders(&Selection::default())?;
    let Some(shader) = shaders.iter().find(|shader| shader.hash.as_deref() == Some(hash)) else {
        return Ok(None);
    };
    let selection = Selection::only(Term::Shader(shader.id));
    let stalls = capture.stall_rows(&selection)?.0.into_iter().filter(|stall| stall.shader == shader.id);
    Ok(Some(Reading {
        capture: capture.id(),
        frames: capture.frames(&selection)?.len() as u32,
        resources: shader.figures.resources,
        stalls: stalls.map(|stall| (stall.reason, stall.percent)).collect(),
    }))
}

fn unmeasured(why: &str) -> (Answer, Option<MeasuredCaptures>) {
    (Answer { note: Some(format!("The edit was not measured, because {why}.")), ..Answer::default() }, None)
}

fn comparison_answer(swap: &LastSwap, times: &Times, before: Reading, after: Reading) -> Answer {
    let is_same_code = swap.old_hash == swap.new_hash;
    let effect = |series: &Series<()>| {
        let effect = series.effect_of_edit()?;
        Some(TimeChange { is_certain: effect.is_certain && !is_same_code, ..effect })
    };
    let comparison = EditComparison {
        rounds: times.rounds,
        erg_time: effect(&times.ergs),
        gpu_time: effect(&times.gpu),
        frame_time: effect(&times.frame),
        before,
        after,
    };
    let note =
        is_same_code.then(|| "This is the same code as before, so the intervals show the noise.".into());
    Answer { comparison: Some(comparison), note, ..Answer::default() }
}

/// Measures the last edit. Returns the answer, and the captures that it refers to.
pub fn measure(program: &RunningProgram) -> Result<(Answer, Option<MeasuredCaptures>), String> {
    let swap = program.edits.lock().last_swap.take().ok_or("no edit has taken effect since")?;
    if let Err(why) = program.require_probe_frames("measuring") {
        return Ok(unmeasured(&why));
    }
    let folder = ergscope_capture::private::temp_folder().map_err(|error| error.to_string())?;
    let before = LiveCapture::create(program, &folder.path().join("before.ergs"))?;
    let after = LiveCapture::create(program, &folder.path().join("after.ergs"))?;
    program.set_task("Measuring the edit");

    let frames = program.subscribe();
    let plan = program.change_plan(Generation::New, |plan| plan.baseline = Some(swap.old_edits.clone()));
    let mut measurement = Measurement {
        program,
        swap: &swap,
        trials: Trials::new(plan),
        times: Times::default(),
        before,
        after,
    };
    let written = measurement.run(&frames);
    program.change_plan(Generation::New, |plan| plan.baseline = None);
    written?;

    let Measurement { trials, times, before, after, .. } = measurement;
    if trials.are_stuck() {
        return Ok(unmeasured(&format!("its ergs cannot take turns with the old code: {RECORDED_ONCE}")));
    }
    if before.frame_count() == 0 || after.frame_count() == 0 {
        return Ok(unmeasured("the program ran too few frames with the shader"));
    }
    let before = before.finish(Some(frames))?;
    let after = after.finish(None)?;
    let read = |capture, hash| reading(capture, hash).map_err(|error| error.to_string());
    let Some((old_reading, new_reading)) = read(&before, &swap.old_hash)?.zip(read(&after, &swap.new_hash)?)
    else {
        return Ok(unmeasured("the shader did not run in the turns of both sides"));
    };
    let answer = comparison_answer(&swap, &times, old_reading, new_reading);
    Ok((answer, Some(MeasuredCaptures { captures: [before, after], _folder: folder })))
}

//! What an edit did. It takes turns with the code that it replaced, so that the GPU's clock and the machine's other
//! work fall on both alike.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use ergscope_api::Selection;
use ergscope_api::live::{Answer, EditComparison, Reading, TimeChange};
use ergscope_protocol::overrides::OverrideResult;
use ergscope_query::Analysis;
use ergscope_query::experiment::Series;

use super::editing::Swap;
use super::frames::{Frame, Marked};
use super::take::Take;
use super::turns::Turns;
use super::{Frames, Live, RECORDED_ONCE};
use crate::listen::Key;

/// With twelve rounds, the interval can pass over one wild round at each end.
const MIN_ROUNDS: u32 = 12;
const MAX_ROUNDS: u32 = 60;
/// After the first rounds, more follow while the interval is wider than this, and for [`NOISY_TIMEOUT`] at most.
const MAX_WIDTH_PERCENT: f64 = 10.0;
const NOISY_TIMEOUT: Duration = Duration::from_secs(8);
const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_CAPTURED_FRAMES: u32 = 60;

#[derive(Default)]
struct Times {
    rounds: u32,
    ergs: Series<()>,
    gpu: Series<()>,
    frame: Series<()>,
}

impl Times {
    fn add(&mut self, frame: &Frame, shader_ergs: &[&Marked], round: u32, is_before: bool) {
        let place = ((!is_before).then_some(()), round, frame.ergs as u32);
        if !shader_ergs.is_empty() {
            self.ergs.add(place, shader_ergs.iter().map(|erg| erg.gpu_time_ns).sum());
        }
        self.gpu.add(place, frame.gpu_time_ns);
        self.frame.add(place, Some(frame.end_ns - frame.start_ns));
    }

    /// It goes by the interval's width alone. Stopping as soon as a change looks certain would find false ones.
    fn are_enough(&self, elapsed: Duration) -> bool {
        let is_precise = || {
            let effect = self.ergs.effect_of_edit().or_else(|| self.gpu.effect_of_edit());
            let interval = effect.and_then(|effect| effect.interval_percent);
            interval.is_some_and(|(low, high)| high - low <= MAX_WIDTH_PERCENT)
        };
        self.rounds >= MAX_ROUNDS || (self.rounds >= MIN_ROUNDS && (elapsed > NOISY_TIMEOUT || is_precise()))
    }
}

fn reading(capture: &Analysis, hash: &str) -> ergscope_query::Result<Option<Reading>> {
    let shaders = capture.shaders(&Selection::default())?;
    let Some(shader) = shaders.iter().find(|shader| shader.hash.as_deref() == Some(hash)) else {
        return Ok(None);
    };
    let own = Selection::only(ergscope_api::Term::Shader(shader.id));
    let stalls = capture.stall_rows(&own)?.0.into_iter().filter(|stall| stall.shader == shader.id);
    Ok(Some(Reading {
        capture: capture.id(),
        frames: capture.frames(&own)?.len() as u32,
        resources: shader.figures.resources,
        stalls: stalls.map(|stall| (stall.reason, stall.percent)).collect(),
    }))
}

fn unmeasured(why: &str) -> Answer {
    Answer { note: Some(format!("The edit was not measured, because {why}.")), ..Answer::default() }
}

impl Live {
    /// Keeps the settled frames of each side in its capture.
    fn take_turns(
        &self,
        swap: &Swap,
        frames: &Frames,
        turns: &mut Turns,
        [before, after]: [&mut Take; 2],
    ) -> Result<Times, String> {
        let start = Instant::now();
        let mut times = Times::default();
        let mut programs = HashMap::<Key, bool>::new();
        let mut has_shader = |program| {
            *programs.entry(program).or_insert_with(|| {
                let shaders = self.catalog.lock().shaders(program);
                shaders.iter().any(|shader| shader.hash == swap.old_hash || shader.hash == swap.new_hash)
            })
        };
        for frame in frames.until_stopped_or(self, TIMEOUT) {
            let shader_ergs: Vec<_> =
                frame.marked.iter().filter(|erg| erg.program.is_some_and(&mut has_shader)).collect();
            let turn = turns.settled(&frame, &shader_ergs);
            if let Some(round) = turns.round().filter(|&round| round > times.rounds) {
                times.rounds = round;
                if times.are_enough(start.elapsed()) {
                    break;
                }
                self.say(format!("Measuring the edit: round {}", round + 1));
            } else if turns.are_stuck() {
                break;
            }
            // A probe that could not build the old code runs the edit in its turn, which would hide any change.
            let ran_old_code = shader_ergs.iter().all(|erg| erg.mark.result == OverrideResult::Changed);
            let is_before = turn
                .map(|turn| turns.plan.runs_baseline_in(turn))
                .filter(|&is_before| !is_before || ran_old_code);
            if let Some(is_before) = is_before {
                times.add(&frame, &shader_ergs, times.rounds, is_before);
            }
            for (take, side) in [(&mut *before, true), (&mut *after, false)] {
                if is_before == Some(side) && take.frames() < MAX_CAPTURED_FRAMES {
                    take.keep(&frame)?;
                } else {
                    take.pass_over(&frame);
                }
            }
        }
        Ok(times)
    }

    /// The two captures last until the next two.
    pub(super) fn measure(&self) -> Result<Answer, String> {
        let swap = self.editing.lock().last.take().ok_or("no edit has taken effect since")?;
        let folder = ergscope_capture::private::temp_folder().map_err(|error| error.to_string())?;
        let mut before = Take::new(self, &folder.path().join("before.ergs"))?;
        let mut after = Take::new(self, &folder.path().join("after.ergs"))?;
        self.say("Measuring the edit".into());
        let frames = self.frames();
        let mut turns = Turns::new(self.steer(true, |plan| plan.baseline = Some(swap.old_edits.clone())));
        let times = self.take_turns(&swap, &frames, &mut turns, [&mut before, &mut after]);
        self.steer(true, |plan| plan.baseline = None);
        let times = times?;
        if turns.are_stuck() {
            return Ok(unmeasured(&format!("its ergs cannot take turns with the old code: {RECORDED_ONCE}")));
        }
        if before.frames() == 0 || after.frames() == 0 {
            return Ok(unmeasured("the program ran too few frames with the shader"));
        }
        let before = before.finish(Some(frames))?;
        let after = after.finish(None)?;
        let read = |capture, hash| reading(capture, hash).map_err(|error| error.to_string());
        let Some(readings) = read(&before, &swap.old_hash)?.zip(read(&after, &swap.new_hash)?) else {
            return Ok(unmeasured("the shader did not run in the turns of both sides"));
        };
        self.shared.lock().measured = Some((vec![before, after], folder));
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
            before: readings.0,
            after: readings.1,
        };
        let note =
            is_same_code.then(|| "This is the same code as before, so the intervals show the noise.".into());
        Ok(Answer { comparison: Some(comparison), note, ..Answer::default() })
    }
}

//! What an edit did: its shader in short captures of the frames before and after it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ergscope_analysis::compare::Times;
use ergscope_analysis::{Analysis, Filter};
use ergscope_model::NoticeKind;
use ergscope_model::compare::Estimate;
use ergscope_model::live::{Answer, Reading};
use ergscope_probe::now_ns;

use super::editing::Swap;
use super::take::Take;
use super::{Live, RECENT_FRAMES};

/// A slow program is measured for so many frames and so much time, or else the longer time.
const ENOUGH: (u32, Duration, Duration) = (9, Duration::from_secs(1), Duration::from_secs(20));

fn median(times_ns: impl Iterator<Item = Option<u64>>) -> Option<Estimate> {
    times_ns.collect::<Times>().estimate(1)
}

fn reading(
    capture: &Analysis,
    hash: &str,
    clock_mhz: Option<(f64, f64)>,
) -> ergscope_analysis::Result<Option<Reading>> {
    let shaders = capture.shaders(&Filter::default())?;
    let Some(shader) = shaders.iter().find(|it| it.hash.as_deref() == Some(hash)) else { return Ok(None) };
    let own = Filter { shader: Some(shader.id), ..Filter::default() };
    let frames = capture.frames(&own)?;
    let in_frame = |frame: u32| {
        Ok(capture.summary(&Filter { frames: Some(frame..frame + 1), ..own.clone() })?.gpu_time_ns)
    };
    let erg_times =
        frames.iter().map(|it| in_frame(it.frame)).collect::<ergscope_analysis::Result<Vec<_>>>()?;
    let stalls = capture.stall_rows(&own)?.0.into_iter().filter(|it| it.shader == shader.id);
    Ok(Some(Reading {
        capture: capture.id(),
        frames: frames.len() as u32,
        erg_time: median(erg_times.into_iter()),
        gpu_time: median(frames.iter().map(|it| it.gpu_time_ns)),
        frame_time: median(frames.iter().map(|it| Some(it.duration_ns))),
        clock_mhz,
        resources: shader.figures.resources,
        stalls: stalls.map(|it| (it.reason, it.percent)).collect(),
    }))
}

impl Live {
    fn clock_mhz(&self, (start_ns, end_ns): (u64, u64)) -> Option<(f64, f64)> {
        let graphs = &self.shared.lock().graphs;
        let points =
            graphs.points.iter().filter(|it| (graphs.ms(start_ns)..=graphs.ms(end_ns)).contains(&it.at_ms));
        let clocks = points.flat_map(|it| &it.counters).filter(|it| it.0 == "sm_clock");
        clocks.map(|it| (it.1, it.1)).reduce(|all, it| (all.0.min(it.0), all.1.max(it.1)))
    }

    /// The two captures last until the next two.
    pub(super) fn measure(&self) -> Result<Answer, String> {
        let Swap { hashes, before } =
            self.editing.lock().last.take().ok_or("no edit has taken effect since")?;
        let folder = tempfile::TempDir::with_prefix("ergscope-").map_err(|error| error.to_string())?;
        self.say("Measuring the edit".into());
        let (frames, start, mut take) =
            (self.frames(), Instant::now(), self.take(&folder.path().join("after.ergs"))?);
        let start_ns = now_ns();
        for frame in frames.within(ENOUGH.2).take(RECENT_FRAMES) {
            take.keep(&frame)?;
            if take.frames() >= ENOUGH.0 && start.elapsed() > ENOUGH.1 {
                break;
            }
        }
        let spans = [
            before.first().zip(before.last()).map(|it| (it.0.start_ns, it.1.end_ns)),
            Some((start_ns, now_ns())),
        ];
        let (after, mut take) =
            (take.finish(Some(frames))?, Take::new(self, &folder.path().join("before.ergs"))?);
        take.notice(
            NoticeKind::SourceLimit,
            "These are the frames before an edit, and may hold earlier edits".into(),
            1,
        );
        before.iter().try_for_each(|frame| take.keep(frame))?;
        let before = if before.is_empty() { None } else { Some(take.finish(None)?) };
        let read = |capture: &Arc<Analysis>, side: usize| {
            let clock_mhz = spans[side].and_then(|span| self.clock_mhz(span));
            reading(capture, &hashes[side], clock_mhz).map_err(|error| error.to_string())
        };
        let (old, new) = (before.as_ref().map(|it| read(it, 0)).transpose()?.flatten(), read(&after, 1)?);
        let note = old.as_ref().zip(new.as_ref()).and_then(|(old, new)| old.doubt(new));
        let answer = Answer { before: old, after: new, note, ..Answer::default() };
        self.shared.lock().measured = Some((before.into_iter().chain([after]).collect(), folder));
        Ok(answer)
    }
}

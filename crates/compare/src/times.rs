//! The median, the mean and the slow frames of one thing's times, each with its interval.

use ergscope_api::compare::{Bounded, Distribution, Estimate};
use ergscope_index::stats::median;

/// With fewer times than this, their spread says too little about their noise.
pub const ENOUGH_FRAMES: usize = 5;
/// The slow frames are the slowest tenth. It takes this many frames to have two of them.
const SLOW_SHARE: f64 = 0.1;
const MIN_FRAMES_FOR_SLOW: usize = 20;
/// A series is cut into stretches of this share of its length, to see whether its differences average out.
const STRETCHES: usize = 4;
const NEARLY_ALL: f64 = 0.95;
/// A 95% interval reaches this many standard errors to each side.
pub const Z_95: f64 = 1.96;

/// The times of one thing, frame by frame.
#[derive(Default, Clone)]
pub struct Times(Vec<InFrame>);

#[derive(Clone, Copy, PartialEq)]
enum InFrame {
    Absent,
    Untimed,
    Timed(u64),
}

fn mean_of(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The standard error of the mean of a series.
fn standard_error(series: &[f64]) -> f64 {
    let count = series.len();
    let mean = mean_of(series);
    let squares: f64 = series.iter().map(|value| (value - mean).powi(2)).sum();
    let if_independent = (squares / (count * (count - 1).max(1)) as f64).sqrt();
    if count < MIN_FRAMES_FOR_SLOW {
        return if_independent;
    }
    // Work that comes every few frames makes frames differ, but not runs. The means of long stretches show that.
    // They are few, so their error is doubled.
    let stretch = count / STRETCHES;
    let running_sums = series.iter().scan(0.0, |sum, value| {
        *sum += value - mean;
        Some(*sum)
    });
    let sums: Vec<_> = std::iter::once(0.0).chain(running_sums).collect();
    let deviations: Vec<_> = sums
        .iter()
        .zip(&sums[stretch..])
        .map(|(before, after)| ((after - before) / stretch as f64).powi(2))
        .collect();
    let by_stretches = 2.0 * (mean_of(&deviations) * stretch as f64 / (count - stretch) as f64).sqrt();
    // Even so, a run may hold one heavy frame more or less.
    let heaviest = series.iter().fold(0.0, |heaviest: f64, value| heaviest.max(value - mean));
    if_independent.min(by_stretches.max(heaviest / count as f64))
}

/// Times are positive, so the interval is even on logarithms, where the noise is judged too.
fn bounded(ns: f64, error_ns: f64) -> Bounded {
    let factor = if ns > 0.0 { (Z_95 * error_ns / ns).exp() } else { 1.0 };
    Bounded {
        ns: ns.round() as u64,
        low_ns: (ns / factor).round() as u64,
        high_ns: (ns * factor).round() as u64,
    }
}

fn sorted(series: &[f64]) -> Vec<f64> {
    let mut sorted = series.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

impl Times {
    /// Its time in the next frame.
    pub fn add(&mut self, ns: Option<u64>) {
        self.0.push(ns.map_or(InFrame::Untimed, InFrame::Timed));
    }

    /// Its time in a later frame. It did not run in those between.
    pub fn add_at(&mut self, frame: usize, ns: Option<u64>) {
        self.0.resize(frame, InFrame::Absent);
        self.add(ns);
    }

    fn timed_ns(&self) -> impl Iterator<Item = u64> {
        self.0.iter().filter_map(|frame| if let InFrame::Timed(ns) = frame { Some(*ns) } else { None })
    }

    /// The median over the frames in which it ran. `None` for what was timed in too few of the `frames`.
    pub fn estimate(&self, frames: usize) -> Option<Estimate> {
        let mut sorted: Vec<_> = self.timed_ns().collect();
        let count = sorted.len();
        if frames == 0 || count < frames.min(ENOUGH_FRAMES) {
            return None;
        }
        sorted.sort_unstable();
        let median_ns = median(&sorted)?.round() as u64;
        // The sign test's interval, which assumes nothing about the distribution.
        let outside = ((count as f64 - 1.0) / 2.0 - Z_95 / 2.0 * (count as f64).sqrt()).max(0.0) as usize;
        Some(Estimate { median_ns, low_ns: sorted[outside], high_ns: sorted[count - 1 - outside] })
    }

    /// Its time in each of `frames`, with 0 where it did not run, and with one outlier capped. Frames in which it has
    /// no time are left out, and if those are most, there is no series.
    fn series(&self, frames: usize) -> Option<Vec<f64>> {
        let timed = self.timed_ns().count();
        if timed == 0 || timed < self.0.iter().filter(|&&frame| frame == InFrame::Untimed).count() {
            return None;
        }
        let in_frame = |frame: usize| match self.0.get(frame) {
            Some(InFrame::Timed(ns)) => Some(*ns as f64),
            Some(InFrame::Untimed) => None,
            Some(InFrame::Absent) | None => Some(0.0),
        };
        let mut series: Vec<_> = (0..frames).filter_map(in_frame).collect();
        if series.len() >= ENOUGH_FRAMES {
            // The slowest frame counts only as much as the next, so that one outlier decides nothing.
            let cap_ns = sorted(&series)[series.len() - 2];
            series.iter_mut().for_each(|ns| *ns = ns.min(cap_ns));
        }
        (!series.is_empty()).then_some(series)
    }

    /// The mean over all `frames`.
    pub fn mean(&self, frames: usize) -> Option<Bounded> {
        let series = self.series(frames)?;
        // What ran only once has no usual time.
        Some(bounded(mean_of(&series), standard_error(&series))).filter(|mean| mean.ns > 0)
    }

    /// Its mean from its first run to its last, if it ran in nearly all frames between and in few others.
    pub fn mean_in_scene(&self, frames: usize) -> Option<Bounded> {
        let first = self.0.iter().position(|&frame| frame != InFrame::Absent)?;
        let scene = Self(self.0[first..].to_vec());
        let length = scene.0.len();
        let ran = scene.0.iter().filter(|&&frame| frame != InFrame::Absent).count();
        let is_scene =
            ran as f64 >= NEARLY_ALL * length as f64 && (length as f64) < NEARLY_ALL * frames as f64;
        scene.mean(length).filter(|_| is_scene && length >= ENOUGH_FRAMES)
    }

    pub fn distribution(&self) -> Option<Distribution> {
        Some(Distribution { mean: self.mean(self.0.len())?, slow_frames: self.slow_frames() })
    }

    /// The mean of the slowest tenth of the frames.
    fn slow_frames(&self) -> Option<Bounded> {
        let series = self.series(self.0.len()).filter(|series| series.len() >= MIN_FRAMES_FOR_SLOW)?;
        let edge_ns = sorted(&series)[((1.0 - SLOW_SHARE) * series.len() as f64) as usize];
        // It is the edge of that tenth plus what lies beyond the edge. That is a mean too, and has a mean's error.
        let beyond: Vec<_> = series.iter().map(|ns| (ns - edge_ns).max(0.0) / SLOW_SHARE).collect();
        Some(bounded(edge_ns + mean_of(&beyond), standard_error(&beyond)))
    }
}

impl FromIterator<Option<u64>> for Times {
    fn from_iter<I: IntoIterator<Item = Option<u64>>>(all_ns: I) -> Self {
        let mut times = Self::default();
        all_ns.into_iter().for_each(|ns| times.add(ns));
        times
    }
}

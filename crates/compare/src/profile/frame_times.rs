//! The time of one total, pass or shader in each frame, and its median, mean and slow frames with their intervals.

use ergscope_api::compare::{Bounded, Distribution, Estimate};
use ergscope_stats::{TAIL_95, Z_95, median_interval, rounded_median};

/// With fewer times than this, their spread says too little about their noise.
pub const MIN_FRAMES_FOR_NOISE: usize = 5;
/// The slow frames are the slowest tenth.
const SLOW_SHARE: f64 = 0.1;
/// It takes this many frames to have two slow ones.
const MIN_FRAMES_FOR_SLOW: usize = 20;
/// A series is divided into this many stretches, to see whether its differences average out.
const STRETCHES: usize = 4;
/// A pass belongs to one scene if it runs in this share of a stretch of frames, and that stretch is less than this
/// share of the capture.
const NEARLY_ALL: f64 = 0.95;

/// The time of one total, pass or shader, frame by frame.
#[derive(Default, Clone)]
pub struct FrameTimes(Vec<FrameTime>);

#[derive(Clone, Copy, PartialEq)]
enum FrameTime {
    /// The work did not run in this frame.
    Absent,
    /// The work ran, but its time was not measured.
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
fn with_interval(ns: f64, error_ns: f64) -> Bounded {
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

impl FrameTimes {
    /// Adds the time in a later frame. The work did not run in the frames between.
    pub fn add_at(&mut self, frame: usize, ns: Option<u64>) {
        self.0.resize(frame, FrameTime::Absent);
        self.0.push(ns.map_or(FrameTime::Untimed, FrameTime::Timed));
    }

    fn timed_ns(&self) -> impl Iterator<Item = u64> {
        self.0.iter().filter_map(|frame| if let FrameTime::Timed(ns) = frame { Some(*ns) } else { None })
    }

    /// The median over the frames in which the work ran. It is `None` if too few of the `frames` have a time.
    pub fn median(&self, frames: usize) -> Option<Estimate> {
        let mut sorted: Vec<_> = self.timed_ns().collect();
        if frames == 0 || sorted.len() < frames.min(MIN_FRAMES_FOR_NOISE) {
            return None;
        }
        sorted.sort_unstable();
        let median_ns = rounded_median(sorted.iter().copied())?;
        // Five times or fewer give no 95% interval, so their whole range stands in for it.
        let whole_range = (*sorted.first()?, *sorted.last()?);
        let (low_ns, high_ns) = median_interval(&sorted, TAIL_95).unwrap_or(whole_range);
        Some(Estimate { median_ns, low_ns, high_ns })
    }

    /// The time in each of `frames`, with 0 where the work did not run, and with one outlier capped. Frames in
    /// which it ran untimed are left out. If those are most frames, there is no series.
    fn series(&self, frames: usize) -> Option<Vec<f64>> {
        let timed = self.timed_ns().count();
        if timed == 0 || timed < self.0.iter().filter(|&&frame| frame == FrameTime::Untimed).count() {
            return None;
        }
        let in_frame = |frame: usize| match self.0.get(frame) {
            Some(FrameTime::Timed(ns)) => Some(*ns as f64),
            Some(FrameTime::Untimed) => None,
            Some(FrameTime::Absent) | None => Some(0.0),
        };
        let mut series: Vec<_> = (0..frames).filter_map(in_frame).collect();
        if series.len() >= MIN_FRAMES_FOR_NOISE {
            // The slowest frame counts only as much as the next, so that one outlier decides nothing.
            let cap_ns = sorted(&series)[series.len() - 2];
            for ns in &mut series {
                *ns = ns.min(cap_ns);
            }
        }
        (!series.is_empty()).then_some(series)
    }

    /// The mean over all `frames`.
    pub fn mean(&self, frames: usize) -> Option<Bounded> {
        let series = self.series(frames)?;
        // What ran only once has no usual time.
        Some(with_interval(mean_of(&series), standard_error(&series))).filter(|mean| mean.ns > 0)
    }

    /// The mean from the work's first frame to its last, if it ran in nearly all frames between and in few others.
    pub fn mean_in_scene(&self, frames: usize) -> Option<Bounded> {
        let first = self.0.iter().position(|&frame| frame != FrameTime::Absent)?;
        let scene = Self(self.0[first..].to_vec());
        let length = scene.0.len();
        let ran = scene.0.iter().filter(|&&frame| frame != FrameTime::Absent).count();
        let is_scene =
            ran as f64 >= NEARLY_ALL * length as f64 && (length as f64) < NEARLY_ALL * frames as f64;
        scene.mean(length).filter(|_| is_scene && length >= MIN_FRAMES_FOR_NOISE)
    }

    pub fn distribution(&self) -> Option<Distribution> {
        Some(Distribution { mean: self.mean(self.0.len())?, slow_frames: self.slow_frames() })
    }

    /// The mean of the slowest tenth of the frames.
    fn slow_frames(&self) -> Option<Bounded> {
        let series = self.series(self.0.len()).filter(|series| series.len() >= MIN_FRAMES_FOR_SLOW)?;
        let edge_ns = sorted(&series)[((1.0 - SLOW_SHARE) * series.len() as f64) as usize];
        // That mean is the edge of that tenth plus what lies beyond the edge. That is a mean too, and has a mean's error.
        let beyond: Vec<_> = series.iter().map(|ns| (ns - edge_ns).max(0.0) / SLOW_SHARE).collect();
        Some(with_interval(edge_ns + mean_of(&beyond), standard_error(&beyond)))
    }
}

impl FromIterator<Option<u64>> for FrameTimes {
    fn from_iter<I: IntoIterator<Item = Option<u64>>>(all_ns: I) -> Self {
        Self(all_ns.into_iter().map(|ns| ns.map_or(FrameTime::Untimed, FrameTime::Timed)).collect())
    }
}

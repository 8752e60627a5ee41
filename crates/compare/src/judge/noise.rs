//! How far two sides can differ by chance. It works on the logarithms of times, because noise scales with them.

use ergscope_api::compare::{Estimate, Measure, Profile};
use ergscope_stats::{Z_95, median, normal_quantile, student_quantile};

use crate::profile::MIN_FRAMES_FOR_NOISE;

/// How much runs are assumed to differ until several runs show it, as a standard deviation. Frames cannot show it,
/// because clocks, memory placement and other processes hold still through a run.
const ASSUMED_ON_A_GPU: f64 = 0.01;
const ASSUMED_FOR_FRAME_TIME: f64 = 0.05;
const ASSUMED_IN_SOFTWARE: f64 = 0.2;
/// How much a software renderer's means differ beyond their medians, where other passes show how restless the
/// machine was.
const ASSUMED_BESIDE_OTHER_PASSES: f64 = 0.05;
/// How much those means differ where there are too few other passes to show it.
const ASSUMED_FOR_A_LONE_MEAN: f64 = 0.12;
/// How much a software renderer's slow frames differ beyond their medians.
const ASSUMED_FOR_SLOW_FRAMES_IN_SOFTWARE: f64 = 0.25;
/// A few long stalls multiply a software renderer's mean, and raise its error with it. So the slower side's error
/// is taken as a time, not as a factor, out to this many standard errors.
const DEVIATIONS_FOR_STALLS: f64 = 3.8;
/// Little chance is left once stalls are allowed for, so this many standard deviations are then enough.
const DEVIATIONS_BEYOND_STALLS: f64 = 2.5;
/// On a GPU, the slow frames are taken to differ this many times as much as the mean.
const FACTOR_FOR_SLOW_FRAMES: f64 = 2.0;
/// The assumed noise counts as much as this many degrees of freedom of measured noise.
const ASSUMPTION_WEIGHT: f64 = 1.0;
/// Barriers' waits move a pass by this much, or by this share of the frame, whatever its size. On an H200, some
/// runs' short compute passes are 5 µs longer throughout.
const JITTER_NS: f64 = 2000.0;
const JITTER_SHARE: f64 = 0.0002;
/// A software renderer's threads wait for the scheduler instead.
const JITTER_IN_SOFTWARE_NS: f64 = 50_000.0;
/// A mean holds every such wait, so a pass's mean moves by this share of the frame.
const JITTER_SHARE_OF_A_MEAN_IN_SOFTWARE: f64 = 0.003;
/// How many earlier captures are used to estimate the noise.
pub const MAX_HISTORY: usize = 30;
/// A history shows the noise once it has this many differences between neighbours.
const MIN_DIFFERENCES_IN_HISTORY: usize = 3;
/// With this many degrees of freedom between runs, the noise is known even if each run has too few frames to show it.
const MIN_FREEDOM_WITHOUT_FRAMES: f64 = 3.0;
/// The median of three or more runs has about this many times the variance of their mean.
const VARIANCE_OF_A_MEDIAN: f64 = 1.4;

/// What the load on a software renderer's machine may have done to one mean, as differences of logarithms.
#[derive(Clone, Copy)]
pub struct LoadAllowance {
    /// The slowdown is negative where the machine surely ran faster, and so may hide a regression.
    pub slowdown: f64,
    /// How much the passes disagree about the slowdown. It is `None` if there are too few passes to tell.
    pub scatter: Option<f64>,
}

/// One capture's time for one row.
#[derive(Clone, Copy)]
pub struct Run {
    pub log_ns: f64,
    /// The standard error that the capture's frames leave. It is `None` if they are too few to tell.
    error: Option<f64>,
}

impl Run {
    pub fn new(time: Estimate, frames: u32) -> Self {
        let log = |ns: u64| (ns.max(1) as f64).ln();
        let error = (log(time.high_ns) - log(time.low_ns)).abs() / (2.0 * Z_95);
        Self {
            log_ns: log(time.median_ns),
            error: (frames as usize >= MIN_FRAMES_FOR_NOISE).then_some(error),
        }
    }
}

/// Whether any of the profiles was recorded on a software renderer.
pub fn in_software(profiles: &[&Profile]) -> bool {
    profiles.iter().flat_map(|profile| &profile.about.devices).any(|device| device.software)
}

pub fn median_log_ns(runs: &[Run]) -> Option<f64> {
    median(runs.iter().map(|run| run.log_ns))
}

/// What has been seen of the variance between runs.
#[derive(Clone, Copy, Default)]
pub struct Spread {
    /// The sum of the squared deviations.
    squares: f64,
    degrees_of_freedom: f64,
    /// The error that the frames usually left in a history's runs.
    usual_error: Option<f64>,
}

impl Spread {
    /// The spread of runs of the same build.
    pub fn of_repeated_runs(runs: &[Run]) -> Self {
        let mean = runs.iter().map(|run| run.log_ns).sum::<f64>() / runs.len() as f64;
        let squares = runs.iter().map(|run| (run.log_ns - mean).powi(2)).sum();
        Self { squares, degrees_of_freedom: runs.len().saturating_sub(1) as f64, usual_error: None }
    }

    /// The spread within stretches of history, from the differences between neighbours. A real step is one outlying
    /// difference, and is left out.
    pub fn of_history(stretches: &[&[Run]]) -> Self {
        /// Four standard deviations are this many times the median size of a difference.
        const MAX_SIZE_OVER_MEDIAN: f64 = 6.0;
        /// Neighbouring differences share a run, so each is worth less than a degree of freedom.
        const FREEDOM_PER_DIFFERENCE: f64 = 2.0 / 3.0;
        let pairs = stretches.iter().flat_map(|runs| runs.windows(2));
        let mut sizes: Vec<_> = pairs.map(|pair| (pair[1].log_ns - pair[0].log_ns).abs()).collect();
        let Some(usual) = median(sizes.iter().copied()).filter(|_| sizes.len() >= MIN_DIFFERENCES_IN_HISTORY)
        else {
            return Self::default();
        };
        sizes.retain(|&size| size <= MAX_SIZE_OVER_MEDIAN * usual);
        let squares = sizes.iter().map(|size| size * size / 2.0).sum::<f64>();
        let usual_error = median(stretches.iter().copied().flatten().filter_map(|run| run.error));
        Self {
            squares: FREEDOM_PER_DIFFERENCE * squares,
            degrees_of_freedom: FREEDOM_PER_DIFFERENCE * sizes.len() as f64,
            usual_error,
        }
    }

    pub fn variance(self) -> Option<f64> {
        (self.degrees_of_freedom > 0.0).then(|| self.squares / self.degrees_of_freedom)
    }

    pub fn pooled_with(self, other: Self) -> Self {
        Self {
            squares: self.squares + other.squares,
            degrees_of_freedom: self.degrees_of_freedom + other.degrees_of_freedom,
            usual_error: self.usual_error.or(other.usual_error),
        }
    }
}

/// What is known of the noise before looking at one row's times.
#[derive(Clone, Copy)]
pub struct Noise {
    /// The standard deviation between runs that is assumed until runs show it.
    assumed: f64,
    /// How much the other passes differ between runs. Where that is more than `assumed`, it takes its place.
    of_other_passes: f64,
    /// How far any pass may move by chance, whatever its size.
    jitter_ns: f64,
    frame_ns: f64,
    /// Whether a few stalls may be all that makes a side slower.
    has_stalls: bool,
    /// In software, a wait for the processor that made whole frames differ can land in any one pass.
    stall_ns: f64,
    /// How far a machine's lasting load may move a whole side.
    drift: f64,
    /// How much of a change other processes may have caused. It widens the interval on one side.
    pub load: f64,
    /// How much of a slowdown a faster machine has hidden. It narrows the interval on the low side.
    pub hidden_slowdown: f64,
    /// How many standard deviations count as beyond chance.
    z: f64,
}

impl Noise {
    /// `false_alarm_rate` is how often a row that did not change may seem slower.
    pub fn new(profiles: &[&Profile], false_alarm_rate: f64) -> Self {
        let software = in_software(profiles);
        let frame_ns = median(profiles.iter().filter_map(|profile| Some(profile.gpu_time?.median_ns as f64)));
        let frames = profiles.iter().filter_map(|profile| profile.gpu_time);
        let widths_ns: Vec<_> = frames.map(|time| time.high_ns.abs_diff(time.low_ns) as f64).collect();
        let width_ns =
            (widths_ns.iter().map(|ns| ns * ns).sum::<f64>() / widths_ns.len().max(1) as f64).sqrt();
        Self {
            assumed: if software { ASSUMED_IN_SOFTWARE } else { ASSUMED_ON_A_GPU },
            jitter_ns: if software { JITTER_IN_SOFTWARE_NS } else { JITTER_NS }
                .max(JITTER_SHARE * frame_ns.unwrap_or(0.0)),
            frame_ns: frame_ns.unwrap_or(0.0),
            has_stalls: false,
            of_other_passes: 0.0,
            stall_ns: if software { width_ns / (2.0 * Z_95) } else { 0.0 },
            drift: 0.0,
            load: 0.0,
            hidden_slowdown: 0.0,
            z: normal_quantile(false_alarm_rate),
        }
    }

    /// The noise of a pass that is a suspect before its time is seen, as when its shader was edited. A stall is
    /// unlikely to pick the very pass that was named beforehand.
    pub fn for_suspect(profiles: &[&Profile], false_alarm_rate: f64) -> Self {
        Self { stall_ns: 0.0, ..Self::new(profiles, false_alarm_rate) }
    }

    pub fn beside_other_passes(self, spreads: impl Iterator<Item = Spread>) -> Self {
        Self { of_other_passes: median(spreads.filter_map(Spread::variance)).unwrap_or(0.0).sqrt(), ..self }
    }

    pub fn under_load(self, load: f64) -> Self {
        Self { load, ..self }
    }

    /// The noise of the mean or of the slow frames. Only a software renderer has an allowance.
    pub fn for_measure(self, measure: Measure, allowance: Option<LoadAllowance>) -> Self {
        let is_slow_frames = measure == Measure::SlowFrames;
        let Some(LoadAllowance { slowdown, scatter }) = allowance else {
            return Self {
                assumed: self.assumed * if is_slow_frames { FACTOR_FOR_SLOW_FRAMES } else { 1.0 },
                ..self
            };
        };
        let (assumed, z) = match scatter {
            _ if is_slow_frames => (ASSUMED_FOR_SLOW_FRAMES_IN_SOFTWARE, self.z),
            Some(_) => (ASSUMED_BESIDE_OTHER_PASSES, self.z.min(DEVIATIONS_BEYOND_STALLS)),
            None => (ASSUMED_FOR_A_LONE_MEAN, self.z),
        };
        Self {
            assumed: assumed.hypot(scatter.unwrap_or(0.0) / std::f64::consts::SQRT_2),
            jitter_ns: self.jitter_ns.max(JITTER_SHARE_OF_A_MEAN_IN_SOFTWARE * self.frame_ns),
            // The stalls are in the error of the mean itself.
            stall_ns: 0.0,
            has_stalls: scatter.is_some(),
            load: slowdown,
            hidden_slowdown: (-slowdown).max(0.0),
            z,
            ..self
        }
    }

    /// A change must stand out by this many more standard deviations.
    pub fn stricter_by(self, deviations: f64) -> Self {
        Self { z: self.z + deviations, ..self }
    }

    /// Frame time is taken on the CPU, which other processes share.
    pub fn for_frame_time(self) -> Self {
        Self { assumed: self.assumed.max(ASSUMED_FOR_FRAME_TIME), ..self }
    }

    /// The noise in a series of captures. A machine's load outlasts several, so their number does not average it
    /// out.
    pub fn with_drift(self) -> Self {
        Self { drift: self.z * self.assumed, ..self }
    }

    /// The variance that their frames leave in a run of either side. It is `None` if the frames are too few.
    fn frame_variance(&self, base: &[Run], new: &[Run]) -> Option<f64> {
        let slower_log_ns = median_log_ns(base)?.max(median_log_ns(new)?);
        let error_of = |runs: &[Run]| {
            let error = median(runs.iter().filter_map(|run| run.error))?;
            let may_have_stalled = self.has_stalls && median_log_ns(runs) == Some(slower_log_ns);
            Some(if may_have_stalled { as_a_time(error) } else { error })
        };
        Some((error_of(base)?.powi(2) + error_of(new)?.powi(2)) / 2.0)
    }

    /// The largest difference between the sides' logarithms that chance explains. It is `None` if nothing shows the
    /// noise.
    pub fn margin(&self, base: &[Run], new: &[Run], spread: Spread) -> Option<f64> {
        let usual_ns = logarithmic_mean(median_log_ns(base)?, median_log_ns(new)?);
        let frame_variance = match self.frame_variance(base, new) {
            Some(variance) => variance,
            None if spread.degrees_of_freedom >= MIN_FREEDOM_WITHOUT_FRAMES => 0.0,
            None => return None,
        };

        let seen = spread.variance().unwrap_or(0.0);
        // The variance seen between runs includes the frames' error, so that error too fades as runs take over.
        let weight_of_assumption = ASSUMPTION_WEIGHT / (ASSUMPTION_WEIGHT + spread.degrees_of_freedom);
        // But a calm history says nothing for a run whose frames are unusually restless.
        let unusual = spread.usual_error.map_or(0.0, |usual| (frame_variance - usual * usual).max(0.0));
        let assumed = self.assumed.max(self.of_other_passes).powi(2) + frame_variance - unusual;
        let variance = seen + unusual + weight_of_assumption * assumed;
        // By Satterthwaite's rule, only the seen part is uncertain.
        let degrees_of_freedom = (spread.degrees_of_freedom + 2.0) * (variance / seen).powi(2);

        let share =
            |runs: &[Run]| if runs.len() > 2 { VARIANCE_OF_A_MEDIAN } else { 1.0 } / runs.len() as f64;
        let standard_error = (variance * (share(base) + share(new))).sqrt();
        let by_runs = student_quantile(self.z, degrees_of_freedom) * standard_error;
        let by_jitter = self.z * self.jitter_ns.max(self.stall_ns) / usual_ns;
        Some(by_runs.hypot(self.drift).hypot(by_jitter))
    }
}

/// The error on logarithms that reaches as far down as this relative error does on times.
fn as_a_time(error: f64) -> f64 {
    const MIN_SHARE_LEFT: f64 = 0.001;
    -(1.0 - DEVIATIONS_FOR_STALLS * error).max(MIN_SHARE_LEFT).ln() / DEVIATIONS_FOR_STALLS
}

/// The time that turns a difference of logarithms into the difference of the times.
fn logarithmic_mean(a: f64, b: f64) -> f64 {
    if (a - b).abs() < 1e-9 { a.exp() } else { (a.exp() - b.exp()) / (a - b) }
}

//! How far two sides can differ by chance. It works on the logarithms of times, because noise scales with them.

use ergscope_api::compare::{Estimate, Measure, Profile};

use super::pace::Allowance;
use super::times::ENOUGH_FRAMES;

/// How much runs are taken to differ until several show it, as a standard deviation. Frames cannot show it:
/// clocks, memory placement and other processes hold still through a run.
const ASSUMED_ON_A_GPU: f64 = 0.01;
const ASSUMED_FOR_FRAME_TIME: f64 = 0.05;
const ASSUMED_IN_SOFTWARE: f64 = 0.2;
/// How much a software renderer's means differ beyond their medians: where other passes show how restless the machine
/// was, where none do, and for the slow frames.
const ASSUMED_BESIDE_OTHER_PASSES: f64 = 0.05;
const ASSUMED_FOR_A_LONE_MEAN: f64 = 0.12;
const ASSUMED_FOR_SLOW_FRAMES_IN_SOFTWARE: f64 = 0.25;
/// A few long stalls multiply a software renderer's mean, and raise its error with it. So the slower side's error is
/// taken as a time, not as a factor, out to this many standard errors. Little chance is left beyond that, and the
/// second number of deviations is enough.
const DEVIATIONS_FOR_STALLS: f64 = 3.8;
const DEVIATIONS_BEYOND_STALLS: f64 = 2.5;
/// On a GPU, the slow frames are taken to differ this many times as much as the mean.
const FACTOR_FOR_SLOW_FRAMES: f64 = 2.0;
/// The assumption counts as much as this many degrees of freedom.
const ASSUMPTION_WEIGHT: f64 = 1.0;
/// Barriers' waits move a pass by this much, or by this share of the frame, whatever its size. On an H200, some
/// runs' short compute passes are 5 µs longer throughout.
const JITTER_NS: f64 = 2000.0;
const JITTER_SHARE: f64 = 0.0002;
/// A software renderer's threads wait for the scheduler instead.
const JITTER_IN_SOFTWARE_NS: f64 = 50_000.0;
/// A mean holds every such wait, so a pass's mean moves by this share of the frame.
const JITTER_SHARE_OF_A_MEAN_IN_SOFTWARE: f64 = 0.003;
/// How many earlier captures teach the noise.
pub const REMEMBERED: usize = 30;

/// One capture's time for one thing.
#[derive(Clone, Copy)]
pub struct Run {
    pub log_ns: f64,
    /// The standard error that its frames leave. `None` if they are too few to tell.
    error: Option<f64>,
}

impl Run {
    pub fn new(time: Estimate, frames: u32) -> Self {
        let log = |ns: u64| (ns.max(1) as f64).ln();
        let error = (log(time.high_ns) - log(time.low_ns)).abs() / (2.0 * 1.96);
        Self { log_ns: log(time.median_ns), error: (frames as usize >= ENOUGH_FRAMES).then_some(error) }
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    Some((values[values.len().checked_sub(1)? / 2] + values[values.len() / 2]) / 2.0)
}

pub fn in_software(profiles: &[&Profile]) -> bool {
    profiles.iter().flat_map(|profile| &profile.about.devices).any(|device| device.software)
}

pub fn level(runs: &[Run]) -> Option<f64> {
    median(runs.iter().map(|run| run.log_ns))
}

/// What has been seen of the variance between runs.
#[derive(Clone, Copy, Default)]
pub struct Spread {
    squares: f64,
    freedom: f64,
    /// The error that the frames usually left in a history's runs.
    usual_error: Option<f64>,
}

impl Spread {
    /// Of runs of the same program.
    pub fn within(runs: &[Run]) -> Self {
        let mean = runs.iter().map(|run| run.log_ns).sum::<f64>() / runs.len() as f64;
        let squares = runs.iter().map(|run| (run.log_ns - mean).powi(2)).sum();
        Self { squares, freedom: runs.len().saturating_sub(1) as f64, usual_error: None }
    }

    /// Of stretches of history, from the differences between neighbours. A real step is one wild difference,
    /// and is left out.
    pub fn along(stretches: &[&[Run]]) -> Self {
        /// Four standard deviations, in medians of the differences' sizes.
        const WILD: f64 = 6.0;
        /// Neighbouring differences share a run, so each is worth less than a degree of freedom.
        const WORTH: f64 = 2.0 / 3.0;
        let pairs = stretches.iter().flat_map(|runs| runs.windows(2));
        let mut sizes: Vec<_> = pairs.map(|pair| (pair[1].log_ns - pair[0].log_ns).abs()).collect();
        let Some(usual) = median(sizes.iter().copied()).filter(|_| sizes.len() >= 3) else {
            return Self::default();
        };
        sizes.retain(|&size| size <= WILD * usual);
        let squares = sizes.iter().map(|size| size * size / 2.0).sum::<f64>();
        let usual_error = median(stretches.iter().copied().flatten().filter_map(|run| run.error));
        Self { squares: WORTH * squares, freedom: WORTH * sizes.len() as f64, usual_error }
    }

    pub fn variance(self) -> Option<f64> {
        (self.freedom > 0.0).then(|| self.squares / self.freedom)
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            squares: self.squares + other.squares,
            freedom: self.freedom + other.freedom,
            usual_error: self.usual_error.or(other.usual_error),
        }
    }
}

/// What is known of the noise before looking at one thing's times.
#[derive(Clone, Copy)]
pub struct Noise {
    assumed: f64,
    /// How much the other passes differ between runs. It is assumed where it is more.
    elsewhere: f64,
    jitter_ns: f64,
    frame_ns: f64,
    /// Whether a few stalls may be all that makes a side slower.
    has_stalls: bool,
    /// In software, a wait for the processor that made whole frames differ can land in any one pass.
    stall_ns: f64,
    drift: f64,
    /// How much of a change other processes may have caused. It widens the interval on one side.
    pub load: f64,
    /// How much of a slowdown a faster machine has hidden. It narrows the interval on the low side.
    pub head_start: f64,
    /// How many standard deviations count as beyond chance.
    z: f64,
}

impl Noise {
    /// `chance` is how often one thing that did not change may seem slower.
    pub fn new(profiles: &[&Profile], chance: f64) -> Self {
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
            elsewhere: 0.0,
            stall_ns: if software { width_ns / (2.0 * 1.96) } else { 0.0 },
            drift: 0.0,
            load: 0.0,
            head_start: 0.0,
            z: normal_quantile(chance),
        }
    }

    /// For a pass whose shader was edited. A stall is unlikely to pick the very pass that was named beforehand.
    pub fn at_an_edit(profiles: &[&Profile], chance: f64) -> Self {
        Self { stall_ns: 0.0, ..Self::new(profiles, chance) }
    }

    pub fn beside(self, spreads: impl Iterator<Item = Spread>) -> Self {
        Self { elsewhere: median(spreads.filter_map(Spread::variance)).unwrap_or(0.0).sqrt(), ..self }
    }

    pub fn under(self, load: f64) -> Self {
        Self { load, ..self }
    }

    /// For the mean or the slow frames. Only a software renderer has an allowance.
    pub fn of(self, measure: Measure, allowance: Option<Allowance>) -> Self {
        let is_slow_frames = measure == Measure::SlowFrames;
        let Some(Allowance { lag, scatter }) = allowance else {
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
            load: lag,
            head_start: (-lag).max(0.0),
            z,
            ..self
        }
    }

    /// A change must stand out by this many more standard deviations.
    pub fn stricter_by(self, deviations: f64) -> Self {
        Self { z: self.z + deviations, ..self }
    }

    /// Frame time is taken on the CPU, which other processes share.
    pub fn of_frame_time(self) -> Self {
        Self { assumed: self.assumed.max(ASSUMED_FOR_FRAME_TIME), ..self }
    }

    /// For the captures of a series. A machine's load outlasts several, so their number does not average it out.
    pub fn drifting(self) -> Self {
        Self { drift: self.z * self.assumed, ..self }
    }

    /// The largest difference between the sides' levels that chance explains. `None` if nothing shows the noise.
    pub fn margin(&self, base: &[Run], new: &[Run], spread: Spread) -> Option<f64> {
        let slower_level = level(base)?.max(level(new)?);
        let error_of = |runs: &[Run]| {
            let error = median(runs.iter().filter_map(|run| run.error))?;
            let is_in_doubt = self.has_stalls && level(runs) == Some(slower_level);
            Some(if is_in_doubt { as_a_time(error) } else { error })
        };
        let of_frames = match error_of(base).zip(error_of(new)) {
            Some((base, new)) => (base * base + new * new) / 2.0,
            None if spread.freedom >= 3.0 => 0.0,
            None => return None,
        };
        let seen = spread.variance().unwrap_or(0.0);
        // Seen variance includes the frames' error, so that too fades as runs take over.
        let trust = ASSUMPTION_WEIGHT / (ASSUMPTION_WEIGHT + spread.freedom);
        // But calm history says nothing for a run whose frames are unusually restless.
        let unusual = spread.usual_error.map_or(0.0, |usual| (of_frames - usual * usual).max(0.0));
        let variance =
            seen + unusual + trust * (self.assumed.max(self.elsewhere).powi(2) + of_frames - unusual);
        // Satterthwaite's rule: only the seen part is uncertain.
        let freedom = (spread.freedom + 2.0) * (variance / seen).powi(2);

        // The median of three or more runs is less exact than their mean.
        let share = |runs: &[Run]| if runs.len() > 2 { 1.4 } else { 1.0 } / runs.len() as f64;
        let by_runs = student_quantile(self.z, freedom) * (variance * (share(base) + share(new))).sqrt();
        Some(
            by_runs.hypot(self.drift).hypot(
                self.z * self.jitter_ns.max(self.stall_ns) / logarithmic_mean(level(base)?, level(new)?),
            ),
        )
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

/// What a standard normal variable exceeds with this chance. Abramowitz and Stegun's 26.2.23.
fn normal_quantile(chance: f64) -> f64 {
    let t = (-2.0 * chance.ln()).sqrt();
    t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
}

/// The quantile of Student's t that is as rare as the normal quantile `z`.
fn student_quantile(z: f64, freedom: f64) -> f64 {
    let freedom = freedom.min(1e6);
    (freedom * (z * z * (freedom - 1.5) / (freedom - 1.0).powi(2)).exp_m1()).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_agree_with_the_tables() {
        let tables = [
            (0.025, f64::INFINITY, 1.960),
            (0.001, 3.0, 10.215),
            (0.001, 10.0, 4.144),
            (0.0005, 30.0, 3.646),
        ];
        for (chance, freedom, quantile) in tables {
            let ours = student_quantile(normal_quantile(chance), freedom);
            assert!((ours / quantile - 1.0).abs() < 0.01, "{ours} for {quantile}");
        }
    }
}

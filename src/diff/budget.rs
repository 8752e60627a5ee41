//! A limit on one pass's time per frame.

use std::collections::BTreeSet;
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use ergscope_api::compare::{NO_PASS, Profile};
use ergscope_stats::rounded_median;
use serde::Serialize;

const UNITS: [(&str, f64); 5] = [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("ms", 1e6), ("s", 1e9)];

#[derive(Clone)]
pub struct Budget {
    pass: String,
    limit_ns: u64,
}

/// How a pass did against its budget.
#[derive(Serialize)]
pub struct BudgetResult {
    pub pass: String,
    pub limit_ns: u64,
    /// The median of the captures' medians.
    pub median_ns: u64,
    pub broken: bool,
}

impl FromStr for Budget {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (pass, time) = text.rsplit_once('=').filter(|(pass, _)| !pass.is_empty())?;
            let (number, unit_ns) =
                UNITS.iter().find_map(|(unit, ns)| Some((time.strip_suffix(unit)?, ns)))?;
            let limit_ns = number.trim().parse::<f64>().ok()? * unit_ns;
            (limit_ns.is_finite() && limit_ns >= 1.0)
                .then(|| Self { pass: pass.to_owned(), limit_ns: limit_ns.round() as u64 })
        };
        parse().ok_or("it is not a pass and a time above 0 in ns, us, ms or s, such as 'Shadows=1.5ms'")
    }
}

impl Budget {
    /// The pass with this path, or the only one whose path ends so.
    fn path<'a>(&'a self, profiles: &'a [Profile]) -> Result<&'a str> {
        let paths: BTreeSet<_> =
            profiles.iter().flat_map(|profile| &profile.passes).map(|pass| pass.path.as_str()).collect();
        let pass = self.pass.as_str();
        let ending = format!("/{}", self.pass);
        match paths.iter().filter(|path| path.ends_with(&ending)).collect::<Vec<_>>()[..] {
            _ if paths.contains(pass) || (pass == NO_PASS && !paths.is_empty()) => Ok(pass),
            [path] => Ok(path),
            [] => bail!(
                "--budget: the new side has no pass {pass:?}; `ergscope diff` without a budget lists its passes"
            ),
            [first, second, ..] => {
                bail!("--budget: {pass:?} may be {first:?} or {second:?}; give the whole path")
            }
        }
    }

    pub fn check(&self, profiles: &[Profile]) -> Result<BudgetResult> {
        let path = self.path(profiles)?;
        let time_in = |profile: &Profile| {
            let time_ns = match profile.passes.iter().find(|pass| pass.path == path) {
                Some(pass) => pass.gpu_time.map(|time| time.median_ns),
                // The profile has no row for the time outside passes, because all ergs lie in passes.
                None => (path == NO_PASS && profile.frames > 0 && !profile.passes.is_empty()).then_some(0),
            };
            time_ns.with_context(|| {
                format!(
                    "--budget: {path:?} has no time in {}, because it was not timed or ran in too few frames; \
                    record more frames or with another --timing, or set the budget on a pass around it",
                    profile.name
                )
            })
        };
        let times_ns = profiles.iter().map(time_in).collect::<Result<Vec<_>>>()?;
        let median_ns = rounded_median(times_ns).context("--budget: the new side has no capture")?;
        Ok(BudgetResult {
            pass: path.to_owned(),
            limit_ns: self.limit_ns,
            median_ns,
            broken: median_ns > self.limit_ns,
        })
    }
}

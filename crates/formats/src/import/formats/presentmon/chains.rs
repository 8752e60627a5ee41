//! The swap chains of a log, and which of them gives the capture its frames.

use crate::import::build::frames::Lane;
use std::cmp::Reverse;

use super::clock::Stamp;

const COMPOSITORS: [&str; 5] = ["dwm", "csrss", "vrcompositor", "ovrserver_x64", "gamescope"];
const MAX_CHOICES_NAMED: usize = 20;

/// What tells one swap chain from another.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct ChainKey {
    pub application: String,
    pub process: String,
    pub address: String,
}

impl ChainKey {
    pub fn title(&self) -> String {
        format!("{} ({}) {}", self.application, self.process, self.address)
    }

    /// Whether this is the process with that id, or with that name in any case, with or without `.exe`.
    pub fn is(&self, process: &str) -> bool {
        let stem = |name: &str| name.trim().to_lowercase().trim_end_matches(".exe").to_owned();
        self.process == process.trim() || stem(&self.application) == stem(process)
    }
}

#[derive(Default)]
pub struct Chain {
    pub key: ChainKey,
    pub presents: u64,
    pub earliest: Option<Stamp>,
    pub last: Option<Stamp>,
    pub has_gpu_times: bool,
    pub lane: Lane,
}

/// Chooses the busiest swap chain that `process` names, or else the busiest that is no compositor's. Of equals, it
/// takes the first.
pub fn choose(chains: &[Chain], process: Option<&str>) -> Result<usize, String> {
    let mut ranked: Vec<_> = chains.iter().enumerate().collect();
    ranked.sort_by_cached_key(|(_, chain)| {
        (COMPOSITORS.iter().any(|name| chain.key.is(name)), Reverse(chain.presents))
    });
    if let Some((chosen, _)) = ranked.iter().find(|(_, chain)| process.is_none_or(|name| chain.key.is(name)))
    {
        return Ok(*chosen);
    }
    let mut choices = Vec::new();
    for (_, Chain { key, .. }) in ranked {
        let choice = format!("{} ({})", key.application, key.process);
        if choices.len() == MAX_CHOICES_NAMED {
            choices.push("and more".into());
            break;
        } else if !choices.contains(&choice) {
            choices.push(choice);
        }
    }
    Err(format!("it has no process {:?}; it has {}", process.unwrap_or_default(), choices.join(", ")))
}

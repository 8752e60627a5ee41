//! The counter sampler's flags, and the hidden command by which `record` runs it.

use std::ffi::{OsStr, OsString};

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use ergscope_recorder::Sampling;

#[derive(clap::Args)]
pub struct SamplingArgs {
    /// How long a counter sample is, in microseconds; an erg must be about twice as long to have its own. Where the machine cannot read them that fast, it samples in bursts
    #[arg(long, value_name = "US", default_value_t = 400, value_parser = clap::value_parser!(u64).range(10..=100_000), requires = "sampled")]
    counter_interval: u64,
    /// Sample the most useful counters all the time, and not all counters in turns
    #[arg(long, requires = "sampled")]
    one_counter_set: bool,
    /// The GPU whose counters are sampled, as `ergscope doctor` numbers them
    #[arg(long, value_name = "N", default_value_t = 0, requires = "sampled")]
    gpu: u32,
}

impl SamplingArgs {
    pub fn sampling(&self, program: &OsStr) -> Result<Sampling> {
        let executable =
            std::env::current_exe().context("cannot find this program's file, which samples the counters")?;
        let words = [
            "sample".to_owned(),
            self.gpu.to_string(),
            self.counter_interval.to_string(),
            self.one_counter_set.to_string(),
        ];
        let mut command: Vec<OsString> = vec![executable.into()];
        command.extend(words.map(OsString::from));
        command.extend(ergscope_cupti::candidates(Some(program)).into_iter().map(OsString::from));
        Ok(Sampling { command, interval: Duration::from_micros(self.counter_interval) })
    }
}

#[derive(clap::Args)]
pub struct Args {
    gpu: u32,
    interval_us: u64,
    #[arg(action = clap::ArgAction::Set)]
    one_set: bool,
    cuptis: Vec<PathBuf>,
}

/// Samples counters until the recorder closes its socket, which is this process's standard input.
pub fn run(Args { gpu, interval_us, one_set, cuptis }: Args) -> Result<()> {
    let cupti = ergscope_cupti::newest(&cuptis).map(PathBuf::as_path);
    let options =
        ergscope_sampler::Options { cupti, gpu, interval: Duration::from_micros(interval_us), one_set };
    Ok(ergscope_sampler::run(&options)?)
}

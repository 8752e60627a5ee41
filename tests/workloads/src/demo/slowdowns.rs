//! Ways to make the demo scene slower without changing its picture, for testing the gate.

use std::str::FromStr;

/// Two of every five frames are in a burst.
const BURST_PERIOD: u32 = 5;
const BURST_FRAMES: u32 = 2;

#[derive(clap::Args, Clone)]
pub struct Slowdowns {
    /// Add a pass to every Nth frame that costs as much as SSAO does, times LAYERS; may be repeated
    #[arg(long = "extra-pass", value_name = "NAME,N,LAYERS")]
    extra_passes: Vec<ExtraPass>,
    /// Make SSAO N times as costly in every frame, with the same draws and shaders
    #[arg(long, value_name = "N", default_value_t = 1)]
    ssao_layers: u32,
    /// Make SSAO N times as costly in two of every five frames, with the same draws and shaders
    #[arg(long, value_name = "N", default_value_t = 1)]
    ssao_bursts: u32,
}

#[derive(Clone)]
pub struct ExtraPass {
    pub name: String,
    period: u32,
    /// How many times the pass covers its target.
    pub layers: u32,
}

impl FromStr for ExtraPass {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const USAGE: &str = "it is not a name and two numbers, such as Fog,3,10";
        let [name, period, layers] = text.split(',').collect::<Vec<_>>()[..] else { return Err(USAGE) };
        Ok(Self {
            name: name.to_owned(),
            period: period.parse().map_err(|_| USAGE)?,
            layers: layers.parse().map_err(|_| USAGE)?,
        })
    }
}

impl Slowdowns {
    pub fn extra_passes_in(&self, frame: u32) -> impl Iterator<Item = &ExtraPass> {
        self.extra_passes.iter().filter(move |pass| frame.is_multiple_of(pass.period))
    }

    /// How many times SSAO covers its target in this frame.
    pub fn ssao_layers_in(&self, frame: u32) -> u32 {
        self.ssao_layers * if frame % BURST_PERIOD < BURST_FRAMES { self.ssao_bursts } else { 1 }
    }
}

//! `ergscope recover`: packs the folder of an interrupted recording into a capture.

use std::path::PathBuf;

use anyhow::Result;

use crate::terminal::{say, word};

/// Pack what an interrupted recording left behind
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ergscope recover game.ergs.partial")]
pub struct Args {
    /// The folder NAME.ergs.partial
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Where to write the capture [default: NAME.ergs]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let capture = ergscope_capture::recover(&args.folder, args.output.as_deref())?;
    say(&format!("Recovered. Open it with: ergscope view {}", word(&capture)));
    Ok(())
}

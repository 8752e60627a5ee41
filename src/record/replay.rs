//! `ergscope replay`: gives a capture's trace to its replayer, and records that.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use ergscope_capture::destination::spare_inputs;
use ergscope_capture::{Capture, private};
use ergscope_recorder::{Options, free_path};

use super::flags::{Flags, default_output};
use super::record;

/// Run the frames of a capture from `record --replayable` again, and record them
///
/// The exit code is the replayer's. A trace runs its own shaders on your GPU, so replay only what you trust.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ergscope replay game.ergs -o before.ergs\n  \
    ergscope replay game.ergs -o after.ergs --replace-shader 3fa81c07=water.frag\n  \
    ergscope replay game.ergs --experiment all")]
pub struct Args {
    /// A capture that was recorded with --replayable
    capture: PathBuf,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(Args { capture: path, mut flags }: Args) -> Result<ExitCode> {
    let capture = Capture::open(&path)?;
    let output = flags.output.get_or_insert_with(|| free_path(&default_output(&path)));
    spare_inputs(output, &[path])?;
    let folder = private::temp_folder()?;
    let command = ergscope_recorder::replayer(&capture, folder.path())?;
    let about = &capture.manifest().about;
    record(
        flags,
        &command,
        Options { replayed: Some(about.program.clone()), tags: about.tags.clone(), ..Options::default() },
    )
}

//! A capture that is being written: an [`Assembler`], its writer, and their checkpoints.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ergscope_capture::{Result, Writer};

use crate::assemble::Assembler;
use crate::options::Options;

/// This is how much a crash of the recorder itself can lose.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(2);

/// Returns `wanted` or, if that name is taken by a file or a recording under way, the first free `NAME-2`, `NAME-3` and so on.
pub fn free_path(wanted: &Path) -> PathBuf {
    let stem = wanted.file_stem().unwrap_or_default().display();
    let extension = wanted.extension().unwrap_or("ergs".as_ref()).display();
    let numbered = (2..).map(|number| wanted.with_file_name(format!("{stem}-{number}.{extension}")));
    let is_free =
        |path: &PathBuf| !path.exists() && !Path::new(&format!("{}.partial", path.display())).exists();
    std::iter::once(wanted.to_owned()).chain(numbered).find(is_free).unwrap_or_default()
}

pub struct CaptureFile {
    pub assembler: Assembler,
    pub writer: Writer,
    next_checkpoint: Instant,
}

impl CaptureFile {
    pub fn create(path: &Path, options: &Options) -> Result<Self> {
        Ok(Self {
            assembler: Assembler::new(options),
            writer: Writer::create(path, options.about())?,
            next_checkpoint: Instant::now() + CHECKPOINT_INTERVAL,
        })
    }

    pub fn is_checkpoint_due(&self) -> bool {
        self.assembler.is_full() || Instant::now() > self.next_checkpoint
    }

    pub fn checkpoint(&mut self) -> Result<()> {
        let written = self.assembler.write(&mut self.writer);
        self.next_checkpoint = Instant::now() + CHECKPOINT_INTERVAL;
        written
    }

    /// Adds what had to wait for the end, and writes it. The writer then has only to be finished or discarded.
    pub fn write_rest(&mut self, options: &Options) -> Result<()> {
        let find_disassembler = || ergscope_cupti::find_tool("nvdisasm", Some(&options.program));
        self.assembler.finish(find_disassembler, &options.source_dir);
        self.checkpoint()
    }
}

//! The index of a capture, and every question asked of it. The command line and the server both ask here.

mod bars;
pub mod cache;
mod code;
pub mod compare;
mod cost;
mod crash;
pub mod experiment;
mod findings;
mod hardware;
mod headline;
mod index;
mod overview;
mod passes;
mod ranges;
mod rays;
mod report;
mod search;
mod select;
mod shaders;
pub mod spirv;
mod steady;
mod sum;
mod targets;
mod tiles;
mod totals;
mod tree;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use code::{Decompile, SourceDir, diff as diff_code};
use ergscope_capture::Capture;
pub use headline::Headline;
use index::Index;
pub use index::Progress;
pub use report::Filter;
pub use shaders::{SHADER_FIELDS, csv_text};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Capture(#[from] ergscope_capture::Error),
    #[error("{}: cannot write the index: {cause}", path.display())]
    Index { path: PathBuf, cause: std::io::Error },
    /// The question names something that the capture does not have.
    #[error("{0}")]
    NotFound(String),
    #[error(transparent)]
    Output(std::io::Error),
}

/// An open capture with its index.
pub struct Analysis {
    capture: Capture,
    index: Index,
    late: shaders::Late,
    rays: rays::Kept,
    targets: targets::Kept,
    first_open: OnceLock<ergscope_model::api::PathSet>,
    source_dir: Arc<SourceDir>,
}

impl Analysis {
    /// Builds the index first, unless a fitting one lies beside the capture.
    pub fn open(path: &Path) -> Result<Self> {
        Self::of(Capture::open(path)?, &Progress::default())
    }

    pub fn of(capture: Capture, progress: &Progress) -> Result<Self> {
        let index = Index::open(&capture, progress)?;
        Ok(Self {
            first_open: OnceLock::new(),
            late: shaders::Late::new(index.catalog.shaders.len()),
            rays: rays::Kept::default(),
            targets: targets::Kept::default(),
            source_dir: Arc::default(),
            index,
            capture,
        })
    }

    pub fn with_source_dir(self, source_dir: Arc<SourceDir>) -> Self {
        Self { source_dir, ..self }
    }

    pub fn capture(&self) -> &Capture {
        &self.capture
    }
}

//! Why a capture cannot be indexed, or a question about it cannot be answered.

use std::path::PathBuf;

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

//! Why a file cannot be imported.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Something is wrong with a file. `place` is its name, with the line where that is known.
    #[error("{place}: {cause}")]
    Source { place: String, cause: String },
    #[error(transparent)]
    Capture(#[from] ergscope_capture::Error),
    #[error("cannot use a temporary file: {0}")]
    Scratch(std::io::Error),
}

impl Error {
    pub fn new(place: impl Into<String>, cause: impl ToString) -> Self {
        Self::Source { place: place.into(), cause: cause.to_string() }
    }
}

impl From<ergscope_capture::Scratch> for Error {
    fn from(scratch: ergscope_capture::Scratch) -> Self {
        Self::Scratch(scratch.0)
    }
}

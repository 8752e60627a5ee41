//! Why an index cannot be built, and the checks that refuse a row.

use std::io;

use ergscope_capture::{Capture, Scratch, Table};

use crate::error::Error;

pub enum BuildError {
    /// Why a row is refused. The reader of the table adds which row it is.
    Row(&'static str),
    /// The index's file cannot be written. Another location may do.
    Io(io::Error),
    Capture(Error),
}

impl From<&'static str> for BuildError {
    fn from(problem: &'static str) -> Self {
        Self::Row(problem)
    }
}

impl From<io::Error> for BuildError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<Scratch> for BuildError {
    fn from(error: Scratch) -> Self {
        Self::Io(error.0)
    }
}

impl From<ergscope_capture::Error> for BuildError {
    fn from(error: ergscope_capture::Error) -> Self {
        Self::Capture(error.into())
    }
}

impl BuildError {
    /// Adds the table and the row to the error of a refused row.
    pub fn at<T: Table>(self, capture: &Capture, row: u32) -> Self {
        let Self::Row(problem) = self else { return self };
        ergscope_capture::Error::damaged(capture.path(), format!("table {}, row {row}: {problem}", T::NAME))
            .into()
    }
}

/// The error says why a row is refused.
pub type RowCheck<T = ()> = std::result::Result<T, &'static str>;

pub type BuildResult<T = ()> = std::result::Result<T, BuildError>;

pub fn require(holds: bool, problem: &'static str) -> RowCheck {
    if holds { Ok(()) } else { Err(problem) }
}

pub fn check_id(position: u32, id: u32) -> RowCheck {
    require(id == position, "its id is not its position")
}

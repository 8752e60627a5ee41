//! Writes a capture in formats that other tools read.

mod chrome;
mod lanes;
mod parquet;
pub(crate) mod row;

pub use chrome::{CHROME_FILE, chrome};
pub use parquet::{check_parquet_folder, parquet};

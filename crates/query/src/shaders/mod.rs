//! The shader table of a selection.

mod analyse;
mod export;
mod facts;
mod rows;
mod table;
mod totals;

pub use analyse::Late;
pub use export::{SHADER_FIELDS, csv_text};

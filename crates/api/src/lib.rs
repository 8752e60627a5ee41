//! The rows, requests and replies that the command line, the server and the viewer share. No I/O.

pub mod code;
pub mod compare;
pub mod counters;
pub mod crash;
pub mod experiment;
pub mod findings;
mod heat;
mod list;
pub mod live;
pub mod names;
mod packed;
pub mod rays;
pub mod report;
mod selection;
pub mod shaders;
pub mod stalls;
pub mod table;
pub mod targets;
pub mod team;
mod viewer;

pub use heat::heat;
pub use list::List;
pub use selection::{Scope, Selection, Term, Terms, parse_range};
pub use viewer::*;

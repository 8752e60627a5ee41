//! What an index holds, and how each part of it is read.

mod arrays;
mod buckets;
mod catalog;
mod ergs;
mod prefix_sums;
mod records;
mod samples;
mod time_tree;

pub use arrays::*;
pub use buckets::*;
pub use catalog::*;
pub use ergs::*;
pub use prefix_sums::*;
pub use records::*;
pub use samples::*;

//! Requests and replies of the team server. Its OpenAPI description says which route takes which.

mod access;
mod dashboard;
mod library;
mod sharing;

pub use access::*;
pub use dashboard::*;
pub use library::*;
pub use sharing::*;

//! The recorder's calls to Linux.

pub mod exit;
pub mod processes;
pub mod signals;
pub mod sockets;

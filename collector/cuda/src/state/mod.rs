//! What the hooks note on the program's threads, for the thread that flushes.

pub mod launch_lock;
pub mod launches;

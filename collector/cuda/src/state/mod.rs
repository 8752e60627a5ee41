//! What the program's threads and the thread that flushes both need to know.

pub mod launch_lock;
pub mod launches;
pub mod pending;
pub mod subscription;

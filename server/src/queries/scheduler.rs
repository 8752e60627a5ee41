//! Shares the cores between queries.
//!
//! Each priority has a queue of its own, so a slow query holds up no tile, and memory does not grow with the number of
//! readers. A query whose reader has left gives up its place.

use std::sync::LazyLock;

use ergscope_platform::serving::lower_thread_priority;
use tokio::sync::{Semaphore, oneshot};

use crate::http::{Result, blocking};

#[derive(Clone, Copy)]
pub enum Priority {
    /// A chart needs the answer in order to move.
    Chart,
    /// The index answers within milliseconds.
    Table,
    /// The query looks at each of many ergs, and takes seconds.
    Background,
    /// The query streams a table, and so lasts as long as its reader takes.
    Export,
}

/// The slots for running queries, in the order of [`Priority`].
static SLOTS: LazyLock<[Semaphore; 4]> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    [2 * cores, cores, cores.div_ceil(2), cores].map(Semaphore::new)
});

/// Waits for a free slot of that priority, and runs `query` on a thread that may block.
pub async fn run<T: Send + 'static>(
    priority: Priority,
    query: impl FnOnce() -> ergscope_query::Result<T> + Send + 'static,
) -> Result<T> {
    let slot = SLOTS[priority as usize].acquire().await?;
    let run_in_slot = move || {
        let answer = query();
        drop(slot);
        answer
    };
    if matches!(priority, Priority::Chart | Priority::Table) {
        return blocking(run_in_slot).await;
    }

    // A thread cannot raise its priority again, so this one is not from the pool.
    let (sender, answer) = oneshot::channel();
    std::thread::Builder::new().spawn(move || {
        lower_thread_priority();
        // The send fails if the reader has left.
        let _ = sender.send(run_in_slot());
    })?;
    Ok(answer.await??)
}

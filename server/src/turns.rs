//! Shares the cores between questions. Each kind waits in a queue of its own, so a slow one holds up no tile, and
//! memory does not grow with the number of readers. A question whose reader has left gives up its place.

use std::sync::LazyLock;

use tokio::sync::{Semaphore, oneshot};

use crate::failure::{Failure, Result, blocking};

#[derive(Clone, Copy)]
pub enum Kind {
    /// What a chart needs in order to move.
    Picture,
    Table,
    /// It looks at each of many ergs, and takes seconds.
    Walk,
}

static QUEUES: LazyLock<[Semaphore; 3]> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    [2 * cores, cores, cores.div_ceil(2)].map(Semaphore::new)
});

pub async fn take<T: Send + 'static>(
    kind: Kind,
    question: impl FnOnce() -> ergscope_query::Result<T> + Send + 'static,
) -> Result<T> {
    let turn = QUEUES[kind as usize].acquire().await.map_err(Failure::internal)?;
    let answer = move || (question(), turn).0;
    if !matches!(kind, Kind::Walk) {
        return blocking(answer).await;
    }
    // A thread cannot raise its priority again, so this one is not from the pool.
    let (send, answered) = oneshot::channel();
    std::thread::Builder::new().spawn(move || {
        // On Linux this is the priority of the calling thread alone.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::setpriority_process(None, 19);
        drop(send.send(answer()));
    })?;
    Ok(answered.await.map_err(Failure::internal)??)
}

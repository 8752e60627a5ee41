//! The clock of all records, and the CPU clocks of threads.

/// Returns zero if there is no such clock.
#[inline]
fn read_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Returns the time on a monotonic clock that all processes of the host share.
#[inline]
pub fn now_ns() -> u64 {
    read_ns(libc::CLOCK_MONOTONIC)
}

/// Tells how much CPU time one thread of this process has used.
pub struct ThreadCpuClock(libc::clockid_t);

impl ThreadCpuClock {
    /// Returns the clock of each thread whose name starts with `prefix`.
    pub fn of_threads_named(prefix: &str) -> Vec<Self> {
        // Linux makes the id of a thread's CPU clock from the thread's id and these bits, as in `pthread_getcpuclockid`.
        const THREAD_CLOCK_BITS: libc::clockid_t = 0b110;
        let clock_of = |task: std::fs::DirEntry| {
            let name = std::fs::read_to_string(task.path().join("comm")).ok()?;
            let id: libc::clockid_t = task.file_name().to_str()?.parse().ok()?;
            name.starts_with(prefix).then_some(Self((!id << 3) | THREAD_CLOCK_BITS))
        };
        std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter_map(clock_of).collect()
    }

    /// Returns zero once the thread has ended.
    pub fn read_ns(&self) -> u64 {
        read_ns(self.0)
    }
}

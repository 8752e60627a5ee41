//! The clock for passes where stamps are read on the CPU. It stands still while the renderer waits for the program.
//!
//! A software renderer works inside the program's draw calls, and inside the `glFinish` of each stamp. The time between
//! those calls is the program's, unless the renderer's own threads ran in it. They do when a call that is no erg, such as
//! an upload or a barrier, has set them going.

use ergscope_platform::{ThreadCpuClock, now_ns};

/// Reading the threads' clocks takes a system call for each, so it is done at most this often between two stamps.
const SAMPLE_PERIOD_NS: u64 = 250_000;
/// How llvmpipe's threads are named, up to their number.
const WORKER_NAME: &str = "llvmpipe-";

/// One of the renderer's threads.
struct Worker {
    clock: ThreadCpuClock,
    /// The thread's CPU time at the last sample.
    cpu_ns: u64,
}

impl Worker {
    fn all() -> Vec<Self> {
        ThreadCpuClock::of_threads_named(WORKER_NAME)
            .into_iter()
            .map(|clock| Self { clock, cpu_ns: 0 })
            .collect()
    }

    /// Returns the CPU time that the thread has used since the last sample.
    fn sample(&mut self) -> u64 {
        let cpu_ns = self.clock.read_ns();
        cpu_ns.saturating_sub(std::mem::replace(&mut self.cpu_ns, cpu_ns))
    }
}

#[derive(Default)]
pub struct Stopwatch {
    /// For how long the stopwatch has stood still since the batch began.
    stopped_ns: u64,
    /// The part of `stopped_ns` that lies after the last sample.
    unsampled_ns: u64,
    paused_at_ns: u64,
    sampled_at_ns: u64,
    /// The renderer's threads, or `None` until [`Stopwatch::find_workers`] has looked for them.
    workers: Option<Vec<Worker>>,
}

impl Stopwatch {
    /// Sets the stopwatch to the real time, for a new batch.
    pub fn reset(&mut self) {
        self.stopped_ns = 0;
        self.unsampled_ns = 0;
        self.paused_at_ns = now_ns();
    }

    pub fn has_workers(&self) -> bool {
        self.workers.as_ref().is_some_and(|workers| !workers.is_empty())
    }

    /// Looks for the renderer's threads, the first time. They have their names once they have done some work.
    pub fn find_workers(&mut self) {
        if self.workers.is_none() {
            self.workers = Some(Worker::all());
            self.sample();
        }
    }

    /// Returns for how long the busiest worker has run since the last sample.
    fn sample(&mut self) -> u64 {
        let busiest_ns = self.workers.iter_mut().flatten().map(Worker::sample).max();
        self.unsampled_ns = 0;
        self.sampled_at_ns = now_ns();
        busiest_ns.unwrap_or(0)
    }

    /// Call this right before a call in which the renderer works.
    #[inline]
    pub fn resume(&mut self) {
        let at_ns = now_ns();
        self.stopped_ns += at_ns - self.paused_at_ns;
        self.unsampled_ns += at_ns - self.paused_at_ns;
        if at_ns - self.sampled_at_ns >= SAMPLE_PERIOD_NS {
            let unsampled_ns = self.unsampled_ns;
            self.stopped_ns -= self.sample().min(unsampled_ns);
            self.stopped_ns += self.sampled_at_ns - at_ns;
        }
    }

    /// Call this right after such a call. What the workers did during it is not counted again.
    #[inline]
    pub fn pause(&mut self) {
        self.paused_at_ns = now_ns();
        if self.paused_at_ns - self.sampled_at_ns >= SAMPLE_PERIOD_NS {
            self.sample();
        }
    }

    /// Runs `finish`, which waits for all work so far, and returns the time that the stopwatch then shows.
    pub fn read_after(&mut self, finish: impl FnOnce()) -> u64 {
        self.resume();
        finish();
        self.paused_at_ns = now_ns();
        self.sample();
        self.paused_at_ns - self.stopped_ns
    }
}

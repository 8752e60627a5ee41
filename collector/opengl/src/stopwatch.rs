//! The clock for passes where stamps are read on the CPU. It stands still while the renderer waits for the program.
//!
//! A software renderer works inside the program's draw calls, and inside the `glFinish` of each stamp. The time between
//! those calls is the program's, unless the renderer's own threads ran in it. They do when a call that is no erg, such as
//! an upload or a barrier, has set them going.

use ergscope_platform::now_ns;

/// Reading the threads' clocks takes a system call for each, so it is done at most this often between two stamps.
const SAMPLE_PERIOD_NS: u64 = 250_000;
/// How llvmpipe's threads are named, up to their number.
const WORKER_NAME: &str = "llvmpipe-";

/// One of the renderer's threads.
struct Worker {
    clock: libc::clockid_t,
    /// Its CPU time at the last sample.
    cpu_ns: u64,
}

impl Worker {
    fn all() -> Vec<Self> {
        let worker = |thread: std::fs::DirEntry| {
            let name = std::fs::read_to_string(thread.path().join("comm")).ok()?;
            let id: libc::clockid_t = thread.file_name().to_str()?.parse().ok()?;
            // This is how Linux names the CPU clock of a thread, as `pthread_getcpuclockid` does.
            const OF_A_THREAD: libc::clockid_t = 0b110;
            name.starts_with(WORKER_NAME).then_some(Self { clock: (!id << 3) | OF_A_THREAD, cpu_ns: 0 })
        };
        std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter_map(worker).collect()
    }

    /// Returns the CPU time that it has used since the last sample.
    fn sample(&mut self) -> u64 {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` is valid for writing. It stays zero if the thread has ended.
        unsafe { libc::clock_gettime(self.clock, &mut time) };
        let cpu_ns = time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64;
        cpu_ns.saturating_sub(std::mem::replace(&mut self.cpu_ns, cpu_ns))
    }
}

#[derive(Default)]
pub struct Stopwatch {
    /// For how long it has stood still since the batch began.
    stopped_ns: u64,
    /// The part of `stopped_ns` that lies after the last sample.
    unsampled_ns: u64,
    paused_at_ns: u64,
    sampled_at_ns: u64,
    /// `None` until [`Stopwatch::find_workers`].
    workers: Option<Vec<Worker>>,
}

impl Stopwatch {
    /// Sets it to the real time, for a new batch.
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

    /// Comes right before a call in which the renderer works.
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

    /// Comes right after that call. What the workers did during it is not counted again.
    #[inline]
    pub fn pause(&mut self) {
        self.paused_at_ns = now_ns();
        if self.paused_at_ns - self.sampled_at_ns >= SAMPLE_PERIOD_NS {
            self.sample();
        }
    }

    /// Runs `finish`, which waits for all work so far, and returns the time that it then shows.
    pub fn read_after(&mut self, finish: impl FnOnce()) -> u64 {
        self.resume();
        finish();
        self.paused_at_ns = now_ns();
        self.sample();
        self.paused_at_ns - self.stopped_ns
    }
}

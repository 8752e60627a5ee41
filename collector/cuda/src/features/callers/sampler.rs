//! Samples a thread's stack while the process calls the driver for nothing, which is when the GPU runs dry.
//!
//! The thread is not stopped and gets no signal. Its frames are read through the kernel, and a stack that changed
//! meanwhile is dropped.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::time::Duration;

use ergscope_platform::{MemoryReader, ThreadSampler, now_ns};
use ergscope_probe::arming;
use ergscope_protocol::callers::CallerId;
use ergscope_protocol::cuda::{Activity, StackSample};

use super::python::{self, ThreadState, Walker};
use super::{isolated, native, pytorch, tree};
use crate::state::pending;

/// Shorter pauses between calls are what launching takes, and are not sampled.
const MIN_INTERVAL_NS: u64 = 1_000_000;
const MAX_INTERVAL_NS: u64 = 50_000_000;
/// A long pause is sampled this many times each time that its length doubles, or thereabouts.
const SAMPLES_PER_DOUBLING: u64 = 16;
/// How often the sampler looks whether PyTorch has been imported after CUDA started.
const IMPORT_CHECK_INTERVAL_NS: u64 = 500_000_000;

/// The interpreter's state of the Python thread that last called the driver, or zero if none has.
static THREAD_STATE: AtomicUsize = AtomicUsize::new(0);
/// The system's id of the thread that is sampled.
static THREAD: AtomicU32 = AtomicU32::new(0);
/// When a call to the driver last returned, or zero while one is under way.
static QUIET_SINCE_NS: AtomicU64 = AtomicU64::new(0);

/// Makes the calling thread the one that is sampled. Once Python has called the driver, only its threads count, because
/// they wait for the others.
fn follow_calling_thread() {
    thread_local!(static OWN_ID: u32 = ergscope_platform::thread_id());
    match python::running_thread_state() {
        Some(ThreadState(state)) => THREAD_STATE.store(state, Relaxed),
        None if THREAD_STATE.load(Relaxed) != 0 => return,
        None => {}
    }
    THREAD.store(OWN_ID.with(|id| *id), Relaxed);
}

pub fn before_call() {
    QUIET_SINCE_NS.store(0, Relaxed);
    isolated(follow_calling_thread);
}

pub fn after_call() {
    QUIET_SINCE_NS.store(now_ns(), Relaxed);
}

pub(super) fn start() {
    if let Ok(memory) = MemoryReader::open() {
        let _ = ergscope_platform::spawn_without_signals("ergscope-stacks", move || {
            let mut sampler = Sampler {
                memory,
                walker: Walker::default(),
                native: ThreadSampler::open().ok(),
                open: None,
                sampled_until_ns: 0,
            };
            let mut next_import_check_ns = 0;
            while let Some(interval_ns) = isolated(|| sampler.sample()) {
                if now_ns() > next_import_check_ns {
                    next_import_check_ns = now_ns() + IMPORT_CHECK_INTERVAL_NS;
                    isolated(pytorch::start);
                }
                std::thread::sleep(Duration::from_nanos(interval_ns));
            }
        });
    }
}

struct Sampler {
    memory: MemoryReader,
    walker: Walker,
    native: Option<ThreadSampler>,
    /// The last sample, which grows for as long as the stack stays the same.
    open: Option<StackSample>,
    sampled_until_ns: u64,
}

impl Sampler {
    fn read_stack(&mut self, thread: u32) -> Option<CallerId> {
        match THREAD_STATE.load(Relaxed) {
            _ if !tree::has_room_for_samples() => None,
            0 => native::node_of(self.native.as_mut()?.sample(thread, native::MAX_FRAMES)?.into_iter().rev()),
            state => self.walker.sample(&self.memory, ThreadState(state)),
        }
    }

    /// Takes a sample if the process is in a pause, and returns how long to wait for the next.
    fn sample(&mut self) -> u64 {
        let quiet_since_ns = QUIET_SINCE_NS.load(Relaxed);
        let end_ns = now_ns();
        let pause_ns = if quiet_since_ns == 0 { 0 } else { end_ns.saturating_sub(quiet_since_ns) };
        if pause_ns < MIN_INTERVAL_NS || arming::awaits_command() {
            self.close();
            return MIN_INTERVAL_NS;
        }
        let thread = THREAD.load(Relaxed);
        // A stack from after the pause would say nothing about it.
        let caller = self.read_stack(thread).filter(|_| QUIET_SINCE_NS.load(Relaxed) == quiet_since_ns);
        let start_ns = self.sampled_until_ns.max(quiet_since_ns);
        // After a failure, the next sample stands for this time too.
        if caller.is_some() || end_ns - start_ns >= MAX_INTERVAL_NS {
            self.sampled_until_ns = end_ns;
        }
        match (&mut self.open, caller) {
            (Some(open), Some(caller)) if open.caller == caller && open.end_ns == start_ns => {
                open.end_ns = end_ns
            }
            _ => {
                self.close();
                self.open = caller.map(|caller| StackSample { thread, start_ns, end_ns, caller });
            }
        }
        // The recorder passes work on in the order of time, so a sample must not arrive long after its start.
        if self.open.as_ref().is_some_and(|open| open.end_ns - open.start_ns >= MAX_INTERVAL_NS) {
            self.close();
        }
        (pause_ns / SAMPLES_PER_DOUBLING).clamp(MIN_INTERVAL_NS, MAX_INTERVAL_NS)
    }

    fn close(&mut self) {
        if let Some(sample) = self.open.take() {
            pending::push(Activity::StackSample(sample));
        }
    }
}

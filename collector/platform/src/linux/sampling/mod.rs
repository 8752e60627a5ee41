//! Samples the native stack of another thread of this process, without a signal, which could cut its system call short.
//!
//! The kernel says where a blocked thread stands, and its stack then holds still. A running thread is caught by a timer
//! of `perf_event_open`, which copies the top of its stack.

mod timer;
mod unwinder;

use std::io;

use timer::Timer;
use unwinder::{Registers, Unwinder};

use super::memory::MemoryReader;

pub struct ThreadSampler {
    memory: MemoryReader,
    unwinder: Unwinder,
    /// The thread that was last found running, and its timer unless the system has refused one.
    timer: Option<(u32, Option<Timer>)>,
}

/// Returns `running`, or else the system call with its arguments, the stack pointer and the instruction pointer.
fn read_state(thread: u32) -> Option<String> {
    std::fs::read_to_string(format!("/proc/self/task/{thread}/syscall")).ok()
}

fn registers_in(state: &str) -> Option<Registers> {
    let mut words =
        state.split_whitespace().rev().map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    Some(Registers { instruction: words.next()??, stack: words.next()??, frame: None })
}

impl ThreadSampler {
    pub fn open() -> io::Result<Self> {
        if !cfg!(target_arch = "x86_64") {
            return Err(io::ErrorKind::Unsupported.into());
        }
        Ok(Self { memory: MemoryReader::open()?, unwinder: Unwinder::default(), timer: None })
    }

    /// Returns an address within each instruction that the thread is in the middle of, the innermost first. The outer
    /// calls may be missing.
    pub fn sample(&mut self, thread: u32, max_frames: usize) -> Option<Vec<usize>> {
        let state = read_state(thread)?;
        let Some(registers) = registers_in(&state) else { return self.sample_running(thread, max_frames) };
        let read_word = |address: u64| {
            let mut word = [0; size_of::<u64>()];
            (self.memory.read(address as usize, &mut word).ok()? == word.len())
                .then(|| u64::from_ne_bytes(word))
        };
        let stack = self.unwinder.unwind(registers, max_frames, read_word);
        (read_state(thread)? == state).then_some(stack)
    }

    fn sample_running(&mut self, thread: u32, max_frames: usize) -> Option<Vec<usize>> {
        self.timer.take_if(|(timed, _)| *timed != thread);
        let (_, timer) = self.timer.get_or_insert_with(|| (thread, Timer::open(thread)));
        let (registers, stack) = timer.as_mut()?.catch()?;
        let read_word = |address: u64| {
            let rest = stack.get(address.checked_sub(registers.stack)? as usize..)?;
            rest.first_chunk().copied().map(u64::from_ne_bytes)
        };
        Some(self.unwinder.unwind(registers, max_frames, read_word))
    }
}

//! Catches a running thread's registers and stack. The timer runs only until it has done so once.

use std::time::Duration;

use perf_event::data::Record;
use perf_event::events::Software;
use perf_event::{Builder, SampleFlag, Sampler};

use super::unwinder::Registers;

/// How long the thread runs on before it is caught.
const PERIOD_NS: u64 = 100_000;
/// A thread that stays in the kernel, or has blocked, is not caught.
const TIMEOUT: Duration = Duration::from_millis(2);
const STACK_BYTES: u32 = 16 << 10;
const BUFFER_BYTES: usize = 64 << 10;
/// The bits of x86-64's frame pointer, stack pointer and instruction pointer, which are reported in this order.
const REGISTER_MASK: u64 = 1 << 6 | 1 << 7 | 1 << 8;

pub struct Timer(Sampler);

/// A sandbox's filter may kill the process for a system call that it does not expect.
fn has_filter() -> bool {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap_or_default();
    !status.lines().any(|line| line.split_whitespace().eq(["Seccomp:", "0"]))
}

impl Timer {
    pub fn open(thread: u32) -> Option<Self> {
        if has_filter() {
            return None;
        }
        let mut builder = Builder::new(Software::CPU_CLOCK);
        builder.observe_pid(thread.try_into().ok()?).sample_period(PERIOD_NS).wakeup_events(1);
        builder.sample(SampleFlag::REGS_USER | SampleFlag::STACK_USER);
        builder.sample_regs_user(REGISTER_MASK).sample_stack_user(STACK_BYTES);
        builder.build().and_then(|counter| counter.sampled(BUFFER_BYTES)).ok().map(Self)
    }

    /// Returns the registers, and the stack from the stack pointer on.
    pub fn catch(&mut self) -> Option<(Registers, Vec<u8>)> {
        while self.0.next_record().is_some() {}
        self.0.enable().ok()?;
        let caught = self.0.next_blocking(Some(TIMEOUT)).and_then(|record| {
            let Record::Sample(sample) = record.parse_record().ok()? else { return None };
            let [frame, stack, instruction] = *sample.regs_user()?.regs else { return None };
            Some((Registers { instruction, stack, frame: Some(frame) }, sample.stack_user()?.to_vec()))
        });
        self.0.disable().ok()?;
        caught
    }
}

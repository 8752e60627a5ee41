//! Reads the results of closed batches, without waiting for the GPU.
//!
//! Only the context's own thread can read them. Each batch holds its place in the stream with a job that waits there.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use ergscope_model::{NoticeKind, Timing};
use ergscope_platform::now_ns;
use ergscope_probe::clock::{ClockPair, GpuClock};
use ergscope_probe::notice;
use ergscope_protocol::record::{ObjectId, Record};

use crate::gl;
use crate::idle::CpuLog;
use crate::meter::{Meter, Taken};
use crate::queries::Query;
use crate::resolve::{self, Reading};
use crate::timeline::Noted;

/// How long one context's batch may hold up those of the others: at all, and once that context has fallen idle.
const PATIENCE_NS: u64 = 5_000_000_000;
const IDLE_PATIENCE_NS: u64 = 250_000_000;
const DRAIN_PATIENCE: Duration = Duration::from_secs(2);
/// Beyond so many ops that wait to be sent, batches are dropped.
const MOST_UNSENT_OPS: usize = 2_000_000;
const DISJOINT: &str = "the driver reported its timers as disjoint, as it does when the GPU's clock changes";

static UNSENT_OPS: AtomicUsize = AtomicUsize::new(0);
/// One more than the number of the newest batch that has been read.
static READ_UP_TO: AtomicU64 = AtomicU64::new(0);
static IS_ENDING: AtomicBool = AtomicBool::new(false);

type Outcome = Result<Reading, &'static str>;

/// What has not been read by now never will be.
pub fn give_up() {
    IS_ENDING.store(true, Relaxed);
}

fn wait(outcome: &Receiver<Outcome>, number: u64, closed_ns: u64, polled_ns: &AtomicU64) -> Outcome {
    loop {
        let last_ns = polled_ns.load(Relaxed).saturating_add(IDLE_PATIENCE_NS).min(closed_ns + PATIENCE_NS);
        let is_in_the_way = READ_UP_TO.load(Relaxed) > number + 1 && now_ns() > last_ns;
        let is_last_try = is_in_the_way || IS_ENDING.load(Relaxed);
        match outcome.recv_timeout(Duration::from_millis(if is_last_try { 0 } else { 50 })) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Timeout) if !is_last_try => {}
            Err(_) => return Err("their context was not used again after the GPU had run them"),
        }
    }
}

struct Pending {
    number: u64,
    opened_ns: u64,
    taken: Taken,
    done: Sender<Outcome>,
}

pub struct Readback {
    pending: VecDeque<Pending>,
    clock: GpuClock,
    last_end_ns: u64,
    /// `u64::MAX` from the end of a batch to the next poll, while the program may be waiting for the GPU.
    polled_ns: Arc<AtomicU64>,
    /// The probe has read the flag, which clears it, and the program has not been told yet.
    owes_disjoint: bool,
}

impl Readback {
    pub fn new() -> Self {
        Self {
            pending: VecDeque::new(),
            clock: GpuClock::new(1.0),
            last_end_ns: 0,
            polled_ns: Arc::default(),
            owes_disjoint: false,
        }
    }

    pub fn add(&mut self, meter: &mut Meter, queue: ObjectId, number: u64, mut noted: Noted) {
        let taken = meter.end_batch();
        let weight = noted.ops.len() + 16;
        if UNSENT_OPS.load(Relaxed) > MOST_UNSENT_OPS {
            taken.stamps.into_iter().chain(taken.counts).for_each(|query| meter.pool.give_back(query));
            return notice(NoticeKind::Dropped, "the probe could not read them as fast as they came", 1);
        }
        UNSENT_OPS.fetch_add(weight, Relaxed);
        let (done, outcome) = channel();
        let at_ns = now_ns();
        let timing = meter.device.policy.timing;
        self.pending.push_back(Pending { number, opened_ns: noted.opened_ns, taken, done });
        let polled_ns = Arc::clone(&self.polled_ns);
        polled_ns.store(u64::MAX, Relaxed);
        ergscope_probe::defer(move || {
            let batches = resolve::batches(
                &mut noted,
                wait(&outcome, number, at_ns, &polled_ns),
                timing != Timing::Pass,
            );
            noted.recycle();
            UNSENT_OPS.fetch_sub(weight, Relaxed);
            vec![Record::Submit { queue, number, at_ns, batches }]
        });
    }

    /// The program has read the flag. Returns what it is to see.
    pub fn program_reads_disjoint(&mut self, meter: &mut Meter, is_set: bool) -> bool {
        if is_set {
            self.spoil(meter);
        }
        std::mem::take(&mut self.owes_disjoint) || is_set
    }

    fn spoil(&mut self, meter: &mut Meter) {
        self.pending.iter_mut().for_each(|pending| pending.taken.is_disjoint = true);
        meter.taken.is_disjoint = !meter.taken.stamps.is_empty();
        self.clock = GpuClock::new(1.0);
    }

    /// Reads what is ready, and leaves the newest `spared` batches alone. To ask for those would flush them.
    pub fn poll(&mut self, meter: &mut Meter, spared: usize) {
        let device = meter.device;
        let gl = meter.device.gl;
        self.polled_ns.store(now_ns(), Relaxed);
        let has_queries = |it: &Pending| !it.taken.stamps.is_empty() || !it.taken.counts.is_empty();
        let asks = self.pending.iter().take(self.pending.len().saturating_sub(spared)).any(has_queries);
        // With a buffer bound, results would be written into it.
        let buffer = if asks && device.has_query_buffers { gl.integer(gl::QUERY_BUFFER_BINDING) } else { 0 };
        if buffer != 0 {
            gl.bind_buffer(gl::QUERY_BUFFER, 0);
        }
        let is_ready = |(position, it): &(usize, &Pending)| {
            let mut last = it.taken.stamps.last().into_iter().chain(it.taken.counts.last());
            !has_queries(it)
                || (position + spared < self.pending.len() && last.all(|it| gl.is_available(it.name)))
        };
        let ready = self.pending.iter().enumerate().take_while(is_ready).count();
        if ready > 0 && !device.policy.stamps_on_cpu {
            if device.reports_disjoint && gl.integer(gl::GPU_DISJOINT) != 0 {
                self.owes_disjoint = true;
                self.spoil(meter);
            }
            self.calibrate(meter);
        }
        for _ in 0..ready {
            let Some(Pending { number, opened_ns, mut taken, done }) = self.pending.pop_front() else {
                break;
            };
            let _ = done.send(self.read(meter, opened_ns, &mut taken));
            READ_UP_TO.fetch_max(number + 1, Relaxed);
            taken.stamps.into_iter().chain(taken.counts).for_each(|query| meter.pool.give_back(query));
        }
        if buffer != 0 {
            gl.bind_buffer(gl::QUERY_BUFFER, buffer);
        }
    }

    fn calibrate(&mut self, meter: &Meter) {
        if !meter.device.has_ticks {
            return notice(NoticeKind::ClockEstimated, "", 1);
        }
        self.clock.calibrate(now_ns(), || {
            let before_ns = now_ns();
            let ticks = meter.device.gl.ticks();
            let after_ns = now_ns();
            Some((after_ns - before_ns, ClockPair { ticks, host_ns: before_ns.midpoint(after_ns) }))
        });
    }

    fn read(&mut self, meter: &mut Meter, opened_ns: u64, taken: &mut Taken) -> Outcome {
        let results = |queries: &[Query]| {
            let results = queries.iter().map(|query| meter.device.gl.result(query.name));
            results.collect::<Option<Vec<_>>>().ok_or("their context was lost")
        };
        if meter.device.policy.stamps_on_cpu {
            return Ok(Reading {
                stamps_ns: taken.cpu_stamps_ns.clone(),
                counts: results(&taken.counts)?,
                log: CpuLog::default(),
            });
        } else if taken.is_disjoint {
            return Err(DISJOINT);
        }
        let mut stamps_ns = results(&taken.stamps)?;
        self.clock.convert(&mut stamps_ns, meter.device.stamp_bits, opened_ns..now_ns(), self.last_end_ns);
        self.last_end_ns = stamps_ns.last().copied().unwrap_or(self.last_end_ns);
        let counts = results(&taken.counts)?;
        // Without calibration, the stamps cannot be set beside what the CPU did.
        let log = if self.clock.is_calibrated() { std::mem::take(&mut taken.log) } else { CpuLog::default() };
        meter.pacer.iter_mut().for_each(|pacer| pacer.learn(&log, &stamps_ns));
        Ok(Reading { stamps_ns, counts, log })
    }

    /// For a context that may never be current again. The GPU may wait for the program, so this gives up in the end.
    pub fn drain(&mut self, meter: &mut Meter) {
        // To ask for a result flushes it. `glFlush` would also show the front buffer, in a window that may be gone.
        let start = Instant::now();
        self.poll(meter, 0);
        while !self.pending.is_empty() && start.elapsed() < DRAIN_PATIENCE {
            std::thread::sleep(Duration::from_micros(200));
            self.poll(meter, 0);
        }
    }

    /// Gives up all queries that have not been read. Stamps from the CPU's clock need no reading.
    pub fn abandon(&mut self) {
        for Pending { taken, done, .. } in
            self.pending.drain(..).filter(|it| !it.taken.cpu_stamps_ns.is_empty())
        {
            let _ = done.send(Ok(Reading { stamps_ns: taken.cpu_stamps_ns, ..Reading::default() }));
        }
    }
}

//! Copies records into the buffers of the program's profiler.
//!
//! CUPTI's thread only queues the copies. The profiler's callbacks may need a lock, such as Python's, whose holder is
//! waiting for a flush.

use std::time::{Duration, Instant};

use ergscope_cupti::sys::activity::{CompleteBuffer, FLUSH_FORCED, RequestBuffer};
use ergscope_cupti::sys::result::{INVALID_OPERATION, INVALID_PARAMETER, SUCCESS};
use ergscope_cupti::{Cupti, Result};
use parking_lot::Mutex;

use super::clock::Conversion;
use super::{kinds, run_hook};
use crate::timing::{buffers, flusher};

/// The profiler gets this many records without having asked for a flush.
const MAX_QUEUED_RECORDS: usize = 4096;
/// How long a forced flush waits for work that is still running, which it would leave without times.
const RUNNING_WORK_TIMEOUT: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(1);

struct QueuedRecord {
    kind: u32,
    bytes: Box<[u8]>,
}

/// A buffer that the profiler has lent.
struct BorrowedBuffer {
    start: *mut u8,
    size: usize,
    /// How many records the buffer may hold, or zero for no limit.
    max_records: usize,
    filled: usize,
    records: usize,
}

struct Profiler {
    request: RequestBuffer,
    complete: CompleteBuffer,
    buffer: Option<BorrowedBuffer>,
}

// SAFETY: CUPTI's contract lets any thread fill the buffer and call the callbacks.
unsafe impl Send for Profiler {}

static PROFILER: Mutex<Option<Profiler>> = Mutex::new(None);
/// The copies that wait for the profiler's next flush, or `None` while there is no profiler.
static QUEUE: Mutex<Option<Vec<QueuedRecord>>> = Mutex::new(None);

impl BorrowedBuffer {
    fn has_room(&self, bytes: usize) -> bool {
        self.filled + bytes <= self.size && (self.max_records == 0 || self.records < self.max_records)
    }
}

impl Profiler {
    fn borrow_buffer(&mut self) {
        if self.buffer.is_none() {
            let mut buffer = BorrowedBuffer {
                start: std::ptr::null_mut(),
                size: 0,
                max_records: 0,
                filled: 0,
                records: 0,
            };
            // SAFETY: the callback takes three places to write to. It refuses by leaving the buffer null.
            unsafe {
                (self.request)(&raw mut buffer.start, &raw mut buffer.size, &raw mut buffer.max_records)
            };
            self.buffer = Some(buffer).filter(|buffer| !buffer.start.is_null());
        }
    }

    fn return_buffer(&mut self) {
        if let Some(BorrowedBuffer { start, size, filled, .. }) = self.buffer.take() {
            // SAFETY: the buffer is the profiler's, and holds `filled` bytes of whole records.
            unsafe { (self.complete)(std::ptr::null_mut(), 0, start, size, filled) };
        }
    }

    /// Keeps a buffer borrowed, as CUPTI itself always does. Otherwise PyTorch neither flushes nor reads its records.
    fn keep_a_buffer(&mut self) {
        if kinds::is_any_enabled() {
            self.borrow_buffer();
        }
    }

    fn write_queue(&mut self) {
        let copies = QUEUE.lock().as_mut().map(std::mem::take).unwrap_or_default();
        let conversion = Conversion::now();
        for QueuedRecord { kind, mut bytes } in copies {
            bytes[..size_of::<u32>()].copy_from_slice(&kind.to_ne_bytes());
            conversion.apply(kind, &mut bytes);
            if self.buffer.as_ref().is_some_and(|buffer| !buffer.has_room(bytes.len())) {
                self.return_buffer();
            }
            self.borrow_buffer();
            if let Some(buffer) = self.buffer.as_mut().filter(|buffer| buffer.has_room(bytes.len())) {
                // SAFETY: the buffer has room.
                unsafe {
                    buffer.start.add(buffer.filled).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
                };
                buffer.filled += bytes.len();
                buffer.records += 1;
            }
        }
    }
}

/// Queues those of a buffer's records that the profiler wants.
pub fn queue_copies<'a>(records: impl Iterator<Item = &'a [u8]>, shared_kinds: u32) {
    let copy = |record: &[u8]| {
        let kind = kinds::wanted_as(u32::from_ne_bytes(*record.first_chunk()?), shared_kinds)?;
        Some(QueuedRecord { kind, bytes: record.into() })
    };
    if let Some(queue) = QUEUE.lock().as_mut() {
        queue.extend(records.filter_map(copy));
    }
}

/// Writes the queue into the profiler's buffers if it has grown long.
pub fn hand_over_if_full() {
    let is_full = QUEUE.lock().as_ref().is_some_and(|queue| queue.len() >= MAX_QUEUED_RECORDS);
    if is_full && let Some(Some(profiler)) = PROFILER.try_lock().as_deref_mut() {
        profiler.write_queue();
    }
}

/// Keeps a buffer borrowed, unless the lock is taken, as it is when the profiler calls CUPTI from one of its
/// callbacks.
pub fn keep_a_buffer() {
    if let Some(Some(profiler)) = PROFILER.try_lock().as_deref_mut() {
        profiler.keep_a_buffer();
    }
}

pub extern "C" fn register(request: Option<RequestBuffer>, complete: Option<CompleteBuffer>) -> u32 {
    let Some((request, complete)) = request.zip(complete) else { return INVALID_PARAMETER };
    let mut profiler = PROFILER.lock();
    if let Some(earlier) = profiler.as_mut() {
        earlier.return_buffer();
    }
    if profiler.is_none() || !kinds::is_any_enabled() {
        *QUEUE.lock() = Some(Vec::new());
    }
    profiler.insert(Profiler { request, complete, buffer: None }).keep_a_buffer();
    SUCCESS
}

/// Forces the flush only if the work that has been launched does not finish soon.
fn flush_launched_work(cupti: Cupti) -> Result<()> {
    let lent = buffers::lent();
    let began = Instant::now();
    while began.elapsed() < RUNNING_WORK_TIMEOUT {
        flusher::flush(cupti, false)?;
        if lent.iter().all(|buffer| buffer.is_returned()) {
            return Ok(());
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    flusher::flush(cupti, true)
}

pub extern "C" fn flush_all(flags: u32) -> u32 {
    if QUEUE.lock().is_none() {
        return INVALID_OPERATION;
    }
    run_hook(|cupti| {
        if flags & FLUSH_FORCED == 0 { flusher::flush(cupti, false) } else { flush_launched_work(cupti) }?;
        if let Some(profiler) = PROFILER.lock().as_mut() {
            profiler.write_queue();
            profiler.return_buffer();
            profiler.keep_a_buffer();
        }
        Ok(())
    })
}

pub extern "C" fn flush_stream(_context: usize, _stream: u32, flags: u32) -> u32 {
    flush_all(flags)
}

pub fn reset() {
    *PROFILER.lock() = None;
    *QUEUE.lock() = None;
}

//! Lends CUPTI the buffers that it fills with activity records, and reads them.
//!
//! CUPTI writes a record when work is launched, and adds the times during a flush after the work has run. It returns a
//! buffer only once all of its records have their times.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use ergscope_cupti::sys::result::SUCCESS;
use ergscope_cupti::{Cupti, Result, call};
use ergscope_model::NoticeKind;
use ergscope_probe::{guard, notice};
use parking_lot::Mutex;

use crate::features::sharing;
use crate::state::launches;
use crate::timing::decode::{self, Decoder};

/// A buffer has room for about 250 launches. CUPTI's own thread takes care of full buffers, so small ones leave
/// little to do while the program waits for a flush.
const BUFFER_BYTES: usize = 64 << 10;

pub struct Buffer {
    words: Box<[UnsafeCell<u64>]>,
    /// How many launches there had been when the buffer was lent.
    first_launch: u64,
    decoded_records: Mutex<usize>,
    /// A bit for each kind that the program's own profiler has wanted while the buffer was lent.
    shared_kinds: AtomicU32,
    is_returned: AtomicBool,
}

// SAFETY: only CUPTI writes the words, and the probe reads only the records that CUPTI has finished.
unsafe impl Sync for Buffer {}

static LENT: Mutex<Vec<Arc<Buffer>>> = Mutex::new(Vec::new());
/// How many launches there had been when a buffer last came back.
static LAUNCHES_AT_RETURN: AtomicU64 = AtomicU64::new(0);

/// The buffers that CUPTI has now.
pub fn lent() -> Vec<Arc<Buffer>> {
    LENT.lock().clone()
}

/// Returns the number of the first launch that may still have records in a lent buffer.
pub fn returned_launches() -> u64 {
    let lent = LENT.lock();
    lent.iter().map(|buffer| buffer.first_launch).fold(LAUNCHES_AT_RETURN.load(SeqCst), u64::min)
}

/// Marks the lent buffers as holding records for the program's own profiler.
pub fn share(kinds: u32) {
    for buffer in LENT.lock().iter() {
        buffer.shared_kinds.fetch_or(kinds, SeqCst);
    }
}

impl Buffer {
    fn start(&self) -> *mut u8 {
        UnsafeCell::raw_get(self.words.as_ptr()).cast()
    }

    pub fn is_returned(&self) -> bool {
        self.is_returned.load(SeqCst)
    }

    /// Returns the records in the first `filled` bytes. CUPTI's iterator stops at the first one that is missing or
    /// unfinished.
    fn records(&self, cupti: Cupti, filled: usize) -> Result<Vec<*const u32>> {
        type Next = unsafe extern "C" fn(*mut u8, usize, *mut *const u32) -> u32;
        let mut records = Vec::new();
        let mut record = std::ptr::null();
        // SAFETY: the type is that of `cupti_activity.h`, and the buffer has `filled` bytes.
        unsafe {
            let next = cupti.function::<Next>("cuptiActivityGetNextRecord")?;
            while filled > 0 && next(self.start(), filled, &raw mut record) == SUCCESS {
                records.push(record);
            }
        }
        Ok(records)
    }

    /// Decodes those of the buffer's first `records` that are new.
    fn decode(&self, records: &[*const u32]) {
        let mut decoded = self.decoded_records.lock();
        Decoder::send(|decoder| {
            for &record in records.iter().skip(*decoded) {
                // SAFETY: CUPTI has finished the record.
                unsafe { decoder.record(record) };
            }
        });
        *decoded = records.len().max(*decoded);
    }

    /// Decodes the work that has run, in a buffer that a flush has kept for the sake of later work.
    pub fn decode_finished(&self, cupti: Cupti) -> Result<()> {
        let records = self.records(cupti, BUFFER_BYTES)?;
        // SAFETY: each record lies whole within the buffer.
        let finished = records.iter().take_while(|&&record| unsafe { decode::is_finished(record) }).count();
        self.decode(&records[..finished]);
        Ok(())
    }
}

/// CUPTI calls this when it needs an empty buffer.
pub unsafe extern "C" fn request(start: *mut *mut u8, size: *mut usize, max_records: *mut usize) {
    let words = (0..BUFFER_BYTES / size_of::<u64>()).map(|_| UnsafeCell::new(0)).collect();
    let mut lent = LENT.lock();
    let buffer = Buffer {
        words,
        first_launch: launches::count(),
        decoded_records: Mutex::new(0),
        shared_kinds: AtomicU32::new(sharing::shared_kinds()),
        is_returned: false.into(),
    };
    // SAFETY: CUPTI passes three places to write to.
    unsafe {
        *start = buffer.start();
        *size = BUFFER_BYTES;
        *max_records = 0;
    }
    lent.push(Arc::new(buffer));
}

/// CUPTI calls this to give a buffer back.
pub unsafe extern "C" fn complete(
    context: *mut c_void,
    stream: u32,
    start: *mut u8,
    _: usize,
    filled: usize,
) {
    guard(|| {
        let cupti = crate::cupti()?;
        let launches = launches::count();
        let Some(buffer) = LENT.lock().iter().find(|buffer| buffer.start() == start).cloned() else {
            return Ok(());
        };
        let records = buffer.records(cupti, filled)?;
        buffer.decode(&records);
        let ends = records.iter().skip(1).map(|&next| next as usize).chain([start as usize + filled]);
        // SAFETY: CUPTI is done with the buffer, and each record ends where the next begins.
        let bytes = |(&record, end): (&*const u32, usize)| unsafe {
            std::slice::from_raw_parts(record.cast::<u8>(), end - record as usize)
        };
        sharing::queue_copies(records.iter().zip(ends).map(bytes), buffer.shared_kinds.load(SeqCst));

        buffer.is_returned.store(true, SeqCst);
        LAUNCHES_AT_RETURN.fetch_max(launches, SeqCst);
        LENT.lock().retain(|lent| !lent.is_returned());

        let mut dropped = 0usize;
        // SAFETY: the types are those of `cupti_activity.h`.
        unsafe {
            call!(cupti, cuptiActivityGetNumDroppedRecords(
                context => *mut c_void, stream => u32, &raw mut dropped => *mut usize
            ))?;
        }
        if dropped > 0 {
            notice(NoticeKind::Dropped, "CUPTI ran out of buffers", dropped as u64);
        }
        Result::Ok(())
    });
}

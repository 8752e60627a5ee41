//! Switches CUPTI's activity records on, and lends it the buffers that it fills.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ergscope_cupti::{Cupti, Result, call, string};
use ergscope_model::NoticeKind;
use ergscope_probe::{guard, notice, now_ns};
use parking_lot::Mutex;

use crate::decode::{DECODER, Decoder};
use crate::layout::*;

pub const DRIVER_CALLS: u32 = 1;
pub const RUNTIME_CALLS: u32 = 2;
/// Above the number of every function of the driver and the runtime.
const FUNCTIONS: u32 = 2000;
/// The calls that launch work, wait for it, or are known to be slow. The others would only cost time.
const WANTED_CALLS: [&str; 10] = [
    "Launch",
    "Memcpy",
    "Memset",
    "Synchronize",
    "Malloc",
    "cudaFree",
    "ModuleLoad",
    "LibraryLoad",
    "GraphInstantiate",
    "HostAlloc",
];
/// How much a killed program can lose.
const FLUSH_EVERY: Duration = Duration::from_millis(500);
const BUFFER: Layout = Layout::new::<[u64; 1 << 17]>();

type Request = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
type Complete = unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);

/// Held during a flush, so that none runs once the process has begun to tear CUDA down.
static FLUSHING: Mutex<Option<(Cupti, u32)>> = Mutex::new(None);
static FINISHED: AtomicBool = AtomicBool::new(false);

/// The number and name of each function of the driver or of the runtime.
pub fn functions(cupti: Cupti, domain: u32) -> impl Iterator<Item = (u32, String)> {
    (1..FUNCTIONS).filter_map(move |number| {
        let mut name = std::ptr::null();
        // SAFETY: CUPTI refuses unknown numbers, and else points `name` at a static string.
        unsafe {
            call!(cupti, cuptiGetCallbackName(domain => u32, number => u32, &raw mut name => *mut *const c_char))
                .ok()?;
            Some((number, string(name)?))
        }
    })
}

pub fn start(cupti: Cupti) -> Result<()> {
    extern "C" fn clock() -> u64 {
        now_ns()
    }
    const SYSTEM_THREAD_IDS: u32 = 1;
    let wanted: Vec<_> = [DRIVER_CALLS, RUNTIME_CALLS]
        .into_iter()
        .flat_map(|domain| functions(cupti, domain).map(move |(number, name)| ((domain, number), name)))
        .filter(|(_, name)| WANTED_CALLS.iter().any(|part| name.contains(part)) && !name.starts_with("__"))
        .collect();
    *DECODER.lock() = Some(Decoder::new(wanted.clone(), cupti.version()?));
    // An older CUPTI cannot choose single functions. The decoder then leaves the others out.
    let all_calls = (!cupti.has("cuptiActivityEnableRuntimeApi")).then_some([RUNTIME, DRIVER]);
    // SAFETY: the types are those of `cupti_activity.h`, and the callbacks live as long as the process.
    unsafe {
        call!(cupti, cuptiSetThreadIdType(SYSTEM_THREAD_IDS => u32))?;
        call!(cupti, cuptiActivityRegisterTimestampCallback(clock => extern "C" fn() -> u64))?;
        call!(cupti, cuptiActivityRegisterCallbacks(request => Request, complete => Complete))?;
        for kind in [DEVICE, KERNEL, MEMCPY, PEER_MEMCPY, MEMSET, MARKER, NAME]
            .into_iter()
            .chain(all_calls.into_iter().flatten())
        {
            call!(cupti, cuptiActivityEnable(kind => u32))?;
        }
        for ((domain, number), _) in wanted {
            let _ = if domain == DRIVER_CALLS {
                call!(cupti, cuptiActivityEnableDriverApi(number => u32, 1 => u8))
            } else {
                call!(cupti, cuptiActivityEnableRuntimeApi(number => u32, 1 => u8))
            };
        }
    }
    *FLUSHING.lock() = Some((cupti, std::process::id()));
    let _ = ergscope_probe::spawn_without_signals("ergscope-flush", || {
        while !FINISHED.load(Ordering::SeqCst) {
            std::thread::sleep(FLUSH_EVERY);
            if let Some((cupti, _)) = FLUSHING.lock().as_ref() {
                flush(*cupti, false);
            }
        }
    });
    Ok(())
}

/// A forced flush also hands over work that has not run.
fn flush(cupti: Cupti, forced: bool) {
    // SAFETY: the function takes one flag.
    let _ = unsafe { call!(cupti, cuptiActivityFlushAll(forced.into() => u32)) };
}

pub fn finish() {
    FINISHED.store(true, Ordering::SeqCst);
    let started = FLUSHING.try_lock_for(Duration::from_secs(1)).and_then(|mut started| started.take());
    // A forked child has this state, but not CUPTI's threads.
    if let Some((cupti, _)) = started.filter(|(_, process)| *process == std::process::id()) {
        flush(cupti, true);
    }
}

unsafe extern "C" fn request(buffer: *mut *mut u8, size: *mut usize, most_records: *mut usize) {
    // SAFETY: CUPTI passes three places to write to, and takes a null buffer as a refusal.
    unsafe {
        *buffer = alloc_zeroed(BUFFER);
        *size = if (*buffer).is_null() { 0 } else { BUFFER.size() };
        *most_records = 0;
    }
}

unsafe extern "C" fn complete(context: *mut c_void, stream: u32, buffer: *mut u8, _: usize, filled: usize) {
    guard(|| {
        let (cupti, mut dropped) = (crate::cupti()?, 0usize);
        // SAFETY: CUPTI has filled the buffer, and each record that it finds there is whole.
        unsafe {
            type Next = unsafe extern "C" fn(*mut u8, usize, *mut *const u32) -> u32;
            let (next, mut record) =
                (cupti.function::<Next>("cuptiActivityGetNextRecord")?, std::ptr::null());
            let mut records = Vec::new();
            while filled > 0 && next(buffer, filled, &raw mut record) == 0 {
                records.push(record);
            }
            Decoder::send(|decoder| records.into_iter().for_each(|record| decoder.record(record)));
            call!(cupti, cuptiActivityGetNumDroppedRecords(
                context => *mut c_void, stream => u32, &raw mut dropped => *mut usize
            ))?;
        }
        if dropped > 0 {
            notice(NoticeKind::Dropped, "CUPTI ran out of buffers", dropped as u64);
        }
        Result::Ok(())
    });
    if !buffer.is_null() {
        // SAFETY: `request` allocated it, and CUPTI is done with it.
        unsafe { dealloc(buffer, BUFFER) };
    }
}

//! PC sampling: where each kernel's warps wait, and why. Kernels run one at a time, so that each sample
//! belongs to one launch.

use std::collections::HashMap;
use std::ffi::{c_char, c_void};
use std::fs::File;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use ergscope_cupti::{Cupti, Error, OUT_OF_MEMORY, Result, call, check, params, string};
use ergscope_model::NoticeKind;
use ergscope_probe::cuda::{Activity, Stall};
use ergscope_probe::record::Record;
use ergscope_probe::{guard, notice, send};
use parking_lot::Mutex;

use crate::activity::{DRIVER_CALLS, functions};
use crate::decode::Decoder;

const RESOURCES: u32 = 3;
const CONTEXT_CREATED: u32 = 1;
const CONTEXT_ENDING: u32 = 2;
const MODULE_LOADED: u32 = 6;
const CALL_EXIT: u32 = 1;
const BUFFER_PCS: usize = 8192;
const REASON_NAME_BYTES: usize = 128;
const SAMPLER_PATIENCE: Duration = Duration::from_secs(5);

params! {
    InContext { context: usize }
    Configure { context: usize, count: usize, attributes: *mut Attribute }
    GetData { context: usize, data: *mut Data }
    CountReasons { context: usize, count: *mut usize }
    GetReasons { context: usize, count: usize, numbers: *mut u32, names: *mut *mut c_char }
}

#[repr(C)]
struct Attribute {
    kind: u32,
    status: u32,
    values: [usize; 3],
}

#[repr(C)]
#[derive(Default)]
struct Data {
    size: usize,
    capacity: usize,
    total_samples: u64,
    dropped_samples: u64,
    count: usize,
    remaining: usize,
    range: u64,
    pcs: *mut Pc,
    other_samples: u64,
    hardware_full: u8,
}

#[repr(C)]
#[derive(Default)]
struct Pc {
    size: usize,
    binary: u64,
    offset: u64,
    function_index: [u32; 2],
    function: *const c_char,
    reason_count: usize,
    /// Pairs of a reason's number and its samples.
    reasons: *mut [u32; 2],
    correlation: u32,
}

#[repr(C)]
struct Resource {
    context: usize,
    stream: usize,
    module: *const Module,
}

#[repr(C)]
struct Module {
    id: u32,
    size: usize,
    cubin: *const u8,
}

#[repr(C)]
struct CallSite {
    site: u32,
    _call: [usize; 4],
    context: usize,
}

/// A context that is being sampled. Its buffers are never freed, because CUPTI may still write to them.
struct Context {
    /// CUPTI keeps pending records here.
    staging: *mut Data,
    fetched: *mut Data,
    reasons: HashMap<u32, &'static str>,
}

// SAFETY: the buffers belong to no thread, and the lock orders our use of them.
unsafe impl Send for Context {}

static CONTEXTS: LazyLock<Mutex<HashMap<usize, Context>>> = LazyLock::new(Mutex::default);
/// The binaries in which no sample has fallen yet.
static BINARIES: LazyLock<Mutex<HashMap<u64, Option<Vec<u8>>>>> = LazyLock::new(Mutex::default);
static SETTINGS: OnceLock<(Cupti, PathBuf, u32)> = OnceLock::new();

pub fn start(cupti: Cupti, sampler_lock: PathBuf) -> Result<()> {
    type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const c_void);
    let _ = SETTINGS.set((cupti, sampler_lock, std::process::id()));
    let launches = functions(cupti, DRIVER_CALLS).filter(|(_, name)| name.contains("Launch"));
    let events = [CONTEXT_CREATED, CONTEXT_ENDING, MODULE_LOADED];
    let mut handle = 0usize;
    // SAFETY: the types are those of `cupti_callbacks.h`, and the callback lives as long as the process.
    unsafe {
        call!(cupti, cuptiSubscribe(&raw mut handle => *mut usize, callback => Callback, 0 => usize))?;
        let enable = |domain, event| call!(cupti, cuptiEnableCallback(1 => u32, handle => usize, domain => u32, event => u32));
        // A CUPTI that is newer than the driver names functions that it cannot hook.
        launches.for_each(|(number, _)| drop(enable(DRIVER_CALLS, number)));
        events.into_iter().try_for_each(|event| enable(RESOURCES, event))
    }
}

pub fn finish() {
    if let Some((cupti, ..)) = SETTINGS.get().filter(|(.., process)| *process == std::process::id()) {
        let contexts: Vec<_> = CONTEXTS.lock().keys().copied().collect();
        contexts.into_iter().for_each(|context| disable(*cupti, context));
    }
}

unsafe extern "C" fn callback(_: *mut c_void, domain: u32, event: u32, data: *const c_void) {
    let Some(&(cupti, ref sampler_lock, _)) = SETTINGS.get() else { return };
    // SAFETY: CUPTI passes the struct that belongs to the domain and the event.
    guard(|| unsafe {
        if domain == DRIVER_CALLS {
            let call = &*data.cast::<CallSite>();
            if let Some(state) = CONTEXTS.lock().get(&call.context).filter(|_| call.site == CALL_EXIT) {
                state.fetch(cupti, call.context);
            }
            return;
        }
        let resource = &*data.cast::<Resource>();
        match event {
            CONTEXT_CREATED => {
                wait_for_hardware(sampler_lock);
                match enable(cupti, resource.context) {
                    Ok(state) => {
                        CONTEXTS.lock().insert(resource.context, state);
                        notice(NoticeKind::Serialised, "", 1);
                    }
                    Err(error) => notice(NoticeKind::NoStalls, &error.to_string(), 1),
                }
            }
            CONTEXT_ENDING => disable(cupti, resource.context),
            _ => resource.module.as_ref().into_iter().for_each(|module| keep_binary(cupti, module)),
        }
    });
}

fn wait_for_hardware(sampler_lock: &PathBuf) {
    let Ok(file) = File::open(sampler_lock) else { return };
    send(Record::Cuda(vec![Activity::WantsHardware]));
    let deadline = Instant::now() + SAMPLER_PATIENCE;
    while file.try_lock_shared().is_err() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The program's copy is gone by the time that a sample falls in it.
unsafe fn keep_binary(cupti: Cupti, module: &Module) {
    let mut request = [32, module.size as u64, module.cubin as u64, 0];
    // SAFETY: the request is its size, the binary's size and address, and room for the answer.
    let mut find_crc = || unsafe { call!(cupti, cuptiGetCubinCrc(request.as_mut_ptr() => *mut u64)) };
    if !module.cubin.is_null() && find_crc().is_ok() {
        // SAFETY: the binary is valid during the callback.
        let copy = || Some(unsafe { std::slice::from_raw_parts(module.cubin, module.size) }.to_vec());
        BINARIES.lock().entry(request[3]).or_insert_with(copy);
    }
}

fn buffer(reasons: usize) -> *mut Data {
    let pairs = vec![[0; 2]; BUFFER_PCS * reasons].leak().chunks_exact_mut(reasons);
    let pcs = pairs.map(|pairs| Pc { size: size_of::<Pc>(), reasons: pairs.as_mut_ptr(), ..Pc::default() });
    let pcs = pcs.collect::<Vec<_>>().leak().as_mut_ptr();
    Box::leak(Box::new(Data { size: size_of::<Data>(), capacity: BUFFER_PCS, pcs, ..Data::default() }))
}

/// CUPTI lists each reason a second time for cycles without an issue, and also counts that are no reasons.
fn reason(name: &str) -> Option<&str> {
    let reason =
        name.strip_prefix("smsp__pcsamp_warps_issue_stalled_").filter(|it| !it.ends_with("_not_issued"))?;
    // The counters have other names for these two.
    Some(match reason {
        "no_instructions" => "no_instruction",
        "warpgroup_arrive" => "gmma",
        reason => reason,
    })
}

unsafe fn enable(cupti: Cupti, context: usize) -> Result<Context> {
    const REASONS: u32 = 2;
    const MODE: u32 = 5;
    const SERIALISED: usize = 2;
    const STAGING: u32 = 8;
    // SAFETY: the context is live, and each array is as long as the count that goes with it.
    unsafe {
        cupti.ask("cuptiPCSamplingEnable", InContext { context, ..InContext::new() })?;
        let mut count = 0;
        let request = CountReasons { context, count: &raw mut count, ..CountReasons::new() };
        cupti.ask("cuptiPCSamplingGetNumStallReasons", request)?;
        let (numbers, mut text) = (vec![0; count].leak(), vec![[0; REASON_NAME_BYTES]; count]);
        let mut names: Vec<_> = text.iter_mut().map(|name| name.as_mut_ptr()).collect();
        let request = GetReasons {
            context,
            count,
            numbers: numbers.as_mut_ptr(),
            names: names.as_mut_ptr(),
            ..GetReasons::new()
        };
        cupti.ask("cuptiPCSamplingGetStallReasons", request)?;
        let named = |(&number, name): (&u32, *mut c_char)| Some((number, reason(string(name)?.leak())?));
        let reasons = numbers.iter().zip(names).filter_map(named).collect();

        let state = Context { staging: buffer(count), fetched: buffer(count), reasons };
        let mut attributes = [
            (REASONS, [count, numbers.as_ptr() as usize, 0]),
            (STAGING, [state.staging as usize, 0, 0]),
            (MODE, [SERIALISED, 0, 0]),
        ]
        .map(|(kind, values)| Attribute { kind, status: 0, values });
        let name = "cuptiPCSamplingSetConfigurationAttribute";
        let (count, pointer) = (attributes.len(), attributes.as_mut_ptr());
        cupti.ask(name, Configure { context, count, attributes: pointer, ..Configure::new() })?;
        attributes.iter().try_for_each(|attribute| check(name, attribute.status))?;
        Ok(state)
    }
}

fn disable(cupti: Cupti, context: usize) {
    let Some(state) = CONTEXTS.lock().remove(&context) else { return };
    // SAFETY: the context is live until this returns. Disabling leaves the last records in `staging`.
    unsafe {
        state.fetch(cupti, context);
        if cupti.ask("cuptiPCSamplingDisable", InContext { context, ..InContext::new() }).is_ok() {
            state.send(&*state.staging);
        }
    }
}

impl Context {
    unsafe fn fetch(&self, cupti: Cupti, context: usize) {
        // SAFETY: both buffers were made for this context, and CUPTI fills them during our calls only.
        unsafe {
            loop {
                self.fetched.write(Data {
                    count: 0,
                    remaining: 0,
                    dropped_samples: 0,
                    ..self.fetched.read()
                });
                match cupti
                    .ask("cuptiPCSamplingGetData", GetData { context, data: self.fetched, ..GetData::new() })
                {
                    Ok(_) => self.send(&*self.fetched),
                    Err(Error::Call { code: OUT_OF_MEMORY, .. }) => {
                        return notice(NoticeKind::NoStalls, "some filled the hardware's sample buffer", 1);
                    }
                    Err(error) => return notice(NoticeKind::NoStalls, &error.to_string(), 1),
                }
                let pending = (*self.staging).count + (*self.staging).remaining + (*self.fetched).remaining;
                if pending == 0 || (*self.fetched).count == 0 {
                    return;
                }
            }
        }
    }

    unsafe fn send(&self, data: &Data) {
        if data.dropped_samples > 0 {
            notice(
                NoticeKind::LostSamples,
                "the GPU took stall samples faster than it could store them",
                data.dropped_samples,
            );
        }
        // SAFETY: CUPTI filled this many records, each with its count of reasons.
        Decoder::send(|decoder| unsafe {
            for pc in std::slice::from_raw_parts(data.pcs, data.count.min(BUFFER_PCS)) {
                if let Some(cubin) = BINARIES.lock().get_mut(&pc.binary).and_then(Option::take) {
                    decoder.out.push(Activity::Binary { crc: pc.binary, cubin });
                }
                let pairs = std::slice::from_raw_parts(pc.reasons, pc.reason_count).iter();
                let samples = pairs
                    .filter(|[_, samples]| *samples > 0)
                    .filter_map(|[number, samples]| Some(((*self.reasons.get(number)?).into(), *samples)))
                    .collect();
                let (symbol, offset) = (decoder.symbol(pc.function), pc.offset as u32);
                let stall = Stall { correlation: pc.correlation, symbol, binary: pc.binary, offset, samples };
                decoder.out.push(Activity::Stall(stall));
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::reason;

    #[test]
    fn each_sample_is_counted_under_one_reason() {
        assert_eq!(reason("smsp__pcsamp_warps_issue_stalled_barrier"), Some("barrier"));
        assert_eq!(reason("smsp__pcsamp_warps_issue_stalled_barrier_not_issued"), None);
        assert_eq!(reason("smsp__pcsamp_sample_count"), None);
    }
}

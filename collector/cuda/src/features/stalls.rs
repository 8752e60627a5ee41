//! PC sampling: where each kernel's warps wait, and why. Kernels run one at a time, so that each sample
//! belongs to one launch.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::{c_char, c_void};
use std::fs::File;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use ergscope_cupti::declare::Declared;
use ergscope_cupti::sys::V12_4;
use ergscope_cupti::sys::callbacks::{
    CONTEXT_CREATED, CONTEXT_ENDING, CallSite, MODULE_LOADED, Module, RESOURCES, Resource,
};
use ergscope_cupti::sys::pc_sampling::*;
use ergscope_cupti::sys::result::OUT_OF_MEMORY;
use ergscope_cupti::{Cupti, Error, Result, call, check, string};
use ergscope_model::NoticeKind;
use ergscope_probe::{notice, send};
use ergscope_protocol::cuda::{Activity, Stall};
use ergscope_protocol::record::Record;
use parking_lot::Mutex;

use crate::state::subscription;
use crate::timing::decode::Decoder;

/// The number of instructions for which a buffer has room.
const BUFFER_PCS: usize = 8192;
/// How long a new context waits for the counter sampler to give up the hardware.
const SAMPLER_TIMEOUT: Duration = Duration::from_secs(5);
const SAMPLER_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A context that is being sampled. Its buffers are never freed, because CUPTI may still write to them.
struct SampledContext {
    /// CUPTI keeps pending records here.
    staging: *mut Data,
    /// The records that the probe asks for arrive here.
    fetched: *mut Data,
    /// The name of each stall reason, by CUPTI's number for it.
    reasons: HashMap<u32, &'static str>,
    /// CUPTI's API version.
    version: u32,
    /// The correlation id of the last launch. Before CUPTI 12.4, samples do not carry their own.
    last_launch: u32,
    has_samples: Cell<bool>,
}

// SAFETY: the buffers belong to no thread, and the lock orders our use of them.
unsafe impl Send for SampledContext {}

static CONTEXTS: LazyLock<Mutex<HashMap<usize, SampledContext>>> = LazyLock::new(Mutex::default);
/// Each loaded binary by its CRC. Its bytes are sent and forgotten when the first sample falls in it.
static BINARIES: LazyLock<Mutex<HashMap<u64, Option<Vec<u8>>>>> = LazyLock::new(Mutex::default);
/// CUPTI, and the file that the sampler of counters has locked.
static SETTINGS: OnceLock<(Cupti, PathBuf)> = OnceLock::new();

pub fn start(cupti: Cupti, sampler_lock: PathBuf) -> Result<()> {
    let _ = SETTINGS.set((cupti, sampler_lock));
    [CONTEXT_CREATED, CONTEXT_ENDING, MODULE_LOADED]
        .into_iter()
        .try_for_each(|event| subscription::enable(cupti, RESOURCES, event))
}

pub fn finish() {
    if let Some((cupti, _)) = SETTINGS.get() {
        let contexts: Vec<_> = CONTEXTS.lock().keys().copied().collect();
        for context in contexts {
            disable(*cupti, context);
        }
    }
}

/// Fetches the samples of the kernel that has just run.
///
/// # Safety
/// The call's context is live.
pub unsafe fn after_launch(call: &CallSite) {
    if let Some((cupti, _)) = SETTINGS.get()
        && let Some(state) = CONTEXTS.lock().get_mut(&call.context)
    {
        state.last_launch = call.correlation;
        // SAFETY: by the contract above.
        unsafe { state.fetch(*cupti, call.context) };
    }
}

/// # Safety
/// `data` is what CUPTI passed for this event in the domain of resources.
pub unsafe fn on_resource(event: u32, data: *const c_void) {
    let Some(&(cupti, ref sampler_lock)) = SETTINGS.get() else { return };
    // SAFETY: by the contract above.
    unsafe {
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
            MODULE_LOADED => {
                if let Some(module) = resource.module.as_ref() {
                    keep_binary(cupti, module);
                }
            }
            _ => {}
        }
    }
}

fn wait_for_hardware(sampler_lock: &PathBuf) {
    let Ok(file) = File::open(sampler_lock) else { return };
    send(Record::Cuda(vec![Activity::WantsHardware]));
    let deadline = Instant::now() + SAMPLER_TIMEOUT;
    while file.try_lock_shared().is_err() && Instant::now() < deadline {
        std::thread::sleep(SAMPLER_POLL_INTERVAL);
    }
}

/// Copies a module's binary, because the program's copy is gone by the time that a sample falls in it.
unsafe fn keep_binary(cupti: Cupti, module: &Module) {
    let mut request =
        CubinCrc { size: size_of::<CubinCrc>(), cubin_size: module.size, cubin: module.cubin, crc: 0 };
    // SAFETY: the binary is valid during the callback.
    let mut find_crc = || unsafe { call!(cupti, cuptiGetCubinCrc(&raw mut request => *mut CubinCrc)) };
    if !module.cubin.is_null() && find_crc().is_ok() {
        // SAFETY: the binary is valid during the callback.
        let copy = || Some(unsafe { std::slice::from_raw_parts(module.cubin, module.size) }.to_vec());
        BINARIES.lock().entry(request.crc).or_insert_with(copy);
    }
}

fn allocate_buffer(reasons: usize, version: u32) -> *mut Data {
    let stride = Pc::LAYOUT.stride_in(version);
    let pcs = vec![0u64; BUFFER_PCS * size_of::<Pc>() / size_of::<u64>()].leak().as_mut_ptr().cast::<u8>();
    let all_reasons = vec![Reason::default(); BUFFER_PCS * reasons].leak();
    for (index, reasons_of_pc) in all_reasons.chunks_exact_mut(reasons).enumerate() {
        let pc = Pc { size: stride, reasons: reasons_of_pc.as_mut_ptr(), ..Pc::default() };
        // SAFETY: no stride is longer than a `Pc`, so both sides have that many bytes.
        unsafe { pcs.add(index * stride).copy_from_nonoverlapping((&raw const pc).cast(), stride) };
    }
    Box::leak(Box::new(Data { size: size_of::<Data>(), capacity: BUFFER_PCS, pcs, ..Data::default() }))
}

/// Returns the stall reason that one of CUPTI's names stands for. CUPTI lists each reason a second time for cycles
/// without an issue, and also lists counts that are no reasons.
fn reason(name: &str) -> Option<&str> {
    let reason = name
        .strip_prefix("smsp__pcsamp_warps_issue_stalled_")
        .filter(|reason| !reason.ends_with("_not_issued"))?;
    // The counters have other names for these two.
    Some(match reason {
        "no_instructions" => "no_instruction",
        "warpgroup_arrive" => "gmma",
        reason => reason,
    })
}

/// Starts sampling a live context, with its kernels running one at a time.
unsafe fn enable(cupti: Cupti, context: usize) -> Result<SampledContext> {
    let version = cupti.version()?;
    // SAFETY: the context is live, and each array is as long as the count that goes with it.
    unsafe {
        cupti.call_with("cuptiPCSamplingEnable", Enable { context, ..Enable::default() })?;
        let mut count = 0;
        let request = CountReasons { context, count: &raw mut count, ..CountReasons::default() };
        cupti.call_with("cuptiPCSamplingGetNumStallReasons", request)?;
        let numbers = vec![0; count].leak();
        let mut text = vec![[0; REASON_NAME_BYTES]; count];
        let mut names: Vec<_> = text.iter_mut().map(|name| name.as_mut_ptr()).collect();
        let request = GetReasons {
            context,
            count,
            numbers: numbers.as_mut_ptr(),
            names: names.as_mut_ptr(),
            ..GetReasons::default()
        };
        cupti.call_with("cuptiPCSamplingGetStallReasons", request)?;
        let named = |(&number, name): (&u32, *mut c_char)| Some((number, reason(string(name)?.leak())?));
        let reasons = numbers.iter().zip(names).filter_map(named).collect();

        let state = SampledContext {
            staging: allocate_buffer(count, version),
            fetched: allocate_buffer(count, version),
            reasons,
            version,
            last_launch: 0,
            has_samples: Cell::new(false),
        };
        let mut attributes = [
            (REASONS, [count, numbers.as_ptr() as usize, 0]),
            (STAGING, [state.staging as usize, 0, 0]),
            (MODE, [SERIALISED, 0, 0]),
        ]
        .map(|(kind, values)| Attribute { kind, status: 0, values });
        let name = "cuptiPCSamplingSetConfigurationAttribute";
        let count = attributes.len();
        let pointer = attributes.as_mut_ptr();
        cupti.call_with(name, Configure { context, count, attributes: pointer, ..Configure::default() })?;
        attributes.iter().try_for_each(|attribute| check(name, attribute.status))?;
        Ok(state)
    }
}

fn disable(cupti: Cupti, context: usize) {
    let Some(state) = CONTEXTS.lock().remove(&context) else { return };
    // SAFETY: the context is live until this returns. Disabling leaves the last records in `staging`.
    unsafe {
        state.fetch(cupti, context);
        if cupti.call_with("cuptiPCSamplingDisable", Disable { context, ..Disable::default() }).is_ok() {
            state.send(&*state.staging);
        }
    }
    if state.last_launch != 0 && !state.has_samples.get() {
        let detail = "CUPTI gave no samples for a context. Its kernels were too short, or CUPTI is older than the driver";
        notice(NoticeKind::NoStalls, detail, 1);
    }
}

impl SampledContext {
    /// Sends all the samples that CUPTI holds for the context.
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
                match cupti.call_with(
                    "cuptiPCSamplingGetData",
                    GetData { context, data: self.fetched, ..GetData::default() },
                ) {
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
            for index in 0..data.count.min(BUFFER_PCS) {
                let pc = &*data.pcs.add(index * Pc::LAYOUT.stride_in(self.version)).cast::<Pc>();
                if let Some(cubin) = BINARIES.lock().get_mut(&pc.binary).and_then(Option::take) {
                    decoder.output.push(Activity::Binary { crc: pc.binary, cubin });
                }
                let samples = std::slice::from_raw_parts(pc.reasons, pc.reason_count)
                    .iter()
                    .filter(|reason| reason.samples > 0)
                    .filter_map(|reason| Some(((*self.reasons.get(&reason.number)?).into(), reason.samples)))
                    .collect();
                let stall = Stall {
                    correlation: if self.version >= V12_4 { pc.correlation } else { self.last_launch },
                    symbol: decoder.symbol(pc.function),
                    binary: pc.binary,
                    offset: pc.offset as u32,
                    samples,
                };
                self.has_samples.set(self.has_samples.get() || !stall.samples.is_empty());
                decoder.output.push(Activity::Stall(stall));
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

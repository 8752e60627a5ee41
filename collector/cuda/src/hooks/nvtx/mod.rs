//! Answers the program's NVTX calls.
//!
//! CUPTI could record the ranges, but it would then start before CUDA, and could not serve a child that the program
//! forks in between.

mod streams;

use std::cell::{Cell, RefCell};
use std::ffi::{c_char, c_int};
use std::mem::ManuallyDrop;
use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use ergscope_cupti::string;
use ergscope_cupti::sys::nvtx::*;
use ergscope_platform::now_ns;
use ergscope_probe::{arming, guard, send};
use ergscope_protocol::callers::CallerId;
use ergscope_protocol::cuda::Activity;
use ergscope_protocol::record::Record;
use libc::wchar_t;
use streams::name_stream;

use crate::features::callers::xla;
use crate::state::pending;
use crate::timing::decode;

/// The probe's range ids have this bit set, so that they differ from CUPTI's, which count from 1.
const FIRST_RANGE_ID: u32 = 1 << 31;
/// The ids of ranges that are known by an object's address have this bit set instead.
const FIRST_OBJECT_RANGE_ID: u32 = 1 << 30;

/// The handle of a domain or of a registered string. The null handle is the default domain.
type Handle = Option<&'static String>;

struct PushedRange {
    domain: Handle,
    id: u32,
}

/// Whether the program has started CUDA, and with it the thread that flushes.
static HAS_CUDA: AtomicBool = AtomicBool::new(false);
/// Whether this is a child that was forked after CUDA had started. It can do no GPU work, so its ranges are ignored.
static IS_CHILD_OF_CUDA_PROCESS: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The system's id of this thread, or zero until the recorder has been told of the thread.
    static THREAD: Cell<u32> = const { Cell::new(0) };
    /// The ranges that this thread has pushed. The list has no destructor, because other destructors may pop ranges.
    static PUSHED: ManuallyDrop<RefCell<Vec<PushedRange>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// Makes ranges wait for the next flush from now on, instead of being sent at once.
pub fn cuda_has_started() {
    watch_forks();
    HAS_CUDA.store(true, Relaxed);
}

fn watch_forks() {
    extern "C" fn in_child() {
        THREAD.set(0);
        if HAS_CUDA.load(Relaxed) {
            IS_CHILD_OF_CUDA_PROCESS.store(true, Relaxed);
        } else {
            ergscope_probe::reconnect_after_fork();
        }
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| ergscope_platform::in_forked_child(in_child));
}

fn report(activity: Activity) {
    if arming::is_stopped() {
        return;
    }
    if !HAS_CUDA.load(Relaxed) {
        guard(|| send(Record::Cuda(vec![activity])));
    } else if !IS_CHILD_OF_CUDA_PROCESS.load(Relaxed) {
        pending::push(activity);
    }
}

/// Returns the id of the calling thread. The first call on a thread announces the thread to the recorder.
fn current_thread() -> u32 {
    if THREAD.get() == 0 {
        THREAD.set(ergscope_platform::thread_id());
        report(decode::describe_thread(THREAD.get()));
    }
    THREAD.get()
}

/// Objects are aligned and lie close together, so these bits of their addresses tell those apart that live at one time.
fn range_id_of_object(address: usize) -> u32 {
    FIRST_OBJECT_RANGE_ID | ((address >> 4) as u32 % FIRST_OBJECT_RANGE_ID)
}

/// Begins a range of a framework, which counts like one of NVTX. The object stands for it until it ends.
pub fn begin_range_of_object(address: usize, name: String, caller: Option<CallerId>) {
    begin_range(range_id_of_object(address), None, name, caller);
}

pub fn end_range_of_object(address: usize) {
    report(Activity::RangeEnd { id: range_id_of_object(address), at_ns: now_ns() });
}

/// The three forms in which NVTX passes a name.
trait Text {
    /// # Safety
    /// `text` is null or valid.
    unsafe fn read(text: *const Self) -> String;
}

impl Text for c_char {
    unsafe fn read(text: *const Self) -> String {
        // SAFETY: by the trait's contract.
        unsafe { string(text) }.unwrap_or_default()
    }
}

impl Text for wchar_t {
    unsafe fn read(text: *const Self) -> String {
        if text.is_null() {
            return String::new();
        }
        // SAFETY: by the trait's contract.
        let codes = unsafe { std::slice::from_raw_parts(text, libc::wcslen(text)) };
        codes.iter().map(|&code| char::from_u32(code as u32).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    }
}

impl Text for Attributes {
    unsafe fn read(attributes: *const Self) -> String {
        // SAFETY: the message has the type that the attributes state.
        unsafe {
            match attributes.as_ref().map(|attributes| (attributes.message_type, attributes.message)) {
                Some((MESSAGE_ASCII, message)) => c_char::read(message.cast()),
                Some((MESSAGE_WIDE, message)) => wchar_t::read(message.cast()),
                Some((MESSAGE_REGISTERED, message)) => {
                    message.cast::<String>().as_ref().cloned().unwrap_or_default()
                }
                _ => String::new(),
            }
        }
    }
}

fn new_range_id() -> u32 {
    static NEXT_ID: AtomicU32 = AtomicU32::new(0);
    FIRST_RANGE_ID | NEXT_ID.fetch_add(1, Relaxed)
}

fn begin_range(id: u32, domain: Handle, name: String, caller: Option<CallerId>) {
    report(Activity::RangeBegin {
        id,
        thread: current_thread(),
        domain: domain.cloned(),
        name,
        at_ns: now_ns(),
        caller,
    });
}

fn is_xla(domain: Handle) -> bool {
    domain.is_some_and(|name| name == xla::DOMAIN)
}

unsafe extern "C" fn start_in<T: Text>(domain: Handle, name: *const T) -> u64 {
    let id = new_range_id();
    // SAFETY: the program passes a valid name.
    begin_range(id, domain, unsafe { T::read(name) }, None);
    id.into()
}

extern "C" fn end_in(_: Handle, id: u64) {
    report(Activity::RangeEnd { id: id as u32, at_ns: now_ns() });
}

fn depth(pushed: &[PushedRange], domain: Handle) -> c_int {
    pushed.iter().filter(|range| range.domain == domain).count() as c_int
}

/// Returns the range's depth within its domain.
unsafe extern "C" fn push_in<T: Text>(domain: Handle, name: *const T) -> c_int {
    let id = new_range_id();
    // SAFETY: the program passes a valid name.
    let name = unsafe { T::read(name) };
    if is_xla(domain) {
        xla::on_push(id, &name);
    }
    begin_range(id, domain, name, None);
    PUSHED.with(|pushed| {
        let mut pushed = pushed.borrow_mut();
        pushed.push(PushedRange { domain, id });
        depth(&pushed, domain) - 1
    })
}

/// Ends the innermost range of the domain, and returns its depth, or -1 if there is none.
extern "C" fn pop_in(domain: Handle) -> c_int {
    PUSHED.with(|pushed| {
        let mut pushed = pushed.borrow_mut();
        let Some(position) = pushed.iter().rposition(|range| range.domain == domain) else { return -1 };
        let id = pushed.remove(position).id;
        end_in(domain, id.into());
        if is_xla(domain) {
            xla::on_pop(id);
        }
        if pushed.is_empty() {
            pushed.shrink_to_fit();
        }
        depth(&pushed, domain)
    })
}

unsafe extern "C" fn start<T: Text>(name: *const T) -> u64 {
    // SAFETY: the program passes a valid name.
    unsafe { start_in(None, name) }
}

extern "C" fn end(id: u64) {
    end_in(None, id);
}

unsafe extern "C" fn push<T: Text>(name: *const T) -> c_int {
    // SAFETY: the program passes a valid name.
    unsafe { push_in(None, name) }
}

extern "C" fn pop() -> c_int {
    pop_in(None)
}

/// Makes a handle of a name. NVTX's handles stay valid until the process ends, so the name is never freed.
unsafe extern "C" fn create_handle<T: Text>(name: *const T) -> Handle {
    // SAFETY: the program passes a valid name.
    Some(Box::leak(Box::new(unsafe { T::read(name) })))
}

unsafe extern "C" fn register_string<T: Text>(_: Handle, text: *const T) -> Handle {
    // SAFETY: the program passes a valid string.
    unsafe { create_handle(text) }
}

unsafe extern "C" fn name_thread<T: Text>(id: u32, name: *const T) {
    // SAFETY: the program passes a valid name.
    report(Activity::ThreadName { id, name: unsafe { T::read(name) } });
}

/// Each library of the program has its own copy of NVTX, and each copy calls this. NVTX ignores the calls that get no
/// function here.
///
/// # Safety
/// `export_table` is what NVTX gives to an injection library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn InitializeInjectionNvtx2(export_table: GetExportTable) -> c_int {
    let functions: [(u32, usize, *const ()); _] = [
        (CORE, RANGE_START_EX, start::<Attributes> as _),
        (CORE, RANGE_START_A, start::<c_char> as _),
        (CORE, RANGE_START_W, start::<wchar_t> as _),
        (CORE, RANGE_END, end as _),
        (CORE, RANGE_PUSH_EX, push::<Attributes> as _),
        (CORE, RANGE_PUSH_A, push::<c_char> as _),
        (CORE, RANGE_PUSH_W, push::<wchar_t> as _),
        (CORE, RANGE_POP, pop as _),
        (CORE, NAME_OS_THREAD_A, name_thread::<c_char> as _),
        (CORE, NAME_OS_THREAD_W, name_thread::<wchar_t> as _),
        (DOMAINS, DOMAIN_RANGE_START_EX, start_in::<Attributes> as _),
        (DOMAINS, DOMAIN_RANGE_END, end_in as _),
        (DOMAINS, DOMAIN_RANGE_PUSH_EX, push_in::<Attributes> as _),
        (DOMAINS, DOMAIN_RANGE_POP, pop_in as _),
        (DOMAINS, DOMAIN_REGISTER_STRING_A, register_string::<c_char> as _),
        (DOMAINS, DOMAIN_REGISTER_STRING_W, register_string::<wchar_t> as _),
        (DOMAINS, DOMAIN_CREATE_A, create_handle::<c_char> as _),
        (DOMAINS, DOMAIN_CREATE_W, create_handle::<wchar_t> as _),
        (DRIVER, NAME_CU_STREAM_A, name_stream::<DRIVER, NAME_CU_STREAM_A> as _),
        (DRIVER, NAME_CU_STREAM_W, name_stream::<DRIVER, NAME_CU_STREAM_W> as _),
        (RUNTIME, NAME_CUDA_STREAM_A, name_stream::<RUNTIME, NAME_CUDA_STREAM_A> as _),
        (RUNTIME, NAME_CUDA_STREAM_W, name_stream::<RUNTIME, NAME_CUDA_STREAM_W> as _),
    ];
    // SAFETY: by the contract above. Each function has the type of the call that it answers.
    unsafe {
        let callbacks = export_table(CALLBACKS).as_ref();
        let Some(function_table) = callbacks.and_then(|callbacks| callbacks.get_function_table) else {
            return 0;
        };
        for (module, index, function) in functions {
            let mut table = std::ptr::null();
            let mut length = 0;
            if function_table(module, &raw mut table, &raw mut length) != 0
                && index < length as usize
                && let Some(slot) = (*table.add(index)).as_mut()
            {
                *slot = function as usize;
            }
        }
    }
    watch_forks();
    ergscope_probe::flush_at_exit();
    1
}

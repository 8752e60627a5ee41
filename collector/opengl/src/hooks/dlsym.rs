//! Stands in for `dlsym`.
//!
//! What the real one finds depends on who calls it, which it tells by the return address. So for every name that is not
//! hooked, this jumps there, and leaves no frame of its own.

use std::ffi::{CStr, c_char};

use crate::interpose::{Address, Hook, libraries};

/// What [`choose`] tells the assembly below, in two registers.
#[repr(C)]
struct Choice {
    answer: Address,
    /// The function that is to handle the call, or null if `answer` is the result.
    jump_to: Address,
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(handle: Address, name: *const c_char) -> Address {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        "endbr64",
        "push rdi",
        "push rsi",
        "push rax",
        "call {choose}",
        "pop rcx",
        "pop rsi",
        "pop rdi",
        "test rdx, rdx",
        "jz 2f",
        "jmp rdx",
        "2: ret",
        choose = sym choose,
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        "stp x29, x30, [sp, #-32]!",
        "stp x0, x1, [sp, #16]",
        "bl {choose}",
        "mov x16, x1",
        "cbz x16, 2f",
        "ldp x0, x1, [sp, #16]",
        "ldp x29, x30, [sp], #32",
        "br x16",
        "2: ldp x29, x30, [sp], #32",
        "ret",
        choose = sym choose,
    );
}

unsafe extern "C" fn choose(handle: Address, name: *const c_char) -> Choice {
    // SAFETY: `dlsym` takes a C string. The real one gets to refuse a null.
    let name = (!name.is_null() && handle != libc::RTLD_NEXT).then(|| unsafe { CStr::from_ptr(name) });
    match name.and_then(super::find) {
        Some(hook) => Choice { answer: answer(handle, hook), jump_to: std::ptr::null_mut() },
        None => Choice { answer: std::ptr::null_mut(), jump_to: libraries::real_dlsym() },
    }
}

/// Looks up a hooked name. Afterwards, `dlerror` says what it would have said without the probe.
fn answer(handle: Address, hook: &Hook) -> Address {
    let Some(found) = libraries::symbol(handle, hook.name()) else { return std::ptr::null_mut() };
    // Programs ask the global scope in order to learn which API is there.
    if libraries::is_in_probe(found) && libraries::provider(hook.name()).is_none() {
        return libraries::symbol(libc::RTLD_NEXT, hook.name()).unwrap_or_default();
    }
    let answer = if libraries::pin_if_system(found) { hook.wrap(found) } else { found };
    libraries::forget_error();
    answer
}

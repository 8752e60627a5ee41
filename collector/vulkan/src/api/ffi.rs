//! Reads the arrays, strings and structure chains that a program passes.

use std::ffi::{CStr, c_char, c_void};

use vulkanalia_sys as vk;

/// # Safety
/// `items` is null, or points to `count` values that outlive `'a`.
pub unsafe fn slice<'a, T>(items: *const T, count: u32) -> &'a [T] {
    if items.is_null() || count == 0 {
        &[]
    } else {
        // SAFETY: by the contract above.
        unsafe { std::slice::from_raw_parts(items, count as usize) }
    }
}

/// Copies a C string. A null pointer gives an empty string.
///
/// # Safety
/// `text` is null or ends in a NUL.
pub unsafe fn text(text: *const c_char) -> String {
    if text.is_null() {
        String::new()
    } else {
        // SAFETY: by the contract above.
        unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
    }
}

/// Walks a `pNext` chain, and yields the type and the address of each structure.
///
/// # Safety
/// `next` is null or starts a `pNext` chain that outlives `'a`.
pub unsafe fn chain<'a>(
    next: *const c_void,
) -> impl Iterator<Item = (vk::StructureType, *const c_void)> + 'a {
    // SAFETY: every structure in a chain begins as `BaseInStructure` does.
    let base =
        |at: *const c_void| unsafe { at.cast::<vk::BaseInStructure>().as_ref() }.map(|base| (*base, at));
    std::iter::successors(base(next), move |(header, _)| base(header.next.cast()))
        .map(|(header, at)| (header.s_type, at))
}

/// Finds the structure `s_type` in a `pNext` chain.
///
/// # Safety
/// As for [`chain`], and `T` is the structure that `s_type` stands for.
pub unsafe fn find<'a, T>(next: *const c_void, s_type: vk::StructureType) -> Option<&'a T> {
    // SAFETY: by the contract above.
    unsafe { chain(next).find(|(found, _)| *found == s_type).map(|(_, at)| &*at.cast()) }
}

/// Returns the address of the loader's dispatch table, which a device shares with its queues and command buffers, and
/// an instance with its physical devices.
///
/// # Safety
/// `handle` is null or a live dispatchable handle.
pub unsafe fn dispatch_key(handle: impl vk::DispatchableHandle) -> usize {
    // SAFETY: a dispatchable object begins with the pointer to its dispatch table.
    unsafe { (handle.as_raw() as *const usize).as_ref() }.copied().unwrap_or(0)
}

/// Runs Vulkan's two-call pattern: first the count, then the items.
pub fn enumerate<T: Default + Clone>(mut call: impl FnMut(*mut u32, *mut T)) -> Vec<T> {
    let mut count = 0;
    call(&mut count, std::ptr::null_mut());
    let mut items = vec![T::default(); count as usize];
    call(&mut count, items.as_mut_ptr());
    items.truncate(count as usize);
    items
}

/// Copies SPIR-V into aligned words, as Vulkan takes it.
pub fn spirv_words(code: &[u8]) -> Vec<u32> {
    code.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

pub fn check(result: vk::Result) -> Result<(), vk::Result> {
    if result == vk::Result::SUCCESS { Ok(()) } else { Err(result) }
}

/// Looks a command up under the first of its names that the next layer has, and casts it to `$type`.
macro_rules! load {
    ($get:expr, $type:ident, $($name:literal),+) => {
        None$(.or_else(|| $get(concat!($name, "\0").as_ptr().cast())))+.map(#[allow(unused_unsafe)] |function| {
            // SAFETY: the registry gives these names this signature.
            unsafe { std::mem::transmute::<unsafe extern "system" fn(), $crate::api::bindings::$type>(function) }
        })
    };
}

/// Checks a hook's signature against the registry's, and erases it for the loader.
macro_rules! erase {
    ($hook:expr, $type:ident) => {
        // SAFETY: the caller casts it back to `$type`, having asked for it by that command's name.
        Some(unsafe {
            std::mem::transmute::<$crate::api::bindings::$type, unsafe extern "system" fn()>($hook)
        })
    };
}

pub(crate) use {erase, load};

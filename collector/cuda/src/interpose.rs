//! Leads the program's calls of another library's functions to the probe's hooks.
//!
//! The probe is loaded late, so it cannot come first in the dynamic linker's search. It changes the linker's tables
//! instead: the addresses that loaded libraries have imported, and the symbols by which later ones will find them.
//!
//! This is ELF by nature, and so it is not part of `ergscope-platform`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::{File, OpenOptions};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};

// These constants are from `elf.h` and `dlfcn.h`.
const DT_NULL: usize = 0;
const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const RTLD_DL_SYMENT: c_int = 1;

#[repr(C)]
struct DynamicEntry {
    tag: usize,
    value: usize,
}

#[repr(C)]
struct Relocation {
    offset: usize,
    /// The upper half is the symbol's index.
    info: u64,
    _addend: i64,
}

/// A function of another library, and the address of the probe's function that is to run in its place.
pub struct Hook {
    pub name: &'static str,
    pub original: usize,
    pub replacement: usize,
}

/// Opens the process's memory as a file. It can write to the read-only tables without changing the protection of
/// pages that other threads are using.
fn open_process_memory() -> Option<File> {
    OpenOptions::new().write(true).open("/proc/self/mem").ok()
}

fn write_address(memory: &File, slot: usize, address: usize) {
    let _ = memory.write_all_at(&address.to_ne_bytes(), slot as u64);
}

/// From now on, `dlsym` and the dynamic linker find the hooks in the library that defines the originals.
pub fn redirect_exports(hooks: &[Hook]) {
    let Some(memory) = open_process_memory() else { return };
    for hook in hooks {
        // SAFETY: zeros are a valid `Dl_info`. On success, the symbol and its name lie in a loaded library.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            let mut symbol: *const Elf64_Sym = std::ptr::null();
            let found = libc::dladdr1(
                hook.original as *const c_void,
                &raw mut info,
                (&raw mut symbol).cast(),
                RTLD_DL_SYMENT,
            );
            if found != 0 && !symbol.is_null() && is_named(info.dli_sname, hook.name) {
                let value = &raw const (*symbol).st_value;
                let base = hook.original - *value as usize;
                write_address(&memory, value as usize, hook.replacement.wrapping_sub(base));
            }
        }
    }
}

struct Redirection<'a> {
    hooks: &'a [Hook],
    includes_unbound: bool,
    memory: File,
}

/// Changes the imports of every loaded library that are bound to an original. With `includes_unbound`, it also binds
/// those that the dynamic linker would look up at their first call.
pub fn redirect_imports(hooks: &[Hook], includes_unbound: bool) {
    unsafe extern "C" fn visit(library: *mut dl_phdr_info, _: usize, redirection: *mut c_void) -> c_int {
        // SAFETY: the linker keeps the library loaded during the call, and passes on the pointer from below.
        unsafe { (*redirection.cast::<Redirection>()).apply(&*library) };
        0
    }
    let Some(memory) = open_process_memory() else { return };
    let mut redirection = Redirection { hooks, includes_unbound, memory };
    // SAFETY: `visit` takes the pointer as what it is.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut redirection).cast()) };
}

unsafe fn is_named(c_name: *const c_char, name: &str) -> bool {
    // SAFETY: the caller passes null or a C string.
    !c_name.is_null() && unsafe { CStr::from_ptr(c_name) }.to_bytes() == name.as_bytes()
}

impl Redirection<'_> {
    /// # Safety
    /// `library` is loaded.
    unsafe fn apply(&self, library: &dl_phdr_info) -> Option<()> {
        let base = library.dlpi_addr as usize;
        let addresses_of = |header: &Elf64_Phdr| -> Range<usize> {
            let start = base.wrapping_add(header.p_vaddr as usize);
            start..start + header.p_memsz as usize
        };
        // SAFETY: the linker has checked these tables, and has mapped all that they point at.
        unsafe {
            let headers = std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into());
            let is_in_library = |address: usize| {
                headers
                    .iter()
                    .any(|header| header.p_type == libc::PT_LOAD && addresses_of(header).contains(&address))
            };
            // The probe calls the originals, and so does the library that defines them.
            if self.hooks.iter().any(|hook| is_in_library(hook.replacement) || is_in_library(hook.original)) {
                return None;
            }
            let dynamic = addresses_of(headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC)?);
            let entries: &[DynamicEntry] = table(dynamic.start, dynamic.len());
            let value = |tag| {
                let mut used = entries.iter().take_while(|entry| entry.tag != DT_NULL);
                used.find(|entry| entry.tag == tag).map(|entry| entry.value)
            };
            // The linker has added the base to these, unless the section is read-only.
            let address =
                |tag| value(tag).map(|value| if is_in_library(value) { value } else { base + value });
            let symbols = address(DT_SYMTAB)? as *const Elf64_Sym;
            let names = address(DT_STRTAB)? as *const c_char;

            for (start, size) in [(DT_JMPREL, DT_PLTRELSZ), (DT_RELA, DT_RELASZ)] {
                let Some((start, size)) = address(start).zip(value(size)) else { continue };
                for relocation in table::<Relocation>(start, size) {
                    let symbol = &*symbols.add((relocation.info >> 32) as usize);
                    let is_import = symbol.st_name != 0 && symbol.st_shndx == 0;
                    let name = names.add(symbol.st_name as usize);
                    let Some(hook) = self.hooks.iter().find(|hook| is_import && is_named(name, hook.name))
                    else {
                        continue;
                    };
                    let slot = base + relocation.offset;
                    let bound = (slot as *const usize).read_unaligned();
                    // An unbound import points at the library's own stub.
                    if bound == hook.original || (self.includes_unbound && is_in_library(bound)) {
                        write_address(&self.memory, slot, hook.replacement);
                    }
                }
            }
        }
        Some(())
    }
}

/// # Safety
/// `bytes` from `start` on are mapped, and hold values of `T`.
unsafe fn table<'a, T>(start: usize, bytes: usize) -> &'a [T] {
    if bytes == 0 {
        return &[];
    }
    // SAFETY: by the contract above.
    unsafe { std::slice::from_raw_parts(start as *const T, bytes / size_of::<T>()) }
}

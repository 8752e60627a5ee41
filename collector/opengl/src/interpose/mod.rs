//! Puts hooks between the program and the system's OpenGL.
//!
//! A program that links a function gets the probe's export of it. One that asks `dlsym` or a `GetProcAddress` is
//! handed the wrapper. Functions of any other library, such as a tracer or ANGLE, are never wrapped: their own calls to
//! the system's OpenGL are.
//!
//! This is ELF symbol interposition by nature, and so it is not part of `ergscope-platform`.

pub mod libraries;

use std::ffi::{CStr, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

/// The address of a function.
pub type Address = *mut c_void;

/// One hooked function.
pub struct Hook {
    name: &'static str,
    /// The probe's function, which does the hook's work.
    wrapper: Address,
    /// The system's function, which the wrapper calls. It is set before the wrapper is given out.
    next: AtomicPtr<c_void>,
    /// Where the export leads, once that is known.
    target: AtomicPtr<c_void>,
    /// The size and the type of each parameter, which a test compares with Khronos's registry.
    #[cfg(test)]
    pub sizes: &'static [(usize, &'static str)],
}

// SAFETY: the addresses are of code.
unsafe impl Sync for Hook {}

impl Hook {
    /// `name` ends with a zero.
    pub const fn new(name: &'static str, wrapper: Address, _sizes: &'static [(usize, &'static str)]) -> Self {
        let next = AtomicPtr::new(std::ptr::null_mut());
        let target = AtomicPtr::new(std::ptr::null_mut());
        Self {
            name,
            wrapper,
            next,
            target,
            #[cfg(test)]
            sizes: _sizes,
        }
    }

    pub fn name(&self) -> &'static CStr {
        CStr::from_bytes_until_nul(self.name.as_bytes()).unwrap_or_default()
    }

    pub fn is_named(&self, name: &CStr) -> bool {
        self.name.as_bytes() == name.to_bytes_with_nul()
    }

    #[inline]
    pub fn next(&self) -> Address {
        self.next.load(Acquire)
    }

    /// Returns the wrapper around `system`, the system's function. All of the system's libraries dispatch alike, so
    /// the first such function serves for all.
    pub fn wrap(&self, system: Address) -> Address {
        let _ = self.next.compare_exchange(std::ptr::null_mut(), system, Release, Acquire);
        self.wrapper
    }

    /// Returns where the export leads: to the wrapper, or to another library's function. Returns `None` if no library
    /// has a function of this name.
    #[inline]
    pub fn target(&self) -> Option<Address> {
        Some(self.target.load(Acquire)).filter(|target| !target.is_null()).or_else(|| self.find_target())
    }

    #[cold]
    fn find_target(&self) -> Option<Address> {
        let found = libraries::provider(self.name()).or_else(|| libraries::load_provider(self.name()))?;
        let target = if libraries::pin_if_system(found) {
            self.wrap(found)
        } else {
            libraries::pin(found);
            found
        };
        libraries::forget_error();
        self.target.store(target, Release);
        Some(target)
    }
}

/// Declares hooks, and `HOOKS`, which lists them. Names that `|` joins share a body, in which `call()` runs the
/// system's function with the program's arguments.
macro_rules! hooks {
    ($($($name:ident)|+ ($($parameters:tt)*) $(-> $result:ty)? = |$call:ident| $body:expr;)+) => {
        $($crate::interpose::hooks!(@each [$($name)+] [($($parameters)*) $(-> $result)?] $call $body);)+
        pub const HOOKS: &[&$crate::interpose::Hook] = &[$($(&$name::HOOK),+),+];
    };
    (@each [$($name:ident)+] $signature:tt $call:ident $body:expr) => {
        $($crate::interpose::hooks!(@one $name $signature $call $body);)+
    };
    (@one $name:ident [($($arg:ident: $type:ty),* $(,)?) $(-> $result:ty)?] $call:ident $body:expr) => {
        #[allow(non_snake_case, clippy::too_many_arguments)]
        mod $name {
            #[allow(unused_imports)]
            use super::*;
            use $crate::interpose::{Address, Hook};

            // A debug callback may throw through the driver.
            type Function = unsafe extern "C-unwind" fn($($type),*) $(-> $result)?;

            pub static HOOK: Hook = Hook::new(
                concat!(stringify!($name), "\0"),
                wrapper as Function as Address,
                &[$((size_of::<$type>(), stringify!($type))),*],
            );

            unsafe extern "C-unwind" fn wrapper($($arg: $type),*) $(-> $result)? {
                // SAFETY: it is the system's function of this name, and gets the program's arguments.
                let $call = || unsafe { std::mem::transmute::<Address, Function>(HOOK.next())($($arg),*) };
                $body
            }

            #[unsafe(no_mangle)]
            unsafe extern "C-unwind" fn $name($($arg: $type),*) $(-> $result)? {
                let Some(target) = HOOK.target() else { return Default::default() };
                // SAFETY: it is a function of this name, and gets the program's arguments.
                unsafe { std::mem::transmute::<Address, Function>(target)($($arg),*) }
            }
        }
    };
}

pub(crate) use hooks;

//! The hooks, filed by the family of their commands. Each passes the program's call on unchanged, and once, unless
//! the user has replaced its shader or runs an experiment.

mod arguments;
mod copies;
mod dlsym;
mod draws;
mod erg;
mod immediate;
mod labels;
mod passes;
mod programs;
mod queries;
#[cfg(test)]
mod tests;
mod unsupported;
mod waits;
mod window;

use std::ffi::CStr;

use crate::interpose::Hook;

const FAMILIES: &[&[&Hook]] = &[
    copies::HOOKS,
    draws::HOOKS,
    immediate::HOOKS,
    labels::HOOKS,
    passes::HOOKS,
    programs::HOOKS,
    queries::HOOKS,
    unsupported::HOOKS,
    waits::HOOKS,
    window::egl::HOOKS,
    window::glx::HOOKS,
];

fn all() -> impl Iterator<Item = &'static Hook> {
    FAMILIES.iter().copied().flatten().copied()
}

/// Returns the hook of a function, if it has one. This allocates nothing, because allocators call `dlsym`.
fn find(name: &CStr) -> Option<&'static Hook> {
    let is_opengl = name.to_bytes().starts_with(b"gl") || name.to_bytes().starts_with(b"egl");
    is_opengl.then(|| all().find(|hook| hook.is_named(name)))?
}

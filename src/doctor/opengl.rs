//! Whether there is an OpenGL that the probe can follow, and a compiler for its GLSL.

use std::process::Command;

use super::Check;

/// Looks for GLX and EGL in the dynamic loader's cache.
pub fn libraries() -> Check {
    let list = ["ldconfig", "/sbin/ldconfig"]
        .iter()
        .find_map(|ldconfig| Command::new(ldconfig).arg("-p").output().ok());
    let list =
        String::from_utf8_lossy(&list.ok_or("ldconfig, which lists the libraries")?.stdout).into_owned();
    let systems = [("GLX", "libGL.so.1 "), ("EGL", "libEGL.so.1 ")];
    let found: Vec<_> =
        systems.iter().filter(|(_, library)| list.contains(library)).map(|(system, _)| *system).collect();
    let advice = "no libGL or libEGL; install the packages libgl1 and libegl1";
    if found.is_empty() { Err(advice.into()) } else { Ok(format!("through {}", found.join(" and "))) }
}

pub fn compiler() -> Check {
    let advice = "OpenGL's shaders get their source, but no estimates; install the package glslang-tools";
    ergscope_shader::glslang::find().map(|path| path.display().to_string()).ok_or(advice.into())
}

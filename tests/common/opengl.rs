//! Builds the OpenGL workloads.

use super::*;

pub fn source(name: &str) -> String {
    repository("tests/workloads/opengl").join(name).display().to_string()
}

impl Bench {
    /// With llvmpipe as the only driver, and `./opengl` built.
    pub fn opengl() -> Result<Self, String> {
        let mut bench = Self::new();
        bench.env.extend([
            ("LIBGL_ALWAYS_SOFTWARE", "1".into()),
            ("__GLX_VENDOR_LIBRARY_NAME", "mesa".into()),
            ("__EGL_VENDOR_LIBRARY_FILENAMES", "/usr/share/glvnd/egl_vendor.d/50_mesa.json".into()),
            ("MESA_SHADER_CACHE_DIR", format!("{}/shaders", env!("CARGO_TARGET_TMPDIR"))),
            ("EGL_PLATFORM", "surfaceless".into()),
            ("SPIRV", "loaded.spv".into()),
        ]);
        bench.cc(
            "opengl",
            "main.c costs.c work.c queries.c legacy.c lives.c bound.c bands.c pauses.c pretend.c",
            "-lOpenGL -lEGL -lpthread -ldl",
        )?;
        succeeded(
            bench.run(&program("glslangValidator")?, &["-G", &source("loaded.comp"), "-o", "loaded.spv"]),
        );
        Ok(bench)
    }

    /// The error names a header or library that is missing.
    pub fn cc(&self, output: &str, sources: &str, flags: &str) -> Result<(), String> {
        let mut command = self.command(&program("cc")?, &["-o", output]);
        let built = command.args(sources.split(' ').map(source)).args(flags.split(' ')).output().unwrap();
        let said = text(&built.stderr);
        let missing = said.lines().find(|line| line.contains("No such file"));
        assert!(built.status.success() || missing.is_some(), "{said}");
        missing.map_or(Ok(()), |line| Err(format!("OpenGL's development files ({line})")))
    }
}

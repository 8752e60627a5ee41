//! OpenGL programs on llvmpipe. `tests/workloads/opengl` holds them.

#![cfg(test)]

#[path = "../common/mod.rs"]
mod common;

mod invisible;
mod lives;
mod loading;
mod shaders;
mod timing;
mod work;

use common::*;
use serde_json::Value;

const TIMINGS: [&str; 3] = ["isolated", "erg", "pass"];

fn source(name: &str) -> String {
    repository("tests/workloads/opengl").join(name).display().to_string()
}

impl Bench {
    /// With llvmpipe as the only driver, and `./opengl` built.
    fn opengl() -> Result<Self, String> {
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
            "main.c costs.c work.c queries.c legacy.c lives.c",
            "-lOpenGL -lEGL -lpthread -ldl",
        )?;
        succeeded(
            bench.run(&program("glslangValidator")?, &["-G", &source("loaded.comp"), "-o", "loaded.spv"]),
        );
        Ok(bench)
    }

    /// The error names a header or library that is missing.
    fn cc(&self, output: &str, sources: &str, flags: &str) -> Result<(), String> {
        let mut command = self.command(&program("cc")?, &["-o", output]);
        let built = command.args(sources.split(' ').map(source)).args(flags.split(' ')).output().unwrap();
        let said = text(&built.stderr);
        let missing = said.lines().find(|line| line.contains("No such file"));
        assert!(built.status.success() || missing.is_some(), "{said}");
        missing.map_or(Ok(()), |line| Err(format!("OpenGL's development files ({line})")))
    }

    /// Records `./opengl ARGS`, and returns what it printed.
    fn case(&self, flags: &str, args: &str) -> Value {
        let line = format!("record -o {CAPTURE} {flags} -- ./opengl {args}");
        printed(&succeeded(self.run(ERGSCOPE, &line.split_whitespace().collect::<Vec<_>>())))
    }

    /// All but that of the timing mode.
    fn own_notices(&self) -> Vec<(String, u64)> {
        let is_own = |(code, _): &(String, u64)| !code.ends_with("_timing") && code != "unreliable_stamps";
        self.notices().into_iter().filter(is_own).collect()
    }

    /// The ergs but for the clears.
    fn work(&self) -> Vec<Value> {
        self.rows("ergs").into_iter().filter(|erg| erg["kind"] != "clear").collect()
    }

    /// For each of [`Bench::work`], the name of its shader of a stage, or `-`.
    fn shaders_of_ergs(&self, stage: &str) -> Vec<String> {
        let shaders = self.rows("shaders");
        let name = |erg: &Value| {
            let id = erg["shaders"].as_array()?.iter().find(|id| id.as_str().unwrap().starts_with(stage))?;
            Some(shaders.iter().find(|it| it["id"] == *id)?["name"].as_str()?.to_owned())
        };
        self.work().iter().map(|erg| name(erg).unwrap_or("-".into())).collect()
    }
}

fn column(rows: &[Value], field: &str) -> Vec<Value> {
    rows.iter().map(|row| row[field].clone()).collect()
}

fn counted(notices: &[(&str, u64)]) -> Vec<(String, u64)> {
    notices.iter().map(|&(code, count)| (code.to_owned(), count)).collect()
}

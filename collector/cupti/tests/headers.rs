//! A C++ compiler compares every struct and constant in `sys` with NVIDIA's headers, in each version of CUPTI that
//! `tests/python/cupti.txt` lists. It needs no GPU.

#![cfg(test)]

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ergscope_cupti::declare::{Constant, Struct};
use ergscope_cupti::sys::{V12_6, activity, callbacks, nvtx, pc_sampling, pm_sampling, result};
use ergscope_harness::{need, repository};

fn find(folder: &str, pattern: &str) -> Option<PathBuf> {
    let folder = glob::Pattern::escape(repository(folder).to_str()?);
    glob::glob(&format!("{folder}/{pattern}")).ok()?.flatten().next()
}

/// Source whose assertions hold if the declarations are right for one version.
struct Assertions {
    version: u32,
    /// The structs that `cupti_activity.h` defines.
    activity_structs: HashSet<String>,
    source: String,
}

impl Assertions {
    fn include(&mut self, headers: &[&str]) {
        for header in headers {
            self.source += &format!("#include <{header}.h>\n");
        }
    }

    fn require(&mut self, condition: String) {
        self.source += &format!("static_assert({condition}, \"{condition}\");\n");
    }

    /// CUPTI fills in the last revision of an activity record that its header has.
    fn newest_revision(&self, c_name: &str) -> String {
        let mut numbered = (2..30).rev().map(|revision| format!("{c_name}{revision}"));
        numbered.find(|name| self.activity_structs.contains(name)).unwrap_or(c_name.into())
    }

    fn field(&mut self, c_struct: &str, c_field: &str, offset: usize, size: usize) {
        let c_struct = self.newest_revision(c_struct);
        self.require(format!("offsetof({c_struct}, {c_field}) == {offset}"));
        self.require(format!("sizeof((({c_struct} *)0)->{c_field}) == {size}"));
    }

    fn constants(&mut self, constants: &[Constant]) {
        for Constant { c_name, value, since } in constants {
            if *since <= self.version {
                self.require(format!("{c_name} == {value}"));
            }
        }
    }

    /// For structs that are only read, C may have more fields at the end.
    fn read(&mut self, layouts: &[Struct]) {
        for layout in layouts {
            for field in layout.fields {
                if !field.c_name.is_empty() && field.since <= self.version {
                    self.field(layout.c_name, field.c_name, field.offset, field.size);
                }
            }
        }
    }

    /// CUPTI writes to these, so they must have room for all of its fields.
    fn allocated(&mut self, layouts: &[Struct]) {
        self.read(layouts);
        for layout in layouts {
            self.require(format!("sizeof({}) <= {}", layout.c_name, layout.size));
        }
    }

    fn in_arrays(&mut self, layouts: &[Struct]) {
        self.read(layouts);
        for layout in layouts {
            self.require(format!("sizeof({}) == {}", layout.c_name, layout.stride_in(self.version)));
        }
    }

    /// CUPTI may refuse any other size than the one in its header's macro.
    fn params(&mut self, layouts: &[Struct]) {
        self.allocated(layouts);
        for layout in layouts {
            let c_name = layout.c_name;
            let size_macro = if c_name.ends_with("_Params") { "_STRUCT_SIZE" } else { "Size" };
            self.require(format!("{c_name}{size_macro} == {}", layout.size_in(self.version)));
        }
    }
}

fn assertions(version: u32, include: &Path) -> String {
    let activity_header = std::fs::read_to_string(include.join("cupti_activity.h")).unwrap();
    let defined = |line: &str| Some(line.trim().strip_prefix("} ")?.strip_suffix(';')?.to_owned());
    let activity_structs = activity_header.lines().filter_map(defined).collect();
    let mut all = Assertions { version, activity_structs, source: String::new() };
    all.include(&["cupti_activity", "cupti_pcsampling", "nvtx3/nvToolsExt"]);
    all.include(&["cupti_driver_cbid", "cupti_runtime_cbid"]);
    for constants in [
        activity::CONSTANTS,
        callbacks::CONSTANTS,
        nvtx::CONSTANTS,
        pc_sampling::CONSTANTS,
        result::CONSTANTS,
    ] {
        all.constants(constants);
    }
    for domain in ["DRIVER", "RUNTIME"] {
        all.require(format!("CUPTI_{domain}_TRACE_CBID_SIZE <= {}", callbacks::MAX_FUNCTIONS));
    }
    all.read(activity::RECORDS);
    all.read(callbacks::EVENTS);
    all.read(nvtx::STRUCTS);
    for timestamps in activity::TIMESTAMPS.iter().filter(|timestamps| timestamps.since <= version) {
        for (c_field, offset) in timestamps.fields {
            all.field(timestamps.c_struct, c_field, *offset, size_of::<u64>());
        }
    }
    all.params(pc_sampling::PARAMS);
    all.in_arrays(pc_sampling::ARRAY_ELEMENTS);
    all.allocated(pc_sampling::BUFFERS);
    if version >= V12_6 {
        all.include(&["cupti_pmsampling", "cupti_profiler_host", "cupti_profiler_target", "cupti_target"]);
        all.constants(pm_sampling::CONSTANTS);
        all.params(pm_sampling::PARAMS);
    }
    all.source
}

mod with_tools {
    use super::*;

    #[test]
    fn every_declaration_agrees_with_the_headers_of_each_version() {
        let packages = std::fs::read_to_string(repository("tests/python/cupti.txt")).unwrap();
        let mut errors = String::new();
        for (_, release) in packages.lines().map(|line| line.split_once("==").unwrap()) {
            let library = find("target/cupti", &format!("{release}/nvidia/*/lib/libcupti.so.*"));
            // CUPTI's headers include those of CUDA, for a few handle types.
            let cuda = find("target/venv", "lib/python3*/site-packages/nvidia/cu13/include");
            let (library, cuda) = need!(library.zip(cuda).ok_or(format!("CUPTI {release}")));
            let version = ergscope_cupti::version_of(&library).unwrap();

            let include = library.ancestors().nth(2).unwrap().join("include");
            let mut compiler = Command::new("c++");
            compiler.args(["-fsyntax-only", "-w", "-xc++", "-"]).arg("-I").arg(&include).arg("-I").arg(cuda);
            let mut compiler = compiler.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
            compiler.stdin.take().unwrap().write_all(assertions(version, &include).as_bytes()).unwrap();
            let output = compiler.wait_with_output().unwrap();
            if !output.status.success() {
                errors += &format!("CUPTI {release}:\n{}", String::from_utf8_lossy(&output.stderr));
            }
        }
        assert!(errors.is_empty(), "{errors}");
    }
}

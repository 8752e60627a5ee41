//! Looks for NVIDIA's libraries and tools in the CUDA toolkit and in Python environments.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::{LIBRARIES, driver};

/// Where a library may lie under one of the [`roots`].
const LIBRARY_FOLDERS: [&str; 8] = [
    "lib/python3*/*-packages/nvidia/cu1*/lib",
    "lib/python3*/*-packages/nvidia/cuda_cupti/lib",
    "nvidia/cu1*/lib",
    "nvidia/cuda_cupti/lib",
    "extras/CUPTI/lib64",
    "lib64",
    "lib/*-linux-gnu",
    "lib",
];
/// Where a tool may lie under one of the [`roots`].
const TOOL_FOLDERS: [&str; 4] = [
    "bin",
    "lib/python3*/*-packages/nvidia/cu1*/bin",
    "nvidia/cu1*/bin",
    "lib/python3*/*-packages/triton/backends/nvidia/bin",
];

/// Returns every CUPTI, or only the one that `ERGSCOPE_CUPTI` names. The libraries that the driver can run come
/// first, and among them the nearest to `program`.
pub fn candidates(program: Option<&OsStr>) -> Vec<PathBuf> {
    let names = LIBRARIES.map(|(name, _)| name);
    if let Some(path) =
        env::var_os(crate::LIBRARY_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from)
    {
        let inside = names.iter().map(|name| path.join(name)).find(|file| file.is_file());
        return vec![inside.unwrap_or(path)];
    }
    let mut paths = search(&folders_in_variable("LD_LIBRARY_PATH"), &["."], &names);
    paths.extend(search(&roots(program), &LIBRARY_FOLDERS, &names));
    paths.sort_by_key(|path| !fits_driver(path));
    distinct(paths)
}

fn major_of(library: &Path) -> Option<u32> {
    LIBRARIES.iter().find(|(name, _)| library.ends_with(name)).map(|(_, major)| *major)
}

/// Returns false if the library is known to need a newer driver than this machine has.
pub fn fits_driver(library: &Path) -> bool {
    major_of(library).zip(driver::cuda_major()).is_none_or(|(needed, present)| needed <= present)
}

/// Reads a library's version from the header that comes with it. Asking the library would start it.
pub fn version_of(library: &Path) -> Option<u32> {
    let folders = library.ancestors().skip(2).take(2);
    let header = folders
        .map(|folder| folder.join("include/cupti_version.h"))
        .find_map(|header| std::fs::read_to_string(header).ok())?;
    header.lines().find_map(|line| line.strip_prefix("#define CUPTI_API_VERSION ")?.trim().parse().ok())
}

/// Returns the newest of `paths` that the driver can run, because that one can sample the most counters.
pub fn newest(paths: &[PathBuf]) -> Option<&PathBuf> {
    paths.iter().rev().max_by_key(|path| (fits_driver(path), major_of(path), version_of(path)))
}

/// Finds a tool such as `nvdisasm`.
pub fn find_tool(name: &str, program: Option<&OsStr>) -> Option<PathBuf> {
    let on_path = search(&folders_in_variable("PATH"), &["."], &[name]);
    on_path.into_iter().next().or_else(|| search(&roots(program), &TOOL_FOLDERS, &[name]).into_iter().next())
}

fn folders_in_variable(variable: &str) -> Vec<PathBuf> {
    env::split_paths(&env::var_os(variable).unwrap_or_default())
        .filter(|folder| folder.is_absolute())
        .collect()
}

/// The folders under which an environment or a toolkit may lie.
fn roots(program: Option<&OsStr>) -> Vec<PathBuf> {
    // A virtual environment's Python is a link, so it is not resolved.
    let installation_of =
        |file: PathBuf| Some(std::path::absolute(file).ok()?.parent()?.parent()?.to_owned());
    let mut roots: Vec<_> = program
        .map(PathBuf::from)
        .filter(|path| path.components().count() > 1)
        .and_then(installation_of)
        .into_iter()
        .collect();
    roots.extend(["PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().flat_map(folders_in_variable));
    roots.extend(
        search(&folders_in_variable("PATH"), &["."], &["python3", "nvcc"])
            .into_iter()
            .filter_map(installation_of),
    );
    roots.extend(env::home_dir().map(|home| home.join(".local")));
    roots.extend(["CUDA_HOME", "CUDA_PATH"].into_iter().flat_map(folders_in_variable));
    roots.extend(["/usr/local/cuda", "/opt/cuda", "/usr/local", "/usr"].map(PathBuf::from));
    roots.extend(env::home_dir().map(|home| home.join(driver::INSTALL_FOLDER)));
    roots
}

/// Returns each file `root/folder/name` that exists. The folders are glob patterns.
fn search(roots: &[PathBuf], folders: &[&str], names: &[&str]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for root in roots.iter().filter_map(|root| root.to_str()).map(glob::Pattern::escape) {
        for (name, folder) in names.iter().flat_map(|name| folders.iter().map(move |folder| (name, folder))) {
            let matches = glob::glob(&format!("{root}/{folder}/{name}")).into_iter().flatten().flatten();
            found.extend(
                matches.filter(|path| path.is_file()).map(|path| path.components().collect::<PathBuf>()),
            );
        }
    }
    found
}

fn distinct(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut seen = std::collections::HashSet::new();
    paths.retain(|path| seen.insert(Path::canonicalize(path).ok()));
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn toolkits_and_both_layouts_of_wheels_are_searched() {
        let root = tempfile::Builder::new().prefix("odd [name]*").tempdir().unwrap();
        let files = [
            "lib/python3.12/site-packages/nvidia/cu13/lib/libcupti.so.13",
            "extras/CUPTI/lib64/libcupti.so.13",
            "lib/python3.9/dist-packages/nvidia/cuda_cupti/lib/libcupti.so.12",
            "lib/python3.8/site-packages/nvidia/cuda_cupti/lib/libcupti.so.11.8",
        ]
        .map(|file| root.path().join(file));
        for file in &files {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        let python = root.path().join("bin/python");
        let names = LIBRARIES.map(|(name, _)| name);
        assert_eq!(search(&roots(Some(python.as_os_str()))[..1], &LIBRARY_FOLDERS, &names), files);
    }
}

//! Finds the process's rank in a distributed job, and the folders that hold the user's own code and its compiler's logs.

use std::path::{Path, PathBuf};

use ergscope_protocol::callers::{COMPILER_LOG_VARIABLE, Job};

/// Where `torchrun`, Open MPI, MPICH and Slurm put the rank. The launcher that is nearest to the process comes first.
const RANK_VARIABLES: [&str; 4] = ["RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"];

pub fn describe() -> Job {
    let script = std::env::args_os().map(PathBuf::from).find(|path| path.extension() == Some("py".as_ref()));
    let script_folder =
        script.and_then(|script| Some(std::path::absolute(script).ok()?.parent()?.to_owned()));
    // A path from a folder above the home folder would hold the user's name.
    let is_above_home = |folder: &Path| {
        std::env::home_dir()
            .is_some_and(|home| home.parent().is_some_and(|parent| parent.starts_with(folder)))
    };
    let folders = script_folder.into_iter().chain(std::env::current_dir().ok());
    Job {
        folders: folders
            .filter(|folder| !is_above_home(folder))
            .map(|folder| folder.display().to_string())
            .collect(),
        rank: RANK_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse().ok()),
        compiler_logs: std::env::var_os(COMPILER_LOG_VARIABLE)
            .and_then(|path| std::path::absolute(path).ok()),
    }
}

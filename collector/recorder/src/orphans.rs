//! The processes that the program leaves behind, such as a game whose launcher has ended.

use std::collections::BTreeSet;
use std::io;
use std::process::{Child, Command};
use std::sync::{Mutex, PoisonError};

use rustix::process::{Pid, WaitOptions, getpid, set_child_subreaper, waitpid};

/// Children that other threads of this process wait for.
static TOOLS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// Starts a child that is not taken for an orphan while `wait` runs.
pub fn spare<T>(command: &mut Command, wait: impl FnOnce(&mut Child) -> io::Result<T>) -> io::Result<T> {
    let mut tools = TOOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let mut child = command.spawn()?;
    tools.insert(child.id());
    drop(tools);
    let result = wait(&mut child);
    TOOLS.lock().unwrap_or_else(PoisonError::into_inner).remove(&child.id());
    result
}

/// They then become children of this process, which can so tell whether any are left.
pub fn adopt() {
    let _ = set_child_subreaper(Some(getpid()));
}

/// Reaps those that have ended, and returns the rest. `own` are the children that this process started.
pub fn running(own: &[u32]) -> Vec<Pid> {
    let tools = TOOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let child = |entry: std::fs::DirEntry| {
        let id: u32 =
            entry.file_name().to_str()?.parse().ok().filter(|id| !own.contains(id) && !tools.contains(id))?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name before the state and the parent may hold anything, brackets too.
        let parent: u32 =
            String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split(' ').nth(2)?.parse().ok()?;
        Pid::from_raw(id as i32).filter(|_| parent == std::process::id())
    };
    let children = std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child);
    children.filter(|&id| matches!(waitpid(Some(id), WaitOptions::NOHANG), Ok(None))).collect()
}

//! The processes that the program leaves behind, such as a game whose launcher has ended.

use rustix::process::{Pid, WaitOptions, getpid, set_child_subreaper, waitpid};

/// Linux's `__WNOTHREAD`. Orphans go to the main thread, and the compilers and decompilers that other threads start
/// are theirs to wait for.
const OF_THIS_THREAD: WaitOptions = WaitOptions::from_bits_retain(0x2000_0000);

/// They then become children of this process, which can so tell whether any are left.
pub fn adopt() {
    let _ = set_child_subreaper(Some(getpid()));
}

/// Reaps those that have ended, and returns the rest. It is for the main thread, whose own children are `own`.
pub fn running(own: &[u32]) -> Vec<Pid> {
    let child = |entry: std::fs::DirEntry| {
        let id: u32 = entry.file_name().to_str()?.parse().ok().filter(|id| !own.contains(id))?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name before the state and the parent may hold anything, brackets too.
        let parent: u32 =
            String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split(' ').nth(2)?.parse().ok()?;
        Pid::from_raw(id as i32).filter(|_| parent == std::process::id())
    };
    let children = std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child);
    children
        .filter(|&id| matches!(waitpid(Some(id), WaitOptions::NOHANG | OF_THIS_THREAD), Ok(None)))
        .collect()
}

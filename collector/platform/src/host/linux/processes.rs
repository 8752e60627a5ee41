//! Ends processes, and follows those that the program leaves behind, such as a game whose launcher has ended.

use std::fs;

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, waitpid};

/// Linux's `__WNOTHREAD`. Orphans go to the main thread. The compilers and decompilers that other threads start are
/// left for those threads to wait for.
const CHILDREN_OF_THIS_THREAD: WaitOptions = WaitOptions::from_bits_retain(0x2000_0000);

/// Asks a process to end.
pub fn terminate(pid: u32) {
    send(pid, Signal::TERM);
}

/// Ends a process at once.
pub fn kill(pid: u32) {
    send(pid, Signal::KILL);
}

/// A process that has ended meanwhile needs no signal, so failure is ignored.
pub(super) fn send(pid: u32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid as i32) {
        let _ = kill_process(pid, signal);
    }
}

/// Makes orphaned descendants children of this process, so that [`running_orphans`] can find them.
pub fn adopt_orphans() {
    let _ = set_child_subreaper(Some(getpid()));
}

/// Reaps the orphans that have ended, and counts the rest. Call it on the main thread, with the ids of the children
/// which that thread started itself.
pub fn running_orphans(own_children: &[u32]) -> usize {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
    let orphans =
        pids.filter(|pid| !own_children.contains(pid) && parent_of(*pid) == Some(std::process::id()));
    orphans.filter(|&pid| is_running_or_reap(pid)).count()
}

fn parent_of(pid: u32) -> Option<u32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The line is `PID (NAME) STATE PARENT ...`, and the name may hold anything, brackets too.
    String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split(' ').nth(2)?.parse().ok()
}

fn is_running_or_reap(pid: u32) -> bool {
    let Some(pid) = Pid::from_raw(pid as i32) else { return false };
    matches!(waitpid(Some(pid), WaitOptions::NOHANG | CHILDREN_OF_THIS_THREAD), Ok(None))
}

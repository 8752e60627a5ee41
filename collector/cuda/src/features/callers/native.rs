//! Finds the native stack of a thread that runs no Python.
//!
//! Unwinding takes longer than a launch. A stack that was unwound before is recognised instead, by finding all of its
//! return addresses in the same places again.

use ergscope_platform::NativeFrame;
use ergscope_protocol::callers::{CallerId, Level};
use rustc_hash::FxHashMap;

use super::tree::{self, LevelKey};

pub const MAX_FRAMES: usize = 256;
/// How many stacks of one depth are remembered. Looking through more would cost as much as unwinding.
const MAX_STACKS_PER_DEPTH: usize = 256;
/// The frames of these libraries lie between the program's call and the probe, and say nothing about the program.
const HIDDEN_LIBRARIES: [&str; 3] = ["libcuda.so", "libcupti.so", "libergscope"];

struct KnownStack {
    frames: Vec<NativeFrame>,
    node: Option<CallerId>,
}

/// The stacks that one thread has had, by their depth in bytes.
#[derive(Default)]
pub struct NativeStacks(FxHashMap<usize, Vec<KnownStack>>);

/// Whether these calls are under way on the calling thread.
///
/// # Safety
/// They were once, at the same depth. Each return address that matches proves that the next frame is there, so this
/// reads only the live stack.
unsafe fn is_running(frames: &[NativeFrame]) -> bool {
    // SAFETY: by the contract above.
    let stored_address =
        |frame: &NativeFrame| unsafe { (frame.stack_pointer as *const usize).sub(1).read_volatile() };
    cfg!(target_arch = "x86_64") && frames.iter().all(|frame| stored_address(frame) == frame.return_address)
}

fn describe(instruction: usize) -> Option<Level> {
    let (file, address) = ergscope_platform::locate_code(instruction)?;
    let name = file.file_name()?.to_string_lossy();
    let is_hidden = HIDDEN_LIBRARIES.iter().any(|library| name.starts_with(library));
    (!is_hidden).then_some(Level::Native { file, address })
}

/// Returns the node for a stack, given an address within the running instruction of each frame, the outermost first.
pub fn node_of(instructions: impl Iterator<Item = usize>) -> Option<CallerId> {
    instructions.fold(None, |parent, instruction| {
        tree::child(parent, LevelKey::of(instruction), || describe(instruction))
    })
}

impl NativeStacks {
    #[inline(never)]
    pub fn current(&mut self) -> Option<CallerId> {
        let marker = 0u8;
        let depth = std::hint::black_box(&raw const marker) as usize;
        let known = self.0.entry(depth).or_default();
        // SAFETY: these stacks were unwound at this depth.
        if let Some(stack) = known.iter().find(|stack| unsafe { is_running(&stack.frames) }) {
            return stack.node;
        }
        let mut frames = ergscope_platform::native_stack(MAX_FRAMES);
        // The frames of the unwinding itself are gone by now.
        frames.retain(|frame| frame.stack_pointer > depth);
        frames.shrink_to_fit();
        // The call is the instruction before the one that it returns to.
        let node = node_of(frames.iter().rev().map(|frame| frame.return_address - 1));
        // SAFETY: the frames have just been unwound.
        if !frames.is_empty() && known.len() < MAX_STACKS_PER_DEPTH && unsafe { is_running(&frames) } {
            known.push(KnownStack { frames, node });
        }
        node
    }
}

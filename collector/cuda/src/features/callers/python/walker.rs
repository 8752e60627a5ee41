//! Walks a thread's Python frames, and turns them into nodes of the call tree.

use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ergscope_platform::MemoryReader;
use ergscope_protocol::callers::{CallerId, Level};
use rustc_hash::{FxBuildHasher, FxHasher};

use super::layout::{
    BYTES_DATA, FIRST_INTERPRETER_OWNER, Instruction, Layout, OBJECT_LENGTH, OBJECT_TYPE, TYPE_NAME,
};
use super::memory::{Fields, Memory, OwnFrames};
use super::modules::{self, PathId};
use super::{FrameAddress, Interpreter, ThreadState, interpreter, lines};
use crate::features::callers::tree::{self, LevelKey};

/// A deeper stack keeps its innermost frames.
const MAX_FRAMES: usize = 256;
/// The function through which PyTorch calls every `nn.Module`. Its first local is the module.
const MODULE_CALL: &str = "_wrapped_call_impl";
/// The other frames that lie between that function and `forward`. They are left out.
const MODULE_PLUMBING: [&str; 2] = ["_call_impl", "inner"];
const MODULE_FILE: &str = "torch/nn/modules/module.py";
/// From 3.14 on, the lowest bit of a reference on the stack is a flag.
const REFERENCE_TAG: usize = 1;
/// Every frame of every walk pays for this hash, so it covers only the start of a long table.
const HASHED_TABLE_BYTES: usize = 64;

/// The address of the code of [`MODULE_CALL`], once a walk has met it.
static MODULE_CALL_CODE: AtomicUsize = AtomicUsize::new(0);

/// The parts of a code object that a frame's description is made of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Code {
    address: usize,
    file: usize,
    name: usize,
    qualified_name: usize,
    line_table: usize,
    first_line: i32,
    /// Tells the code from an earlier one that was freed, and whose parts lay at the same addresses.
    serial: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Frame {
    /// `offset` is that of the running instruction, in bytes.
    Function { code: Code, offset: usize },
    /// The call of an `nn.Module`, which is the object at this address.
    Module(usize),
}

/// Reads one frame, and returns it with the frame that called it. A frame of the interpreter's own is `None`.
#[inline]
fn read_frame(
    interpreter: &Interpreter,
    memory: &impl Memory,
    address: FrameAddress,
) -> Option<(Option<Frame>, FrameAddress)> {
    let layout = interpreter.layout;
    memory.object(address.0, |frame| {
        let previous = FrameAddress(frame.get(layout.frame_previous));
        if is_of_interpreter(layout, frame) {
            return Some((None, previous));
        }
        let code = read_code(interpreter, memory, frame.get::<usize>(layout.frame_code) & !REFERENCE_TAG)?;
        if memory.is_text(layout, code.name, MODULE_CALL) {
            MODULE_CALL_CODE.store(code.address, Relaxed);
            let module = frame.get::<usize>(layout.frame_first_local) & !REFERENCE_TAG;
            return Some((Some(Frame::Module(module)), previous));
        }
        let offset = match layout.frame_instruction {
            Instruction::Index { at, unit_bytes } => frame.get::<i32>(at).max(0) as usize * unit_bytes,
            Instruction::Pointer { at, code_start } => {
                frame.get::<usize>(at).saturating_sub(code.address + code_start)
            }
        };
        Some((Some(Frame::Function { code, offset }), previous))
    })?
}

/// Returns a hash of the calling thread's frames from `inner` outwards. It is several times quicker than a walk, but a
/// module that is freed, or code before Python 3.12, may leave its hash to another.
pub fn fingerprint(inner: FrameAddress) -> Option<u64> {
    let layout = interpreter()?.layout;
    let module_call_code = MODULE_CALL_CODE.load(Relaxed);
    let mut hasher = FxHasher::default();
    let mut add_frame = |frame: Fields| {
        let address = frame.get::<usize>(layout.frame_code) & !REFERENCE_TAG;
        hasher.write_usize(address);
        hasher.write_usize(match layout.frame_instruction {
            _ if address == module_call_code => frame.get(layout.frame_first_local),
            Instruction::Index { at, .. } => frame.get::<u32>(at) as usize,
            Instruction::Pointer { at, .. } => frame.get(at),
        });
        let serial = layout.code_serial.unwrap_or(layout.code_first_line);
        OwnFrames.object(address, |code| hasher.write_u32(code.get(serial)))
    };
    let mut next = inner;
    for _ in 0..MAX_FRAMES {
        let Some(frame) = OwnFrames.object(next.0, |frame| frame) else { break };
        if !is_of_interpreter(layout, frame) {
            add_frame(frame)?;
        }
        next = FrameAddress(frame.get(layout.frame_previous));
    }
    Some(hasher.finish())
}

#[inline]
fn is_of_interpreter(layout: &Layout, frame: Fields) -> bool {
    layout.frame_owner.is_some_and(|owner| frame.get::<u8>(owner) >= FIRST_INTERPRETER_OWNER)
}

/// Stands in for a serial number before Python 3.12.
fn hash_line_table(memory: &impl Memory, table: usize) -> Option<u64> {
    let length: usize = memory.object(table, |fields| fields.get(OBJECT_LENGTH))?;
    memory.data(table + BYTES_DATA, length.min(HASHED_TABLE_BYTES), |start| {
        FxBuildHasher.hash_one((length, start))
    })
}

#[inline]
fn read_code(interpreter: &Interpreter, memory: &impl Memory, address: usize) -> Option<Code> {
    let layout = interpreter.layout;
    memory.object(address, |code| {
        if code.get::<usize>(OBJECT_TYPE) != interpreter.code_type {
            return None;
        }
        let line_table = code.get(layout.code_line_table);
        let serial = layout.code_serial.map(|serial| code.get::<u32>(serial).into());
        Some(Code {
            address,
            file: code.get(layout.code_file),
            name: code.get(layout.code_name),
            qualified_name: code.get(layout.code_qualified_name),
            line_table,
            first_line: code.get(layout.code_first_line),
            serial: serial.or_else(|| hash_line_table(memory, line_table))?,
        })
    })?
}

fn describe_function(layout: &Layout, memory: &impl Memory, code: Code, offset: usize) -> Option<Level> {
    let file = memory.text(layout, code.file)?;
    if file.ends_with(MODULE_FILE)
        && MODULE_PLUMBING.iter().any(|name| memory.is_text(layout, code.name, name))
    {
        return None;
    }
    let line = lines::line_of(layout.line_format, &memory.bytes(code.line_table)?, code.first_line, offset);
    Some(Level::Python { function: memory.text(layout, code.qualified_name)?, file, line })
}

/// Returns the name of a class, which stands for a module whose path is not known yet.
fn class_name(memory: &impl Memory, class: usize) -> Option<String> {
    const MAX_NAME_BYTES: usize = 256;
    let start: usize = memory.object(class, |fields| fields.get(TYPE_NAME))?;
    let bytes = (start..start.checked_add(MAX_NAME_BYTES)?)
        .map_while(|address| memory.data(address, 1, |byte| byte[0]));
    String::from_utf8(bytes.take_while(|&byte| byte != 0).collect()).ok()
}

/// Returns the modules whose calls are on the calling thread's stack from `frame` outwards, the innermost first.
pub fn modules_from(frame: FrameAddress) -> impl Iterator<Item = usize> {
    let mut next = frame;
    let frames = std::iter::from_fn(move || {
        let (frame, previous) = read_frame(super::INTERPRETER.get()?, &OwnFrames, next)?;
        next = previous;
        Some(frame)
    });
    frames.take(MAX_FRAMES).filter_map(|frame| match frame? {
        Frame::Module(module) => Some(module),
        Frame::Function { .. } => None,
    })
}

/// One level of the last stack, with the node that it had.
struct WalkedLevel {
    parent: Option<CallerId>,
    frame: Frame,
    module_path: Option<PathId>,
    node: Option<CallerId>,
}

/// Consecutive stacks of a thread share most of their frames, so the walker remembers the last one.
#[derive(Default)]
pub struct Walker {
    /// The frames that have just been read, the innermost first.
    frames: Vec<Frame>,
    last: Vec<WalkedLevel>,
}

impl Walker {
    /// Returns the node for the calling thread's frames from `outer`, which is left out, to `inner`, below `parent`.
    pub fn extend(
        &mut self,
        parent: Option<CallerId>,
        inner: FrameAddress,
        outer: FrameAddress,
    ) -> Option<CallerId> {
        if inner == outer {
            return parent;
        }
        let Some(interpreter) = interpreter() else { return parent };
        self.read(interpreter, &OwnFrames, inner, outer)?;
        self.add_to_tree(interpreter.layout, &OwnFrames, parent)
    }

    /// Returns the node for the stack of another thread.
    pub fn sample(&mut self, memory: &MemoryReader, thread: ThreadState) -> Option<CallerId> {
        let interpreter = interpreter()?;
        let innermost = interpreter.innermost_frame(memory, thread)?;
        self.read(interpreter, memory, innermost, FrameAddress::NONE)?;
        self.add_to_tree(interpreter.layout, memory, None)
    }

    /// Returns `None` if something on the way was no frame.
    fn read(
        &mut self,
        interpreter: &Interpreter,
        memory: &impl Memory,
        inner: FrameAddress,
        outer: FrameAddress,
    ) -> Option<()> {
        self.frames.clear();
        let mut next = inner;
        for _ in 0..MAX_FRAMES {
            if next == outer || next == FrameAddress::NONE {
                break;
            }
            let (frame, previous) = read_frame(interpreter, memory, next)?;
            self.frames.extend(frame);
            next = previous;
        }
        Some(())
    }

    fn add_to_tree(
        &mut self,
        layout: &Layout,
        memory: &impl Memory,
        mut parent: Option<CallerId>,
    ) -> Option<CallerId> {
        for (depth, &frame) in self.frames.iter().rev().enumerate() {
            let module_path = match frame {
                Frame::Module(module) => modules::path_of(module),
                Frame::Function { .. } => None,
            };
            let is_same = |last: &&WalkedLevel| {
                last.parent == parent && last.frame == frame && last.module_path == module_path
            };
            if let Some(last) = self.last.get(depth).filter(is_same) {
                parent = last.node;
                continue;
            }
            let node = match (frame, module_path) {
                (Frame::Function { code, offset }, _) => tree::child(parent, LevelKey::of(frame), || {
                    describe_function(layout, memory, code, offset)
                }),
                (Frame::Module(_), Some(path)) => {
                    tree::child(parent, path.key, || Some(Level::Module(path.text())))
                }
                (Frame::Module(module), None) => {
                    let class: usize = memory.object(module, |fields| fields.get(OBJECT_TYPE))?;
                    let name = class_name(memory, class)?;
                    tree::child(parent, modules::key_of_name(&name), || Some(Level::Module(name)))
                }
            };
            self.last.truncate(depth);
            self.last.push(WalkedLevel { parent, frame, module_path, node });
            parent = node;
        }
        parent
    }
}

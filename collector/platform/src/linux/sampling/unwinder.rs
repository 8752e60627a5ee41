//! Unwinds a stack from its registers. The tables are read from the libraries' files, which cannot be unloaded meanwhile.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module};
use object::{Object, ObjectSection, ObjectSegment, ReadCache};

use crate::locate_code;

const WORD_BYTES: u64 = 8;
/// A lost frame pointer is looked for within this many bytes of the stack pointer.
const MAX_FRAME_BYTES: u64 = 2048;
/// A call leads to the running function if its target lies at most this far before the instruction.
const MAX_FUNCTION_BYTES: u64 = 16 << 10;
/// The instruction `call`, which a distance of four bytes follows.
const DIRECT_CALL: u8 = 0xE8;

#[derive(Clone, Copy)]
pub struct Registers {
    pub instruction: u64,
    pub stack: u64,
    /// The kernel does not give this for a blocked thread.
    pub frame: Option<u64>,
}

#[derive(Default)]
pub struct Unwinder {
    tables: UnwinderX86_64<Vec<u8>>,
    cache: CacheX86_64,
    /// The files that have been read, each with the distance of its addresses from those in memory.
    files: HashSet<(PathBuf, u64)>,
}

fn read_module(path: &Path, load_bias: u64) -> Option<Module<Vec<u8>>> {
    let file = ReadCache::new(File::open(path).ok()?);
    let binary = object::File::parse(&file).ok()?;
    let range_of =
        |name| binary.section_by_name(name).map(|part| part.address()..part.address() + part.size());
    let data_of = |name| binary.section_by_name(name)?.data().ok().map(<[u8]>::to_vec);
    let sections = ExplicitModuleSectionInfo {
        text_svma: range_of(".text"),
        got_svma: range_of(".got"),
        eh_frame_svma: range_of(".eh_frame"),
        eh_frame: data_of(".eh_frame"),
        eh_frame_hdr_svma: range_of(".eh_frame_hdr"),
        eh_frame_hdr: data_of(".eh_frame_hdr"),
        ..ExplicitModuleSectionInfo::default()
    };
    let start = binary.segments().map(|segment| segment.address()).min()?;
    let end = binary.segments().map(|segment| segment.address() + segment.size()).max()?;
    Some(Module::new(String::new(), load_bias + start..load_bias + end, load_bias, sections))
}

/// Finds the frame of unoptimised code whose frame pointer is unknown. It ends in the caller's frame pointer, and in a
/// return address behind a call of this very function.
fn find_frame_pointer(instruction: u64, stack: u64, read_word: impl Fn(u64) -> Option<u64>) -> Option<u64> {
    let calls_this_function = |return_address: u64| {
        let [.., opcode, a, b, c, d] = read_word(return_address.checked_sub(WORD_BYTES)?)?.to_le_bytes();
        let target = return_address.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into());
        Some(opcode == DIRECT_CALL && instruction.checked_sub(target)? < MAX_FUNCTION_BYTES)
    };
    (stack..stack + MAX_FRAME_BYTES).step_by(WORD_BYTES as usize).find(|&frame| {
        read_word(frame) > Some(frame)
            && read_word(frame + WORD_BYTES).and_then(calls_this_function) == Some(true)
    })
}

impl Unwinder {
    /// Returns `None` if no loaded file holds the address.
    fn load_file_at(&mut self, address: u64) -> Option<()> {
        let (path, address_in_file) = locate_code(address as usize)?;
        let load_bias = address - address_in_file;
        if self.files.insert((path.clone(), load_bias))
            && let Some(module) = read_module(&path, load_bias)
        {
            self.tables.add_module(module);
        }
        Some(())
    }

    pub fn unwind(
        &mut self,
        registers: Registers,
        max_frames: usize,
        read_word: impl Fn(u64) -> Option<u64>,
    ) -> Vec<usize> {
        let Registers { instruction, stack, frame } = registers;
        let mut registers = UnwindRegsX86_64::new(instruction, stack, frame.unwrap_or(0));
        let mut read_stack = |address| read_word(address).ok_or(());
        let mut addresses = Vec::new();
        let mut next = Some(FrameAddress::from_instruction_pointer(instruction));
        while let Some(frame) = next.filter(|_| addresses.len() < max_frames)
            && self.load_file_at(frame.address_for_lookup()).is_some()
        {
            addresses.push(frame.address_for_lookup() as usize);
            let mut before = registers;
            let mut step = |registers: &mut UnwindRegsX86_64| {
                self.tables.unwind_frame(frame, registers, &mut self.cache, &mut read_stack).ok().flatten()
            };
            next = step(&mut registers);
            if next.is_none()
                && before.bp() == 0
                && let Some(found) = find_frame_pointer(frame.address(), before.sp(), &read_word)
            {
                before.set_bp(found);
                registers = before;
                next = step(&mut registers);
            }
        }
        addresses
    }
}

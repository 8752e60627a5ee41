//! The DWARF line table of a CUDA binary, which `nvcc -lineinfo` adds.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gimli::{AttributeValue, DebugLine, DebugLineOffset, LittleEndian};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex};

#[derive(PartialEq)]
pub struct File {
    pub path: PathBuf,
    /// The file's size in bytes, or zero where the compiler gave none.
    pub size: u64,
}

#[derive(Default)]
pub struct LineTable {
    files: Vec<File>,
    /// The position in `files` and the line that hold from each address on.
    rows: BTreeMap<u64, Option<(usize, u32)>>,
}

/// Each kernel has a section that starts at zero, so the section's number goes into the address.
fn address(section: SectionIndex, offset: u64) -> u64 {
    ((section.0 as u64) << 32).wrapping_add(offset)
}

impl LineTable {
    /// The file and the line of the instruction at an offset in a kernel's section.
    pub fn at(&self, section: SectionIndex, offset: u32) -> Option<(&File, u32)> {
        let (file, line) =
            (*self.rows.range(address(section, 0)..=address(section, offset.into())).next_back()?.1)?;
        Some((self.files.get(file)?, line))
    }
}

/// The bytes of the line table, with each relocation turned into an [`address`].
fn relocated_bytes(elf: &object::File) -> Option<Vec<u8>> {
    let section = elf.section_by_name(".debug_line")?;
    let mut bytes = section.data().ok()?.to_vec();
    for (place, relocation) in section.relocations() {
        let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
        let symbol = elf.symbol_by_index(symbol).ok()?;
        let field = bytes.get_mut(place as usize..)?.first_chunk_mut::<8>()?;
        let offset = u64::from_le_bytes(*field)
            .wrapping_add(symbol.address())
            .wrapping_add_signed(relocation.addend());
        *field = address(symbol.section_index().unwrap_or(SectionIndex(0)), offset).to_le_bytes();
    }
    Some(bytes)
}

/// The result is `None` if the binary has no line table that can be read.
pub fn read(elf: &object::File) -> Option<LineTable> {
    let bytes = relocated_bytes(elf)?;
    let text = |value: AttributeValue<gimli::EndianSlice<LittleEndian>>| match value {
        AttributeValue::String(text) => PathBuf::from(&*text.to_string_lossy()),
        _ => PathBuf::new(),
    };
    let mut table = LineTable::default();
    let mut start = 0;
    while let Ok(program) =
        DebugLine::new(&bytes, LittleEndian).program(DebugLineOffset(start), 8, None, None)
    {
        let header = program.header();
        let first_file = table.files.len();
        start += header.unit_length() + usize::from(header.format().initial_length_size());
        // Before DWARF 5, files count from 1.
        let first_number = u64::from(header.version() < 5);
        table.files.extend(header.file_names().iter().map(|file| File {
            path: file.directory(header).map(text).unwrap_or_default().join(text(file.path_name())),
            size: file.size(),
        }));
        let mut rows = program.rows();
        while let Ok(Some((_, row))) = rows.next_row() {
            let file = row.file_index().checked_sub(first_number).filter(|_| !row.end_sequence());
            let line = file
                .zip(row.line())
                .map(|(file, line)| (first_file.saturating_add(file as usize), line.get() as u32));
            table.rows.insert(row.address(), line);
        }
    }
    Some(table)
}

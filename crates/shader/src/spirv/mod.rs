//! Reads SPIR-V: a shader's identity, its source, its structure, and a listing for people.

pub mod access;
mod debug;
mod entries;
mod hash;
mod interface;
mod listing;
pub mod live;
pub mod minimal;
pub mod runs;
pub mod shape;
mod strip;
mod values;

use std::collections::HashMap;
use std::panic::catch_unwind;

use ergscope_model::Stage;
use rspirv::binary::{Consumer, ParseAction};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::spirv::{Op, Word};

pub use entries::{entry_points, stage_of};
pub use hash::{raw_hash, shader_hash};
pub use interface::fits;
pub use listing::listing;
pub use listing::listing_lines;
pub use strip::numbered;
pub use strip::{with_names_alone, with_source, without_source};

/// A module as a flat list. rspirv's own loader refuses the global instructions of non-semantic debug info.
#[derive(Default)]
pub struct Module {
    header: Option<ModuleHeader>,
    pub instructions: Vec<Instruction>,
}

impl Consumer for Module {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, header: ModuleHeader) -> ParseAction {
        self.header = Some(header);
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        self.instructions.push(instruction);
        ParseAction::Continue
    }
}

/// With `?` for what is not UTF-8 in debug text. Glslang 12 spoils every character beyond ASCII.
fn mended(code: &[u8]) -> Vec<u8> {
    const HEADER_BYTES: usize = 20;
    let mut code = code.to_vec();
    let mut start = HEADER_BYTES;
    while let Some(&[a, b, c, d]) = code.get(start..start + 4) {
        let end = start + 4 * usize::from(u16::from_le_bytes([c, d])).max(1);
        let words_before_text = match Op::from_u32(u16::from_le_bytes([a, b]).into()) {
            Some(Op::SourceContinued | Op::ModuleProcessed) => Some(1),
            Some(Op::String | Op::Name) => Some(2),
            Some(Op::MemberName) => Some(3),
            Some(Op::Source) => Some(4),
            _ => None,
        };
        let mut text =
            words_before_text.and_then(|words| code.get_mut(start + 4 * words..end)).unwrap_or_default();
        if let Some(last) = text.last_mut() {
            *last = 0;
        }
        while let Err(error) = std::str::from_utf8(text) {
            text = &mut text[error.valid_up_to()..];
            text[0] = b'?';
        }
        start = end;
    }
    code
}

impl Module {
    pub fn parse(code: &[u8]) -> Result<Self, String> {
        let parse = || {
            let mut module = Self::default();
            rspirv::binary::parse_bytes(mended(code), &mut module).map_err(|error| error.to_string())?;
            let mut words = entries::words(code);
            // rspirv puts its own name in the header, and stops quietly at a part of a word.
            module
                .header
                .iter_mut()
                .zip(words.nth(2))
                .for_each(|(header, generator)| header.generator = generator);
            if code.len().is_multiple_of(4) { Ok(module) } else { Err("it ends within a word".into()) }
        };
        // rspirv asserts on some malformed operands.
        catch_unwind(parse).unwrap_or_else(|_| Err("an instruction is malformed".into()))
    }

    /// The 3 of SPIR-V 1.3.
    pub fn minor_version(&self) -> u8 {
        self.header.as_ref().map_or(0, |header| header.version().1)
    }

    /// The tool that wrote it, by its number in Khronos's registry.
    pub fn generator(&self) -> Option<u32> {
        const NAGA: u32 = 28;
        // Naga puts its number where the version belongs.
        self.header
            .as_ref()
            .map(|header| if header.generator == NAGA { NAGA } else { header.generator >> 16 })
    }

    /// The id of an entry point's function.
    fn entry(&self, stage: Stage, name: &str) -> Option<Word> {
        let is_it = |it: &&Instruction| match it.operands[..] {
            [Operand::ExecutionModel(model), _, Operand::LiteralString(ref own), ..] => {
                it.class.opcode == Op::EntryPoint && stage_of(model) == stage && own == name
            }
            _ => false,
        };
        id(self.instructions.iter().find(is_it)?, 1)
    }

    /// The text of each instruction of this kind, by its id.
    fn strings(&self, opcode: Op) -> HashMap<Word, &str> {
        let of_kind = self.instructions.iter().filter(|instruction| instruction.class.opcode == opcode);
        of_kind
            .filter_map(|instruction| Some((instruction.result_id?, string(instruction.operands.first())?)))
            .collect()
    }
}

fn string(operand: Option<&Operand>) -> Option<&str> {
    match operand? {
        Operand::LiteralString(text) => Some(text),
        _ => None,
    }
}

pub fn id(instruction: &Instruction, position: usize) -> Option<Word> {
    instruction.operands.get(position)?.id_ref_any()
}

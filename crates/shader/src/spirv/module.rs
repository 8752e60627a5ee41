//! Parses a SPIR-V module, which may be damaged.

use std::collections::HashMap;
use std::panic::catch_unwind;

use ergscope_model::Stage;
use rspirv::binary::{Consumer, ParseAction};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::spirv::{Op, Word};

use super::entries::{self, HEADER_BYTES, stage_of};
use super::operands::{id, string};

/// The header's word that names the tool which wrote the module.
const GENERATOR_WORD: usize = 2;

/// A module as a flat list. rspirv's own loader refuses the global instructions of non-semantic debug info.
#[derive(Default)]
pub struct Module {
    pub(super) header: Option<ModuleHeader>,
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

/// A copy with `?` for each byte of debug text that is not UTF-8. Glslang 12 spoils every character beyond ASCII.
fn with_valid_text(code: &[u8]) -> Vec<u8> {
    let mut code = code.to_vec();
    let mut start = HEADER_BYTES;
    while let Some(first_word) = code.get(start..).and_then(|rest| entries::words(rest).next()) {
        // An instruction's first word holds its length in words above its opcode.
        let end = start + 4 * (first_word as usize >> 16).max(1);
        let words_before_text = match Op::from_u32(first_word & 0xffff) {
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
            rspirv::binary::parse_bytes(with_valid_text(code), &mut module)
                .map_err(|error| error.to_string())?;
            // rspirv puts its own name in the header.
            if let Some((header, generator)) =
                module.header.as_mut().zip(entries::words(code).nth(GENERATOR_WORD))
            {
                header.generator = generator;
            }
            // rspirv stops quietly at a part of a word.
            if code.len().is_multiple_of(4) { Ok(module) } else { Err("it ends within a word".into()) }
        };
        // rspirv asserts on some malformed operands.
        catch_unwind(parse).unwrap_or_else(|_| Err("an instruction is malformed".into()))
    }

    /// The 3 of SPIR-V 1.3.
    pub fn minor_version(&self) -> u8 {
        self.header.as_ref().map_or(0, |header| header.version().1)
    }

    /// The tool that wrote the module, by its number in Khronos's registry.
    pub fn generator(&self) -> Option<u32> {
        const NAGA: u32 = 28;
        // Naga puts its number where the version belongs.
        self.header
            .as_ref()
            .map(|header| if header.generator == NAGA { NAGA } else { header.generator >> 16 })
    }

    /// The id of an entry point's function.
    pub(super) fn entry(&self, stage: Stage, name: &str) -> Option<Word> {
        let is_wanted = |instruction: &&Instruction| match instruction.operands[..] {
            [Operand::ExecutionModel(model), _, Operand::LiteralString(ref declared_name), ..] => {
                instruction.class.opcode == Op::EntryPoint
                    && stage_of(model) == stage
                    && declared_name == name
            }
            _ => false,
        };
        id(self.instructions.iter().find(is_wanted)?, 1)
    }

    /// The text of each instruction of this kind, by its id.
    pub(super) fn strings(&self, opcode: Op) -> HashMap<Word, &str> {
        let of_kind = self.instructions.iter().filter(|instruction| instruction.class.opcode == opcode);
        of_kind
            .filter_map(|instruction| Some((instruction.result_id?, string(instruction.operands.first())?)))
            .collect()
    }
}

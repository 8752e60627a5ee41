//! Reads SPIR-V: a shader's identity, its source, and a listing for people.

mod hash;
mod listing;
mod strip;

use std::collections::HashMap;
use std::panic::catch_unwind;

use rspirv::binary::{Consumer, ParseAction};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::spirv::{Op, Word};

pub use hash::{raw_hash, shader_hash};
pub use listing::listing;
pub use strip::without_source;

/// A module as a flat list. rspirv's own loader refuses the global instructions of non-semantic debug info.
#[derive(Default)]
pub struct Module {
    header: Option<ModuleHeader>,
    instructions: Vec<Instruction>,
}

pub struct Source {
    pub file: Option<String>,
    pub text: String,
}

/// `DebugSource` and `DebugSourceContinued` of NonSemantic.Shader.DebugInfo.100.
const DEBUG_SOURCE: u32 = 35;
const DEBUG_SOURCE_CONTINUED: u32 = 102;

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

impl Module {
    pub fn parse(code: &[u8]) -> Result<Self, String> {
        let parse = || {
            let mut module = Self::default();
            rspirv::binary::parse_bytes(code, &mut module).map(|()| module).map_err(|error| error.to_string())
        };
        // rspirv asserts on some malformed operands.
        catch_unwind(parse).unwrap_or_else(|_| Err("an instruction is malformed".into()))
    }

    /// The source files that the debug info names, the main one first.
    pub fn sources(&self) -> Vec<Source> {
        let strings = self.strings(Op::String);
        let sets = self.strings(Op::ExtInstImport);
        let text = |operand: Option<&Operand>| match operand? {
            Operand::LiteralString(text) => Some(text.clone()),
            operand => strings.get(&operand.id_ref_any()?).map(|&text| text.to_owned()),
        };
        let mut sources: Vec<Source> = Vec::new();
        for Instruction { class, operands, .. } in &self.instructions {
            let set = operands.first().and_then(|set| sets.get(&set.id_ref_any()?));
            let debug_op = match (set, operands.get(1)) {
                (Some(&"NonSemantic.Shader.DebugInfo.100"), Some(&Operand::LiteralExtInstInteger(op))) => op,
                _ => 0,
            };
            if class.opcode == Op::Source || debug_op == DEBUG_SOURCE {
                sources.push(Source {
                    file: text(operands.get(2)),
                    text: text(operands.get(3)).unwrap_or_default(),
                });
            } else if let Some(source) = sources.last_mut()
                && (class.opcode == Op::SourceContinued || debug_op == DEBUG_SOURCE_CONTINUED)
            {
                source.text.extend(text(operands.last()));
            }
        }
        sources.retain(|source| source.file.is_some() || !source.text.is_empty());
        sources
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

fn id(instruction: &Instruction, position: usize) -> Option<Word> {
    instruction.operands.get(position)?.id_ref_any()
}

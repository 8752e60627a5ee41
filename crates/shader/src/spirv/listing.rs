//! Disassembly in the manner of `spirv-dis`, with names in place of ids where the module gives any.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use rspirv::binary::Disassemble;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{GlslStd450Op, Op, Word};

use super::module::Module;
use super::operands::{id, string};

/// Results are right-aligned to this column, so that the opcodes line up.
const RESULT_WIDTH: usize = 12;
/// Longer strings are source text, which has a view of its own.
const MAX_STRING_BYTES: usize = 120;

const MAX_NAME_CHARACTERS: usize = 40;

pub fn listing(module: &Module) -> String {
    listing_lines(module).0
}

/// The listing, and the line of each instruction in it, counted from 1.
pub fn listing_lines(module: &Module) -> (String, Vec<u32>) {
    let mut printer = Printer { sets: module.strings(Op::ExtInstImport), ..Printer::default() };
    for instruction in &module.instructions {
        printer.learn_name(instruction);
    }

    let mut text = module.header.as_ref().map(|header| header.disassemble() + "\n").unwrap_or_default();
    let mut line = text.lines().count() as u32;
    let mut lines = Vec::new();
    for instruction in &module.instructions {
        if instruction.class.opcode == Op::Function {
            text.push('\n');
            line += 1;
        }
        line += 1;
        lines.push(line);
        let result = instruction.result_id.map(|id| format!("%{} =", printer.name(id))).unwrap_or_default();
        let _ = write!(text, "{result:>RESULT_WIDTH$} Op{}", instruction.class.opname);
        if let Some(result_type) = instruction.result_type {
            let _ = write!(text, " %{}", printer.name(result_type));
        }
        for operand in &instruction.operands {
            let _ = write!(text, " {}", printer.operand(instruction, operand));
        }
        text.push('\n');
    }
    (text, lines)
}

#[derive(Default)]
struct Printer<'a> {
    sets: HashMap<Word, &'a str>,
    names: HashMap<Word, String>,
    /// How often each name was wanted. Numbering by that, and not by id, keeps diffs quiet.
    taken: HashMap<String, u32>,
    /// The types whose constants are printed as floats. The next two fields hold those of halves and of signed
    /// integers.
    floats: HashSet<Word>,
    halves: HashSet<Word>,
    signed: HashSet<Word>,
}

impl Printer<'_> {
    fn name(&self, id: Word) -> String {
        self.names.get(&id).cloned().unwrap_or_else(|| id.to_string())
    }

    /// Names the id that an instruction declares or names, as `spirv-dis` would.
    fn learn_name(&mut self, instruction: &Instruction) {
        let opcode = instruction.class.opcode;
        let Some(target) = (if opcode == Op::Name { id(instruction, 0) } else { instruction.result_id })
        else {
            return;
        };
        let operand = |position: usize| match instruction.operands.get(position) {
            Some(operand) => self.operand(instruction, operand).trim_start_matches('%').to_owned(),
            None => String::new(),
        };
        let width = || Some(operand(0)).filter(|bits| bits != "32").unwrap_or_default();
        let name = match opcode {
            Op::Name => string(instruction.operands.get(1))
                .and_then(|name| name.split('(').next())
                .unwrap_or("")
                .into(),
            Op::TypeVoid => "void".into(),
            Op::TypeBool => "bool".into(),
            Op::TypeFloat => format!("float{}", width()),
            Op::TypeInt => format!("{}int{}", if operand(1) == "0" { "u" } else { "" }, width()),
            Op::TypeVector => format!("v{}{}", operand(1), operand(0)),
            Op::TypeMatrix => format!("mat{}{}", operand(1), operand(0)),
            Op::TypePointer => format!("ptr_{}_{}", operand(0), operand(1)),
            Op::Constant => format!(
                "{}_{}",
                self.name(instruction.result_type.unwrap_or(0)),
                operand(0).replace('-', "n")
            ),
            _ => return,
        };

        match opcode {
            Op::TypeFloat if operand(0) == "32" || operand(0) == "64" => self.floats.insert(target),
            Op::TypeFloat => self.halves.insert(target),
            Op::TypeInt if operand(1) != "0" => self.signed.insert(target),
            _ => false,
        };
        self.give_name(target, &name);
    }

    /// Gives an id a name that no other has, unless it has one already.
    fn give_name(&mut self, target: Word, name: &str) {
        let mut name: String = name
            .chars()
            .take(MAX_NAME_CHARACTERS)
            .map(|character| if character.is_ascii_alphanumeric() { character } else { '_' })
            .collect();
        if name.starts_with(|character: char| !character.is_ascii_digit())
            && !self.names.contains_key(&target)
        {
            while let wanted @ 2.. =
                *self.taken.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1)
            {
                let _ = write!(name, "_{wanted}");
            }
            self.names.insert(target, name);
        }
    }

    fn operand(&self, instruction: &Instruction, operand: &Operand) -> String {
        let is_constant = matches!(instruction.class.opcode, Op::Constant | Op::SpecConstant);
        let is_constant_of = |types: &HashSet<Word>| {
            is_constant && instruction.result_type.is_some_and(|type_id| types.contains(&type_id))
        };
        let is_glsl = || id(instruction, 0).and_then(|set| self.sets.get(&set)) == Some(&"GLSL.std.450");
        match *operand {
            Operand::LiteralBit32(bits) if is_constant_of(&self.floats) => {
                format!("{:?}", f32::from_bits(bits))
            }
            Operand::LiteralBit64(bits) if is_constant_of(&self.floats) => {
                format!("{:?}", f64::from_bits(bits))
            }
            Operand::LiteralBit32(bits) if is_constant_of(&self.halves) => format!("{bits:#06x}"),
            Operand::LiteralBit32(bits) if is_constant_of(&self.signed) => bits.cast_signed().to_string(),
            Operand::LiteralBit64(bits) if is_constant_of(&self.signed) => bits.cast_signed().to_string(),
            Operand::LiteralExtInstInteger(op) if is_glsl() => {
                GlslStd450Op::from_u32(op).map_or_else(|| op.to_string(), |op| format!("{op:?}"))
            }
            Operand::LiteralString(ref text) if text.len() > MAX_STRING_BYTES => {
                format!("\"…\" ; {} bytes of text", text.len())
            }
            _ => {
                operand.id_ref_any().map_or_else(|| operand.disassemble(), |id| format!("%{}", self.name(id)))
            }
        }
    }
}

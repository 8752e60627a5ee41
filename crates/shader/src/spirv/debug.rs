//! A module's debug info: its source files, and the line that each instruction came from.

use std::collections::HashMap;

use ergscope_capture::SourceFile;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Op, Word};

use super::module::Module;
use super::operands::{id, string};

// These are instructions of NonSemantic.Shader.DebugInfo.100.
const DEBUG_SOURCE: u32 = 35;
const DEBUG_SOURCE_CONTINUED: u32 = 102;
const DEBUG_LINE: u32 = 103;
const DEBUG_NO_LINE: u32 = 104;

#[derive(Default)]
pub struct DebugData {
    /// The main file comes first. A name may be empty.
    pub files: Vec<SourceFile>,
    /// For each instruction, a position in `files` and a line that counts from 1.
    pub lines: Vec<Option<(u32, u32)>>,
    pub has_names: bool,
}

impl DebugData {
    /// The position of the file with this name, which is added if it is new.
    fn file(&mut self, file_positions: &mut HashMap<String, u32>, name: Option<&str>) -> u32 {
        *file_positions.entry(name.unwrap_or_default().to_owned()).or_insert_with_key(|name| {
            self.files.push(SourceFile { name: name.clone(), text: None });
            self.files.len() as u32 - 1
        })
    }
}

fn number(operand: Option<&Operand>) -> Option<u32> {
    match operand? {
        Operand::LiteralBit32(number) | Operand::LiteralExtInstInteger(number) => Some(*number),
        _ => None,
    }
}

impl Module {
    pub fn is_from_hlsl(&self) -> bool {
        let hlsl = Operand::SourceLanguage(rspirv::spirv::SourceLanguage::HLSL);
        self.instructions.iter().any(|instruction| instruction.operands.first() == Some(&hlsl))
    }

    /// The macros that glslang was given with `-D`, as `NAME` or `NAME=VALUE`.
    pub fn macros(&self) -> Vec<&str> {
        let texts = self.instructions.iter().filter_map(|instruction| string(instruction.operands.last()));
        let options = texts.flat_map(str::lines).map(|line| line.trim_start_matches("// OpModuleProcessed "));
        options.filter_map(|option| option.strip_prefix("define-macro ")).collect()
    }

    pub fn debug(&self) -> DebugData {
        let strings = self.strings(Op::String);
        let sets = self.strings(Op::ExtInstImport);
        let mut debug = DebugData::default();
        let mut file_positions = HashMap::new();
        // The value of each constant, and the file of each DebugSource.
        let mut numbers: HashMap<Word, u32> = HashMap::new();
        let mut continued_file = None;
        let mut line = None;
        for instruction in &self.instructions {
            let Instruction { class, operands, result_id, .. } = instruction;
            let text = |position: usize| match operands.get(position)? {
                Operand::LiteralString(text) => Some(text.as_str()),
                operand => strings.get(&operand.id_ref_any()?).copied(),
            };
            let set = id(instruction, 0).and_then(|set| sets.get(&set));
            let debug_op =
                number(operands.get(1)).filter(|_| set == Some(&"NonSemantic.Shader.DebugInfo.100"));
            let number_at = |position| numbers.get(&id(instruction, position)?).copied();

            match (class.opcode, debug_op) {
                (Op::Source, _) | (_, Some(DEBUG_SOURCE)) if text(2).or(text(3)).is_some() => {
                    let file = debug.file(&mut file_positions, text(2));
                    numbers.extend(result_id.map(|result| (result, file)));
                    // A compiler may write a file's text in both ways.
                    let file_text = &mut debug.files[file as usize].text;
                    continued_file = file_text.is_none().then_some(file);
                    *file_text =
                        file_text.take().or(text(3).filter(|text| !text.is_empty()).map(str::to_owned));
                }
                (Op::SourceContinued, _) | (_, Some(DEBUG_SOURCE_CONTINUED)) => {
                    if let Some(file_text) =
                        continued_file.and_then(|file| debug.files[file as usize].text.as_mut())
                    {
                        file_text.extend(text(operands.len().saturating_sub(1)));
                    }
                }
                (Op::Constant, _) => numbers.extend(result_id.zip(number(operands.first()))),
                (Op::Line, _) => {
                    line = Some(debug.file(&mut file_positions, text(0))).zip(number(operands.get(1)))
                }
                (_, Some(DEBUG_LINE)) => {
                    line = number_at(2).filter(|&file| (file as usize) < debug.files.len()).zip(number_at(3))
                }
                // By the specification a line ends with its block, but glslang does not repeat it in the next.
                (Op::NoLine | Op::FunctionEnd, _) | (_, Some(DEBUG_NO_LINE)) => line = None,
                (Op::Name, _) => debug.has_names = true,
                _ => {}
            }
            let is_declaration =
                class.opcode.is_type() || class.opcode.is_constant() || class.opcode == Op::Variable;
            debug.lines.push(line.filter(|(_, line)| *line > 0 && !is_declaration));
        }

        for text in debug.files.iter_mut().filter_map(|file| file.text.as_mut()) {
            remove_glslang_options(text);
        }
        debug
    }
}

/// glslang puts its options before a file's text, which would shift every line's number.
fn remove_glslang_options(text: &mut String) {
    if text.starts_with("// OpModuleProcessed")
        && let Some((_, file)) = text.split_once("\n#line 1\n")
    {
        *text = file.to_owned();
    }
}

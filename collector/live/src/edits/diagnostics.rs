//! Finds the errors, and their lines, in the logs of compilers and drivers.

use ergscope_api::live::Diagnostic;

const MAX_DIAGNOSTICS: usize = 20;
const MAX_MESSAGE_CHARS: usize = 400;

/// Splits a text into the number at its start and the rest.
fn number(text: &str) -> Option<(u32, &str)> {
    let rest = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}

/// Returns the line of the instruction at `position`, counted from 1, since `spirv-val` counts instructions.
fn line_of_instruction(assembly: &str, position: u32) -> Option<u32> {
    let is_instruction = |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with(';');
    let mut lines = (1..).zip(assembly.lines()).filter(|(_, line)| is_instruction(line));
    Some(lines.nth(position.checked_sub(1)? as usize)?.0)
}

/// Splits a line of a log into the source line that it names and its message. `None` if it has no known form.
fn split_location<'a>(line: &'a str, assembly: Option<&str>) -> Option<(Option<u32>, &'a str)> {
    if let Some(rest) = line.strip_prefix("ERROR: ") {
        // glslang, and the drivers that descend from it, write `FILE:LINE:`.
        number(rest.split_once(':')?.1).map(|(line, rest)| (Some(line), rest))
    } else if let Some(rest) = line.strip_prefix("error: line ") {
        number(rest)
            .map(|(position, rest)| (assembly.and_then(|text| line_of_instruction(text, position)), rest))
    } else if let Some(rest) = line.strip_prefix("error: ") {
        // spirv-as writes `LINE: COLUMN:`.
        number(rest).and_then(|(line, rest)| Some((Some(line), number(rest.strip_prefix(": ")?)?.1)))
    } else {
        // Mesa writes `0:LINE(COLUMN):`, and NVIDIA `0(LINE) :`.
        let (line, rest) = number(number(line)?.1.get(1..)?)?;
        Some((Some(line), rest.split_once(':')?.1))
    }
}

/// Returns at least one diagnostic. `assembly` is the text that was compiled, if it was SPIR-V.
pub fn find(log: &str, assembly: Option<&str>) -> Vec<Diagnostic> {
    let is_summary = |line: &str| {
        ["compilation terminated", "compilation errors"].iter().any(|words| line.contains(words))
    };
    let diagnostic = |text: &str| {
        let (line, message) = split_location(text, assembly).unwrap_or((None, text));
        let message =
            message.trim_start_matches([':', ' ']).trim_start_matches("error: ").trim_start_matches("'' : ");
        Diagnostic { line, message: message.trim().chars().take(MAX_MESSAGE_CHARS).collect() }
    };
    let errors = log.lines().filter(|line| line.to_lowercase().contains("error") && !is_summary(line));
    let mut all: Vec<_> = errors.take(MAX_DIAGNOSTICS).map(diagnostic).collect();
    if all.iter().any(|found| found.line.is_some()) {
        all.retain(|found| found.line.is_some());
    } else if all.is_empty() {
        all.push(diagnostic(log.lines().next().unwrap_or("it was refused without a reason")));
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_compiler_is_read() {
        for (log, line, message) in [
            (
                "a.frag\nERROR: a.frag:12: 'y' : undeclared\nERROR: 1 compilation errors.",
                Some(12),
                "'y' : undeclared",
            ),
            ("0:7(15): error: syntax error", Some(7), "syntax error"),
            ("0(9) : error C0000: syntax error", Some(9), "error C0000: syntax error"),
            ("error: 31: 5: Invalid Opcode name 'OpX'", Some(31), "Invalid Opcode name 'OpX'"),
            ("error: line 2: ID 4 has not been defined", Some(4), "ID 4 has not been defined"),
            ("it lacks the output at location 0", None, "it lacks the output at location 0"),
        ] {
            assert_eq!(
                find(log, Some("; SPIR-V\nOpA\n\nOpB")),
                [Diagnostic { line, message: message.into() }]
            );
        }
    }
}

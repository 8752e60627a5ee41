//! The lines in which two shaders differ.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use ergscope_api::code::{CodeDiff, DiffLine, Form, ShaderCode};
use ergscope_model::units::counted;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

const CONTEXT_LINES: usize = 3;
/// After this long the diff is still right, but may be longer than it need be.
const TIMEOUT: Duration = Duration::from_secs(2);

/// A line of code. One added instruction renumbers all later ids, so lines are matched without them.
struct Line<'a> {
    number: u32,
    text: &'a str,
    /// The text between the ids.
    pieces: Vec<&'a str>,
    ids: Vec<&'a str>,
}

/// A line of both sides, or of one.
#[derive(Clone, Copy)]
struct LinePair<'a> {
    base: Option<&'a Line<'a>>,
    new: Option<&'a Line<'a>>,
}

/// A line of assembly without its comment, and without the offset that SASS has in front.
fn instruction_text(line: &str) -> &str {
    let rest = match line.split_once("  ") {
        Some((offset, rest)) if u32::from_str_radix(offset, 16).is_ok() => rest,
        _ => line,
    };
    rest.split("; ").next().unwrap_or(rest).trim()
}

fn parse_line(number: u32, text: &str, form: Form) -> Line<'_> {
    let id_prefix = match form {
        Form::Assembly | Form::Driver => Some('%'),
        Form::Glsl | Form::Hlsl => Some('_'),
        Form::Source => None,
    };
    let mut line = Line { number, text, pieces: Vec::new(), ids: Vec::new() };
    let mut rest = if form == Form::Assembly { instruction_text(text) } else { text };
    while let Some((before, after)) = id_prefix.and_then(|prefix| rest.split_once(prefix)) {
        line.pieces.push(before);
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        if digits > 0 && !before.ends_with(char::is_alphanumeric) {
            line.ids.push(&after[..digits]);
            rest = &after[digits..];
        } else {
            rest = after;
        }
    }
    line.pieces.push(rest);
    line
}

/// The lines that are compared, which in assembly are all but those of debug info.
fn lines(code: &ShaderCode) -> Vec<Line<'_>> {
    let is_debug_info = |line: &Line| {
        code.form == Form::Assembly
            && ["OpLine", "OpNoLine"].iter().any(|opcode| line.pieces[0].starts_with(opcode))
    };
    let lines = (1..).zip(code.code.text.lines()).map(|(number, text)| parse_line(number, text, code.form));
    lines.filter(|line| !is_debug_info(line)).collect()
}

fn pair_lines<'a>(base: &'a [Line], new: &'a [Line]) -> Vec<LinePair<'a>> {
    let base_keys: Vec<_> = base.iter().map(|line| &line.pieces).collect();
    let new_keys: Vec<_> = new.iter().map(|line| &line.pieces).collect();
    let steps = capture_diff_slices_deadline(
        Algorithm::Patience,
        &base_keys,
        &new_keys,
        Some(Instant::now() + TIMEOUT),
    );

    let removed = |line| LinePair { base: Some(line), new: None };
    let added = |line| LinePair { base: None, new: Some(line) };
    let mut pairs = Vec::new();
    let mut new_ids = HashMap::new();
    for (tag, in_base, in_new) in steps.iter().map(|step| step.as_tag_tuple()) {
        if tag != DiffTag::Equal {
            pairs.extend(base[in_base].iter().map(removed));
            pairs.extend(new[in_new].iter().map(added));
            continue;
        }
        for (base, new) in base[in_base].iter().zip(&new[in_new]) {
            // An id that has meant another one so far is a change of operand.
            if base.ids.iter().zip(&new.ids).all(|(base, new)| *new_ids.entry(base).or_insert(new) == new) {
                pairs.push(LinePair { base: Some(base), new: Some(new) });
            } else {
                pairs.extend([removed(base), added(new)]);
            }
        }
    }
    pairs
}

/// The changed lines with their context. One line stands for each run of equal lines between them.
fn changes_in_context(pairs: &[LinePair]) -> Vec<DiffLine> {
    let is_near_change = |position: usize| {
        let around = position.saturating_sub(CONTEXT_LINES)..pairs.len().min(position + CONTEXT_LINES + 1);
        pairs[around].iter().any(|pair| pair.base.is_none() || pair.new.is_none())
    };
    let marked: Vec<_> =
        pairs.iter().enumerate().map(|(position, pair)| (is_near_change(position), pair)).collect();
    let mut lines = Vec::new();
    for run in marked.chunk_by(|(a, _), (b, _)| a == b) {
        let (is_shown, _) = run[0];
        if is_shown {
            lines.extend(run.iter().map(|(_, pair)| DiffLine {
                base: pair.base.map(|line| line.number),
                new: pair.new.map(|line| line.number),
                text: pair.new.or(pair.base).map_or("", |line| line.text).to_owned(),
            }));
        } else if run.len() < pairs.len() {
            lines.push(DiffLine { base: None, new: None, text: counted(run.len() as u64, "equal line") });
        }
    }
    lines
}

/// Compares the code of two shaders, which must be in the same form.
pub fn diff(base: &ShaderCode, new: &ShaderCode) -> CodeDiff {
    let problem =
        [base, new].into_iter().find_map(|code| Some(format!("{}: {}", code.id, code.problem.as_ref()?)));
    if problem.is_some() {
        return CodeDiff { form: new.form, problem, lines: Vec::new() };
    }
    CodeDiff {
        form: new.form,
        problem: None,
        lines: changes_in_context(&pair_lines(&lines(base), &lines(new))),
    }
}

#[cfg(test)]
mod tests {
    use ergscope_api::code::Text;

    use super::*;

    fn changes(base: &str, new: &str) -> Vec<String> {
        let code = |text: &str| ShaderCode {
            id: "PS:0".parse().unwrap(),
            name: String::new(),
            entry_point: String::new(),
            hash: None,
            form: Form::Assembly,
            problem: None,
            code: Text { text: text.replace('|', "\n"), ..Text::default() },
        };
        let changed = diff(&code(base), &code(new))
            .lines
            .into_iter()
            .filter(|line| line.base.is_some() != line.new.is_some());
        changed.map(|line| format!("{}{}", if line.new.is_some() { "+" } else { "-" }, line.text)).collect()
    }

    #[test]
    fn renumbering_is_no_change_but_another_operand_is() {
        let base = "%8 = OpLoad %a|%9 = OpLoad %b|OpLine %1 3|%10 = OpFSub %8 %9";
        assert_eq!(
            changes(base, "%8 = OpUndef|%9 = OpLoad %a| %10 = OpLoad %b|%11 = OpFSub %9 %10"),
            ["+%8 = OpUndef"]
        );
        assert_eq!(
            changes(base, "%8 = OpLoad %a|%9 = OpLoad %b|%10 = OpFSub %9 %8"),
            ["-%10 = OpFSub %8 %9", "+%10 = OpFSub %9 %8"]
        );
        assert_eq!(
            changes("0000  MOV R1, R2 ; a.cu:3", "0000  NOP|0010  MOV R1, R2 ; a.cu:4"),
            ["+0000  NOP"]
        );
    }
}

//! The lines in which two shaders differ.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use ergscope_api::code::{CodeDiff, DiffLine, Form, ShaderCode};
use ergscope_model::units::counted;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

const CONTEXT_LINES: usize = 3;
/// After this the diff is still right, but may be longer than it need be.
const PATIENCE: Duration = Duration::from_secs(2);

/// One added instruction renumbers all later ids, so lines are matched without them.
struct Line<'a> {
    number: u32,
    text: &'a str,
    pieces: Vec<&'a str>,
    ids: Vec<&'a str>,
}

fn lines(code: &ShaderCode) -> Vec<Line<'_>> {
    let mark = match code.form {
        Form::Assembly | Form::Driver => Some('%'),
        Form::Glsl | Form::Hlsl => Some('_'),
        Form::Source => None,
    };
    let line = |(number, text)| {
        let mut pieces: Vec<_> = Vec::new();
        let mut ids: Vec<_> = Vec::new();
        let mut rest: &str = text;
        if code.form == Form::Assembly {
            // SASS has its offset in front, and where it came from behind.
            let is_offset = |(first, _): &(&str, &str)| u32::from_str_radix(first, 16).is_ok();
            rest = rest.split_once("  ").filter(is_offset).map_or(rest, |(_, rest)| rest);
            rest = rest.split("; ").next().unwrap_or(rest).trim();
        }
        while let Some((before, after)) = mark.and_then(|mark| rest.split_once(mark)) {
            let digits = after.len() - after.trim_start_matches(|it: char| it.is_ascii_digit()).len();
            let is_id = digits > 0 && !before.ends_with(char::is_alphanumeric);
            let id;
            (id, rest) = after.split_at(if is_id { digits } else { 0 });
            pieces.push(before);
            ids.extend(is_id.then_some(id));
        }
        pieces.push(rest);
        Line { number, text, pieces, ids }
    };
    let is_debug = |line: &Line| {
        code.form == Form::Assembly && ["OpLine", "OpNoLine"].iter().any(|it| line.pieces[0].starts_with(it))
    };
    (1..).zip(code.code.text.lines()).map(line).filter(|line| !is_debug(line)).collect()
}

/// Both are in the same form.
pub fn diff(base: &ShaderCode, new: &ShaderCode) -> CodeDiff {
    let problem = [base, new].into_iter().find_map(|it| Some(format!("{}: {}", it.id, it.problem.as_ref()?)));
    if problem.is_some() {
        return CodeDiff { form: new.form, problem, lines: Vec::new() };
    }
    let old_lines = lines(base);
    let new_lines = lines(new);
    let [old_keys, new_keys] =
        [&old_lines, &new_lines].map(|it| it.iter().map(|line| &line.pieces).collect::<Vec<_>>());
    let steps = capture_diff_slices_deadline(
        Algorithm::Patience,
        &old_keys,
        &new_keys,
        Some(Instant::now() + PATIENCE),
    );
    let mut all = Vec::new();
    let mut renamed = HashMap::new();
    for (tag, old, new) in steps.iter().map(|step| step.as_tag_tuple()) {
        let old = &old_lines[old];
        let new = &new_lines[new];
        if tag != DiffTag::Equal {
            all.extend(old.iter().map(|it| (Some(it), None)).chain(new.iter().map(|it| (None, Some(it)))));
            continue;
        }
        for (old, new) in old.iter().zip(new) {
            // An id that has meant another one so far is a change of operand.
            if old.ids.iter().zip(&new.ids).all(|(old, new)| *renamed.entry(old).or_insert(new) == new) {
                all.push((Some(old), Some(new)));
            } else {
                all.extend([(Some(old), None), (None, Some(new))]);
            }
        }
    }
    let is_near = |position: usize| {
        let around =
            &all[position.saturating_sub(CONTEXT_LINES)..all.len().min(position + CONTEXT_LINES + 1)];
        around.iter().any(|(old, new)| old.is_none() || new.is_none())
    };
    let near: Vec<_> = (0..all.len()).map(|position| (is_near(position), all[position])).collect();
    let mut lines = Vec::new();
    for run in near.chunk_by(|a, b| a.0 == b.0).filter(|run| run[0].0 || run.len() < all.len()) {
        if run[0].0 {
            lines.extend(run.iter().map(|(_, (old, new))| DiffLine {
                base: old.map(|line| line.number),
                new: new.map(|line| line.number),
                text: new.or(*old).map_or("", |line| line.text).to_owned(),
            }));
        } else {
            lines.push(DiffLine { base: None, new: None, text: counted(run.len() as u64, "equal line") });
        }
    }
    CodeDiff { form: new.form, problem: None, lines }
}

#[cfg(test)]
mod tests {
    use ergscope_api::code::Text;

    use super::*;

    fn changes(base: &str, new: &str) -> Vec<String> {
        let [base, new] = [base, new].map(|text| ShaderCode {
            id: "PS:0".parse().unwrap(),
            name: String::new(),
            entry_point: String::new(),
            hash: None,
            form: Form::Assembly,
            problem: None,
            code: Text { text: text.replace('|', "\n"), ..Text::default() },
        });
        let changed = diff(&base, &new).lines.into_iter().filter(|it| it.base.is_some() != it.new.is_some());
        changed.map(|it| format!("{}{}", if it.new.is_some() { "+" } else { "-" }, it.text)).collect()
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

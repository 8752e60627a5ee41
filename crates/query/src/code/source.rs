//! Lays a shader's source files end to end, and finds each instruction's line in them.

use std::collections::{BTreeMap, HashMap};

use ergscope_api::code::Text;
use ergscope_capture::{SourceFile, schema};
use ergscope_index::ShaderEntry;
use ergscope_model::Stage;
use ergscope_shader::SourceDir;

use super::{Code, Origin, Shown};
use crate::{Analysis, Result};

/// Files that are not at hand are shown as empty lines, up to this many in all.
const MAX_EMPTY_LINES: u32 = 50_000;
const NO_SOURCE: &str = "This shader holds no source. Compile it with -g (glslang, glslc, slangc) or -Zi (DXC), or \
    pass --source-dir with a file that is named as the shader is.";
const NO_LINES: &str =
    "This kernel has no line table. Compile it with nvcc -lineinfo to see its source here.";

pub(crate) struct Source {
    text: Text,
    /// Each instruction's line in the text, or 0.
    pub lines: Vec<u32>,
    pub has_text: bool,
}

impl Source {
    pub(super) fn shown(self, stage: Stage) -> Shown<(Text, Vec<u32>)> {
        if self.text.text.is_empty() {
            return Err(if stage == Stage::Kernel { NO_LINES } else { NO_SOURCE }.to_owned());
        }
        Ok((self.text, self.lines))
    }
}

/// The number and the file name that a `#line` directive gives the next line.
pub(super) fn directive(line: &str) -> Option<(u32, Option<String>)> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("line")?;
    let name = rest.split('"').nth(1).map(|name| name.replace("\\\\", "\\"));
    Some((rest.split_whitespace().next()?.parse().ok()?, name))
}

/// Source files as they are laid end to end.
struct Layout<'a> {
    files: &'a [SourceFile],
    file_numbers: HashMap<&'a str, u32>,
    text: Text,
    line_count: u32,
    /// The line of the text for each file number and line number.
    lines: HashMap<(u32, u32), u32>,
}

impl Layout<'_> {
    fn append(&mut self, file_number: u32, content: &str) {
        if self.line_count > 0 {
            self.text.text +=
                &format!("\n// ── {} ──\n", self.files[file_number as usize].name.replace('\n', " "));
            self.line_count += 2;
        }
        self.text.file_starts.push(self.line_count);

        // A `#line` directive may change both.
        let mut file = Some(file_number);
        let mut number = 1u32;
        for line in content.lines() {
            self.line_count += 1;
            self.text.text.extend([line, "\n"]);
            if let Some((next, name)) = directive(line) {
                number = next;
                file = name.map_or(file, |name| self.file_numbers.get(name.as_str()).copied());
                continue;
            }
            // Preprocessors leave blank lines under a number that they then use again.
            if let Some(file) = file
                && (!line.trim().is_empty() || !self.lines.contains_key(&(file, number)))
            {
                self.lines.insert((file, number), self.line_count);
            }
            number = number.saturating_add(1);
        }
    }

    /// Appends empty lines for each file without text, so that its instructions still have lines.
    fn append_missing_files(&mut self, origins: &[Origin]) {
        let mut last_lines = BTreeMap::new();
        for &(file, line) in origins.iter().flatten().filter(|origin| !self.lines.contains_key(origin)) {
            if self.files.get(file as usize).is_some_and(|file| file.text.is_none()) {
                last_lines.entry(file).and_modify(|last| *last = line.max(*last)).or_insert(line);
            }
        }
        let mut empty_lines_left = MAX_EMPTY_LINES;
        for (file, last_line) in last_lines {
            let name = self.files[file as usize].name.replace('\n', " ");
            let count = last_line.min(empty_lines_left);
            empty_lines_left -= count;
            let note = format!("// {name} was missing, or had changed. Pass --source-dir to see it.");
            self.append(file, &(note + &"\n".repeat(count as usize)));
        }
    }
}

/// Returns the text of all files, and the line in it of each origin, or 0.
fn lay_out(files: &[SourceFile], origins: &[Origin]) -> (Text, Vec<u32>) {
    let file_numbers = files.iter().map(|file| file.name.as_str()).zip(0..).collect();
    let mut layout =
        Layout { files, file_numbers, text: Text::default(), line_count: 0, lines: HashMap::new() };
    for (number, file) in (0..).zip(files) {
        if let Some(content) = &file.text {
            layout.append(number, content);
        }
    }
    layout.append_missing_files(origins);
    let line = |origin: &Origin| origin.and_then(|origin| layout.lines.get(&origin).copied()).unwrap_or(0);
    let lines = origins.iter().map(line).collect();
    (layout.text, lines)
}

impl Analysis {
    pub(crate) fn has_source_file(&self, name: &str) -> bool {
        self.index.catalog.sources.iter().any(|stored| stored == name) || self.source_dir.find(name).is_some()
    }

    /// What was kept at recording is nearer to what ran than what is in a folder now.
    fn source_file(&self, name: &str) -> Result<Option<String>> {
        Ok(match self.index.catalog.sources.iter().position(|stored| stored == name).map(|row| row as u64) {
            Some(row) => self.capture.read::<schema::Source>(row..row + 1)?.pop().map(|source| source.text),
            None => self.source_dir.read(name),
        })
    }

    pub(crate) fn source(&self, shader: &ShaderEntry, code: &Code) -> Result<Source> {
        let (mut files, origins) = code.debug();
        if files.is_empty() {
            files.push(SourceFile { name: String::new(), text: None });
        }
        let mut was_found = false;
        for (position, file) in files.iter_mut().enumerate().filter(|(_, file)| file.text.is_none()) {
            let is_unnamed = position == 0 && file.name.is_empty();
            file.text =
                self.source_file(if is_unnamed { SourceDir::file_of(&shader.name) } else { &file.name })?;
            was_found |= file.text.is_some();
        }
        let (mut text, lines) = lay_out(&files, &origins);
        let has_text = files.iter().any(|file| file.text.is_some());
        if was_found {
            text.notes.push("From a --source-dir, so it may differ from what was compiled.".to_owned());
        }
        if origins.iter().all(Option::is_none) {
            text.notes.push("The code has no line numbers, so there is no cost per line.".to_owned());
        }
        Ok(Source { text, lines, has_text })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_follow_includes_and_directives_and_a_missing_file_keeps_its_numbers() {
        let file =
            |name: &str, text: Option<&str>| SourceFile { name: name.into(), text: text.map(Into::into) };
        let main = "a\n#line 40 \"C:\\\\x\\\\gen.h\"\nb\n#line 2 \"main\"\r\nc";
        let files = [
            file("main", Some(main)),
            file("C:\\x\\gen.h", None),
            file("gone", None),
            file("inc", Some("d\ne\n")),
        ];
        let origins = [(0, 1), (1, 40), (0, 2), (3, 2), (2, 3), (0, 9), (7, 1)].map(Some);
        let (text, lines) = lay_out(&files, &origins);
        let shown: Vec<_> = text.text.lines().collect();
        assert_eq!(lines[..4].iter().map(|&line| shown[line as usize - 1]).collect::<String>(), "abce");
        assert_eq!((&text.file_starts[..], &lines[4..], shown.len()), (&[0, 7, 11][..], &[14, 0, 0][..], 14));
    }
}

//! Reads the source page: for each launch, its instructions and the samples at each.

use std::collections::BTreeMap;

use ergscope_capture::{Instruction, Listing, SourceFile};
use ergscope_model::stalls::UNEXPLAINED;

use crate::Result;
use crate::import::formats::nvidia_metrics::{SAMPLED, reason};
use crate::import::input::{Header, Row, Source, Table, file_name};

const MAX_INSTRUCTIONS: usize = 1_000_000;
const MAX_FILES: usize = 1000;
const MAX_TEXT_CHARS: usize = 200;
const ALL_SAMPLES: [&str; 4] =
    ["Warp Stall Sampling (All Samples)", "Sampling Data (All)", "# Samples", "smsp__pcsamp_sample_count"];

pub fn is_header(header: &Header) -> bool {
    let is_known = |name: &String| reason_of(name).is_some() || name.to_lowercase().contains("executed");
    header.has(&["Address", "Source"])
        && (header.any(&ALL_SAMPLES).is_some() || header.0.iter().any(is_known))
}

fn reason_of(column: &str) -> Option<String> {
    let column = column.to_lowercase();
    reason(column.strip_prefix("stall_").or(column.strip_prefix(SAMPLED))?).map(str::to_owned)
}

#[derive(Clone, Copy, PartialEq)]
enum Title {
    Kernel,
    Function,
    File,
}

/// Recognises a row of a key and a value, which stands above a header.
fn title<'a>(cells: impl IntoIterator<Item = &'a str>) -> Option<(Title, &'a str)> {
    let mut filled = cells.into_iter().map(|cell| cell.trim()).filter(|cell| !cell.is_empty());
    let (Some(key), Some(value), None) = (filled.next(), filled.next(), filled.next()) else { return None };
    match key.to_lowercase().as_str() {
        "kernel name" => Some((Title::Kernel, value)),
        "function name" => Some((Title::Function, value)),
        "file path" | "file name" => Some((Title::File, value)),
        _ => None,
    }
}

#[derive(PartialEq)]
struct SampledInstruction {
    text: String,
    line: Option<(u32, u32)>,
    samples: Vec<(String, u32)>,
}

/// The instructions of one launch.
#[derive(Default)]
pub struct Block {
    pub kernel: String,
    by_address: BTreeMap<u64, SampledInstruction>,
    paths: Vec<String>,
}

impl Block {
    fn by_offset(&self) -> impl Iterator<Item = (Option<u32>, &SampledInstruction)> {
        let first = self.by_address.keys().next().copied().unwrap_or(0);
        self.by_address.iter().map(move |(address, sampled)| (u32::try_from(address - first).ok(), sampled))
    }

    pub fn listing(&self) -> Listing {
        let instruction = |(offset, sampled): (Option<u32>, &SampledInstruction)| {
            Some(Instruction { offset: offset?, text: Some(sampled.text.clone()), line: sampled.line })
        };
        let file = |path: &String| SourceFile { name: file_name(path).to_owned(), text: None };
        let instructions = self.by_offset().filter_map(instruction).collect();
        Listing { instructions, files: self.paths.iter().map(file).collect() }
    }

    /// Lists each count of samples, with its instruction's offset and its stall reason.
    pub fn samples(&self) -> impl Iterator<Item = (Option<u32>, &str, u32)> {
        self.by_offset().flat_map(|(offset, sampled)| {
            sampled.samples.iter().map(move |(reason, count)| (offset, reason.as_str(), *count))
        })
    }
}

#[derive(Default)]
struct Columns {
    address: Option<usize>,
    text: Option<usize>,
    line: Option<usize>,
    /// The column with the samples of all reasons together.
    all: Option<usize>,
    reasons: Vec<(usize, String)>,
}

impl Columns {
    fn of(header: &Header) -> Self {
        let reasons =
            header.0.iter().enumerate().filter_map(|(column, name)| Some((column, reason_of(name)?)));
        Self {
            address: header.find("Address"),
            // With CUDA beside it, SASS is the second of that name.
            text: header.0.iter().rposition(|name| name.eq_ignore_ascii_case("Source")),
            line: header.find("Line No"),
            all: header.any(&ALL_SAMPLES),
            reasons: reasons.take(100).collect(),
        }
    }

    fn samples(&self, table: &Table, row: &Row) -> Result<Vec<(String, u32)>> {
        let count = |column: Option<usize>| match table.number(row, column)?.unwrap_or(0.0) {
            count if f64::from(count as u32) == count => Ok(count as u32),
            count => Err(table.error(row, format!("{count} is no number of samples"))),
        };
        let mut samples = Vec::new();
        let mut left = count(self.all)?;
        for (column, reason) in &self.reasons {
            let count = count(Some(*column))?;
            samples.extend((count > 0).then(|| (reason.clone(), count)));
            left = left.saturating_sub(count);
        }
        samples.extend((left > 0).then(|| (UNEXPLAINED.to_owned(), left)));
        Ok(samples)
    }
}

/// Passes each launch's block to `visit`. Returns how many blocks it left out because they were copies of the one
/// before, as some versions print them, and how many stray lines there were.
pub fn read(source: &Source, mut visit: impl FnMut(&Block) -> Result<()>) -> Result<(u64, u64)> {
    let mut table = Table::open(source, |header| {
        is_header(header) || title(header.0.iter().map(String::as_str)).is_some()
    })?;
    let mut last = Block::default();
    let mut copies = 0;
    let mut end = |block: Block| {
        if block.by_address.is_empty() {
            return Ok(());
        }
        // A copy may be cut off.
        let is_start = block.by_address.iter().eq(last.by_address.iter().take(block.by_address.len()));
        let is_copy = block.kernel == last.kernel && is_start;
        last = block;
        copies += u64::from(is_copy);
        if is_copy { Ok(()) } else { visit(&last) }
    };

    let named = |kernel: &str| Block { kernel: kernel.to_owned(), ..Block::default() };
    let mut block = named("Unnamed kernel");
    let mut columns = Columns::default();
    let mut has_kernel_titles = false;
    let mut path = None::<String>;
    let mut line = None;
    let mut stray_lines = 0;
    let mut first = Some(Row { line: table.header_line, cells: table.header.0.iter().collect() });
    while let Some(row) = if first.is_some() { first.take() } else { table.read()? } {
        let address = row.text(columns.address).to_ascii_lowercase();
        if let Some((title, value)) = title(&row.cells) {
            has_kernel_titles |= title == Title::Kernel;
            // Beside CUDA, a launch has a table for each of its files, and nothing else marks its start.
            let is_new =
                || value != block.kernel || path.as_ref().is_some_and(|path| block.paths.contains(path));
            match title {
                Title::File => path = Some(value.to_owned()),
                Title::Function if has_kernel_titles || !is_new() => {}
                _ => end(std::mem::replace(&mut block, named(value)))?,
            }
        } else if let Ok(address) = u64::from_str_radix(address.trim_start_matches("0x"), 16)
            && !row.text(columns.text).is_empty()
        {
            if block.by_address.len() >= MAX_INSTRUCTIONS {
                return Err(table.error(&row, "its kernel has more than a million instructions"));
            }
            let line = block.paths.len().checked_sub(1).map(|file| file as u32).zip(line);
            let text = row.text(columns.text).chars().take(MAX_TEXT_CHARS).collect();
            // An inlined instruction is listed under each of its files.
            block.by_address.entry(address).or_insert(SampledInstruction {
                text,
                line,
                samples: columns.samples(&table, &row)?,
            });
        } else if let Ok(number) = row.text(columns.line).parse::<u32>() {
            line = Some(number).filter(|number| *number > 0);
        } else if let header = Header::of(&row.cells)
            && is_header(&header)
        {
            columns = Columns::of(&header);
            line = None;
            table.header = header;
            block.paths.extend(path.take());
            if block.paths.len() > MAX_FILES {
                return Err(table.error(&row, "its kernel has more than a thousand source files"));
            }
        } else if address.starts_with("0x") {
            return Err(table.error(&row, format!("{address:.80?} is not the address of an instruction")));
        } else if address != "..." && !row.text(0).starts_with("==") {
            stray_lines += 1;
        }
    }
    end(block)?;
    Ok((copies, stray_lines))
}

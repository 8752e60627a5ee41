//! What all importers share: packing, encodings, dialects, cuts and limits. A PresentMon log stands in for all.

use std::io::{Cursor, Write};
use std::time::{Duration, Instant};

use ergscope_formats::import::input::{HEAD_BYTES, MAX_FILES, MAX_RECORD_BYTES};
use ergscope_formats::{Options, Progress};
use proptest::prelude::*;
use proptest::sample::select;

use crate::common::*;
use crate::presentmon::frames;

const HEADER: &str = "Application,ProcessID,SwapChainAddress,TimeInMs,MsBetweenPresents,MsGPUBusy";
const ROWS: &str = "jeu é.exe,13840,0xA,1016.811,16.811,1.25\njeu é.exe,13840,0xA,2251.311,1234.5,NA\njeu é.exe,13840,0xA,2256.436,5.125,0.125\n";

fn clean() -> String {
    format!("{HEADER}\n{ROWS}")
}

fn result(imported: &Imported) -> String {
    format!("{:?} {:?}", imported.summary(), frames(imported))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

fn zip(members: &[&[u8]]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (number, bytes) in members.iter().enumerate() {
        archive.start_file(format!("folder/{number}"), zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn encode(text: &str, encoding: &str) -> Vec<u8> {
    let text = if encoding.ends_with("bom") { format!("\u{feff}{text}") } else { text.into() };
    match encoding.trim_end_matches(" bom") {
        "utf-16le" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "utf-16be" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into(),
    }
}

fn localise(cell: &str, (decimal, thousands): (&str, &str)) -> String {
    if cell.parse::<f64>().is_err() {
        return cell.into();
    }
    let (whole, rest) = cell.split_at(cell.find('.').unwrap_or(cell.len()));
    let (high, low) = whole.split_at(whole.len().saturating_sub(3));
    [high, if high.is_empty() { "" } else { thousands }, low, &rest.replace('.', decimal)].concat()
}

proptest! {
    #![proptest_config(ergscope_harness::proptest_config(96))]

    #[test]
    fn every_dialect_gives_the_clean_files_result(
        delimiter in select(&[",", ";", "\t", "|"][..]),
        marks in select(&[(".", ""), (",", ""), (".", ","), (",", "."), (",", "\u{a0}"), (".", "'")][..]),
        end in select(&["\n", "\r\n", "\r", "\r\r\n", "\n \n"][..]),
        encoding in select(&["utf-8", "utf-8 bom", "utf-16le bom", "utf-16be bom"][..]),
        case in select(&[str::to_owned as fn(&str) -> String, str::to_uppercase, str::to_lowercase][..]),
        order in Just([0, 1, 2, 3, 4, 5]).prop_shuffle(),
        packing in 0..5,
        [has_title, has_blanks, has_quotes, has_last_end] in any::<[bool; 4]>(),
    ) {
        let mut lines = if has_title { vec!["A title, with; \"marks".to_owned(), String::new()] } else { Vec::new() };
        for line in case(HEADER).lines().chain(ROWS.lines()) {
            let cells: Vec<_> = line.split(',').map(|cell| localise(cell, marks)).collect();
            let quote = |cell: &String| if has_quotes || cell.contains(delimiter) { format!("\"{cell}\"") } else { cell.clone() };
            lines.extend(has_blanks.then(|| delimiter.repeat(5)));
            lines.push(order.map(|column: usize| quote(&cells[column])).join(delimiter));
        }
        let bytes = encode(&(lines.join(end) + if has_last_end { end } else { "" }), encoding);
        let bytes = match packing {
            0 => gzip(&bytes),
            1 => zstd(&bytes),
            2 => zip(&[&bytes]),
            3 => zip(&[&gzip(&bytes)]),
            _ => bytes,
        };
        prop_assert_eq!(result(&import(bytes)), result(&import(clean())));
    }
}

#[test]
fn bytes_that_are_not_utf_8_spoil_only_their_own_character() {
    let text = clean();
    let (windows_1252, ..) = encoding_rs::WINDOWS_1252.encode(&text);
    assert_eq!(result(&import(windows_1252)), result(&import(text.replace('é', "\u{fffd}"))));
}

#[test]
fn a_folder_or_archive_may_hold_other_files() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("logs")).unwrap();
    std::fs::write(folder.path().join("logs/run"), clean()).unwrap();
    std::fs::write(folder.path().join("notes"), "Hello").unwrap();
    let in_folder = import_paths(&[folder.path().into()], &Options::default()).unwrap();
    for imported in [in_folder, import(zip(&[b"Hello", clean().as_bytes()]))] {
        assert_eq!(
            (frames(&imported), imported.notice("no known format")),
            (frames(&import(clean())), Some(1))
        );
    }
}

#[test]
fn streams_may_be_joined_anywhere() {
    let bytes = encode(&clean(), "utf-16le bom");
    for pack in [gzip, zstd] {
        assert_eq!(
            result(&import([pack(&bytes[..101]), pack(&bytes[101..])].concat())),
            result(&import(clean()))
        );
    }
}

#[test]
fn what_is_ambiguous_or_wrong_names_its_line() {
    let semicolons = HEADER.replace(',', ";");
    for (content, message) in [
        (
            format!("{semicolons}\n\na;1;0x1;0;1,234;1\n"),
            "line 3: \"MsBetweenPresents\" is \"1,234\", which may mean 1234 or 1.234",
        ),
        (
            format!("{semicolons}\r\na;1;0x1;0;1.234;1\r\n"),
            "line 2: \"MsBetweenPresents\" is \"1.234\", which may mean",
        ),
        (format!("{HEADER}\na,1,0x1,0,16,5,1,5\n"), "line 2: it has 8 cells, but the header has 6"),
        (format!("{HEADER}\na,1,0x1,0,soon,1\n"), "line 2: \"MsBetweenPresents\" is \"soon\", not a number"),
        (format!("{HEADER}\n\"{ROWS}"), "line 2: a quote is never closed"),
    ] {
        assert!(refusal(&content).contains(message), "{}", refusal(&content));
    }
}

/// Each frame has a GPU time of its own, in the last column.
fn long_log(rows: u64) -> String {
    let row = |row: u64| format!("a,1,0x1,{},20,{}.{:04}\n", row * 20, 10 + row % 7, row * 7919 % 9999 + 1);
    format!("{HEADER}\n{}", (0..rows).map(row).collect::<String>())
}

#[test]
fn a_row_that_lacks_cells_is_a_cut_and_gives_the_rows_before() {
    let log = long_log(5);
    let whole = frames(&import(&log));
    let start = long_log(4).len();
    for end in start + 1..=log.rfind(',').unwrap() {
        let imported = import(&log[..end]);
        assert_eq!(
            (&frames(&imported)[..], imported.notice("cut_off")),
            (&whole[..4], Some(1)),
            "{}",
            &log[start..end]
        );
    }
    let wide = encode(&log, "utf-16le bom");
    assert_eq!(import(&wide[..wide.len() - 5]).summary().frames, 4);
}

#[test]
fn a_whole_table_needs_no_final_newline_whatever_its_last_cell() {
    for last_cell in ["12.3456", "12.5", "9", "", "NA"] {
        let log = format!("{}a,1,0x1,100,20,{last_cell}", long_log(5));
        let without_newline = import(&log);
        assert_eq!(without_newline.summary().frames, 6, "{last_cell}");
        assert_eq!(result(&without_newline), result(&import(log + "\n")), "{last_cell}");
    }
}

#[test]
fn a_cut_stream_gives_what_it_has() {
    let log = long_log(12_000);
    let whole = frames(&import(&log));
    for packed in [gzip(log.as_bytes()), zstd(log.as_bytes())] {
        for end in [packed.len() * 2 / 3, packed.len() - 1] {
            let imported = import(&packed[..end]);
            assert!(frames(&imported).len() > 1000 && whole.starts_with(&frames(&imported)));
            assert_eq!(imported.notice("cut_off"), Some(1));
        }
    }
    assert!(refusal(&zip(&[log.as_bytes()])[..5000]).contains("cut off"));
}

/// Also checks that it was quick, and left nothing behind.
fn clean_refusal(content: &[u8]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("source");
    let output = folder.path().join("out.ergs");
    std::fs::write(&source, content).unwrap();
    let start = Instant::now();
    let error =
        ergscope_formats::import(&[source], &output, &Options::default(), &Progress::default()).unwrap_err();
    assert!(start.elapsed() < Duration::from_secs(60), "{error}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1, "{error}");
    error.to_string()
}

#[test]
fn each_limit_refuses() {
    let after_rows =
        |filler: &[u8], mib: usize| [zstd(clean().as_bytes()), zstd(filler).repeat(mib)].concat();
    let mib = |byte| vec![byte; 1 << 20];
    let bomb = [clean().into_bytes(), mib(b'x').repeat(100)].concat();
    for (content, message) in [
        (after_rows(&mib(b'x'), (MAX_RECORD_BYTES >> 20) + 1), "line 5: it is longer than 64 MiB"),
        (after_rows(&mib(b','), 1), "line 5: it has more than 100000 columns"),
        (zstd(&zstd(&bomb)), "more than 500 times its size"),
        ((0..4).fold(clean().into_bytes(), |bytes, _| gzip(&bytes)), "compressed more than 3 times"),
        (zip(&[b"".as_slice(); MAX_FILES + 1]), "more than 1000 files"),
        (format!("{HEADER}\n\"{}", "x\n".repeat(200)).into(), "line 2: a quote is never closed"),
    ] {
        let error = clean_refusal(&content);
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn unknown_and_empty_files_are_explained() {
    for empty in [b"".to_vec(), b" \r\n".into(), b"\xef\xbb\xbf".into(), gzip(b""), zip(&[b""])] {
        assert!(clean_refusal(&empty).ends_with("it is empty"));
    }
    let size = HEAD_BYTES as usize + 1;
    let noise =
        (0..size as u64).map(|at| (at.wrapping_mul(at).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8);
    let wide = ("a,b;c\td|".repeat(300) + "\n").repeat(2000);
    for unknown in [b"a,b\n1,2\n".into(), b"a,;\t|\"".repeat(size / 6), noise.collect(), wide.into()] {
        assert!(clean_refusal(&unknown).contains("none of these"));
    }
}

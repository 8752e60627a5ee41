//! Damages captures in chosen ways.

use std::io::{Cursor, Read, Write};

use serde_json::Value;
use zip::CompressionMethod;
use zip::write::SimpleFileOptions;

fn rewritten(
    capture: &[u8],
    method: CompressionMethod,
    change: impl Fn(String, Vec<u8>) -> Option<(String, Vec<u8>)>,
) -> Vec<u8> {
    let mut old = zip::ZipArchive::new(Cursor::new(capture)).unwrap();
    let mut new = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in old.file_names().map(|name| name.unwrap().to_string()).collect::<Vec<_>>() {
        let mut bytes = Vec::new();
        old.by_name(&name).unwrap().read_to_end(&mut bytes).unwrap();
        if let Some((name, bytes)) = change(name, bytes) {
            new.start_file(name, SimpleFileOptions::default().compression_method(method)).unwrap();
            new.write_all(&bytes).unwrap();
        }
    }
    new.finish().unwrap().into_inner()
}

/// Passes each file of the capture through `change`, which may drop it.
pub fn repacked(capture: &[u8], change: impl Fn(&str, Vec<u8>) -> Option<Vec<u8>>) -> Vec<u8> {
    rewritten(capture, CompressionMethod::Stored, |name, bytes| {
        change(&name, bytes).map(|bytes| (name, bytes))
    })
}

pub fn renamed_entry(capture: &[u8], old: &str, new: &str) -> Vec<u8> {
    rewritten(capture, CompressionMethod::Stored, |name, bytes| {
        Some((if name == old { new.to_owned() } else { name }, bytes))
    })
}

/// Lets `change` edit the manifest.
pub fn with_manifest(capture: &[u8], change: impl Fn(&mut Value)) -> Vec<u8> {
    repacked(capture, |name, bytes| {
        let Some(mut manifest) = serde_json::from_slice(&bytes).ok().filter(|_| name == "manifest.json")
        else {
            return Some(bytes);
        };
        change(&mut manifest);
        Some(manifest.to_string().into_bytes())
    })
}

/// Compresses the files, as a zip tool would. In a proper capture they are stored as they are.
pub fn deflated(capture: &[u8]) -> Vec<u8> {
    rewritten(capture, CompressionMethod::Deflated, |name, bytes| Some((name, bytes)))
}

//! Packs a folder of parts into the one capture file.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Component, Path};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::error::AtPath;
use crate::partial::PartialFolder;
use crate::{Destination, Error, Manifest, Result, manifest};

/// Packs the capture, and removes the folder only once the capture is whole on disk under its final name.
pub(crate) fn pack(partial: PartialFolder, manifest: Manifest, destination: &Destination) -> Result<()> {
    let folder = &partial.path;
    let mut parts = manifest.tables.values().flatten();
    let stays_inside =
        |file: &str| Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
    if let Some(part) = parts.find(|part| !stays_inside(&part.file)) {
        return Err(Error::damaged(folder, format!("the part {:?} lies outside the folder", part.file)));
    }
    let output = destination.file()?;
    destination.replace(|file| write_archive(folder, manifest, file).at(output))?;
    partial.remove()
}

fn write_archive(folder: &Path, mut manifest: Manifest, file: &File) -> io::Result<()> {
    let mut packer = Packer::new(file.try_clone()?);
    let mut hash = blake3::Hasher::new();
    for (table, file) in manifest.parts() {
        let bytes = fs::read(folder.join(file))
            .map_err(|error| io::Error::new(error.kind(), format!("{file}: {error}")))?;
        hash_part(&mut hash, table, &bytes);
        packer.add(file, &bytes)?;
    }
    manifest.hash = hash.finalize().to_hex().to_string();
    packer.finish(&manifest.to_json()?)
}

/// Adds a part to the manifest's hash, as `docs/format.md` describes.
pub(crate) fn hash_part(hash: &mut blake3::Hasher, table: &str, bytes: &[u8]) {
    hash.update(table.as_bytes()).update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
}

/// Writes the archive. The same parts and manifest always give the same bytes.
pub struct Packer(ZipWriter<BufWriter<File>>);

impl Packer {
    pub fn new(file: File) -> Self {
        Self(ZipWriter::new(BufWriter::new(file)))
    }

    pub fn add(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.0.start_file(
            name,
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true),
        )?;
        self.0.write_all(bytes)
    }

    pub fn finish(mut self, manifest: &[u8]) -> io::Result<()> {
        self.add(manifest::FILE_NAME, manifest)?;
        self.0.finish()?.into_inner()?.sync_all()
    }
}

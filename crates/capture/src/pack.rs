//! Packs a folder of parts into the one capture file.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::{Component, Path, PathBuf};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::error::{AtPath, Cause};
use crate::{Error, Manifest, Result, manifest};

const PARTIAL: &str = "partial";

pub(crate) fn partial_folder(output: &Path) -> PathBuf {
    let mut name = output.as_os_str().to_owned();
    name.push(format!(".{PARTIAL}"));
    name.into()
}

/// Held while a folder is written, so that `recover` leaves a running recording alone.
pub(crate) fn lock(folder: &Path) -> Result<File> {
    let file = File::create(folder.join("lock")).at(folder)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Error::new(folder, Cause::InUse)),
        // Some network file systems have no locks, which is no reason not to record.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(file),
    }
}

/// Packs what an interrupted recording left in `NAME.ergs.partial`. Returns the capture's path.
pub fn recover(folder: &Path, output: Option<&Path>) -> Result<PathBuf> {
    let not_ours = Cause::Foreign("expected a folder NAME.ergs.partial that holds a manifest.json");
    fs::metadata(folder).at(folder)?;
    let manifest_path = folder.join(manifest::FILE_NAME);
    if folder.extension().is_none_or(|extension| extension != PARTIAL) || !manifest_path.is_file() {
        return Err(Error::new(folder, not_ours));
    }
    let manifest = Manifest::parse(&fs::read(&manifest_path).at(&manifest_path)?).at(folder)?;
    let _lock = lock(folder)?;
    let output = output.map_or_else(|| folder.with_extension(""), Path::to_owned);
    if output.exists() {
        return Err(Error::new(&output, Cause::Exists));
    }
    pack(folder, manifest, &output)?;
    Ok(output)
}

/// The folder goes only once the capture is whole on disk under its final name.
pub(crate) fn pack(folder: &Path, manifest: Manifest, output: &Path) -> Result<()> {
    let mut parts = manifest.tables.values().flatten();
    let stays_inside =
        |file: &str| Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
    if let Some(part) = parts.find(|part| !stays_inside(&part.file)) {
        return Err(Error::damaged(folder, format!("the part {:?} lies outside the folder", part.file)));
    }
    let beside = output.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Made by `File::create`, so that the capture gets the permissions of any other new file.
    let packed = tempfile::Builder::new().make_in(beside, |path| File::create_new(path)).at(output)?;
    write_archive(folder, manifest, packed.as_file()).at(output)?;
    packed.persist(output).map_err(|failure| failure.error).at(output)?;
    fs::remove_dir_all(folder).at(folder)
}

fn write_archive(folder: &Path, mut manifest: Manifest, file: &File) -> io::Result<()> {
    let (mut packer, mut hash) = (Packer::new(file.try_clone()?), blake3::Hasher::new());
    for (table, file) in manifest.parts() {
        let bytes = fs::read(folder.join(file))
            .map_err(|error| io::Error::new(error.kind(), format!("{file}: {error}")))?;
        hash_part(&mut hash, table, &bytes);
        packer.add(file, &bytes)?;
    }
    manifest.hash = hash.finalize().to_hex().to_string();
    packer.finish(&manifest.to_json()?)
}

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

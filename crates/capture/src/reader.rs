//! Opens a capture and reads its tables.

use std::fs::File;
use std::io::{Read, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use zip::ZipArchive;
use zip::result::ZipError;

use crate::error::{AtPath, Cause};
use crate::manifest::{self, Part};
use crate::{Batch, Error, FileKind, Manifest, Result, Table};

const BATCH_ROWS: usize = 8192;
const BATCHES_AHEAD: usize = 32;

pub const CAPTURE_FILE: FileKind = FileKind { name: "a capture", recognises: is_or_was_capture };

/// Whether the file begins as a capture does. It may still be damaged.
pub fn is_capture(path: &Path) -> bool {
    const NAME_AT: usize = 30;
    let mut start = Vec::new();
    let _ = path.is_file().then(|| File::open(path)?.take(256).read_to_end(&mut start));
    let first_name = || start.get(NAME_AT..)?.get(..u16::from_le_bytes([start[26], start[27]]).into());
    start.starts_with(b"PK\x03\x04")
        && first_name().is_none_or(|name| name.ends_with(b".parquet") || name == b"manifest.json")
}

/// Any ZIP archive of Parquet files begins as a capture does, so the manifest decides wherever it can be read.
fn is_or_was_capture(path: &Path) -> bool {
    match Capture::open(path).map_err(|error| error.cause) {
        Ok(_) | Err(Cause::Newer(_)) => true,
        Err(Cause::CutOff | Cause::Damaged(_)) => is_capture(path),
        Err(_) => false,
    }
}

pub struct Capture {
    path: PathBuf,
    manifest: Manifest,
    fingerprint: [u8; 32],
    archive: Mutex<ZipArchive<File>>,
}

impl Capture {
    pub fn open(path: &Path) -> Result<Self> {
        let mut archive = open_archive(path).at(path)?;
        if archive.index_for_name(manifest::FILE_NAME).is_none() {
            return Err(Error::new(path, Cause::Foreign("it is a ZIP archive without a manifest.json")));
        }
        let json = read_entry(&mut archive, manifest::FILE_NAME).at(path)?;
        let manifest = Manifest::parse(&json).at(path)?;
        let mut fingerprint = blake3::Hasher::new();
        fingerprint.update(&json);
        for part in manifest.tables.values().flatten() {
            let entry =
                archive.by_name(&part.file).map_err(|error| unreadable(&part.file, error)).at(path)?;
            fingerprint.update(&entry.crc32().to_le_bytes());
        }
        let fingerprint = fingerprint.finalize().into();
        Ok(Self { path: path.to_owned(), manifest, fingerprint, archive: Mutex::new(archive) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Changes with the manifest and with any part, even one that was swapped without a new hash.
    pub fn fingerprint(&self) -> [u8; 32] {
        self.fingerprint
    }

    /// Names the capture by its content, so that a link outlives a restart and a renamed file.
    pub fn id(&self) -> String {
        blake3::Hash::from(self.fingerprint).to_hex()[..16].to_owned()
    }

    /// The bytes of a part, or of the manifest.
    pub fn entry(&self, name: &str) -> Result<Vec<u8>> {
        read_entry(&mut self.archive.lock().unwrap_or_else(PoisonError::into_inner), name).at(&self.path)
    }

    pub fn read_all<T: Table>(&self) -> Result<Vec<T>> {
        self.read(0..u64::MAX)
    }

    /// The rows at these positions. Parts outside them are not read.
    pub fn read<T: Table>(&self, positions: Range<u64>) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.scan(positions, &[], |row| {
            rows.push(row);
            Ok::<_, Error>(())
        })?;
        Ok(rows)
    }

    /// Visits the rows at these positions in order. The nullable columns in `skip` read as null.
    pub fn scan<T: Table, E: From<Error>>(
        &self,
        positions: Range<u64>,
        skip: &[&str],
        mut visit: impl FnMut(T) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let wanted: Vec<_> = T::columns().into_iter().filter(|column| !skip.contains(column)).collect();
        for rows in self.decoded(T::NAME, positions, (&wanted, false), |batch| T::from_batch(&batch)) {
            rows?.into_iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }

    /// Visits these columns of a whole table, in batches. Another thread decodes and prepares them meanwhile.
    pub fn scan_columns<T: Table, B: Send, E: From<Error>>(
        &self,
        wanted: &[&str],
        prepare: impl Fn(&Batch) -> std::result::Result<B, String> + Send,
        mut visit: impl FnMut(B) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let all =
            move || self.decoded(T::NAME, 0..u64::MAX, (wanted, true), move |batch| prepare(&Batch(batch)));
        if self.rows::<T>() <= BATCH_ROWS as u64 {
            return all().try_for_each(|batch| visit(batch?));
        }
        let (send, batches) = std::sync::mpsc::sync_channel(BATCHES_AHEAD);
        std::thread::scope(|scope| {
            scope.spawn(move || all().all(|batch| send.send(batch).is_ok()));
            batches.into_iter().try_for_each(|batch| visit(batch?))
        })
    }

    /// As the manifest says. Reading the table checks it.
    pub fn rows<T: Table>(&self) -> u64 {
        self.manifest
            .tables
            .get(T::NAME)
            .into_iter()
            .flatten()
            .fold(0, |rows, part| part.rows.saturating_add(rows))
    }

    /// `columns` are the names, and whether texts come as dictionaries.
    fn decoded<'a, B: 'a>(
        &'a self,
        table: &str,
        positions: Range<u64>,
        columns: (&'a [&str], bool),
        convert: impl Fn(RecordBatch) -> std::result::Result<B, String> + 'a,
    ) -> impl Iterator<Item = Result<B>> + 'a {
        let mut first = 0u64;
        let mut parts = self.manifest.tables.get(table).into_iter().flatten().filter_map(move |part| {
            let within =
                positions.start.saturating_sub(first)..positions.end.saturating_sub(first).min(part.rows);
            first = first.saturating_add(part.rows);
            (!within.is_empty()).then_some((part, within))
        });
        let damaged =
            |part: &Part, what: String| Error::damaged(&self.path, format!("{}: {what}", part.file));
        let mut open = None::<(&Part, u64, ParquetRecordBatchReader)>;
        std::iter::from_fn(move || {
            loop {
                if let Some((part, left, batches)) = open.as_mut().filter(|(_, left, _)| *left > 0) {
                    let batch = batches.next().map(|batch| batch.map_err(|error| error.to_string()));
                    let batch = batch.unwrap_or_else(|| Err("it has fewer rows than it says".to_owned()));
                    *left = batch.as_ref().map_or(0, |batch| left.saturating_sub(batch.num_rows() as u64));
                    return Some(batch.and_then(&convert).map_err(|what| damaged(part, what)));
                }
                let (part, within) = parts.next()?;
                let rows = within.end - within.start;
                let opened = self.entry(&part.file).and_then(|bytes| {
                    batches(bytes.into(), part, within, columns)
                        .map_err(|error| damaged(part, error.to_string()))
                });
                match opened {
                    Ok(batches) => open = Some((part, rows, batches)),
                    Err(error) => return Some(Err(error)),
                }
            }
        })
    }
}

fn batches(
    bytes: Bytes,
    part: &Part,
    within: Range<u64>,
    (wanted, has_dictionaries): (&[&str], bool),
) -> parquet::errors::Result<ParquetRecordBatchReader> {
    // Without the writer's Arrow hints, a part that pandas or DuckDB rewrote has the same types as ours.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let mut about = ArrowReaderMetadata::load(&bytes, options.clone())?;
    if has_dictionaries {
        let dictionary = DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8));
        let fields = about.schema().fields().iter().map(|field| match field.data_type() {
            DataType::Utf8 => Field::clone(field).with_data_type(dictionary.clone()),
            _ => Field::clone(field),
        });
        let options = options.with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
        about = ArrowReaderMetadata::try_new(Arc::clone(about.metadata()), options)?;
    }
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, about);
    let rows = builder.metadata().file_metadata().num_rows();
    if u64::try_from(rows) != Ok(part.rows) {
        let problem = format!("it has {rows} rows, and the manifest says {}", part.rows);
        return Err(parquet::errors::ParquetError::General(problem));
    }
    let columns = ProjectionMask::columns(builder.parquet_schema(), wanted.iter().copied());
    builder
        .with_projection(columns)
        .with_offset(within.start as usize)
        .with_limit((within.end - within.start) as usize)
        .with_batch_size(BATCH_ROWS)
        .build()
}

fn open_archive(path: &Path) -> std::result::Result<ZipArchive<File>, Cause> {
    if path.is_dir() {
        return Err(Cause::Folder);
    }
    let mut file = File::open(path)?;
    let mut magic = Vec::new();
    (&mut file).take(2).read_to_end(&mut magic)?;
    match magic.as_slice() {
        b"" => return Err(Cause::Empty),
        b"P" | b"PK" => file.rewind()?,
        _ => return Err(Cause::Foreign("it is not a ZIP archive")),
    }
    ZipArchive::new(file).map_err(|error| match error {
        ZipError::Io(error) if error.kind() != std::io::ErrorKind::UnexpectedEof => Cause::Io(error),
        _ => Cause::CutOff,
    })
}

/// Reading an entry to its end also checks its CRC.
const PACKED: &str = "its entries are compressed or encrypted; pack captures with `zip -0`";

fn read_entry(archive: &mut ZipArchive<File>, name: &str) -> std::result::Result<Vec<u8>, Cause> {
    let mut entry = archive.by_name(name).map_err(|error| unreadable(name, error))?;
    // The importers give the library a decompressor, but a capture's size must bound what it holds.
    if entry.compression() != zip::CompressionMethod::Stored {
        return Err(Cause::Foreign(PACKED));
    }
    let mut bytes = Vec::with_capacity(entry.size().min(64 << 20) as usize);
    entry.read_to_end(&mut bytes).map_err(|error| unreadable(name, error.into()))?;
    Ok(bytes)
}

fn unreadable(name: &str, error: ZipError) -> Cause {
    match error {
        ZipError::FileNotFound => Cause::Damaged(format!("{name} is missing")),
        ZipError::UnsupportedArchive(_) | ZipError::CompressionMethodNotSupported(_) => {
            Cause::Foreign(PACKED)
        }
        ZipError::Io(error) => Cause::Damaged(format!("{name}: {error}")),
        error => Cause::Damaged(format!("{name}: {error}")),
    }
}

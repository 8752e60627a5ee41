//! `manifest.json`: the format version, what was recorded, and the parts of each table.

use std::collections::BTreeMap;

use ergscope_model::About;
use serde::{Deserialize, Serialize};

use crate::error::Cause;

/// The major version. New tables and columns do not change it, because readers ignore what they do not know.
pub const FORMAT_VERSION: u64 = 1;
pub(crate) const FILE_NAME: &str = "manifest.json";
const FORMAT_NAME: &str = "ergscope";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    format: String,
    pub format_version: u64,
    pub writer: String,
    /// The BLAKE3 hash of the tables, in hexadecimal. It is empty until the capture is packed.
    pub hash: String,
    /// This is false if the recording did not finish, and `recover` packed it.
    pub complete: bool,
    #[serde(flatten)]
    pub about: About,
    pub(crate) tables: BTreeMap<String, Vec<PartFile>>,
}

/// One Parquet file of a table. A table is its parts, in order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PartFile {
    pub file: String,
    pub rows: u64,
}

impl Manifest {
    pub(crate) fn new(about: About) -> Self {
        Self {
            format: FORMAT_NAME.to_owned(),
            format_version: FORMAT_VERSION,
            writer: concat!("ergscope ", env!("CARGO_PKG_VERSION")).to_owned(),
            hash: String::new(),
            complete: false,
            about,
            tables: BTreeMap::new(),
        }
    }

    /// The version is checked before the rest, whose shape a newer version may change.
    /// Upgrades from older versions belong here.
    pub(crate) fn parse(json: &[u8]) -> Result<Self, Cause> {
        let damaged = |error: serde_json::Error| Cause::Damaged(format!("{FILE_NAME}: {error}"));
        let value: serde_json::Value = serde_json::from_slice(json).map_err(damaged)?;
        if value["format"] != FORMAT_NAME {
            return Err(Cause::Foreign("its manifest.json belongs to another program"));
        }
        match value["format_version"].as_u64() {
            Some(FORMAT_VERSION) => serde_json::from_value(value).map_err(damaged),
            Some(version) if version > FORMAT_VERSION => Err(Cause::Newer(version)),
            _ => Err(Cause::Damaged(format!("{FILE_NAME}: format_version is {}", value["format_version"]))),
        }
    }

    /// Reads the manifest of the capture at `path`.
    pub fn read(json: &[u8], path: &std::path::Path) -> crate::Result<Self> {
        Self::parse(json).map_err(|cause| crate::Error::new(path, cause))
    }

    /// Each part's table and file, in the order in which they are packed and hashed.
    pub fn parts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.tables
            .iter()
            .flat_map(|(table, parts)| parts.iter().map(move |part| (table.as_str(), part.file.as_str())))
    }

    pub(crate) fn to_json(&self) -> std::io::Result<Vec<u8>> {
        Ok(serde_json::to_vec_pretty(self)?)
    }
}

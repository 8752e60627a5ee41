//! Projects, their captures, and uploads.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Role;

/// Where a capture goes if no project is named and none is the obvious one.
pub const DEFAULT_PROJECT: &str = "default";
pub const MAX_THRESHOLD_PERCENT: f64 = 1000.0;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ProjectSettings {
    /// Captures go after this many days, and beyond this many in a series. Pinned ones stay, and so do those that
    /// an open step compares.
    pub keep_days: Option<u32>,
    pub keep_captures: Option<u32>,
    /// Only an admin of all projects may change these two.
    pub quota_bytes: Option<u64>,
    pub webhook: Option<String>,
    /// The least change that counts as a step. 5 if left out.
    pub threshold_percent: Option<f64>,
    /// The branch that the dashboard opens on. If left out, the one with the most captures.
    pub branch: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct SettingsQuery {
    /// Answers what the change would do, and does not make it.
    pub dry_run: bool,
}

/// What a change of some settings leads to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SettingsOutcome {
    pub settings: ProjectSettings,
    /// How many captures retention deletes at once under these settings.
    pub expired_captures: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Project {
    pub name: String,
    pub role: Role,
    pub captures: u64,
    pub bytes: u64,
    /// The settings, which only the project's admins see.
    pub settings: Option<ProjectSettings>,
}

/// What an upload says about its capture. An empty text is unknown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Labels {
    /// What was run. If it is empty, the program's name is taken.
    pub scenario: String,
    pub branch: String,
    pub commit: String,
    /// The time of the commit, which orders the dashboard. Without it, that of the upload is taken.
    pub committed_unix_s: Option<u64>,
    /// The device. If it is empty, its name in the capture is taken.
    pub device: String,
    /// Tags to add to those that the capture was recorded with.
    pub tags: BTreeMap<String, String>,
}

/// A capture in the library.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Entry {
    pub id: String,
    pub project: String,
    pub name: String,
    #[serde(flatten)]
    pub labels: Labels,
    pub timing: String,
    pub bytes: u64,
    pub frames: u32,
    pub ergs: u32,
    pub frame_time_ns: Option<u64>,
    pub gpu_time_ns: Option<u64>,
    pub uploaded_by: String,
    pub uploaded_unix_s: u64,
    pub pinned: bool,
    /// For a copy of another capture with more or less shader code, that capture's id. A copy is in no series.
    #[serde(default)]
    pub copy_of: Option<String>,
}

/// A search of the library, which lists the newest upload first. An empty text does not filter.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct LibraryQuery {
    pub project: String,
    /// Words that must all be in the name, scenario, branch, commit, device or `key=value` tags.
    pub q: String,
}

/// A change to a capture in the library. A field that is left out stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct EntryChange {
    pub name: Option<String>,
    pub pinned: Option<bool>,
    pub scenario: Option<String>,
    pub branch: Option<String>,
    pub commit: Option<String>,
    pub committed_unix_s: Option<u64>,
    pub device: Option<String>,
    /// Replaces all tags.
    pub tags: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct NewUpload {
    pub project: String,
    pub name: String,
    pub bytes: u64,
    #[serde(flatten)]
    pub labels: Labels,
    /// A capture's id, to attach any file to it. `project` and the labels are then not needed.
    pub attach_to: Option<String>,
    /// Any text that identifies the file. Starting again with the same one resumes the upload, under the name and
    /// labels that are given then.
    pub resume_key: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Upload {
    pub id: String,
    /// The offset of the next chunk.
    pub received: u64,
    /// The most that one chunk may hold.
    pub chunk_bytes: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ChunkQuery {
    pub offset: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Uploaded {
    /// The capture, or the one that the file was attached to.
    pub capture: String,
    /// Whether the project had this capture already, or the capture this attachment.
    pub duplicate: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Attachment {
    pub id: String,
    pub name: String,
    pub bytes: u64,
    pub uploaded_unix_s: u64,
}

//! Requests and replies of the team server. Its OpenAPI description says which route takes which.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::compare::Estimate;
use crate::word_enum;

/// Browsers send this header, with any value, on every request that changes something. Other sites cannot.
pub const CSRF_HEADER: &str = "x-ergscope";
/// In a grant, every project. With the admin role, the server itself too.
pub const ALL_PROJECTS: &str = "*";

word_enum! {
    /// Each role includes the ones before it.
    Role, "a role" {
        Read = "read",
        /// May also share, comment, rename, pin and acknowledge.
        Upload = "upload",
        /// May also delete, and change settings and tokens.
        Admin = "admin",
    }
}

word_enum! {
    Mode, "a mode" {
        /// `ergscope view`.
        Local = "local",
        Team = "team",
        /// Through a share link.
        Shared = "shared",
    }
}

/// The role in each project.
pub type Grants = BTreeMap<String, Role>;

pub fn role_in(grants: &Grants, project: &str) -> Option<Role> {
    grants.get(project).max(grants.get(ALL_PROJECTS)).copied()
}

/// Who is asking, and of what kind of server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Session {
    pub mode: Mode,
    pub version: String,
    /// `None` if nobody is signed in.
    pub user: Option<String>,
    pub grants: Grants,
    /// For the local viewer: the server that "Share" uploads to, if one is configured.
    pub share_server: Option<String>,
    /// Whether it belongs to `record --live`.
    #[serde(default)]
    pub is_live: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SignIn {
    pub token: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct NewToken {
    pub name: String,
    pub grants: Grants,
    /// Makes no secret: the grants go to whoever the trusted proxy names as `name`.
    #[serde(default)]
    pub single_sign_on: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Token {
    pub id: String,
    pub name: String,
    pub grants: Grants,
    pub single_sign_on: bool,
    pub created_unix_s: u64,
    /// Only in the reply that creates it.
    pub secret: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ProjectSettings {
    /// Captures that are not pinned go after this many days, and beyond this many in a series.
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Project {
    pub name: String,
    pub role: Role,
    pub captures: u64,
    pub bytes: u64,
    /// For its admins only.
    pub settings: Option<ProjectSettings>,
}

/// What an upload says about its capture. An empty text is unknown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Labels {
    /// The program's name, if left empty.
    pub scenario: String,
    pub branch: String,
    pub commit: String,
    /// Orders the dashboard. The time of the upload, if left out.
    pub committed_unix_s: Option<u64>,
    /// The device's name in the capture, if left empty.
    pub device: String,
    /// Added to the capture's own.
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
}

/// An empty text does not filter. The newest upload comes first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct LibraryQuery {
    pub project: String,
    /// Words that must all be in the name, scenario, branch, commit, device or `key=value` tags.
    pub q: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct EntryChange {
    pub name: Option<String>,
    pub pinned: Option<bool>,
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
    /// Any text that identifies the file. Starting again with the same one resumes the upload.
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
    /// Whether the project had this capture already.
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct NewShare {
    /// One capture, or all those of a comparison, from one project.
    pub captures: Vec<String>,
    pub expires_in_s: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Share {
    pub id: String,
    pub captures: Vec<String>,
    pub created_by: String,
    pub created_unix_s: u64,
    pub expires_unix_s: Option<u64>,
    /// `s/SECRET/`, only in the reply that creates it. A page's path under the server goes after it.
    pub prefix: Option<String>,
}

/// "Share" in the local viewer.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct LocalShare {
    pub strip_source: bool,
    pub strip_code: bool,
    pub expires_in_s: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Link {
    /// The share link to the capture's page. A view's query goes after it.
    pub url: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct NewComment {
    pub text: String,
    /// The query of the view's link.
    pub view: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Comment {
    pub id: String,
    pub author: String,
    pub text: String,
    pub view: String,
    pub created_unix_s: u64,
}

/// Captures that can be set beside each other.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct SeriesKey {
    pub branch: String,
    pub scenario: String,
    pub device: String,
    pub timing: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DashboardQuery {
    pub branch: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Dashboard {
    pub branch: String,
    pub branches: Vec<String>,
    pub series: Vec<SeriesKey>,
    /// The newest first.
    pub steps: Vec<SeriesStep>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SeriesStep {
    pub id: String,
    pub series: SeriesKey,
    /// The last capture before the step, and the first after it, with its commit.
    pub base: String,
    pub new: String,
    pub commit: String,
    pub metric: String,
    pub before_ns: u64,
    pub after_ns: u64,
    pub percent: f64,
    pub blamed_pass: Option<String>,
    pub acknowledged_by: Option<String>,
}

/// The latest captures of a series, oldest first. Each line has a value for each point.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Series {
    pub points: Vec<Point>,
    pub frame_time: Vec<Option<Estimate>>,
    pub gpu_time: Vec<Option<Estimate>>,
    pub passes: Vec<Line>,
    /// The costliest shaders, by name.
    pub shaders: Vec<Line>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Point {
    pub capture: String,
    pub commit: String,
    pub unix_s: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Line {
    pub name: String,
    pub depth: u32,
    pub medians_ns: Vec<Option<u64>>,
}

/// The runs that a step's comparison takes, since one run a side may not show what the series does. Each side
/// starts at the step, and stops short of the next one. `firsts` are the first captures after all steps.
pub fn runs_around(captures: &[String], first: &str, firsts: &[&str]) -> Option<[Vec<String>; 2]> {
    const MOST: usize = 5;
    let at = captures.iter().position(|id| id == first).filter(|&at| at > 0)?;
    let is_step = |id: &String| firsts.contains(&id.as_str());
    let start = captures[..at].iter().rposition(is_step).unwrap_or(0);
    let end = captures[at + 1..].iter().position(is_step).map_or(captures.len(), |later| at + 1 + later);
    let base = captures[start..at].iter().rev().take(MOST).cloned().collect();
    Some([base, captures[at..end].iter().take(MOST).cloned().collect()])
}

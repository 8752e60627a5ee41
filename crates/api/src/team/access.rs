//! Who may do what: roles, sessions and tokens.

use std::collections::BTreeMap;

use ergscope_model::word_enum;
use serde::{Deserialize, Serialize};

/// Browsers send this header, with any value, on every request that changes something. Other sites cannot.
pub const CSRF_HEADER: &str = "x-ergscope";
/// The name that stands for every project in a grant. With the admin role, it covers the server itself too.
pub const ALL_PROJECTS: &str = "*";

word_enum! {
    /// Each role includes the ones before it.
    Role, "a role" {
        Read = "read",
        /// May also share, comment, rename, relabel, pin and acknowledge.
        Upload = "upload",
        /// May also delete, and change settings and tokens.
        Admin = "admin",
    }
}

word_enum! {
    #[derive(Default)]
    Mode, "a mode" {
        /// The server of `ergscope view`.
        #[default]
        Local = "local",
        Team = "team",
        /// A team server that is reached through a share link.
        Shared = "shared",
    }
}

/// The role in each project.
pub type Grants = BTreeMap<String, Role>;

pub fn role_in(grants: &Grants, project: &str) -> Option<Role> {
    grants.get(project).max(grants.get(ALL_PROJECTS)).copied()
}

/// Who is asking, and of what kind of server.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Session {
    pub mode: Mode,
    pub version: String,
    /// The user's name. `None` if nobody is signed in.
    pub user: Option<String>,
    pub grants: Grants,
    /// For the local viewer: the server that "Share" uploads to, if one is configured.
    pub share_server: Option<String>,
    /// Whether the server belongs to `record --live`.
    #[serde(default)]
    pub is_live: bool,
    /// Whether the proxy named the user, who can then sign out only there.
    #[serde(default)]
    pub is_single_sign_on: bool,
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
    /// The secret is only in the reply that creates the token.
    pub secret: Option<String>,
}

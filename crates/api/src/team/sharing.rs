//! Share links and comments.

use serde::{Deserialize, Serialize};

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
    /// The path `s/SECRET/`, which is only in the reply that creates the link. A page's path under the server goes after it.
    pub prefix: Option<String>,
    /// The name of each capture, only in lists of links.
    #[serde(default)]
    pub names: Vec<String>,
}

/// The request of the button "Share" in the local viewer.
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

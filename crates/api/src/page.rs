//! Pages of tables that may be too long to send whole.

use serde::{Deserialize, Serialize};

const DEFAULT_PAGE_ROWS: u32 = 200;
const MAX_PAGE_ROWS: u32 = 1000;

/// A window into a table that may be too long to send.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Page<Row> {
    pub total: u32,
    pub offset: u32,
    pub rows: Vec<Row>,
    /// Whether some rows still lack values, so that asking again brings more.
    pub is_pending: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct PageQuery {
    pub offset: u32,
    pub limit: u32,
}

impl PageQuery {
    /// The limit, held to what one reply may carry.
    pub fn rows(&self) -> usize {
        self.limit.min(MAX_PAGE_ROWS) as usize
    }
}

impl Default for PageQuery {
    fn default() -> Self {
        Self { offset: 0, limit: DEFAULT_PAGE_ROWS }
    }
}

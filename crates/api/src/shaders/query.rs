//! How the viewer sorts, filters and groups its shader table.

use std::fmt;
use std::str::FromStr;

use ergscope_model::{ParseError, serde_as_text};
use serde::{Deserialize, Serialize};

use super::figures::{FIGURES, Figures};
use super::rows::{SHADERS, ShaderRow};
use crate::List;
use crate::table::{Column, Output};

/// A column of the viewer's shader table, as links and requests name it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ShaderColumn {
    link_name: &'static str,
}

/// The columns that some code treats in a way of their own. Other columns need no constant.
impl ShaderColumn {
    pub const ID: Self = Self { link_name: "id" };
    pub const NAME: Self = Self { link_name: "name" };
    pub const GPU_TIME: Self = Self { link_name: "time" };
    pub const PERCENT_GPU: Self = Self { link_name: "percent" };
    pub const ERGS: Self = Self { link_name: "ergs" };
    pub const STATUS: Self = Self { link_name: "status" };
    pub const DEBUG_INFO: Self = Self { link_name: "debug_info" };
    /// Sorts pixel and compute shaders first, and each group by time.
    pub const STAGE: Self = Self { link_name: "stage" };
    pub const HASH: Self = Self { link_name: "hash" };
}

impl ShaderColumn {
    /// Every column that the viewer can show, in its order.
    pub fn all() -> Vec<Self> {
        let columns = SHADERS.columns_in(Output::Viewer);
        columns.iter().map(|column| Self { link_name: column.link_name }).collect()
    }

    pub const fn word(self) -> &'static str {
        self.link_name
    }

    pub fn declaration(self) -> &'static Column<ShaderRow> {
        SHADERS.column(self.link_name).expect("a ShaderColumn names a declared column")
    }

    /// The column's declaration among the figures, if programs have it too.
    pub fn figure(self) -> Option<&'static Column<Figures>> {
        FIGURES.column(self.link_name)
    }
}

impl Default for ShaderColumn {
    fn default() -> Self {
        Self::STAGE
    }
}

impl fmt::Display for ShaderColumn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.link_name)
    }
}

impl FromStr for ShaderColumn {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match SHADERS.column(text).filter(|column| column.is_in(Output::Viewer)) {
            Some(column) => Ok(Self { link_name: column.link_name }),
            None => {
                let names: Vec<_> = Self::all().into_iter().map(Self::word).collect();
                Err(ParseError::new(text, format!("a shader column ({})", names.join(", "))))
            }
        }
    }
}

serde_as_text!(ShaderColumn);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct TableQuery {
    /// Each column has a natural order: largest first, names from A. Unknown numbers always come last.
    pub sort: ShaderColumn,
    pub reverse: bool,
    /// Words that must all be in a row's id, name, entry point, hash, stage or status.
    pub q: String,
    /// Whether to list also the shaders that the selected ergs do not use.
    pub unused: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Grouping {
    pub by_program: bool,
    /// The programs that are unfolded, or while there is a filter, those that are folded.
    pub toggled: List<u32>,
}

#[cfg(test)]
mod tests {
    use super::ShaderColumn;

    #[test]
    fn the_columns_in_links_of_release_0_1_are_still_known() {
        let released = "id name time percent ergs avg_cycles cycles alu_tex_instructions alu_tex_cycles registers \
            local_memory occupancy status debug_info stage erg_time invocations instructions hash";
        for word in released.split(' ') {
            assert_eq!(word.parse::<ShaderColumn>().map(ShaderColumn::word), Ok(word));
        }
    }

    #[test]
    fn a_column_may_be_named_by_its_field() {
        assert_eq!("gpu_time_ns".parse(), Ok(ShaderColumn::GPU_TIME));
        assert!("speed".parse::<ShaderColumn>().unwrap_err().to_string().contains("id, name, time"));
    }
}

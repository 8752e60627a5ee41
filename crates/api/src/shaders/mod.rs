//! The tables of shaders and programs, and what can be asked of them. `docs/shaders.md` describes them.

mod facts;
mod figures;
mod query;
mod rows;

pub use facts::{FactsQuery, ShaderFacts, Unit, UnitCost};
pub use figures::{Estimates, FIGURES, Figures};
pub use query::{Grouping, ShaderColumn, TableQuery};
pub use rows::{DebugInfo, PROGRAMS, ProgramRow, SHADERS, ShaderLine, ShaderRow, Status, TableLine};

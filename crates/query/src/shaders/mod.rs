//! The shader table of a selection.

mod csv;
mod facts;
mod on_demand;
mod rows;
mod sort;
mod table;
mod totals;

pub use on_demand::OnDemandAnalyses;
pub(crate) use totals::ShaderTotals;

//! The table `processes`.

use std::sync::LazyLock;

use ergscope_model::Basis::Measured;
use serde::{Deserialize, Serialize};

use crate::table::Output::Csv;
use crate::table::ValueKind::*;
use crate::table::{Bases, Table, field};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ProcessRow {
    /// It is `None` for the work of a capture that names no process.
    pub id: Option<u32>,
    pub program: Option<String>,
    pub pid: Option<u32>,
    pub rank: Option<u32>,
    pub ergs: u32,
    pub compute_ns: Option<u64>,
    pub communication_ns: Option<u64>,
    pub overlap_ns: Option<u64>,
    pub idle_ns: Option<u64>,
    pub is_straggler: bool,
    pub basis: Bases,
}

pub static PROCESSES: LazyLock<Table<ProcessRow>> = LazyLock::new(|| {
    Table::new(vec![
        field!(ProcessRow.id, "Process", Id, "Its number in the capture, from 0"),
        field!(ProcessRow.program, "Program", Text, "Its program's file name"),
        field!(ProcessRow.pid, "PID", Id, "The operating system's id of it").only_in(&[Csv]),
        field!(ProcessRow.rank, "Rank", Id, "Its rank in a distributed job"),
        field!(ProcessRow.ergs, "Ergs", Count, "How many of the selected ergs are its own"),
        field!(
            ProcessRow.compute_ns,
            "Compute",
            Nanoseconds,
            "The time of work that is no copy or collective"
        )
        .basis(Measured),
        field!(
            ProcessRow.communication_ns,
            "Communication",
            Nanoseconds,
            "The time in which a collective ran"
        )
        .basis(Measured),
        field!(ProcessRow.overlap_ns, "Overlap", Nanoseconds, "The time in which both ran").basis(Measured),
        field!(ProcessRow.idle_ns, "Idle", Nanoseconds, "The time in which it had nothing on its GPU")
            .basis(Measured),
        field!(ProcessRow.is_straggler, "Straggler", Flag, "Whether the others wait for it in collectives"),
    ])
});

//! Reads the call tree, and the pools of memory.

use ergscope_api::memory::MemoryPool;
use ergscope_capture::schema;
use ergscope_model::counters::{Group, group};

use super::builder::Builder;
use super::error::{BuildResult, RowCheck, check_id, require};
use super::names::NameTable;
use crate::layout::{CallerEntry, MAX_CALLERS, NO_ID, PoolEntry};

impl Builder<'_> {
    /// `caller` is `NO_ID` for a row that has none.
    #[inline]
    pub fn check_caller(&self, caller: u32) -> RowCheck {
        require(
            caller == NO_ID || (caller as usize) < self.catalog.callers.len(),
            "its caller does not exist",
        )
    }

    pub fn read_callers(&mut self) -> BuildResult {
        let mut names = NameTable::default();
        let callers = &mut self.catalog.callers;
        self.tables.rows(|position, schema::Caller { id, parent, kind, name, file, line, is_library }| {
            check_id(position, id)?;
            require(id < MAX_CALLERS, "there are too many rows")?;
            require(parent.is_none_or(|parent| parent < id), "its parent does not exist, or comes later")?;
            let name = names.number(&name);
            let file = file.map(|file| names.number(&file));
            callers.push(CallerEntry { parent, kind, name, file, line, is_library });
            Ok(())
        })?;
        self.catalog.caller_names = names.all;
        Ok(())
    }

    /// Moves the counters of memory to their pools, so that only the hardware's stay in the catalog's `counters`.
    pub fn read_memory_pools(&mut self) -> BuildResult {
        let tables = self.tables;
        tables.rows(|position, row: schema::MemoryPool| {
            let schema::MemoryPool {
                process, device, allocator, peak_bytes, peak_ns, unlisted_bytes, ..
            } = row;
            check_id(position, row.id)?;
            self.check_process(process)?;
            let counter =
                self.catalog.counters.get(row.counter as usize).ok_or("its counter does not exist")?;
            let pool = MemoryPool { process, device, allocator, peak_bytes, peak_ns, unlisted_bytes };
            self.catalog.memory_pools.push(PoolEntry { pool, counter: counter.clone() });
            Ok(())
        })?;
        self.catalog.counters.retain(|counter| group(&counter.name) != Group::Memory);
        Ok(())
    }
}

//! Adds the call tree, and the GPU memory that callers allocate.

use ergscope_capture::builder::{CallerHandle, MemoryEvent, NewCaller, PoolHandle, ProcessHandle};
use ergscope_capture::schema;
use ergscope_model::callers::{Allocator, CallerKind};

use super::Output;
use crate::Result;
use crate::import::build::MAX_COUNTERS;

impl Output {
    /// Returns the node for `level` below `parent`, and adds it if it is new.
    pub fn add_caller(&mut self, parent: Option<CallerHandle>, level: NewCaller) -> Option<CallerHandle> {
        self.builder.add_caller(parent, level)
    }

    pub fn caller_with_id(&self, id: u32) -> Option<CallerHandle> {
        self.builder.caller_with_id(id)
    }

    /// The name of the innermost module in a stack.
    pub fn module_of(&self, caller: Option<CallerHandle>) -> Option<&str> {
        let stack = std::iter::successors(caller, |node| self.builder.parent_of_caller(*node));
        let module = stack.map(|node| self.builder.caller(node)).find(|row| row.kind == CallerKind::Module);
        module.map(|row| row.name.as_str())
    }

    /// Adds a pool of PyTorch's allocator, after all other counters. Each pool takes a counter, so beyond
    /// [`MAX_COUNTERS`] this returns `None`.
    pub fn add_pytorch_pool(&mut self, process: Option<ProcessHandle>, gpu: u32) -> Option<PoolHandle> {
        if self.sampled_until_ns.len() >= MAX_COUNTERS {
            self.skip("pools of memory beyond the first thousand counters", 1);
            return None;
        }
        self.sampled_until_ns.push(0);
        Some(self.builder.memory_pool(process, Some(gpu), Allocator::PyTorch))
    }

    /// A pool's events must come in their order.
    pub fn add_memory_event(&mut self, pool: PoolHandle, event: MemoryEvent) -> Result<()> {
        self.before_row(event.at_ns)?;
        self.builder.add_memory_event(pool, event);
        Ok(())
    }

    /// Lets the last level of each pool hold until `end_ns`.
    pub fn end_memory(&mut self, end_ns: u64) {
        self.builder.end_memory(end_ns);
    }

    /// Carries over the peaks of the capture that an export was made of.
    pub fn repeat_memory(&mut self, pools: &[schema::MemoryPool], owners: &[schema::Resource]) -> Result<()> {
        if let Some(writer) = &mut self.writer {
            writer.append(pools)?;
            writer.append(owners)?;
        }
        Ok(())
    }
}

//! Which object lies at which of the GPU's addresses, and which lay there before.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use ergscope_model::crash::Fault;
use ergscope_platform::now_ns;
use rustc_hash::FxHashMap;
use vulkanalia_sys::{self as vk, ObjectType};

use crate::state::objects::Object;

/// How many freed ranges are remembered.
const MAX_FREED: usize = 100_000;
/// Objects may share memory, so a fault names up to this many live objects, and as many freed ones.
const MAX_HOLDERS: usize = 4;

struct Freed {
    object: Object,
    name: Option<Arc<str>>,
    range: Range<u64>,
    at_ns: u64,
}

#[derive(Default)]
pub struct Addresses {
    /// The ranges of each live object. A sparse object has many.
    live: FxHashMap<Object, Vec<Range<u64>>>,
    freed: VecDeque<Freed>,
    buffer_bytes: FxHashMap<vk::Buffer, u64>,
}

impl Addresses {
    pub fn add_buffer(&mut self, buffer: vk::Buffer, bytes: u64) {
        self.buffer_bytes.insert(buffer, bytes);
    }

    /// Notes the address of a buffer, which the program has just asked for.
    pub fn place_buffer(&mut self, buffer: vk::Buffer, start: u64) {
        let Some(&bytes) = self.buffer_bytes.get(&buffer) else { return };
        self.bind(Object::of(buffer), start..start.saturating_add(bytes));
    }

    pub fn bind(&mut self, object: Object, range: Range<u64>) {
        let ranges = self.live.entry(object).or_default();
        ranges.retain(|earlier| earlier.start != range.start);
        ranges.push(range);
    }

    /// Frees the object's range that begins at `start`, or all of its ranges.
    pub fn free(&mut self, object: Object, start: Option<u64>, name: Option<Arc<str>>) {
        let ranges = self.live.remove(&object).into_iter().flatten();
        let (gone, kept): (Vec<_>, _) =
            ranges.partition(|range| start.is_none_or(|start| range.start == start));
        if !kept.is_empty() {
            self.live.insert(object, kept);
        }
        for range in gone {
            self.freed.push_back(Freed { object, name: name.clone(), range, at_ns: now_ns() });
        }
        self.freed.drain(..self.freed.len().saturating_sub(MAX_FREED));
        if start.is_none()
            && let Some(buffer) = object.downcast()
        {
            self.buffer_bytes.remove(&buffer);
        }
    }

    pub fn count(&self, kind: ObjectType) -> u32 {
        self.live.keys().filter(|object| object.kind == kind).count() as u32
    }

    /// Returns `fault` once for each object near `address`: the smallest that live, and then the last that were freed.
    pub fn holders(
        &self,
        fault: Fault,
        address: u64,
        name: impl Fn(Object) -> Option<Arc<str>>,
    ) -> Vec<Fault> {
        let start = address - address % fault.precision_bytes.max(1);
        let is_near = |range: &Range<u64>| {
            !range.is_empty()
                && range.start < start.saturating_add(fault.precision_bytes.max(1))
                && start < range.end
        };
        let describe = |object: Object, name: Option<Arc<str>>, range: &Range<u64>, freed_ns| Fault {
            object: Some(format!("{:?}", object.kind).to_lowercase()),
            name: name.map(|name| name.to_string()),
            offset_bytes: Some(address.clamp(range.start, range.end - 1) - range.start),
            object_bytes: Some(range.end - range.start),
            freed_ns,
            ..fault.clone()
        };

        let live =
            self.live.iter().flat_map(|(&object, ranges)| ranges.iter().map(move |range| (object, range)));
        let mut live: Vec<_> = live.filter(|(_, range)| is_near(range)).collect();
        live.sort_by_key(|(object, range)| {
            (object.kind == ObjectType::DEVICE_MEMORY, range.end - range.start, object.handle)
        });

        let mut faults = Vec::new();
        for (object, range) in live.into_iter().take(MAX_HOLDERS) {
            faults.push(describe(object, name(object), range, None));
        }
        for freed in self.freed.iter().rev().filter(|freed| is_near(&freed.range)).take(MAX_HOLDERS) {
            faults.push(describe(
                freed.object,
                freed.name.clone(),
                &freed.range,
                Some(now_ns() - freed.at_ns),
            ));
        }
        if faults.is_empty() { vec![fault] } else { faults }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_that_was_used_again_names_both_objects() {
        let mut addresses = Addresses::default();
        let old = Object { kind: ObjectType::IMAGE, handle: 1 };
        let new = Object { kind: ObjectType::IMAGE, handle: 2 };
        addresses.bind(old, 4096..8192);
        addresses.free(old, None, Some("old".into()));
        addresses.bind(new, 5000..5100);
        let found = |address, precision_bytes| {
            let all = addresses
                .holders(Fault { precision_bytes, ..Fault::default() }, address, |_| Some("new".into()));
            all.into_iter()
                .map(|fault| (fault.name, fault.offset_bytes, fault.freed_ns.is_some()))
                .collect::<Vec<_>>()
        };
        assert_eq!(
            found(5001, 1),
            [(Some("new".into()), Some(1), false), (Some("old".into()), Some(905), true)]
        );
        assert_eq!((found(4100, 1).len(), found(4100, 4096).len()), (1, 2));
        assert_eq!(found(8192, 4096), [(None, None, false)]);
    }
}

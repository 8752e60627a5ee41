//! Which object lies at which of the GPU's addresses, and which lay there before.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use ergscope_model::crash::Fault;
use ergscope_platform::now_ns;
use rustc_hash::FxHashMap;
use vulkanalia_sys::{self as vk, Handle, ObjectType};

pub type Object = (ObjectType, u64);

const MOST_FREED: usize = 100_000;
/// Of the living, and of the freed. Objects may share memory.
const MOST_HOLDERS: usize = 4;

struct Freed {
    object: Object,
    name: Option<Arc<str>>,
    range: Range<u64>,
    at_ns: u64,
}

#[derive(Default)]
pub struct Addresses {
    /// A sparse object has many.
    live: FxHashMap<Object, Vec<Range<u64>>>,
    freed: VecDeque<Freed>,
    /// The size of each buffer, and whether builds may read it.
    buffers: FxHashMap<vk::Buffer, (u64, bool)>,
    /// Those that builds may read, by their start and their handle.
    inputs: BTreeMap<(u64, u64), u64>,
}

impl Addresses {
    pub fn add_buffer(&mut self, buffer: vk::Buffer, bytes: u64, is_input: bool) {
        self.buffers.insert(buffer, (bytes, is_input));
    }

    /// The program has asked for its address.
    pub fn place_buffer(&mut self, buffer: vk::Buffer, start: u64) {
        let Some(&(bytes, is_input)) = self.buffers.get(&buffer) else { return };
        self.bind((ObjectType::BUFFER, buffer.as_raw()), start..start.saturating_add(bytes));
        self.inputs.extend(is_input.then_some(((start, buffer.as_raw()), bytes)));
    }

    pub fn bind(&mut self, object: Object, range: Range<u64>) {
        let ranges = self.live.entry(object).or_default();
        ranges.retain(|known| known.start != range.start);
        ranges.push(range);
    }

    /// All of it, or the part that begins at `start`.
    pub fn free(&mut self, object: Object, start: Option<u64>, name: Option<Arc<str>>) {
        let ranges = self.live.remove(&object).into_iter().flatten();
        let (gone, kept): (Vec<_>, _) = ranges.partition(|it| start.is_none_or(|start| it.start == start));
        self.live.extend((!kept.is_empty()).then_some((object, kept)));
        for range in gone {
            self.inputs.remove(&(range.start, object.1));
            self.freed.push_back(Freed { object, name: name.clone(), range, at_ns: now_ns() });
        }
        self.freed.drain(..self.freed.len().saturating_sub(MOST_FREED));
        if object.0 == ObjectType::BUFFER && start.is_none() {
            self.buffers.remove(&Handle::from_raw(object.1));
        }
    }

    /// The buffer in which a build finds `address`, the offset there, and how many bytes follow.
    pub fn input(&self, address: u64) -> Option<(vk::Buffer, u64, u64)> {
        let before = self.inputs.range(..=(address, u64::MAX)).rev().take(16 * MOST_HOLDERS);
        let rests = before.map(|(&(start, buffer), bytes)| {
            (Handle::from_raw(buffer), address - start, bytes.saturating_sub(address - start))
        });
        rests.filter(|it| it.2 > 0).max_by_key(|it| it.2)
    }

    pub fn count(&self, kind: ObjectType) -> u32 {
        self.live.keys().filter(|object| object.0 == kind).count() as u32
    }

    /// `fault` once for each object near `address`: the smallest that live, and then the last that were freed.
    pub fn holders(
        &self,
        fault: Fault,
        address: u64,
        name: impl Fn(Object) -> Option<Arc<str>>,
    ) -> Vec<Fault> {
        let start = address - address % fault.precision_bytes.max(1);
        let is_near = |range: &Range<u64>| {
            range.start < start.saturating_add(fault.precision_bytes.max(1)) && start < range.end
        };
        let held = |object: Object, name: Option<Arc<str>>, range: &Range<u64>, freed_ns| Fault {
            object: Some(format!("{:?}", object.0).to_lowercase()),
            name: name.map(|name| name.to_string()),
            offset_bytes: Some(address.clamp(range.start, range.end - 1) - range.start),
            object_bytes: Some(range.end - range.start),
            freed_ns,
            ..fault.clone()
        };
        let live =
            self.live.iter().flat_map(|(&object, ranges)| ranges.iter().map(move |range| (object, range)));
        let mut live: Vec<_> = live.filter(|it| is_near(it.1) && !it.1.is_empty()).collect();
        live.sort_by_key(|(object, range)| {
            (object.0 == ObjectType::DEVICE_MEMORY, range.end - range.start, object.1)
        });
        let live = live
            .into_iter()
            .take(MOST_HOLDERS)
            .map(|(object, range)| held(object, name(object), range, None));
        let freed = self
            .freed
            .iter()
            .rev()
            .filter(|it| is_near(&it.range) && !it.range.is_empty())
            .take(MOST_HOLDERS);
        let all: Vec<_> = live
            .chain(freed.map(|it| held(it.object, it.name.clone(), &it.range, Some(now_ns() - it.at_ns))))
            .collect();
        if all.is_empty() { vec![fault] } else { all }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_that_was_used_again_names_both_objects() {
        let mut addresses = Addresses::default();
        let [old, new] = [1, 2].map(|it| (ObjectType::IMAGE, it));
        addresses.bind(old, 4096..8192);
        addresses.free(old, None, Some("old".into()));
        addresses.bind(new, 5000..5100);
        let found = |address, precision_bytes| {
            let all = addresses
                .holders(Fault { precision_bytes, ..Fault::default() }, address, |_| Some("new".into()));
            all.into_iter().map(|it| (it.name, it.offset_bytes, it.freed_ns.is_some())).collect::<Vec<_>>()
        };
        assert_eq!(
            found(5001, 1),
            [(Some("new".into()), Some(1), false), (Some("old".into()), Some(905), true)]
        );
        assert_eq!((found(4100, 1).len(), found(4100, 4096).len()), (1, 2));
        assert_eq!(found(8192, 4096), [(None, None, false)]);
    }
}

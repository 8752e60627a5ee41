//! GPU memory: its level over time, its peak, and the allocations that were alive at the peak.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ergscope_api::counters::{GraphQuery, Graphs};
use ergscope_api::memory::{MemoryOwner, MemoryPeak, MemoryPool, RESOURCES, ResourceRow};
use ergscope_api::report::{GroupKey, KeyValue, KeyValues, ResourceGroupRow, resource_groups};
use ergscope_api::{CallerMatch, Term, Terms};
use ergscope_capture::schema;
use ergscope_index::{Attribution, Index, PoolEntry, taken_callers, term_name};
use ergscope_model::callers::Allocator;

use crate::callers::CallerFields;
use crate::hardware::buckets_of;
use crate::{Analysis, Error, Result};

const MAX_LISTED_OWNERS: usize = 100;

/// The included or the excluded terms, as far as they can apply to an allocation.
struct OwnerFilter {
    processes: Vec<u32>,
    callers: Vec<bool>,
}

impl OwnerFilter {
    fn new(index: &Index, terms: &[Term]) -> Self {
        let process = |term: &Term| if let Term::Process(process) = term { Some(*process) } else { None };
        Self { processes: terms.iter().filter_map(process).collect(), callers: taken_callers(index, terms) }
    }

    fn is_empty(&self) -> bool {
        self.processes.is_empty() && self.callers.is_empty()
    }

    fn takes(&self, process: Option<u32>, caller: Option<u32>) -> bool {
        process.is_some_and(|process| self.processes.contains(&process))
            || caller.is_some_and(|caller| self.callers.get(caller as usize) == Some(&true))
    }
}

/// Whether a pool counts. PyTorch's tensors lie within what their process has allocated from CUDA, and stand for it.
fn counts(index: &Index, pool: &MemoryPool) -> bool {
    let mut pools = index.catalog.memory_pools.iter().map(|entry| &entry.pool);
    pool.allocator == Allocator::PyTorch
        || !pools.any(|other| other.allocator == Allocator::PyTorch && other.process == pool.process)
}

/// The pool with the highest peak among the selected processes, and its id.
pub(crate) fn highest_pool<'a>(index: &'a Index, terms: &Terms) -> Option<(u32, &'a MemoryPool)> {
    let names_processes_only = terms.include.iter().all(|term| matches!(term, Term::Process(_)));
    let is_selected = |pool: &MemoryPool| {
        let is_among = |terms: &[Term]| pool.process.is_some_and(|id| terms.contains(&Term::Process(id)));
        let is_included = terms.include.is_empty() || !names_processes_only || is_among(&terms.include);
        is_included && !is_among(&terms.exclude)
    };
    let pools = (0..).zip(index.catalog.memory_pools.iter().map(|entry| &entry.pool));
    let candidates = pools.filter(|(_, pool)| counts(index, pool) && is_selected(pool));
    candidates.min_by_key(|(_, pool)| Reverse(pool.peak_bytes))
}

fn frame_at(index: &Index, ns: u64) -> Option<u32> {
    let frames = index.frames();
    let id = frames.partition_point(|frame| frame.start_ns <= ns).checked_sub(1)?;
    (ns < frames[id].start_ns + frames[id].duration_ns).then_some(id as u32)
}

fn pool_of<'a>(index: &'a Index, resource: &schema::Resource) -> Option<&'a MemoryPool> {
    index.catalog.memory_pools.get(resource.pool? as usize).map(|entry| &entry.pool)
}

fn resource_row(index: &Index, resource: &schema::Resource) -> ResourceRow {
    let CallerFields { operator, module, caller, .. } = CallerFields::of(index, resource.caller);
    let pool = pool_of(index, resource);
    let mut row = ResourceRow {
        id: resource.id,
        kind: "allocation".to_owned(),
        bytes: resource.bytes,
        created_frame: frame_at(index, resource.created_ns),
        created_ns: resource.created_ns,
        freed_ns: resource.freed_ns,
        caller,
        module,
        operator,
        process: pool.and_then(|pool| pool.process),
        allocator: pool.map(|pool| pool.allocator),
        ..ResourceRow::default()
    };
    row.basis = RESOURCES.bases(&row);
    row
}

fn key_value(row: &ResourceRow, key: GroupKey) -> Result<Option<KeyValue>> {
    Ok(match key {
        GroupKey::Process => row.process.map(KeyValue::Id),
        GroupKey::Frame => row.created_frame.map(KeyValue::Id),
        GroupKey::Operator => row.operator.clone().map(KeyValue::Name),
        GroupKey::Module => row.module.clone().map(KeyValue::Name),
        GroupKey::Caller => row.caller.clone().map(KeyValue::Line),
        _ => {
            let keys = "caller, module, operator, process or frame";
            return Err(Error::NotFound(format!("resources have no {key}; group them by {keys}")));
        }
    })
}

fn largest_owners(
    index: &Index,
    resources: &[schema::Resource],
    matching: CallerMatch,
    owner_of: fn(Attribution) -> Option<u32>,
) -> Vec<MemoryOwner> {
    let mut owners: BTreeMap<Option<u32>, MemoryOwner> = BTreeMap::new();
    for resource in resources {
        let node = owner_of(index.call_tree().attribution(resource.caller));
        let owner = owners.entry(node).or_insert_with(|| {
            let term = node.map(|node| Term::Caller(matching, node));
            let name = term.as_ref().and_then(|term| term_name(index, term).ok());
            MemoryOwner { name, term, bytes: 0, resources: 0 }
        });
        owner.bytes = owner.bytes.saturating_add(resource.bytes);
        owner.resources += 1;
    }
    let mut owners: Vec<_> = owners.into_values().collect();
    owners.sort_by_key(|owner| Reverse(owner.bytes));
    owners.truncate(MAX_LISTED_OWNERS);
    owners
}

impl Analysis {
    /// Only the terms of callers and of processes apply to allocations.
    fn selected_resources(&self, terms: &Terms) -> Result<Vec<schema::Resource>> {
        let index = &self.index;
        for term in terms.include.iter().chain(&terms.exclude) {
            term_name(index, term)?;
        }
        let mut resources = self.capture.read_all::<schema::Resource>()?;
        let caller_count = index.catalog.callers.len() as u32;
        if let Some(resource) = resources.iter().find(|resource| resource.caller >= Some(caller_count)) {
            let problem = format!("resource {}: its caller does not exist", resource.id);
            return Err(ergscope_capture::Error::damaged(self.capture.path(), problem).into());
        }

        let included = OwnerFilter::new(index, &terms.include);
        let excluded = OwnerFilter::new(index, &terms.exclude);
        resources.retain(|resource| {
            let pool = pool_of(index, resource);
            let process = pool.and_then(|pool| pool.process);
            pool.is_none_or(|pool| counts(index, pool))
                && (included.is_empty() || included.takes(process, resource.caller))
                && !excluded.takes(process, resource.caller)
        });
        Ok(resources)
    }

    /// The allocations that were alive at the peak of their pool.
    pub fn resources(&self, terms: &Terms) -> Result<Vec<ResourceRow>> {
        Ok(self
            .selected_resources(terms)?
            .iter()
            .map(|resource| resource_row(&self.index, resource))
            .collect())
    }

    /// The same allocations, added up by some keys. The largest group comes first.
    pub fn resource_groups(&self, terms: &Terms, keys: &[GroupKey]) -> Result<Vec<ResourceGroupRow>> {
        let mut groups: BTreeMap<KeyValues, (u32, u64)> = BTreeMap::new();
        for row in self.resources(terms)? {
            let values = keys.iter().map(|&key| Ok((key.to_string(), key_value(&row, key)?)));
            let (resources, bytes) = groups.entry(values.collect::<Result<_>>()?).or_default();
            *resources += 1;
            *bytes = bytes.saturating_add(row.bytes);
        }
        let table = resource_groups(keys);
        let row = |(keys, (resources, bytes))| {
            let row = ResourceGroupRow { keys, resources, bytes, basis: Default::default() };
            ResourceGroupRow { basis: table.bases(&row), ..row }
        };
        let mut rows: Vec<_> = groups.into_iter().map(row).collect();
        rows.sort_by_key(|row| Reverse(row.bytes));
        Ok(rows)
    }

    pub fn memory_peak(&self, terms: &Terms) -> Result<MemoryPeak> {
        let index = &self.index;
        let mut resources = self.selected_resources(terms)?;
        let Some((id, pool)) = highest_pool(index, terms) else { return Ok(MemoryPeak::default()) };
        resources.retain(|resource| resource.pool == Some(id));
        Ok(MemoryPeak {
            pool: Some(pool.clone()),
            frame: frame_at(index, pool.peak_ns),
            by_caller: largest_owners(index, &resources, CallerMatch::Line, |of| of.line),
            by_module: largest_owners(index, &resources, CallerMatch::Module, |of| of.module),
        })
    }

    /// The highest level of each pool in equal buckets of time.
    pub fn memory_graphs(&self, query: &GraphQuery) -> Graphs {
        let graph = |entry: &PoolEntry| {
            let series = self.index.counter_series(&entry.counter);
            buckets_of(query).map(|ns| series.highest(&ns)).collect()
        };
        let values = self.index.catalog.memory_pools.iter().map(graph).collect();
        Graphs { from_ns: query.from_ns, to_ns: query.to_ns, values }
    }
}

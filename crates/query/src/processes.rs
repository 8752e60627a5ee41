//! How each process spends its time on the GPU, and which rank the others wait for.

use std::collections::BTreeMap;

use ergscope_api::Selection;
use ergscope_api::idle::IdleCause;
use ergscope_api::report::{PROCESSES, ProcessRow};
use ergscope_api::table::Bases;
use ergscope_index::{SelectedErgs, TimeSum, optional_id};

use crate::idle::{Arrival, Role, Work};
use crate::{Analysis, Result};

/// The others must lose this share of their time to a rank for it to be a straggler.
const MIN_WAITING_PERCENT: u64 = 10;
/// Times in collectives compare only if the ranks' numbers of collectives differ by less than one in this many.
const COLLECTIVES_PER_DIFFERENCE: u32 = 10;

/// The time in which at least one of some pieces of work ran. They must come by their starts.
#[derive(Default)]
struct BusyTime {
    ns: u64,
    until_ns: u64,
}

impl BusyTime {
    fn add(&mut self, work: &Work) {
        self.ns += work.end_ns.saturating_sub(work.start_ns.max(self.until_ns));
        self.until_ns = self.until_ns.max(work.end_ns);
    }
}

/// The times of one process, added up over its GPUs.
#[derive(Default)]
pub(crate) struct ProcessTimes {
    pub compute_ns: u64,
    pub communication_ns: u64,
    pub overlap_ns: u64,
    pub idle_ns: u64,
    /// Its busy and its idle time.
    pub whole_ns: u64,
    collectives: u32,
    /// The idle time in which it waited for a collective, as it does for one that runs on the CPU.
    idle_in_collectives_ns: u64,
}

impl ProcessTimes {
    pub fn in_collectives_ns(&self) -> u64 {
        self.communication_ns + self.idle_in_collectives_ns
    }
}

pub(crate) struct Straggler {
    pub process: u32,
    /// How much longer than it the other ranks are in collectives, on average.
    pub waiting_ns: u64,
    /// The mean of the other ranks' busy and idle time.
    pub whole_ns: u64,
}

/// A collective ends for all ranks at once, so the rank that joins last is in it the shortest. This needs no common
/// clock.
pub(crate) fn straggler(times: &BTreeMap<Option<u32>, ProcessTimes>) -> Option<Straggler> {
    let ranks = times.iter().filter(|(_, times)| times.in_collectives_ns() > 0);
    let mut ranks: Vec<_> = ranks.filter_map(|(process, times)| Some(((*process)?, times))).collect();
    ranks.sort_by_key(|(_, times)| times.in_collectives_ns());
    let (&(process, last), others) = ranks.split_first()?;
    let mean_of = |time: fn(&ProcessTimes) -> u64| {
        others.iter().map(|(_, times)| time(times)).sum::<u64>().checked_div(others.len() as u64)
    };
    let whole_ns = mean_of(|times| times.whole_ns)?;
    let waiting_ns = mean_of(ProcessTimes::in_collectives_ns)? - last.in_collectives_ns();
    let is_alike = |times: &ProcessTimes| {
        times.collectives.abs_diff(last.collectives) <= last.collectives / COLLECTIVES_PER_DIFFERENCE
    };
    // Where two ranks are about as late, neither is the one that all wait for.
    let lead_ns = others.first()?.1.in_collectives_ns() - last.in_collectives_ns();
    let stands_out = waiting_ns > whole_ns / 100 * MIN_WAITING_PERCENT && 2 * lead_ns >= waiting_ns;
    (stands_out && others.iter().all(|(_, times)| is_alike(times))).then_some(Straggler {
        process,
        waiting_ns,
        whole_ns,
    })
}

impl Analysis {
    /// Only the processes that have timed work are listed.
    pub(crate) fn process_times(&self, selected: &SelectedErgs) -> BTreeMap<Option<u32>, ProcessTimes> {
        let signs = self.signs();
        let mut by_process: BTreeMap<_, ProcessTimes> = BTreeMap::new();
        for gpu in &self.timed_gpus() {
            let times = by_process.entry(gpu.process).or_default();
            let mut compute = BusyTime::default();
            let mut communication = BusyTime::default();
            let mut either = BusyTime::default();
            self.walk_selected(gpu, selected, |Arrival { work, busy_ns, gap }| {
                times.whole_ns += busy_ns;
                for stretch in gap {
                    times.idle_ns += stretch.duration_ns();
                    times.whole_ns += stretch.duration_ns();
                    if stretch.reason.cause == IdleCause::Collective {
                        times.idle_in_collectives_ns += stretch.duration_ns();
                    }
                }
                let erg = work.erg.filter(|_| work.pass.is_none());
                match erg.map_or(Role::Compute, |erg| signs.role(&self.index, erg)) {
                    Role::Compute => compute.add(&work),
                    Role::Collective => {
                        communication.add(&work);
                        times.collectives += 1;
                    }
                    _ => return,
                }
                either.add(&work);
            });
            times.compute_ns += compute.ns;
            times.communication_ns += communication.ns;
            times.overlap_ns += compute.ns + communication.ns - either.ns;
        }
        by_process
    }

    /// A row for each process of the capture, and one for the ergs that belong to none.
    pub fn processes(&self, selection: &Selection) -> Result<Vec<ProcessRow>> {
        let index = &self.index;
        let selected = SelectedErgs::new(index, selection)?;
        let ids = 0..index.catalog.processes.len() as u32;
        let mut ergs: BTreeMap<_, _> = ids.map(|id| (Some(id), TimeSum::default())).collect();
        selected
            .for_each_group(|total| *ergs.entry(optional_id(total.group.process)).or_default() += total.ergs);
        let times = self.process_times(&selected);
        let straggler = straggler(&times).map(|straggler| straggler.process);

        let row = |(id, ergs): (Option<u32>, TimeSum)| {
            let process = id.map(|id| &index.catalog.processes[id as usize]);
            let times = times.get(&id);
            let row = ProcessRow {
                id,
                program: process.and_then(|process| process.program.clone()),
                pid: process.and_then(|process| process.pid),
                rank: process.and_then(|process| process.rank),
                ergs: ergs.count,
                compute_ns: times.map(|times| times.compute_ns),
                communication_ns: times.map(|times| times.communication_ns),
                overlap_ns: times.map(|times| times.overlap_ns),
                idle_ns: times.map(|times| times.idle_ns),
                is_straggler: id.is_some() && id == straggler,
                basis: Bases::new(),
            };
            ProcessRow { basis: PROCESSES.bases(&row), ..row }
        };
        Ok(ergs.into_iter().map(row).collect())
    }
}

//! What a command buffer holds once it has been recorded.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use ergscope_model::NoticeKind;
use ergscope_probe::variants::SharedVariant;
use ergscope_protocol::overrides::OverrideTag;
use ergscope_protocol::record::{Marker, ObjectId};
use parking_lot::Mutex;

use crate::args::{self, Action, Values};
use crate::crash::crumbs::Trail;
use crate::on_host::Unread;
use crate::plan::InFlight;
use crate::resets::Reset;
use crate::slots::{Lease, Queries, Slot};
use crate::statistics::{Counted, Counts, Work};
use crate::steer::recipe::Variant;
use crate::structures::Builds;

/// Why an erg lacks something that it should have had.
pub type Loss = (NoticeKind, &'static str);

#[derive(Clone, Copy)]
pub struct Erg {
    pub action: &'static Action,
    pub program: Option<ObjectId>,
    pub stamps: ErgStamps,
    pub counted: Counted,
}

/// Each draw writes one into memory that another core last touched, so its size is most of what a draw costs.
pub enum Op {
    /// An erg that lacks nothing, in short. [`NONE`] stands for what it does not have.
    Erg {
        action: &'static Action,
        program: u32,
        start: u32,
        end: u32,
        work: Work,
        query: u32,
    },
    OtherErg(Box<Erg>),
    OverrideTag(Box<OverrideTag>),
    Barriers {
        name: &'static &'static str,
        count: u32,
        start: Slot,
        end: Option<Slot>,
    },
    /// The pixels of the render area from here on.
    Area(u64),
    Begin {
        marker: Marker,
        name: Option<Arc<str>>,
        at: Option<Slot>,
    },
    End {
        marker: Marker,
        at: Option<Slot>,
    },
    /// The next of [`Recorded::secondaries`].
    Execute,
}

const NONE: u32 = u32::MAX;
const _: () = assert!(size_of::<Op>() <= 32);

impl Op {
    #[inline(always)]
    pub fn of(erg: Erg) -> Self {
        let short = || {
            let (start, end) = match erg.stamps {
                ErgStamps::Between(start, end) => (start.0, end.0),
                ErgStamps::NotWanted => (NONE, NONE),
                ErgStamps::Lost(_) => return None,
            };
            let (work, Slot(query)) = erg.counted.query.unwrap_or(Ok((Work::Draw, Slot(NONE)))).ok()?;
            let program =
                erg.program.map_or(Some(NONE), |id| id.0.try_into().ok().filter(|id| *id != NONE))?;
            erg.counted.mesh_groups.is_none().then_some(Self::Erg {
                action: erg.action,
                program,
                start,
                end,
                work,
                query,
            })
        };
        short().unwrap_or_else(|| Self::OtherErg(Box::new(erg)))
    }

    pub fn erg(&self) -> Option<Erg> {
        match *self {
            Self::Erg { action, program, start, end, work, query } => Some(Erg {
                action,
                program: (program != NONE).then_some(ObjectId(program.into())),
                stamps: if start == NONE {
                    ErgStamps::NotWanted
                } else {
                    ErgStamps::Between(Slot(start), Slot(end))
                },
                counted: Counted {
                    query: (query != NONE).then_some(Ok((work, Slot(query)))),
                    mesh_groups: None,
                },
            }),
            Self::OtherErg(ref erg) => Some(**erg),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ErgStamps {
    Between(Slot, Slot),
    NotWanted,
    Lost(Loss),
}

/// The lists that grow with each command. They are reused, because fresh memory would cost the program a page
/// fault every few draws.
#[derive(Default)]
pub struct Lists {
    pub ops: Vec<Op>,
    pub values: Values,
}

static SPARE_LISTS: Mutex<Vec<Lists>> = Mutex::new(Vec::new());
const MOST_SPARE_LISTS: usize = 64;

impl Lists {
    pub fn spare() -> Self {
        SPARE_LISTS.lock().pop().unwrap_or_default()
    }
}

/// A finished command buffer. Submits hold on to it, because the program may record over it before the
/// results have been read.
#[derive(Default)]
pub struct Recorded {
    pub lists: Lists,
    pub secondaries: Vec<Arc<Recorded>>,
    pub variants: Vec<SharedVariant<Variant>>,
    /// With those of its secondaries.
    pub ergs: u32,
    pub trail: Option<Trail>,
    pub builds: Option<Box<Builds>>,
    pub taken: Option<Box<crate::snapshots::taker::Taken>>,
    pub lease: Lease,
    pub counts: Counts,
    /// The ergs that were not noted, because it was recorded while the probe waited for a trigger.
    pub unseen: u64,
    pub has_work: bool,
    pub starts_resumed: bool,
    pub ends_suspended: bool,
    /// Whether the program may run it again without recording it again, and whether it has run once and twice.
    pub is_reusable: bool,
    pub has_run: AtomicBool,
    pub has_run_again: AtomicBool,
    pub is_simultaneous: bool,
    pub in_flight: Mutex<InFlight>,
    /// Set once two queues may have written its queries at the same time.
    pub collided: AtomicBool,
    pub reset: OnceLock<Option<Reset>>,
    pub unread: Unread,
    pub args: OnceLock<Vec<Arc<str>>>,
}

impl Recorded {
    /// Itself and its secondaries, in the order in which their results are laid out.
    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.secondaries.iter().for_each(|secondary| secondary.visit(visit));
    }

    /// The same, each with the position of its first erg. Its own is `first`.
    pub fn visit_placed(&self, mut first: u32, visit: &mut impl FnMut(&Self, u32)) {
        visit(self, first);
        let mut secondaries = self.secondaries.iter();
        for op in self.lists.ops.iter().take_while(|_| !self.secondaries.is_empty()) {
            first += match op {
                Op::Execute => {
                    secondaries.next().inspect(|it| it.visit_placed(first, visit)).map_or(0, |it| it.ergs)
                }
                Op::Erg { .. } | Op::OtherErg(_) => 1,
                _ => 0,
            };
        }
    }

    /// The queries that must be reset before each run, without those of its secondaries.
    pub fn reserved(&self) -> impl Iterator<Item = Queries> {
        std::iter::once(&self.lease).chain(&self.counts.0).flat_map(Lease::reserved)
    }

    /// The arguments of each erg, as JSON.
    pub fn args(&self) -> &[Arc<str>] {
        self.args.get_or_init(|| {
            let mut values = self.lists.values.iter();
            let mut scratch = String::new();
            let ergs = self.lists.ops.iter().filter_map(Op::erg);
            ergs.map(|erg| args::to_json(erg.action.keys, &mut values, &mut scratch)).collect()
        })
    }
}

impl Drop for Recorded {
    fn drop(&mut self) {
        let mut lists = std::mem::take(&mut self.lists);
        // A list that a much longer recording has left behind would hold its memory for ever.
        if lists.ops.capacity() == 0 || lists.ops.capacity() > 64 * lists.ops.len().max(64) {
            return;
        }
        lists.ops.clear();
        lists.values.clear();
        let mut spare = SPARE_LISTS.lock();
        if spare.len() < MOST_SPARE_LISTS {
            spare.push(lists);
        }
    }
}

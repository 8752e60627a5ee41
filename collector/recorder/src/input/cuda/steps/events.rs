//! Says what the search for a pattern sees of CUDA's work.

use ergscope_capture::pattern::Event;
use ergscope_protocol::cuda::WorkKind;

use crate::items::{CpuSpan, CudaErg, Launch, Work};

/// XLA's ranges have this domain. Only those of a real program have its id, and not those of the autotuner.
const XLA_DOMAIN: &str = "TSL:";
const XLA_PROGRAM: &str = "program_id=";

#[derive(Default)]
pub struct Observed {
    pub events: Vec<Event>,
    pub is_optimizer_step: bool,
    /// When both the call and the work that it launched had ended.
    pub end_ns: u64,
}

/// Turns show once the first optimizer steps again.
pub const STEPS_THAT_SHOW_TURNS: u64 = 3;

/// Notices two optimizers that take turns, as those of a GAN do. Only the second's step ends a step of the program.
#[derive(Default)]
pub struct OptimizerTurns {
    /// The stack of the first optimizer's step, and those of the last two.
    first: Option<usize>,
    latest: [Option<usize>; 2],
    pub count: u64,
}

impl OptimizerTurns {
    /// Takes the range of each optimizer's step. Returns whether another's is sure to follow within the same step.
    pub fn is_first_of_two(&mut self, work: &Work) -> bool {
        let Work::Span(CpuSpan { caller: Some(caller), .. }) = work else { return false };
        let stack = Some(caller.number);
        let [before_last, last] = self.latest;
        self.first = self.first.or(stack);
        self.latest = [last, stack];
        self.count += 1;
        stack == self.first && stack == before_last && stack != last
    }
}

pub fn is_of_xla(work: &Work) -> bool {
    matches!(work, Work::Span(span) if span.name.starts_with(XLA_DOMAIN))
}

fn of_erg(erg: &CudaErg) -> Event {
    let duration_ns = erg.activity.start_end_ns.map_or(0, |(start_ns, end_ns)| end_ns - start_ns);
    let module = erg.caller.as_ref().and_then(|caller| caller.module.as_deref());
    match (&erg.activity.kind, &erg.kernel) {
        (_, Some(kernel)) => Event::kernel(kernel.number, module, duration_ns),
        (WorkKind::Copy { direction, .. }, _) => Event::transfer(direction),
        _ => Event::transfer("memset"),
    }
}

fn of_launch(launch: &Launch, uses_xla: bool) -> Observed {
    let is_compiling =
        launch.call.as_ref().and_then(|call| call.caller.as_ref()).is_some_and(|caller| caller.is_compiling);
    let is_in_xla_program = launch.ranges.iter().any(|range| range.pass_name.contains(XLA_PROGRAM));
    let has_kernels = launch.ergs.iter().any(|erg| erg.kernel.is_some());
    let is_autotuning = uses_xla && has_kernels && !is_in_xla_program;
    if is_compiling || is_autotuning || launch.is_late {
        return Observed::default();
    }
    let waits = launch.call.as_ref().is_some_and(|call| call.name.contains("Synchronize"));
    let erg_ends = launch.ergs.iter().filter_map(|erg| erg.activity.start_end_ns).map(|(_, end_ns)| end_ns);
    Observed {
        events: launch.ergs.iter().map(of_erg).chain(waits.then(Event::wait)).collect(),
        is_optimizer_step: false,
        end_ns: erg_ends.chain(launch.call.as_ref().map(|call| call.end_ns)).max().unwrap_or(0),
    }
}

pub fn observe(work: &Work, uses_xla: bool) -> Observed {
    match work {
        Work::Launch(launch) => of_launch(launch, uses_xla),
        Work::Span(span) if !is_of_xla(work) || span.name.contains(XLA_PROGRAM) => {
            let Some(event) = Event::range_end(&span.name) else { return Observed::default() };
            Observed { events: vec![event], is_optimizer_step: !is_of_xla(work), end_ns: span.end_ns }
        }
        _ => Observed::default(),
    }
}

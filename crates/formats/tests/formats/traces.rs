//! Writes small traces in PyTorch's form, and reads callers and steps from the tables of their imports.

use ergscope_capture::{Table, schema};
use serde_json::{Value, json};

use crate::common::Imported;

/// The pid, which is also the id of the main thread.
pub const MAIN: u32 = 9;
pub const AUTOGRAD: u32 = 10;

/// The events of a trace. Times are in microseconds.
#[derive(Default)]
pub struct Trace {
    pub events: Vec<Value>,
    launches: u64,
}

impl Trace {
    pub fn slice(&mut self, cat: &str, name: &str, tid: u32, (ts, end): (u64, u64), args: Value) {
        let pid = if cat == "kernel" { 0 } else { MAIN };
        let dur = end - ts;
        self.events.push(json!({
            "ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args
        }));
    }

    pub fn python(&mut self, name: &str, us: (u64, u64)) {
        self.slice("python_function", name, MAIN, us, json!({}));
    }

    pub fn range(&mut self, name: &str, us: (u64, u64)) {
        self.slice("user_annotation", name, MAIN, us, json!({}));
    }

    pub fn operator(&mut self, name: &str, tid: u32, us: (u64, u64), sequence: u64, forward_thread: u32) {
        self.slice(
            "cpu_op",
            name,
            tid,
            us,
            json!({ "Sequence number": sequence, "Fwd thread id": forward_thread }),
        );
    }

    /// Adds a kernel whose launch is missing.
    pub fn kernel(&mut self, name: &str, us: (u64, u64)) {
        self.launches += 1;
        self.slice("kernel", name, 7, us, json!({ "correlation": self.launches }));
    }

    /// Adds a launch of one microsecond, and its kernel.
    pub fn launch(&mut self, name: &str, tid: u32, at: u64, kernel_us: (u64, u64)) {
        self.kernel(name, kernel_us);
        self.slice(
            "cuda_runtime",
            "cudaLaunchKernel",
            tid,
            (at, at + 1),
            json!({ "correlation": self.launches }),
        );
    }

    /// Adds a further kernel of the last launch, as a graph has.
    pub fn graph_node(&mut self, name: &str, us: (u64, u64)) {
        self.slice("kernel", name, 7, us, json!({ "correlation": self.launches }));
    }

    pub fn json(&self) -> String {
        json!({ "traceEvents": self.events }).to_string()
    }

    pub fn json_of_rank(&self, rank: u32) -> String {
        json!({ "distributedInfo": { "rank": rank }, "traceEvents": self.events }).to_string()
    }
}

pub fn table<T: Table>(imported: &Imported) -> Vec<T> {
    imported.analysis.capture().read_all().unwrap()
}

/// The levels of a stack, outermost first.
pub fn stack(callers: &[schema::Caller], innermost: Option<u32>) -> Vec<&schema::Caller> {
    let row = |id: u32| &callers[id as usize];
    let mut levels: Vec<_> =
        std::iter::successors(innermost.map(row), |level| level.parent.map(row)).collect();
    levels.reverse();
    levels
}

pub fn path(callers: &[schema::Caller], innermost: Option<u32>) -> String {
    Vec::from_iter(stack(callers, innermost).iter().map(|level| level.name.as_str())).join(" > ")
}

/// Lists `name: stack` for each erg.
pub fn erg_stacks(imported: &Imported) -> Vec<String> {
    let callers = table(imported);
    let line = |erg: schema::Erg| format!("{}: {}", erg.name, path(&callers, erg.caller));
    table(imported).into_iter().map(line).collect()
}

/// Lists `start..end ergs` for each frame, in microseconds.
pub fn frames(imported: &Imported) -> Vec<String> {
    let line = |frame: schema::Frame| {
        let end_ns = frame.start_ns + frame.duration_ns;
        format!("{}..{} {}", frame.start_ns / 1000, end_ns / 1000, frame.erg_count)
    };
    table(imported).into_iter().map(line).collect()
}

pub fn duration_sum_ns<'a>(ergs: impl IntoIterator<Item = &'a schema::Erg>) -> u64 {
    ergs.into_iter().map(|erg| erg.duration_ns.unwrap()).sum()
}

//! What the profiler of JAX and XLA says of kernels and their callers. Its events have no categories.

use ergscope_model::ErgKind;
use ergscope_model::callers::CallerKind;
use serde_json::{Map, Value};

use super::category::Category;
use super::event::{Args, text};
use super::python;
use crate::import::build::{Call, CallId, Calls, Level, Output};

/// The process that holds all of the CPU's threads has this name, and an invented pid.
pub const HOST_PROCESS: &str = "/host:CPU";
/// The arguments that mark GPU work. Each holds details, such as `regs:32 grid:64,1,1`.
const DETAILS: [(&str, ErgKind); 4] = [
    ("kernel_details", ErgKind::Kernel),
    ("memcpy_details", ErgKind::Copy),
    ("memset_details", ErgKind::Clear),
    ("Memset_details", ErgKind::Clear),
];
/// The details that are kept as an erg's arguments, and Ergscope's keys for them.
const KEPT_DETAILS: [(&str, &str); 8] = [
    ("regs", "registers"),
    ("static_shared", "static_shared_bytes"),
    ("dynamic_shared", "dynamic_shared_bytes"),
    ("grid", "grid"),
    ("block", "block"),
    ("occ_pct", "estimated_occupancy_percent"),
    ("size", "bytes"),
    ("num_bytes", "bytes"),
];
/// The name of the function at a line that XLA gives without its function.
const TRACED_FUNCTION: &str = "<traced>";

pub fn category(process: &str, args: &Args) -> Category {
    if process == HOST_PROCESS {
        return if args.get("correlation_id").is_some() { Category::Launch } else { Category::Host };
    }
    let details = DETAILS.iter().find(|(key, _)| args.get(key).is_some());
    details.map_or(Category::Other, |(_, kind)| Category::Work(*kind))
}

/// The arguments of an erg.
pub fn details(args: &Args) -> Map<String, Value> {
    let details = text(DETAILS.iter().find_map(|(key, _)| args.get(key)));
    let mut kept = Map::new();
    for (key, value) in details.split(' ').filter_map(|detail| detail.split_once(':')) {
        if let Some((_, key)) = KEPT_DETAILS.iter().find(|(theirs, _)| *theirs == key) {
            let numbers: Option<Vec<_>> =
                value.split(',').map(|number| number.parse().ok().map(Value::Number)).collect();
            let value = numbers.map(|mut all| if all.len() == 1 { all.remove(0) } else { all.into() });
            kept.extend(value.map(|value| ((*key).to_owned(), value)));
        } else if matches!((key, value), ("kind_src" | "kind_dst", "pageable" | "pinned")) {
            kept.insert("host_memory".into(), value.into());
        }
    }
    kept
}

/// The call of a slice on the CPU. Only Python's functions are levels of a stack, and their names begin with `$`.
pub fn host_call(calls: &mut Calls, out: &mut Output, name: &str) -> Option<CallId> {
    let function = name.strip_prefix('$')?;
    calls.get_or_add(out, name, || Call::of(python::of_jax(function)))
}

/// The positions of the slashes that part the scopes of `jit(f)/jvp(a/b)/dot_general`.
fn scope_ends(path: &str) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    path.char_indices().filter_map(move |(position, character)| {
        match character {
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            _ => {}
        }
        (character == '/' && depth == 0).then_some(position)
    })
}

/// What a kernel adds to the stack of its launch: the line that JAX traced, its scopes and its operation.
pub fn erg_call(calls: &mut Calls, out: &mut Output, args: &Args) -> Option<CallId> {
    /// Each scope's name repeats those around it, so their number needs a limit.
    const MAX_SCOPES: usize = 64;

    let fields = ["name", "tf_op", "hlo_module", "hlo_op", "source"].map(|key| text(args.get(key)));
    let [name, tf_op, module, instruction, source] = &fields;
    let tf_op = tf_op.rsplit_once(':').map_or(&**tf_op, |(path, _type)| path);
    let path = [name, tf_op].into_iter().find(|path| !path.is_empty() && *path != "XlaModule");
    if path.is_none() && module.is_empty() && instruction.is_empty() {
        return None;
    }
    calls.get_or_add(out, &format!("xla {}", fields.join("\0")), || {
        let line =
            source.rsplit_once(':').and_then(|(file, line)| python::function(file, line, TRACED_FUNCTION));
        let mut levels = Vec::from_iter(line);
        let operation = match path {
            Some(path) => {
                let scopes = scope_ends(path).take(MAX_SCOPES);
                levels.extend(scopes.map(|end| Level::named(CallerKind::Module, &path[..end])));
                let operation = &path[scope_ends(path).last().map_or(0, |end| end + 1)..];
                // Older versions list the operation's parameters in brackets.
                operation.split('[').next()
            }
            None => {
                levels.extend((!module.is_empty()).then(|| Level::named(CallerKind::Module, module)));
                // All kernels of a CUDA graph name the graph, which says nothing of their own operations.
                Some(&**instruction).filter(|instruction| !instruction.starts_with("command_buffer"))
            }
        };
        let operation = operation.filter(|operation| !operation.is_empty());
        levels.extend(operation.map(|operation| Level::named(CallerKind::Operator, operation)));
        Call { levels, ..Call::default() }
    })
}

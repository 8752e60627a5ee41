//! The values that live across each trace call: those that may have been written before it, and read after.

mod flow;

use std::cmp::Reverse;

use ergscope_api::rays::LiveValue;
use ergscope_model::Stage;
use flow::{Flow, Node, Value};
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, Op, StorageClass, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::shape::{Shape, ids, literal};
use super::{Module, id, string};

pub const REORDER: &str = "reorder";
const MOST_STEPS: usize = 20_000_000;

pub struct Call {
    pub kind: &'static str,
    /// The file and the line.
    pub place: Option<(String, u32)>,
    pub payload_bytes: Option<u32>,
    /// The largest first. `None` in a shader that is too large to follow.
    pub live: Option<Vec<LiveValue>>,
}

/// By name, so that each vendor's and each extension's form counts.
fn kind(instruction: &Instruction) -> Option<&'static str> {
    let has = |parts: &[&str]| parts.iter().any(|part| instruction.class.opname.contains(part));
    let kinds = [
        (has(&["TraceRay", "TraceNV", "TraceMotion", "TraceReorder", "ExecuteShader"]), "trace"),
        (has(&["ExecuteCallable"]), "callable"),
        (has(&["ReorderThread"]), REORDER),
    ];
    kinds.into_iter().find(|it| it.0).map(|it| it.1)
}

/// Without padding. Handles of images and the like take none, since they can be fetched again.
fn bytes(shape: &Shape, type_id: Word, depth: u32) -> u32 {
    let Some(declared) = shape.definition(type_id).filter(|_| depth < 8) else { return 0 };
    let inner = |type_id| bytes(shape, type_id, depth + 1);
    let times = |count: Option<u32>| id(declared, 0).map_or(0, inner).saturating_mul(count.unwrap_or(1));
    match declared.class.opcode {
        Op::TypeBool => 4,
        Op::TypeInt | Op::TypeFloat => literal(declared, 0).unwrap_or(0) / 8,
        Op::TypeVector | Op::TypeMatrix => times(literal(declared, 1)),
        Op::TypeArray => times(id(declared, 1).and_then(|count| shape.constant(count))),
        Op::TypeStruct => {
            let mut sizes = FxHashMap::default();
            ids(declared).map(|it| *sizes.entry(it).or_insert_with(|| inner(it))).fold(0, u32::saturating_add)
        }
        Op::TypePointer if class(declared) == Some(StorageClass::PhysicalStorageBuffer) => 8,
        _ => 0,
    }
}

/// Of a variable, or of a pointer's type.
fn class(instruction: &Instruction) -> Option<StorageClass> {
    if let Operand::StorageClass(class) = instruction.operands.first()? { Some(*class) } else { None }
}

/// Of a variable, what it holds.
fn bytes_of(shape: &Shape, value: Word) -> Option<u32> {
    let own = shape.definition(value)?;
    let type_id =
        if own.class.opcode == Op::Variable { id(shape.type_definition(value)?, 1) } else { own.result_type };
    Some(bytes(shape, type_id?, 0))
}

/// The last operand is the payload, or in the older forms its location.
fn payload_bytes(shape: &Shape, call: &Instruction) -> Option<u32> {
    use StorageClass::*;
    let classes = match kind(call)? {
        "trace" => [RayPayloadKHR, IncomingRayPayloadKHR],
        "callable" => [CallableDataKHR, IncomingCallableDataKHR],
        _ => return None,
    };
    let is_payload =
        |it: &Word| shape.definition(*it).and_then(class).is_some_and(|it| classes.contains(&it));
    let at_location = || {
        let location = shape.constant(ids(call).last()?)?;
        shape
            .decorated(Decoration::Location)
            .filter(|it| literal(it.1, 2) == Some(location))
            .map(|it| it.0)
            .find(is_payload)
    };
    bytes_of(shape, ids(call).find(is_payload).or_else(at_location)?)
}

/// The nodes next to `from`, and on from those that do not replace the value.
fn spread(value: &Value, from: &[Node], edges: &[Vec<Node>], steps: &mut usize) -> Option<FxHashSet<Node>> {
    let mut reached = FxHashSet::default();
    let mut stack = from.to_vec();
    while let Some(node) = stack.pop() {
        *steps = steps.checked_sub(1)?;
        stack.extend(
            edges[node].iter().filter(|&&next| reached.insert(next) && !value.replaced.contains(&next)),
        );
    }
    Some(reached)
}

/// For each of the flow's calls.
fn live_values(flow: &Flow) -> Option<Vec<Vec<Word>>> {
    let mut all = vec![Vec::new(); flow.calls.len()];
    let mut steps = MOST_STEPS;
    for value in flow.values.iter().filter(|it| !it.reads.is_empty()) {
        let needed = spread(value, &value.reads, &flow.before, &mut steps)?;
        let is_kept = |node: &Node| needed.contains(node) && !value.replaced.contains(node);
        steps = steps.checked_sub(flow.calls.len())?;
        if flow.calls.iter().any(|call| is_kept(&call.0)) {
            let written = spread(value, &value.writes, &flow.after, &mut steps)?;
            let across = flow
                .calls
                .iter()
                .zip(&mut all)
                .filter(|(call, _)| is_kept(&call.0) && written.contains(&call.0));
            across.for_each(|(_, live)| live.push(value.id));
        }
    }
    Some(all)
}

/// In the order of the code. A call that several paths of calls reach has the most that any of them keeps.
pub fn calls(module: &Module, stage: Stage, entry_point: &str) -> Vec<Call> {
    let Ok(shape) = Shape::new(module, stage, entry_point) else { return Vec::new() };
    let reached = shape.functions.values().flat_map(|it| &it.blocks).flat_map(|it| it.instructions.clone());
    let mut positions: Vec<_> = reached.filter(|&at| kind(&shape.code[at]).is_some()).collect();
    positions.sort_unstable();
    let Some(flow) = positions.first().map(|_| Flow::of(&shape)) else { return Vec::new() };
    let live = flow.as_ref().and_then(|flow| Some((flow, live_values(flow)?)));
    let debug = module.debug();
    let names = shape.code.iter().filter(|it| it.class.opcode == Op::Name);
    let names: FxHashMap<_, _> =
        names.filter_map(|it| Some((id(it, 0)?, string(it.operands.get(1))?))).collect();
    let named = |value: &Word| {
        let name =
            names.get(value).filter(|it| !it.is_empty()).map_or(format!("%{value}"), |&it| it.to_owned());
        Some(LiveValue { name, bytes: bytes_of(&shape, *value).filter(|&bytes| bytes > 0)? })
    };
    let call = |position: usize| {
        let live = live.as_ref().map(|(flow, all)| {
            let own = flow.calls.iter().zip(all).filter(|(call, _)| call.1 == position);
            let own = own.map(|(_, values)| values.iter().filter_map(named).collect::<Vec<_>>());
            let mut most = own
                .max_by_key(|all| all.iter().map(|it| u64::from(it.bytes)).sum::<u64>())
                .unwrap_or_default();
            most.sort_by_key(|it| Reverse(it.bytes));
            most
        });
        let place = debug.lines[position].map(|(file, line)| (debug.files[file as usize].name.clone(), line));
        let instruction = &shape.code[position];
        Some(Call {
            kind: kind(instruction)?,
            place,
            payload_bytes: payload_bytes(&shape, instruction),
            live,
        })
    };
    positions.into_iter().filter_map(call).collect()
}

//! The values that live across each trace call: those that may have been written before it, and read after.

mod flow;

use std::cmp::Reverse;

use ergscope_api::rays::LiveValue;
use ergscope_model::Stage;
pub use flow::REORDER;
use flow::{Flow, Node, Value, call_kind};
use rspirv::dr::Instruction;
use rspirv::spirv::{Decoration, Op, StorageClass, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::ir::ShaderIr;
use super::module::Module;
use super::operands::{id, ids, literal, storage_class, string};

/// The search gives up after visiting this many nodes.
const MAX_STEPS: usize = 20_000_000;
/// Types nest less deeply, but in a damaged module they may form a ring.
const MAX_TYPE_DEPTH: u32 = 8;

/// An instruction that traces a ray, runs a callable shader or reorders threads.
pub struct Call {
    pub kind: &'static str,
    /// The file and the line of the call.
    pub place: Option<(String, u32)>,
    pub payload_bytes: Option<u32>,
    /// The live values, largest first. They are `None` in a shader that is too large to follow.
    pub live: Option<Vec<LiveValue>>,
}

/// A type's size without padding. Handles of images and the like take none, since they can be fetched again.
fn bytes(ir: &ShaderIr, type_id: Word, depth: u32) -> u32 {
    let Some(declared) = ir.definition(type_id).filter(|_| depth < MAX_TYPE_DEPTH) else { return 0 };
    let inner = |type_id| bytes(ir, type_id, depth + 1);
    let times = |count: Option<u32>| id(declared, 0).map_or(0, inner).saturating_mul(count.unwrap_or(1));
    match declared.class.opcode {
        Op::TypeBool => 4,
        Op::TypeInt | Op::TypeFloat => literal(declared, 0).unwrap_or(0) / 8,
        Op::TypeVector | Op::TypeMatrix => times(literal(declared, 1)),
        Op::TypeArray => times(id(declared, 1).and_then(|count| ir.constant(count))),
        Op::TypeStruct => {
            let mut sizes = FxHashMap::default();
            ids(declared)
                .map(|member| *sizes.entry(member).or_insert_with(|| inner(member)))
                .fold(0, u32::saturating_add)
        }
        Op::TypePointer if storage_class(declared) == Some(StorageClass::PhysicalStorageBuffer) => 8,
        _ => 0,
    }
}

/// The size of a value. A variable has the size of what it holds.
fn bytes_of(ir: &ShaderIr, value: Word) -> Option<u32> {
    let definition = ir.definition(value)?;
    let type_id = if definition.class.opcode == Op::Variable {
        id(ir.type_definition(value)?, 1)
    } else {
        definition.result_type
    };
    Some(bytes(ir, type_id?, 0))
}

/// The size of a call's payload. The last operand is the payload, or in the older forms its location.
fn payload_bytes(ir: &ShaderIr, call: &Instruction) -> Option<u32> {
    use StorageClass::*;
    let classes = match call_kind(call)? {
        "trace" => [RayPayloadKHR, IncomingRayPayloadKHR],
        "callable" => [CallableDataKHR, IncomingCallableDataKHR],
        _ => return None,
    };
    let is_payload = |variable: &Word| {
        ir.definition(*variable).and_then(storage_class).is_some_and(|class| classes.contains(&class))
    };
    let at_location = || {
        let location = ir.constant(ids(call).last()?)?;
        let located = ir
            .decorated(Decoration::Location)
            .filter(|(_, decoration)| literal(decoration, 2) == Some(location));
        located.map(|(variable, _)| variable).find(is_payload)
    };
    bytes_of(ir, ids(call).find(is_payload).or_else(at_location)?)
}

/// The nodes that `edges` lead to from `from`, without going on through a node that replaces the value.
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

/// The ids of the values that live across each of the flow's calls.
fn live_values(flow: &Flow) -> Option<Vec<Vec<Word>>> {
    let mut by_call = vec![Vec::new(); flow.calls.len()];
    let mut steps_left = MAX_STEPS;
    for value in flow.values.iter().filter(|value| !value.reads.is_empty()) {
        let needed = spread(value, &value.reads, &flow.predecessors, &mut steps_left)?;
        let is_read_later = |node: Node| needed.contains(&node) && !value.replaced.contains(&node);
        steps_left = steps_left.checked_sub(flow.calls.len())?;
        if !flow.calls.iter().any(|call| is_read_later(call.node)) {
            continue;
        }
        let written = spread(value, &value.writes, &flow.successors, &mut steps_left)?;
        for (call, live) in flow.calls.iter().zip(&mut by_call) {
            if is_read_later(call.node) && written.contains(&call.node) {
                live.push(value.id);
            }
        }
    }
    Some(by_call)
}

/// The positions of the entry point's trace calls in the module, in order.
fn call_positions(ir: &ShaderIr) -> Vec<usize> {
    let blocks = ir.functions.values().flat_map(|function| &function.blocks);
    let reached = blocks.flat_map(|block| block.instructions.clone());
    let mut positions: Vec<_> = reached.filter(|&position| call_kind(&ir.code[position]).is_some()).collect();
    positions.sort_unstable();
    positions
}

/// The names that the debug info gives to ids.
fn names(module: &Module) -> FxHashMap<Word, &str> {
    let names = module.instructions.iter().filter(|instruction| instruction.class.opcode == Op::Name);
    names.filter_map(|name| Some((id(name, 0)?, string(name.operands.get(1))?))).collect()
}

/// The entry point's trace calls, in the order of the code. A call that several paths of function calls reach has the
/// live values of the path that keeps the most bytes.
pub fn calls(module: &Module, stage: Stage, entry_point: &str) -> Vec<Call> {
    let Ok(ir) = ShaderIr::new(module, stage, entry_point) else { return Vec::new() };
    let positions = call_positions(&ir);
    if positions.is_empty() {
        return Vec::new();
    }
    let flow = Flow::of(&ir);
    let by_call = flow.as_ref().and_then(live_values);
    let debug = module.debug();
    let names = names(module);

    let describe = |value: &Word| {
        let name = names.get(value).filter(|name| !name.is_empty());
        let name = name.map_or(format!("%{value}"), |&name| name.to_owned());
        Some(LiveValue { name, bytes: bytes_of(&ir, *value).filter(|&bytes| bytes > 0)? })
    };
    let live_at = |position: usize| {
        let sites = flow.as_ref()?.calls.iter().zip(by_call.as_ref()?);
        let paths = sites.filter(|(call, _)| call.position == position);
        let paths = paths.map(|(_, values)| values.iter().filter_map(describe).collect::<Vec<_>>());
        let total_bytes =
            |values: &Vec<LiveValue>| values.iter().map(|value| u64::from(value.bytes)).sum::<u64>();
        let mut largest = paths.max_by_key(total_bytes).unwrap_or_default();
        largest.sort_by_key(|value| Reverse(value.bytes));
        Some(largest)
    };
    let call = |position: usize| {
        let instruction = &ir.code[position];
        Some(Call {
            kind: call_kind(instruction)?,
            place: debug.lines[position].map(|(file, line)| (debug.files[file as usize].name.clone(), line)),
            payload_bytes: payload_bytes(&ir, instruction),
            live: live_at(position),
        })
    };
    positions.into_iter().filter_map(call).collect()
}

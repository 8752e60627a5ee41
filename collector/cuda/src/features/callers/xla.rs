//! Takes JAX's operations and scopes from the NVTX ranges that XLA puts around each kernel, also as it builds a graph.

use super::stack::{self, ScopeKind};
use super::{isolated, python};

/// The NVTX domain of XLA.
pub const DOMAIN: &str = "TSL";

#[derive(Debug, PartialEq, Eq)]
struct Operation<'a> {
    scope: Option<&'a str>,
    name: &'a str,
}

/// Reads a name such as `Thunk:#name=jit(step)/layer0/dot_general,hlo_op=custom-call.2#`. Where several operations
/// were fused, the path ends at the scope that they share, and the fusion stands for them.
fn parse(range: &str) -> Option<Operation<'_>> {
    let fields = range.strip_prefix("Thunk:#").or_else(|| range.strip_prefix("XlaOp:#"))?;
    let (before, after) = fields.split_once("hlo_op=")?;
    let instruction = after.split([',', '#', '.']).next()?;
    if instruction.starts_with("command_buffer") {
        return None;
    }
    let path = before.strip_prefix("name=").map(|path| path.trim_end_matches(','));
    Some(match path.and_then(|path| path.rsplit_once('/')) {
        Some((scope, name)) if !name.ends_with(')') => Operation { scope: Some(scope), name },
        _ => Operation { scope: path, name: instruction },
    })
}

/// The calling thread has pushed a range of XLA's domain.
pub fn on_push(id: u32, range: &str) {
    let Some(operation) = parse(range) else { return };
    isolated(|| {
        let frame = python::innermost_frame();
        stack::with(|stack| {
            if let Some(scope) = operation.scope {
                stack.push(id as usize, ScopeKind::Module, scope.as_bytes(), frame, |_| ());
            }
            stack.push(id as usize, ScopeKind::Operator, operation.name.as_bytes(), frame, |_| ());
        })
    });
}

pub fn on_pop(id: u32) {
    isolated(|| stack::with(|stack| stack.pop(id as usize)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_gives_its_scope_and_its_operation() {
        for (range, expected) in [
            (
                "Thunk:#name=jit(step)/jvp(layer0)/dot_general,hlo_op=custom-call.2,unique_hlo_op_id=85#",
                Some((Some("jit(step)/jvp(layer0)"), "dot_general")),
            ),
            (
                "Thunk:#name=jit(step)/jvp(layer1),hlo_op=loop_multiply_fusion.2,unique_hlo_op_id=86#",
                Some((Some("jit(step)/jvp(layer1)"), "loop_multiply_fusion")),
            ),
            ("Thunk:#hlo_op=copy.1,unique_hlo_op_id=42#", Some((None, "copy"))),
            ("Thunk:#hlo_op=command_buffer_1#", None),
            ("XlaModule:#hlo_module=jit_step,program_id=9950#", None),
        ] {
            assert_eq!(parse(range), expected.map(|(scope, name)| Operation { scope, name }));
        }
    }
}

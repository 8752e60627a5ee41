//! What PyTorch's operators are called, in its own traces and in the NVTX ranges of `emit_nvtx`.

/// The engine wraps each backward operator in one whose name begins so.
pub const BACKWARD_ENGINE: &str = "autograd::engine::evaluate_function: ";

/// The number that follows `field` in the name of a range.
fn number_after(name: &str, field: &str) -> Option<u64> {
    let (_, rest) = name.split_once(field)?;
    rest.split(',').next()?.parse().ok()
}

/// Reads the name of a range of `emit_nvtx`, such as `aten::mm, seq = 12, op_id = 345`. Returns the operator and its
/// sequence number, or `None` for any other range.
pub fn of_nvtx_range(name: &str) -> Option<(&str, Option<u64>)> {
    let sequence = number_after(name, ", seq = ");
    let fields = [", seq = ", ", stashed seq = ", ", op_id = ", ", sizes = "];
    let operator = &name[..fields.iter().filter_map(|field| name.find(field)).min()?];
    // `record_function` gets the same fields, but no sequence number, and only FSDP's ranges look like operators.
    let has_namespace = operator.contains("::") && !operator.contains(' ') && !operator.starts_with("FSDP::");
    let is_operator = has_namespace || operator.starts_with(BACKWARD_ENGINE) || name.contains("seq = ");
    is_operator.then_some((operator, sequence))
}

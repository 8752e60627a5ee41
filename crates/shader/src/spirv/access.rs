//! Which kinds of memory a module may read and write. Where it is not sure, the answer is yes.

use std::collections::HashSet;

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Dim, ExecutionMode, Op, StorageClass, Word};

use super::module::Module;
use super::operands::id;

/// The `Sampled` operand of an image type that can only be read.
const READ_ONLY_IMAGE: Operand = Operand::LiteralBit32(1);
const SAMPLED_POSITION: usize = 5;

fn is_buffer_texels(instruction: &Instruction) -> bool {
    instruction.operands.contains(&Operand::Dim(Dim::DimBuffer))
}

/// The values that point into a buffer.
fn buffer_pointers(module: &Module) -> HashSet<Word> {
    use StorageClass::{PhysicalStorageBuffer, StorageBuffer, Uniform};
    let is_pointer_type = |instruction: &&Instruction| {
        let class = instruction.operands.first();
        instruction.class.opname.starts_with("Type")
            && matches!(class, Some(Operand::StorageClass(Uniform | StorageBuffer | PhysicalStorageBuffer)))
    };
    let types: HashSet<_> =
        module.instructions.iter().filter(is_pointer_type).filter_map(|pointer| pointer.result_id).collect();
    let is_pointer = |value: &&Instruction| value.result_type.is_some_and(|kind| types.contains(&kind));
    module.instructions.iter().filter(is_pointer).filter_map(|value| value.result_id).collect()
}

/// Any use of a pointer that is not known to be harmless counts as a write.
fn writes_through(instruction: &Instruction, pointers: &HashSet<Word>) -> bool {
    let is_pointer = |position| id(instruction, position).is_some_and(|value| pointers.contains(&value));
    match instruction.class.opcode {
        Op::Store | Op::CopyMemory | Op::CopyMemorySized => is_pointer(0),
        Op::Load | Op::AtomicLoad | Op::ArrayLength | Op::FunctionCall | Op::ConvertPtrToU => false,
        // What only derives another pointer is judged by the uses of that pointer.
        _ if instruction.result_id.is_some_and(|result| pointers.contains(&result)) => false,
        _ => (0..instruction.operands.len()).any(is_pointer),
    }
}

/// Whether the module writes buffers, by stores, atomics, storage texel buffers or transform feedback.
pub fn writes_buffers(module: &Module) -> bool {
    let is_declared = |instruction: &Instruction| match instruction.class.opcode {
        Op::ExecutionMode => instruction.operands.contains(&Operand::ExecutionMode(ExecutionMode::Xfb)),
        Op::TypeImage => {
            is_buffer_texels(instruction)
                && instruction.operands.get(SAMPLED_POSITION) != Some(&READ_ONLY_IMAGE)
        }
        _ => false,
    };
    let pointers = buffer_pointers(module);
    let mut bodies =
        module.instructions.iter().skip_while(|instruction| instruction.class.opcode != Op::Function);
    module.instructions.iter().any(is_declared)
        || bodies.any(|instruction| writes_through(instruction, &pointers))
}

/// Whether the module samples or reads images. Texel buffers are no images.
pub fn reads_images(module: &Module) -> bool {
    let is_image = |instruction: &Instruction| {
        instruction.class.opcode == Op::TypeImage && !is_buffer_texels(instruction)
    };
    let is_read = |instruction: &Instruction| {
        let name = instruction.class.opname;
        name.starts_with("Image") && name != "ImageWrite" && !name.starts_with("ImageQuery")
    };
    module.instructions.iter().any(is_image) && module.instructions.iter().any(is_read)
}

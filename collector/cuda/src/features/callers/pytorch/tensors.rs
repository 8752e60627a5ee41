//! Copies the shapes of an operator's inputs. For each tensor they are its type, its number of dimensions and its sizes.

use ergscope_model::callers::{Shapes, TensorShape};

use super::offsets::TensorOffsets;

/// PyTorch's types, in the order of `c10::ScalarType`. A tensor of any later type is left out, as is an undefined one.
#[rustfmt::skip]
const DATA_TYPES: [&str; 27] = [
    "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64", "complex32", "complex64", "complex128",
    "bool", "qint8", "quint8", "qint32", "bfloat16", "quint4x2", "quint2x4", "bits1x8", "bits2x4", "bits4x2", "bits8",
    "bits16", "float8_e5m2", "float8_e4m3fn", "float8_e5m2fnuz", "float8_e4m3fnuz",
];
pub const FLOAT32: u16 = 6;
/// The tag of a `c10::IValue` that holds a tensor.
pub const TENSOR_TAG: u32 = 1;
/// A tensor with more dimensions keeps its sizes elsewhere, behind a pointer.
pub const INLINE_DIMENSIONS: usize = 5;
/// A compiled function may be given all of a model's parameters, which say little.
const MAX_INPUTS: usize = 16;

/// A `c10::IValue`: one argument of an operator.
#[repr(C)]
pub struct Value {
    payload: usize,
    tag: u32,
}

/// # Safety
/// The inputs are those of a call that is starting.
#[inline]
pub unsafe fn copy_shapes(inputs: &[Value], offsets: TensorOffsets, shapes: &mut Vec<i64>) {
    if inputs.len() > MAX_INPUTS {
        return;
    }
    for input in inputs.iter().filter(|input| input.tag == TENSOR_TAG) {
        // SAFETY: by the contract above. The offsets were found in a tensor of this library.
        unsafe {
            let data_type = *((input.payload + offsets.data_type) as *const u16);
            if usize::from(data_type) >= DATA_TYPES.len() {
                continue;
            }
            let field = (input.payload + offsets.dimensions) as *const usize;
            let dimensions = *field;
            let sizes = if dimensions <= INLINE_DIMENSIONS {
                field.add(1).cast()
            } else {
                *field.add(1) as *const i64
            };
            shapes.extend([data_type.into(), dimensions as i64]);
            shapes.extend_from_slice(std::slice::from_raw_parts(sizes, dimensions));
        }
    }
}

pub fn describe(mut shapes: &[i64]) -> Shapes {
    let mut tensors = Vec::new();
    while let [data_type, dimensions, rest @ ..] = shapes {
        let (sizes, later_tensors) = rest.split_at(*dimensions as usize);
        let sizes = sizes.iter().map(|&size| size.max(0) as u64).collect();
        tensors.push(TensorShape { data_type: DATA_TYPES[*data_type as usize].into(), sizes });
        shapes = later_tensors;
    }
    Shapes(tensors)
}

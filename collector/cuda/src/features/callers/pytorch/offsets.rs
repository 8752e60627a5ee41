//! Finds where this version of PyTorch keeps a call's inputs and a tensor's sizes.
//!
//! The functions that return them are inline, and the fields move between versions. So the probe makes a tensor with
//! known sizes on the CPU, copies it, and looks for what it knows in the objects that it is shown.

use std::cell::Cell;

use ergscope_platform::read_memory;

use super::library::{Call, Callback, Library, Scope};
use super::tensors::{FLOAT32, INLINE_DIMENSIONS, TENSOR_TAG};

const WORD: usize = size_of::<usize>();
const SIZES: [i64; 3] = [3, 5, 7];
const STRIDES: [i64; 3] = [35, 7, 1];
const CPU: i32 = 0;
/// How far into an object the search goes.
const SEARCHED_WORDS: usize = 128;
/// The sizes of an `ArrayRef`, of libstdc++'s `unordered_map` and of its `vector`.
const ARRAY_WORDS: usize = 2;
const MAP_WORDS: usize = 7;
const VECTOR_WORDS: usize = 3;

/// Offsets in an `at::RecordFunction`, in bytes.
#[derive(Clone, Copy)]
pub struct CallOffsets {
    /// The number that joins a forward operator with its backward one, or -1.
    pub sequence_number: usize,
    /// A pointer to the inputs, and then their count.
    pub inputs: usize,
    /// In a backward operator, the number of the thread that ran the forward one.
    pub forward_thread: usize,
}

/// Offsets in a `TensorImpl`, in bytes.
#[derive(Clone, Copy)]
pub struct TensorOffsets {
    /// The number of dimensions, and then the sizes or a pointer to them.
    pub dimensions: usize,
    pub data_type: usize,
}

fn words_at(address: usize) -> Vec<usize> {
    let mut bytes = [0; SEARCHED_WORDS * WORD];
    let length = read_memory(address, &mut bytes).unwrap_or(0);
    bytes[..length].as_chunks().0.iter().copied().map(usize::from_ne_bytes).collect()
}

fn find_in_tensor(tensor: usize) -> Option<TensorOffsets> {
    let words = words_at(tensor);
    let expected: Vec<usize> = [SIZES.len()].into_iter().chain(SIZES.map(|size| size as usize)).collect();
    let dimensions = words.windows(expected.len()).position(|window| window == expected)?;
    // The sizes and the strides are followed by the offset in the storage, the number of elements, and their type.
    let data_type = dimensions + 1 + 2 * INLINE_DIMENSIONS + 2;
    let has_elements = *words.get(data_type - 1)? == SIZES.iter().product::<i64>() as usize;
    let has_type = *words.get(data_type)? as u16 == FLOAT32;
    (has_elements && has_type)
        .then_some(TensorOffsets { dimensions: dimensions * WORD, data_type: data_type * WORD })
}

/// `call` is that of `aten::clone`, whose two inputs are the tensor and a memory format.
fn find_in_call(call: Call, tensor: usize) -> Option<CallOffsets> {
    let words = words_at(call);
    let is_tensor = |value: &[usize]| matches!(value, [payload, tag, ..] if *payload == tensor && *tag as u32 == TENSOR_TAG);
    let inputs =
        words.windows(ARRAY_WORDS).position(|array| array[1] == 2 && is_tensor(&words_at(array[0])))?;
    // From 2.4 on, a map of keyword inputs lies between the inputs and the outputs. An empty map has one bucket.
    let after_inputs = inputs + ARRAY_WORDS;
    let has_map = *words.get(after_inputs + 1)? == 1;
    let outputs = if has_map { after_inputs + MAP_WORDS } else { after_inputs };
    let forward_thread = outputs + VECTOR_WORDS;
    let is_empty = words.get(outputs..=forward_thread)?.iter().all(|&word| word == 0);
    is_empty.then_some(CallOffsets {
        sequence_number: inputs.checked_sub(1)? * WORD,
        inputs: inputs * WORD,
        forward_thread: forward_thread * WORD,
    })
}

thread_local! {
    /// The tensor that is being copied, until its first call has been seen.
    static COPIED_TENSOR: Cell<Option<usize>> = const { Cell::new(None) };
    static CALL_OFFSETS: Cell<Option<CallOffsets>> = const { Cell::new(None) };
}

unsafe extern "C" fn on_start(context: *mut usize, call: Call) -> *mut usize {
    if let Some(tensor) = COPIED_TENSOR.take() {
        CALL_OFFSETS.set(find_in_call(call, tensor));
    }
    // SAFETY: this is where C++ expects the returned pointer.
    unsafe { context.write(0) };
    context
}

unsafe extern "C" fn on_end(_: Call, _: usize) {}

/// Call this on a thread of the probe's own, which keeps a callback and is in no mode that the program has set.
pub fn find(library: &Library) -> Option<(CallOffsets, TensorOffsets)> {
    let mut original = std::ptr::null();
    let mut copy = std::ptr::null();
    // SAFETY: the arguments are those of PyTorch's C interface, and a handle is used only once it has been filled in.
    unsafe {
        let dimensions = SIZES.len() as i64;
        if (library.new_tensor)(
            dimensions,
            SIZES.as_ptr(),
            STRIDES.as_ptr(),
            FLOAT32.into(),
            CPU,
            0,
            &raw mut original,
        ) != 0
        {
            return None;
        }
        let tensor_offsets = find_in_tensor(*original);
        COPIED_TENSOR.set(Some(*original));
        (library.add_thread_callback)(Callback::new(Scope::Operator, on_start, on_end));
        if (library.clone_tensor)(original, &raw mut copy) == 0 {
            (library.delete_tensor)(copy);
        }
        (library.delete_tensor)(original);
        CALL_OFFSETS.get().zip(tensor_offsets)
    }
}

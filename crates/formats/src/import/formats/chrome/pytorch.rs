//! What PyTorch's profiler says of callers and of memory.

use std::fmt::Write;

use ergscope_capture::nvtx;
use ergscope_model::callers::{CallerKind, Shapes, TensorShape};
use serde_json::Value;

use super::event::{Args, Event, number, text, without_folders};
use super::python;
use crate::import::build::{Allocation, Backward, Call, CallId, Calls, Level, Output};
use crate::import::formats::operators::BACKWARD_ENGINE;

pub const STEP_PREFIX: &str = "ProfilerStep#";
/// The ranges that PyTorch opens itself. Its older versions give ranges the category of operators.
const OWN_RANGES: [&str; 2] = ["Optimizer.", "enumerate(DataLoader)"];
/// The numbers of CUDA and HIP among PyTorch's types of devices.
const GPU_DEVICE_TYPES: [u32; 2] = [1, 6];
/// The C++ types of tensors' elements, and PyTorch's names for them.
const DATA_TYPES: [(&str, &str); 22] = [
    ("float", "float32"),
    ("double", "float64"),
    ("c10::Half", "float16"),
    ("c10::BFloat16", "bfloat16"),
    ("bool", "bool"),
    ("signed char", "int8"),
    ("short", "int16"),
    ("short int", "int16"),
    ("int", "int32"),
    ("long", "int64"),
    ("long int", "int64"),
    ("long long", "int64"),
    ("__int64", "int64"),
    ("unsigned char", "uint8"),
    ("unsigned short", "uint16"),
    ("short unsigned int", "uint16"),
    ("unsigned int", "uint32"),
    ("unsigned long", "uint64"),
    ("long unsigned int", "uint64"),
    ("c10::complex<c10::Half>", "complex32"),
    ("c10::complex<float>", "complex64"),
    ("c10::complex<double>", "complex128"),
];

/// PyTorch's name for the type of an argument's elements. Scalars and lists have none.
fn data_type(cpp_type: &str) -> Option<String> {
    match DATA_TYPES.iter().find(|(theirs, _)| *theirs == cpp_type) {
        Some((_, name)) => Some((*name).to_owned()),
        // Newer types, such as `c10::Float8_e4m3fn`, differ only in case.
        None => cpp_type.strip_prefix("c10::").map(str::to_lowercase),
    }
}

/// Reads the lists "Input type" and "Input Dims". Returns `None` if they hold no tensor.
fn shapes(types: &str, dims: &str) -> Option<String> {
    let types: Vec<String> = serde_json::from_str(types).ok()?;
    let dims: Vec<Value> = serde_json::from_str(dims).ok()?;
    let tensor = |(cpp_type, sizes): (String, Value)| {
        Some(TensorShape { data_type: data_type(&cpp_type)?, sizes: serde_json::from_value(sizes).ok()? })
    };
    let tensors: Vec<_> = types.into_iter().zip(dims).filter_map(tensor).collect();
    (!tensors.is_empty()).then(|| Shapes(tensors).to_string())
}

/// Reads the slices that are levels of a stack.
#[derive(Default)]
pub struct CallReader {
    /// A buffer for the key of a call.
    key: String,
}

impl CallReader {
    /// Returns what a slice of the category `cat` adds to its thread's stack, and an operator's sequence number.
    pub fn read(
        &mut self,
        calls: &mut Calls,
        out: &mut Output,
        cat: &str,
        event: &Event,
    ) -> (Option<CallId>, Option<u64>) {
        let name = text(event.name);
        self.key.clear();
        if cat == "python_function" {
            let name = python::without_address(&name);
            self.key.extend(["python ", name]);
            return (calls.get_or_add(out, &self.key, || Call::of(python::of_pytorch(name))), None);
        }
        // A step's mark would only put one more level above everything.
        if name.starts_with(STEP_PREFIX) {
            return (None, None);
        }
        let name = without_folders(&name, false);
        if cat == "user_annotation" || OWN_RANGES.iter().any(|prefix| name.starts_with(prefix)) {
            let name = nvtx::usual_frame_name(&name).unwrap_or(&name);
            self.key.extend(["range ", name]);
            let range =
                || Call { pass_name: Some(name.into()), ..Call::of(Level::named(CallerKind::Range, name)) };
            return (calls.get_or_add(out, &self.key, range), None);
        }
        let args = Args::of(event.args);
        (self.operator(calls, out, &name, &args), number(args.get("Sequence number")))
    }

    fn operator(&mut self, calls: &mut Calls, out: &mut Output, name: &str, args: &Args) -> Option<CallId> {
        let mut inputs = args.get("Input type").zip(args.get("Input Dims"));
        if inputs.take_if(|_| !calls.has_room_for_shapes()).is_some() {
            out.skip("shapes of operators beyond 128 MiB of different ones", 1);
        }
        let (types, dims) = inputs.map_or(("", ""), |(types, dims)| (types.get(), dims.get()));
        // A forward operator gives 0 as its forward thread.
        let forward_thread = number::<u32>(args.get("Fwd thread id")).filter(|thread| *thread != 0);
        let _ = write!(self.key, "operator {} {types}{dims} {name}", forward_thread.unwrap_or(0));
        calls.get_or_add(out, &self.key, || {
            let is_backward = forward_thread.is_some()
                || name.starts_with(BACKWARD_ENGINE)
                || name == "torch::autograd::AccumulateGrad";
            Call {
                shapes: shapes(types, dims),
                backward: is_backward.then_some(Backward { forward_thread }),
                ..Call::of(Level::named(CallerKind::Operator, name))
            }
        })
    }
}

/// Reads the arguments of a `[memory]` event. Returns `None` for the CPU's memory, and for the old versions that give
/// no addresses and no totals.
pub fn allocation(args: &Args) -> Option<Allocation> {
    number(args.get("Device Type")).filter(|kind| GPU_DEVICE_TYPES.contains(kind))?;
    Some(Allocation {
        address: number(args.get("Addr"))?,
        bytes: number(args.get("Bytes"))?,
        total_bytes: number(args.get("Total Allocated"))?,
        device: number(args.get("Device Id"))?,
    })
}

/// The kind of the CPU's memory that a copy's name gives, as in `Memcpy HtoD (Pageable -> Device)`.
pub fn host_memory(name: &str) -> Option<&'static str> {
    let kinds = [("Pageable", "pageable"), ("Pinned", "pinned")];
    kinds.into_iter().find(|(theirs, _)| name.contains(theirs)).map(|(_, ours)| ours)
}

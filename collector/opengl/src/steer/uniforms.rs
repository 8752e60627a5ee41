//! Copies a uniform of any type from one program to the one in use.

use std::ffi::{CStr, CString};

use crate::symbols::Address;

/// Room for a matrix of doubles.
type Value = [u64; 16];
type Get = unsafe extern "C" fn(u32, i32, *mut Value);
type SetVector = unsafe extern "C" fn(i32, i32, *const Value);
type SetMatrix = unsafe extern "C" fn(i32, i32, u8, *const Value);

/// The parts of the names of its functions. `None` for the 64-bit integers and the like.
fn words(kind: u32) -> Option<(String, &'static str)> {
    const MATRICES: [&str; 9] = ["2", "3", "4", "2x3", "2x4", "3x2", "3x4", "4x2", "4x3"];
    let vector = |size: u32| size.to_string();
    let matrix = |at: u32| format!("Matrix{}", MATRICES[at as usize]);
    Some(match kind {
        0x1406 => (vector(1), "f"),
        0x8B50..=0x8B52 => (vector(kind - 0x8B4E), "f"),
        0x8B5A..=0x8B5C => (matrix(kind - 0x8B5A), "f"),
        0x8B65..=0x8B6A => (matrix(kind - 0x8B62), "f"),
        0x8B53..=0x8B55 => (vector(kind - 0x8B51), "i"),
        0x8B56..=0x8B59 => (vector(kind - 0x8B55), "i"),
        0x1405 => (vector(1), "ui"),
        0x8DC6..=0x8DC8 => (vector(kind - 0x8DC4), "ui"),
        0x140A => (vector(1), "d"),
        0x8FFC..=0x8FFE => (vector(kind - 0x8FFA), "d"),
        0x8F46..=0x8F4E => (matrix(kind - 0x8F46), "d"),
        // Integers, samplers and images.
        0x1404
        | 0x8B5D..=0x8B64
        | 0x8D66
        | 0x8DC0..=0x8DD8
        | 0x900C..=0x900F
        | 0x904C..=0x906C
        | 0x9108..=0x910D => (vector(1), "i"),
        _ => return None,
    })
}

pub struct Uniform {
    /// The original's location and the variant's.
    locations: [i32; 2],
    get: Get,
    set: Result<SetVector, SetMatrix>,
    /// What the variant has.
    value: Value,
}

impl Uniform {
    /// The context is current, and both locations hold a `kind`.
    pub fn new(find: fn(&CStr) -> Address, kind: u32, variant: u32, locations: [i32; 2]) -> Option<Self> {
        let (shape, letters) = words(kind)?;
        let find = |name: String| Some(find(&CString::new(name).ok()?)).filter(|it| !it.is_null());
        let get = find(format!("glGetUniform{letters}v"))?;
        let set = find(format!("glUniform{shape}{letters}v"))?;
        // SAFETY: the functions of these names have these types, and a value has room for any uniform.
        unsafe {
            let set = match shape.len() {
                1 => Ok(std::mem::transmute::<Address, SetVector>(set)),
                _ => Err(std::mem::transmute::<Address, SetMatrix>(set)),
            };
            let mut uniform = Self {
                locations,
                get: std::mem::transmute::<Address, Get>(get),
                set,
                value: Value::default(),
            };
            (uniform.get)(variant, locations[1], &mut uniform.value);
            Some(uniform)
        }
    }

    /// The variant is in use. What has not changed is not set, since OpenGL ES forbids that for an image.
    pub fn follow(&mut self, original: u32) {
        let mut value = Value::default();
        // SAFETY: as in `new`.
        unsafe {
            (self.get)(original, self.locations[0], &mut value);
            match self.set {
                _ if std::mem::replace(&mut self.value, value) == value => {}
                Ok(set) => set(self.locations[1], 1, &value),
                Err(set) => set(self.locations[1], 1, 0, &value),
            }
        }
    }
}

//! An erg's command and arguments. They are kept raw, and become JSON on the probe's thread.

use std::ffi::c_void;
use std::sync::Arc;

use ergscope_model::ErgKind;
use serde_json::Value as Json;

use crate::group::{Group, Kind};

/// Which shaders a command runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Runs {
    Nothing,
    Graphics,
    /// From `glBegin` to `glEnd`.
    Immediate,
    List,
    Compute,
    /// The command is not supported.
    Unknown,
}

pub struct Action {
    pub name: &'static str,
    pub kind: ErgKind,
    pub runs: Runs,
    /// One for each of its values.
    pub keys: &'static [&'static str],
}

/// The framebuffer that a command writes to.
#[derive(Clone, Copy)]
pub enum Target {
    Neither,
    Bound,
    Named(u32),
}

#[derive(Clone)]
pub enum Value {
    Hidden,
    Integer(i64),
    Float(f64),
    Word(u32),
    Primitive(u32),
    Buffers(u32),
    Object(Kind, u32),
    Image(u32),
    Name(Arc<str>),
}

/// With the labels that its objects have now.
#[inline]
pub fn labelled(values: &[Value], group: &Group) -> impl Iterator<Item = Value> {
    const RENDERBUFFER: u32 = 0x8D41;
    values.iter().enumerate().map(|(position, value)| {
        let (kind, name) = match (value, values.get(position + 1)) {
            (&Value::Object(kind, name), _) => (kind, name),
            (&Value::Image(name), Some(Value::Word(RENDERBUFFER))) => (Kind::Renderbuffer, name),
            (&Value::Image(name), _) => (Kind::Texture, name),
            _ => return value.clone(),
        };
        group.label(kind, name).map_or(Value::Object(kind, name), Value::Name)
    })
}

pub trait Arg {
    fn value(self) -> Value;
}

/// Types of parameters, each as wide as the one in C.
macro_rules! types {
    ($($(#[$doc:meta])* $name:ident($inner:ty) = $value:expr;)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name(pub $inner);

        impl Arg for $name {
            fn value(self) -> Value {
                $value(self.0)
            }
        }
    )+};
}

types! {
    Enum(u32) = Value::Word;
    Mode(u32) = Value::Primitive;
    /// Of `GL_COLOR_BUFFER_BIT` and the like.
    Mask(u32) = Value::Buffers;
    Buffer(u32) = |name| Value::Object(Kind::Buffer, name);
    Texture(u32) = |name| Value::Object(Kind::Texture, name);
    /// A texture or a renderbuffer, as the next argument says.
    Image(u32) = Value::Image;
    /// It says nothing to a reader.
    Pointer(*const c_void) = |_| Value::Hidden;
}

macro_rules! numbers {
    ($($type:ty),+ => $variant:ident as $wide:ty) => {$(
        impl Arg for $type {
            fn value(self) -> Value {
                Value::$variant(self as $wide)
            }
        }
    )+};
}

numbers!(i16, i32, u32, isize, u64 => Integer as i64);
numbers!(f32, f64 => Float as f64);

const PRIMITIVES: [&str; 15] = [
    "POINTS",
    "LINES",
    "LINE_LOOP",
    "LINE_STRIP",
    "TRIANGLES",
    "TRIANGLE_STRIP",
    "TRIANGLE_FAN",
    "QUADS",
    "QUAD_STRIP",
    "POLYGON",
    "LINES_ADJACENCY",
    "LINE_STRIP_ADJACENCY",
    "TRIANGLES_ADJACENCY",
    "TRIANGLE_STRIP_ADJACENCY",
    "PATCHES",
];
const BUFFERS: [(u32, &str); 4] = [(0x4000, "COLOR"), (0x100, "DEPTH"), (0x400, "STENCIL"), (0x200, "ACCUM")];

fn word(value: u32) -> Option<&'static str> {
    Some(match value {
        0x0DE0 => "TEXTURE_1D",
        0x0DE1 => "TEXTURE_2D",
        0x1401 => "UNSIGNED_BYTE",
        0x1403 => "UNSIGNED_SHORT",
        0x1405 => "UNSIGNED_INT",
        0x1406 => "FLOAT",
        0x1800 => "COLOR",
        0x1801 => "DEPTH",
        0x1802 => "STENCIL",
        0x1902 => "DEPTH_COMPONENT",
        0x1903 => "RED",
        0x1907 => "RGB",
        0x1908 => "RGBA",
        0x2600 => "NEAREST",
        0x2601 => "LINEAR",
        0x8058 => "RGBA8",
        0x806F => "TEXTURE_3D",
        0x80E1 => "BGRA",
        0x84F9 => "DEPTH_STENCIL",
        0x8513 => "TEXTURE_CUBE_MAP",
        0x8892 => "ARRAY_BUFFER",
        0x8C1A => "TEXTURE_2D_ARRAY",
        0x8D41 => "RENDERBUFFER",
        0x8F36 => "COPY_READ_BUFFER",
        0x8F37 => "COPY_WRITE_BUFFER",
        0x90D2 => "SHADER_STORAGE_BUFFER",
        _ => return None,
    })
}

/// A JSON object.
pub fn to_json(keys: &[&str], values: impl Iterator<Item = Value>) -> Arc<str> {
    let named =
        |name: Option<&str>, value: u32| name.map_or_else(|| format!("{value:#06x}"), str::to_owned).into();
    let member = |(key, value): (&&str, Value)| {
        let json = match value {
            Value::Hidden => return None,
            Value::Integer(number) => number.into(),
            Value::Float(number) => number.into(),
            Value::Word(value) => named(word(value), value),
            Value::Primitive(value) => named(PRIMITIVES.get(value as usize).copied(), value),
            Value::Buffers(bits) => BUFFERS
                .iter()
                .filter(|it| bits & it.0 != 0)
                .map(|it| it.1)
                .collect::<Vec<_>>()
                .join(" ")
                .into(),
            Value::Object(_, name) | Value::Image(name) => name.into(),
            Value::Name(name) => Json::from(&*name),
        };
        Some(((*key).to_owned(), json))
    };
    Json::Object(keys.iter().zip(values).filter_map(member).collect()).to_string().into()
}

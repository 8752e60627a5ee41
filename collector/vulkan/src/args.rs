//! An erg's arguments as a JSON object, with the names that the program gave its buffers and images.

use std::fmt::Write;
use std::sync::Arc;

use vulkanalia_sys::{self as vk, Handle};

use crate::device::Objects;

pub struct Args<'a> {
    json: String,
    objects: &'a Objects,
}

pub trait Arg {
    fn write(self, json: &mut String, objects: &Objects);
}

impl<'a> Args<'a> {
    pub fn new(objects: &'a Objects) -> Self {
        Self { json: String::with_capacity(128), objects }
    }

    pub fn add(&mut self, key: &str, value: impl Arg) {
        self.json.push_str(if self.json.is_empty() { "{\"" } else { ",\"" });
        self.json.push_str(key);
        self.json.push_str("\":");
        value.write(&mut self.json, self.objects);
    }

    pub fn finish(mut self) -> Arc<str> {
        self.json.push_str(if self.json.is_empty() { "{}" } else { "}" });
        self.json.into()
    }
}

macro_rules! arg {
    ($($type:ty),+ => |$value:ident, $objects:pat_param| $shown:expr) => {$(
        impl Arg for $type {
            fn write(self, json: &mut String, $objects: &Objects) {
                let $value = self;
                let _ = write!(json, "{}", $shown);
            }
        }
    )+};
}

arg!(u32, i32, u64 => |number, _| number);
arg!(f32, &[f32], &str => |value, _| serde_json::Value::from(value));
arg!(vk::Filter, vk::CopyAccelerationStructureModeKHR => |word, _| format_args!("\"{word:?}\""));
arg!(vk::Extent3D => |size, _| format_args!("[{},{},{}]", size.width, size.height, size.depth));
arg!(vk::Buffer, vk::Image => |object, objects| match objects.name(object) {
    Some(name) => serde_json::Value::from(&*name),
    None => format!("{:#x}", object.as_raw()).into(),
});

impl<T: Arg> Arg for Option<T> {
    fn write(self, json: &mut String, objects: &Objects) {
        match self {
            Some(value) => value.write(json, objects),
            None => json.push_str("null"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_quoted_and_numbers_stay_json() {
        let objects = Objects::default();
        objects.set_name(vk::ObjectType::IMAGE, 7, "a \"name\"\n");
        let mut args = Args::new(&objects);
        args.add("image", vk::Image::from_raw(7));
        args.add("buffer", vk::Buffer::from_raw(7));
        args.add("depth", f32::NAN);
        assert_eq!(&*args.finish(), r#"{"image":"a \"name\"\n","buffer":"0x7","depth":null}"#);
    }
}

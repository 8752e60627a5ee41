//! The two ways of reading the interpreter's objects: directly, or through the kernel.

use ergscope_platform::MemoryReader;

use super::layout::{BYTES_DATA, Layout, OBJECT_LENGTH, STRING_STATE};

/// Every field that a walk reads lies within this many bytes of its object's start.
const MAX_OBJECT_BYTES: usize = 384;
/// No name, path or line table is read that is longer.
const MAX_DATA_BYTES: usize = 4 << 20;

/// The start of an object, or of a copy of it.
#[derive(Clone, Copy)]
pub struct Fields(*const u8);

impl Fields {
    /// `offset` comes from the [`Layout`].
    pub fn get<T: Copy>(self, offset: usize) -> T {
        // SAFETY: a `Memory` gives out only live objects or whole copies, and the layout's fields lie within them.
        unsafe { self.0.add(offset).cast::<T>().read_unaligned() }
    }
}

pub trait Memory {
    /// Passes the object at `address` to `read`, unless there is none.
    fn object<T>(&self, address: usize, read: impl FnOnce(Fields) -> T) -> Option<T>;

    /// Passes `length` bytes at `address` to `read`.
    fn data<T>(&self, address: usize, length: usize, read: impl FnOnce(&[u8]) -> T) -> Option<T>;

    fn bytes(&self, object: usize) -> Option<Vec<u8>> {
        let length = self.object(object, |fields| fields.get(OBJECT_LENGTH))?;
        self.data(object + BYTES_DATA, length, <[u8]>::to_vec)
    }

    /// Whether a `str` holds exactly this ASCII text.
    fn is_text(&self, layout: &Layout, object: usize, text: &str) -> bool {
        self.object(object, |fields| fields.get(OBJECT_LENGTH)) == Some(text.len())
            && self.data(object + layout.ascii_data, text.len(), |bytes| bytes == text.as_bytes())
                == Some(true)
    }

    fn text(&self, layout: &Layout, object: usize) -> Option<String> {
        const IS_COMPACT: u8 = 1 << 5;
        const IS_ASCII: u8 = 1 << 6;
        let (length, state): (usize, u8) =
            self.object(object, |fields| (fields.get(OBJECT_LENGTH), fields.get(STRING_STATE)))?;
        let char_bytes = usize::from(state >> 2 & 0b111);
        if state & IS_COMPACT == 0 || !matches!(char_bytes, 1 | 2 | 4) {
            return None;
        }
        let start = if state & IS_ASCII == 0 { layout.unicode_data } else { layout.ascii_data };
        let code_point = |bytes: &[u8]| bytes.iter().rev().fold(0, |code, &byte| code << 8 | u32::from(byte));
        let decode = |bytes: &[u8]| char::from_u32(code_point(bytes)).unwrap_or(char::REPLACEMENT_CHARACTER);
        self.data(object + start, length.checked_mul(char_bytes)?, |bytes| {
            bytes.chunks(char_bytes).map(decode).collect()
        })
    }
}

/// Reads the calling thread's own frames. Nothing changes or frees them, or their code, while the thread is in a call.
pub struct OwnFrames;

impl Memory for OwnFrames {
    #[inline]
    fn object<T>(&self, address: usize, read: impl FnOnce(Fields) -> T) -> Option<T> {
        (address != 0).then(|| read(Fields(address as *const u8)))
    }

    #[inline]
    fn data<T>(&self, address: usize, length: usize, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
        // SAFETY: the bytes belong to an immutable object that a frame of this thread keeps alive.
        Some(read(unsafe { std::slice::from_raw_parts(address as *const u8, length) }))
    }
}

/// Reads another thread's frames, which may be gone at any moment.
impl Memory for MemoryReader {
    fn object<T>(&self, address: usize, read: impl FnOnce(Fields) -> T) -> Option<T> {
        let mut copy = [0; MAX_OBJECT_BYTES];
        self.read(address, &mut copy).ok().map(|_| read(Fields(copy.as_ptr())))
    }

    fn data<T>(&self, address: usize, length: usize, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let mut copy = vec![0; Some(length).filter(|&length| length <= MAX_DATA_BYTES)?];
        (self.read(address, &mut copy).ok()? == length).then(|| read(&copy))
    }
}

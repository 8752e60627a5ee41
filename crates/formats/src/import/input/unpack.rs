//! Undoes compression, within the limits on a file's size.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::{MAX_BYTES, MAX_RATIO, MAX_RECORD_BYTES};

const BUFFER_BYTES: usize = 256 << 10;
/// How many times over a file may be compressed.
const MAX_LAYERS: usize = 3;

pub type Reader = BufReader<Box<dyn Read>>;

pub fn buffered(reader: impl Read + 'static) -> Reader {
    BufReader::with_capacity(BUFFER_BYTES, Box::new(reader))
}

/// A reader that adds the bytes that pass through it to a count.
pub struct Counted<R>(pub R, pub Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes).inspect(|count| _ = self.1.fetch_add(*count as u64, Relaxed))
    }
}

/// A reader that refuses too many bytes, and takes a stream that breaks off as ended.
pub struct Limited<R> {
    pub inner: R,
    /// How many bytes of the packed file have been read.
    pub packed_bytes: Arc<AtomicU64>,
    /// How many bytes have come out.
    pub bytes: u64,
    pub is_cut_off: Arc<AtomicBool>,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = match self.inner.read(bytes) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                self.is_cut_off.store(true, Relaxed);
                0
            }
            count => count?,
        };
        self.bytes += count as u64;
        if self.bytes > MAX_BYTES {
            Err(io::Error::other(format!("it is larger than {} GiB", MAX_BYTES >> 30)))
        } else if self.bytes > MAX_RECORD_BYTES as u64 + MAX_RATIO * self.packed_bytes.load(Relaxed) {
            Err(io::Error::other(format!("it unpacks to more than {MAX_RATIO} times its size")))
        } else {
            Ok(count)
        }
    }
}

/// Undoes each layer of compression. Also returns whether there was any.
pub fn unpack(packed: impl Read + 'static, is_cut_off: &Arc<AtomicBool>) -> io::Result<(Reader, bool)> {
    let packed_bytes = Arc::new(AtomicU64::new(0));
    let limited = |inner: Box<dyn Read>| {
        buffered(Limited {
            inner,
            packed_bytes: Arc::clone(&packed_bytes),
            bytes: 0,
            is_cut_off: Arc::clone(is_cut_off),
        })
    };
    let mut reader = limited(Box::new(Counted(packed, Arc::clone(&packed_bytes))));
    for layer in 0..=MAX_LAYERS {
        reader = match reader.fill_buf()? {
            // These are the magic numbers of gzip, of zstd, and of a frame that zstd skips.
            [0x1f, 0x8b, ..] => limited(Box::new(flate2::bufread::MultiGzDecoder::new(reader))),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                limited(Box::new(zstd::Decoder::with_buffer(reader)?))
            }
            _ => return Ok((reader, layer > 0)),
        };
    }
    Err(io::Error::other(format!("it is compressed more than {MAX_LAYERS} times over")))
}

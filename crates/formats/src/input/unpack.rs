//! Undoes compression and UTF-16, within the limits.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{MOST_BYTES, MOST_RATIO, MOST_RECORD_BYTES};

const BUFFER_BYTES: usize = 256 << 10;
const MOST_LAYERS: usize = 3;

pub type Reader = BufReader<Box<dyn Read>>;

fn buffered(reader: impl Read + 'static) -> Reader {
    BufReader::with_capacity(BUFFER_BYTES, Box::new(reader))
}

/// Adds what passes to a count.
pub struct Counted<R>(pub R, pub Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes).inspect(|count| _ = self.1.fetch_add(*count as u64, Relaxed))
    }
}

/// Refuses too much, and takes a stream that breaks off as ended.
pub struct Limited<R> {
    pub inner: R,
    pub packed_bytes: Arc<AtomicU64>,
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
        if self.bytes > MOST_BYTES {
            Err(io::Error::other(format!("it is larger than {} GiB", MOST_BYTES >> 30)))
        } else if self.bytes > MOST_RECORD_BYTES as u64 + MOST_RATIO * self.packed_bytes.load(Relaxed) {
            Err(io::Error::other(format!("it unpacks to more than {MOST_RATIO} times its size")))
        } else {
            Ok(count)
        }
    }
}

/// Gives UTF-8 without a byte order mark, or else the bytes as they are. Also says whether it changed anything.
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
    for layer in 0..=MOST_LAYERS {
        let encoding = match reader.fill_buf()? {
            [0x1f, 0x8b, ..] => {
                reader = limited(Box::new(flate2::bufread::MultiGzDecoder::new(reader)));
                continue;
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                reader = limited(Box::new(zstd::Decoder::with_buffer(reader)?));
                continue;
            }
            [0xef, 0xbb, 0xbf, ..] => {
                reader.consume(3);
                return Ok((reader, true));
            }
            [0xff, 0xfe, ..] | [1..=0xff, 0, 1..=0xff, 0, 1..=0xff, 0, ..] => encoding_rs::UTF_16LE,
            [0xfe, 0xff, ..] | [0, 1..=0xff, 0, 1..=0xff, 0, 1..=0xff, ..] => encoding_rs::UTF_16BE,
            _ => return Ok((reader, layer > 0)),
        };
        return Ok((buffered(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(reader)), true));
    }
    Err(io::Error::other(format!("it is compressed more than {MOST_LAYERS} times over")))
}

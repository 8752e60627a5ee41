//! Cuts a trace into its packets, and unpacks those that hold others.

use std::io::{self, Read};

use prost::Message;

use super::proto::{Packed, Packet};
use crate::Result;
use crate::import::build::Output;
use crate::import::input::{MAX_BYTES, MAX_RATIO, MAX_RECORD_BYTES, Source};

/// The tag with which each packet begins: field 1, with a length.
const PACKET: u8 = 0x0a;
/// A decoded packet can be fifty times as large. Only heap dumps and the like come near this.
const MAX_DECODED_BYTES: usize = 4 << 20;

enum Next {
    Packet,
    End,
    CutOff,
    Damage,
}

/// Reads the next packet's bytes into `packet`.
fn next(reader: &mut impl Read, packet: &mut Vec<u8>) -> io::Result<Next> {
    let mut byte = || {
        let mut byte = [0];
        reader.read(&mut byte).map(|count| (count > 0).then_some(byte[0]))
    };
    match byte()? {
        None => return Ok(Next::End),
        Some(PACKET) => {}
        Some(_) => return Ok(Next::Damage),
    }

    // The length is a varint, with seven bits in each of up to five bytes.
    let mut length = 0;
    for shift in (0..35).step_by(7) {
        let Some(byte) = byte()? else { return Ok(Next::CutOff) };
        length |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 && length <= MAX_RECORD_BYTES as u64 {
            packet.clear();
            let is_whole = reader.take(length).read_to_end(packet)? as u64 == length;
            return Ok(if is_whole { Next::Packet } else { Next::CutOff });
        } else if byte < 0x80 {
            break;
        }
    }
    Ok(Next::Damage)
}

/// Whether a file begins with packets. Text that begins with a newline can pass for one, so some byte must be one that
/// text lacks.
pub fn is_trace(head: &[u8]) -> bool {
    let mut rest = head;
    let mut bytes = Vec::new();
    let mut packets = 0;
    let mut is_known = false;
    let mut checked = 0;
    while packets < 16 && matches!(next(&mut rest, &mut bytes), Ok(Next::Packet)) {
        let (Ok(packet), Ok(packed)) = (Packet::decode(&bytes[..]), Packed::decode(&bytes[..])) else {
            break;
        };
        is_known |= packet != Packet::default() || packed != Packed::default();
        packets += 1;
        checked = head.len() - rest.len();
    }
    let (checked, rest) = head.split_at(checked);
    let is_binary = checked.iter().any(|byte| matches!(byte, 0..=8 | 0x0e..=0x1a | 0x1c..=0x1f));
    is_known && is_binary && (packets > 1 || matches!(rest, [] | [PACKET, ..]))
}

type Visit<'a> = &'a mut dyn FnMut(Packet, usize, &mut Output) -> Result<()>;

struct Splitter<'a> {
    source: &'a Source,
    visit: Visit<'a>,
    packed_bytes: u64,
    unpacked_bytes: u64,
}

/// Passes each packet to `visit`, with its size.
pub fn each<'a>(source: &'a Source, out: &mut Output, visit: Visit<'a>) -> Result<()> {
    Splitter { source, visit, packed_bytes: 0, unpacked_bytes: 0 }.split(&mut source.open()?, false, out)
}

impl Splitter<'_> {
    fn split(&mut self, reader: &mut impl Read, is_inner: bool, out: &mut Output) -> Result<()> {
        let mut bytes = Vec::new();
        loop {
            match next(reader, &mut bytes).map_err(|cause| self.source.error(cause))? {
                Next::Packet => self.packet(&bytes, is_inner, out)?,
                Next::End => return Ok(()),
                Next::CutOff if !is_inner => {
                    self.source.mark_cut_off();
                    return Ok(());
                }
                Next::CutOff | Next::Damage => {
                    let rest = io::copy(reader, &mut io::sink()).map_err(|cause| self.source.error(cause))?;
                    out.skip("bytes that follow damage, or a packet of more than 64 MiB", rest + 1);
                    return Ok(());
                }
            }
        }
    }

    fn packet(&mut self, bytes: &[u8], is_inner: bool, out: &mut Output) -> Result<()> {
        let Packed { deflated, zstd } = Packed::decode(bytes).unwrap_or_default();
        match (deflated, zstd) {
            (None, None) if bytes.len() > MAX_DECODED_BYTES => out.skip("packets of more than 4 MiB", 1),
            (None, None) => match Packet::decode(bytes) {
                Ok(packet) => (self.visit)(packet, bytes.len(), out)?,
                Err(_) => out.skip("damaged packets", 1),
            },
            _ if is_inner => return Err(self.source.error("its compressed packets hold compressed packets")),
            (Some(packed), _) => {
                self.unpack(packed.len(), flate2::bufread::ZlibDecoder::new(&packed[..]), out)?
            }
            (_, Some(packed)) => {
                let decoder =
                    zstd::Decoder::with_buffer(&packed[..]).map_err(|cause| self.source.error(cause))?;
                self.unpack(packed.len(), decoder, out)?;
            }
        }
        Ok(())
    }

    fn unpack(&mut self, packed_bytes: usize, decoder: impl Read, out: &mut Output) -> Result<()> {
        let mut bytes = Vec::new();
        if decoder.take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut bytes).is_err() {
            // The checksum comes last, so none of it can be trusted.
            out.skip("damaged packets", 1);
            bytes.clear();
        }
        self.packed_bytes += packed_bytes as u64;
        self.unpacked_bytes += bytes.len() as u64;
        let most_bytes = MAX_BYTES.min(MAX_RECORD_BYTES as u64 + MAX_RATIO * self.packed_bytes);
        if bytes.len() > MAX_RECORD_BYTES || self.unpacked_bytes > most_bytes {
            let cause =
                format!("its packets unpack to more than 64 MiB each, or {MAX_RATIO} times their size");
            return Err(self.source.error(cause));
        }
        self.split(&mut &bytes[..], true, out)
    }
}

//! Records on the socket: a little-endian `u32` length, then that many bytes of postcard.

use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;

const LENGTH_BYTES: usize = size_of::<u32>();

pub fn encode(record: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = postcard::to_extend(record, vec![0; LENGTH_BYTES]).map_err(io::Error::other)?;
    let length = u32::try_from(bytes.len() - LENGTH_BYTES).map_err(io::Error::other)?;
    bytes[..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
    Ok(bytes)
}

/// Reads one message, or returns `None` at the end of the stream. A message that the process did not finish writing
/// counts as the end.
pub fn read<T: DeserializeOwned>(stream: &mut impl Read) -> io::Result<Option<T>> {
    let mut length = [0; LENGTH_BYTES];
    let mut bytes = Vec::new();
    let read = stream
        .read_exact(&mut length)
        .and_then(|()| stream.take(u32::from_le_bytes(length).into()).read_to_end(&mut bytes));
    match read {
        Ok(read) if read < u32::from_le_bytes(length) as usize => Ok(None),
        Ok(_) => postcard::from_bytes(&bytes).map(Some).map_err(io::Error::other),
        // A process that ends with a command unread resets the connection, after all that it wrote.
        Err(error)
            if matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset) =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{ObjectId, Record};

    #[test]
    fn a_cut_stream_gives_its_whole_records() {
        let record = Record::Name { object: ObjectId(7), name: "shadow map".into() };
        let bytes = encode(&record).unwrap().repeat(2);
        let mut stream = &bytes[..bytes.len() - 1];
        assert_eq!(read(&mut stream).unwrap(), Some(record));
        assert_eq!(read::<Record>(&mut stream).unwrap(), None);
    }
}

//! MariaDB's zlib framing: a header byte, the original length, and the deflated bytes.

use bumpalo::Bump;
use flate2::{Decompress, FlushDecompress, Status};

use super::input::Input;
use super::{Malformed, RowError};

/// Deflate cannot shrink data further, so a greater claimed length is never allocated.
const MAX_RATIO: u64 = 1032;

struct Frame<'a> {
    length: usize,
    has_zlib_header: bool,
    deflated: &'a [u8],
}

impl<'a> Frame<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut input = Input(bytes);
        let header = input.byte()?;
        let length = input.big(header & 0x07)?;
        let limit = (input.0.len() as u64 * MAX_RATIO).min(u32::MAX.into());
        if header & 0xF0 != 0x80 || length > limit {
            return Err(Malformed::Compression);
        }
        Ok(Self {
            length: length as usize,
            has_zlib_header: header & 0x08 == 0,
            deflated: input.0,
        })
    }

    fn inflate(&self, output: &mut [u8]) -> Result<(), Malformed> {
        let mut stream = Decompress::new(self.has_zlib_header);
        match stream.decompress(self.deflated, output, FlushDecompress::Finish) {
            Ok(Status::StreamEnd) if stream.total_out() == self.length as u64 => Ok(()),
            _ => Err(Malformed::Compression),
        }
    }
}

/// Inflates the text of a compressed query event, or the rows of a compressed rows event.
pub fn inflate_event(bytes: &[u8]) -> Result<Vec<u8>, RowError> {
    let frame = Frame::parse(bytes)?;
    let mut output = vec![0; frame.length];
    frame.inflate(&mut output)?;
    Ok(output)
}

/// The value of a COMPRESSED column. Short values are stored as they are, after a zero.
pub fn inflate_value<'a>(bytes: &'a [u8], arena: &'a Bump) -> Result<&'a [u8], Malformed> {
    match bytes {
        [] => Ok(bytes),
        [0, plain @ ..] => Ok(plain),
        _ => {
            let frame = Frame::parse(bytes)?;
            let output = arena.alloc_slice_fill_copy(frame.length, 0);
            frame.inflate(output)?;
            Ok(output)
        }
    }
}

//! The layout of values and containers.

use crate::mysql::rows::Malformed;
use crate::mysql::rows::input::Input;

pub const SMALL_OBJECT: u8 = 0;
pub const LARGE_OBJECT: u8 = 1;
pub const SMALL_ARRAY: u8 = 2;
pub const LARGE_ARRAY: u8 = 3;
pub const LITERAL: u8 = 4;
pub const INT16: u8 = 5;
pub const UINT16: u8 = 6;
pub const INT32: u8 = 7;
pub const UINT32: u8 = 8;
pub const INT64: u8 = 9;
pub const UINT64: u8 = 10;
pub const DOUBLE: u8 = 11;
pub const STRING: u8 = 12;
pub const OPAQUE: u8 = 15;

#[derive(Clone, Copy)]
pub struct Stored<'a> {
    pub kind: u8,
    /// Starts with the value, and may go on past it.
    pub bytes: &'a [u8],
}

pub struct Container<'a> {
    pub is_object: bool,
    pub count: usize,
    /// Of a count, a size or an offset: 2 or 4 bytes.
    width: usize,
    keys: &'a [u8],
    values: &'a [u8],
    bytes: &'a [u8],
}

impl<'a> Stored<'a> {
    /// No bytes at all, as in a NOT NULL column added to old rows, read as JSON null.
    pub fn document(document: &'a [u8]) -> Self {
        let (&kind, bytes) = document.split_first().unwrap_or((&LITERAL, &[0]));
        Self { kind, bytes }
    }

    /// `None` for a scalar.
    #[inline]
    pub fn container(self) -> Result<Option<Container<'a>>, Malformed> {
        let width = match self.kind {
            SMALL_OBJECT | SMALL_ARRAY => 2,
            LARGE_OBJECT | LARGE_ARRAY => 4,
            _ => return Ok(None),
        };
        let is_object = self.kind <= LARGE_OBJECT;
        let mut input = Input(self.bytes);
        let (count, size) = (number(input.take(width)?), number(input.take(width)?));
        let key_entry = if is_object { width + 2 } else { 0 };
        Ok(Some(Container {
            is_object,
            count,
            width,
            keys: input.take(count.saturating_mul(key_entry))?,
            values: input.take(count.saturating_mul(1 + width))?,
            bytes: Input(self.bytes).take(size)?,
        }))
    }
}

impl<'a> Container<'a> {
    /// The key and value of a member below `count`. An array's keys are empty.
    #[inline(always)]
    pub fn member(&self, at: usize) -> Result<(&'a [u8], Stored<'a>), Malformed> {
        let width = self.width;
        let from = |offset| self.bytes.get(number(offset)..).ok_or(Malformed::Json);
        let mut key: &[u8] = &[];
        if self.is_object {
            let (offset, length) = self.keys[at * (width + 2)..][..width + 2].split_at(width);
            key = Input(from(offset)?).take(number(length))?;
        }
        let entry = &self.values[at * (1 + width)..][..1 + width];
        let (kind, field) = (entry[0], &entry[1..]);
        // A value that fits stands in place of its offset.
        let bytes = match kind {
            LITERAL | INT16 | UINT16 => field,
            INT32 | UINT32 if width == 4 => field,
            _ => from(field)?,
        };
        Ok((key, Stored { kind, bytes }))
    }
}

#[inline]
fn number(bytes: &[u8]) -> usize {
    match *bytes {
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]) as usize,
        _ => usize::MAX,
    }
}

/// Bytes after a length that has seven bits in each byte, lowest first.
#[inline]
pub fn sized<'a>(input: &mut Input<'a>) -> Result<&'a [u8], Malformed> {
    let mut length = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = input.byte()?;
        length |= usize::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return input.take(length);
        }
    }
    Err(Malformed::Json)
}

//! Checked reads from the front of a byte slice.

use super::Malformed;

#[derive(Clone, Copy, Debug, Default)]
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..length).ok_or(Malformed::Truncated)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (array, rest) = self.0.split_first_chunk().ok_or(Malformed::Truncated)?;
        self.0 = rest;
        Ok(*array)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8, Malformed> {
        self.array().map(|[byte]| byte)
    }

    /// A little-endian number of 1 to 8 bytes.
    #[inline]
    pub fn little(&mut self, width: u8) -> Result<u64, Malformed> {
        let word = self.0.first_chunk().copied();
        let bytes = self.take(width.into())?;
        Ok(match word {
            // One load and a mask cost less than a loop over the bytes.
            Some(word) => u64::from_le_bytes(word) & (u64::MAX >> (64 - 8 * width)),
            None => big_endian(bytes.iter().rev()),
        })
    }

    /// A little-endian two's complement number of 1 to 8 bytes.
    #[inline]
    pub fn signed(&mut self, width: u8) -> Result<i64, Malformed> {
        let unused = 64 - 8 * width;
        Ok((self.little(width)? << unused).cast_signed() >> unused)
    }

    /// A big-endian number of 0 to 8 bytes.
    #[inline]
    pub fn big(&mut self, width: u8) -> Result<u64, Malformed> {
        match width {
            0 => Ok(0),
            _ => Ok(self.little(width)?.swap_bytes() >> (64 - 8 * width)),
        }
    }

    /// The protocol's length-encoded integer.
    pub fn packed(&mut self) -> Result<u64, Malformed> {
        match self.byte()? {
            small @ ..=250 => Ok(small.into()),
            252 => self.little(2),
            253 => self.little(3),
            254 => self.little(8),
            _ => Err(Malformed::OutOfRange),
        }
    }

    pub fn packed_length(&mut self) -> Result<usize, Malformed> {
        usize::try_from(self.packed()?).map_err(|_| Malformed::OutOfRange)
    }

    pub fn packed_bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.packed_length()?;
        self.take(length)
    }

    /// Bytes after a little-endian length of 1 to 4 bytes.
    #[inline]
    pub fn prefixed(&mut self, width: u8) -> Result<&'a [u8], Malformed> {
        let length = self.little(width)?;
        self.take(length as usize)
    }

    #[inline]
    pub fn bitmap(&mut self, bits: usize) -> Result<Bitmap<'a>, Malformed> {
        self.take(bits.div_ceil(8)).map(Bitmap)
    }
}

pub fn big_endian<'a>(bytes: impl IntoIterator<Item = &'a u8>) -> u64 {
    let append = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
    bytes.into_iter().fold(0, append)
}

/// Bits from the lowest of the first byte. Those past the end are clear.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bitmap<'a>(&'a [u8]);

impl Bitmap<'_> {
    #[inline]
    pub fn get(self, bit: usize) -> bool {
        let byte = self.0.get(bit / 8);
        byte.is_some_and(|byte| byte >> (bit % 8) & 1 == 1)
    }
}

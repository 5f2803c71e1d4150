//! Reads one value from a row image.

use bumpalo::Bump;

use super::input::Input;
use super::network::Address;
use super::temporal::{self, Format};
use super::{Malformed, compressed, decimal};
use crate::cell::Cell;
use crate::mysql::charset::Charset;

/// A bare number is a width in bytes, or the digits of a time's fraction.
#[derive(Debug)]
pub enum Reader {
    Signed(u8),
    Unsigned(u8),
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// Adds this zero: -0 changes nothing, and +0 drops the sign of a zero.
    Float(f32),
    Double,
    Bit(u8),
    String {
        prefix: u8,
        compressed: bool,
        content: Content,
    },
    Enum(u8, Vec<Option<String>>),
    Set(u8, Vec<Option<String>>),
    Json,
    Year,
    Date,
    Time(Format, u8),
    DateTime(Format, u8),
    Timestamp(Format, u8),
}

#[derive(Debug)]
pub enum Content {
    Text(Charset),
    /// Text whose trailing spaces are padding.
    Char(Charset),
    Bytes,
    /// BINARY of this length. The log drops its trailing zeros.
    Padded(usize),
    Address(Address),
}

impl Reader {
    /// `json` prints a JSON column's bytes, whose meaning depends on the event.
    #[inline(always)]
    pub fn read<'a>(
        &'a self,
        input: &mut Input<'a>,
        arena: &'a Bump,
        json: impl FnOnce(&'a [u8]) -> Result<&'a str, Malformed>,
    ) -> Result<Cell<'a>, Malformed> {
        Ok(match *self {
            Self::Signed(width) => Cell::Int(input.signed(width)?),
            Self::Unsigned(width) => Cell::UInt(input.little(width)?),
            Self::Decimal { precision, scale } => {
                Cell::Decimal(decimal::read(input, precision, scale, arena)?)
            }
            Self::Float(zero) => Cell::Float(f32::from_le_bytes(input.array()?) + zero),
            Self::Double => Cell::Double(f64::from_le_bytes(input.array()?)),
            Self::Bit(width) => Cell::UInt(input.big(width)?),
            Self::String {
                prefix,
                compressed,
                ref content,
            } => {
                let mut bytes = input.prefixed(prefix)?;
                if compressed {
                    bytes = compressed::inflate_value(bytes, arena)?;
                }
                content.cell(bytes, arena)?
            }
            Self::Enum(width, ref labels) => Cell::Text(match input.little(width)? as usize {
                // What a value outside the list becomes without strict mode.
                0 => "",
                number => label(labels, number - 1)?,
            }),
            Self::Set(width, ref labels) => {
                Cell::Text(members(input.little(width)?, labels, arena)?)
            }
            Self::Json => Cell::Text(json(input.prefixed(4)?)?),
            Self::Year => Cell::Int(match input.byte()? {
                0 => 0,
                year => 1900 + i64::from(year),
            }),
            Self::Date => Cell::DateTime(temporal::date(input)?),
            Self::Time(format, digits) => Cell::Time(temporal::time(input, format, digits)?),
            Self::DateTime(format, digits) => {
                Cell::DateTime(temporal::datetime(input, format, digits)?)
            }
            Self::Timestamp(format, digits) => {
                Cell::Timestamp(temporal::timestamp(input, format, digits)?)
            }
        })
    }
}

impl Content {
    #[inline(always)]
    pub fn cell<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Cell<'a>, Malformed> {
        Ok(match self {
            Self::Text(charset) => Cell::Text(charset.decode(bytes, arena)),
            Self::Char(charset) => Cell::Text(charset.decode(bytes, arena).trim_end_matches(' ')),
            Self::Padded(length) if bytes.len() < *length => {
                let padded = arena.alloc_slice_fill_copy(*length, 0);
                padded[..bytes.len()].copy_from_slice(bytes);
                Cell::Bytes(padded)
            }
            Self::Bytes | Self::Padded(_) => Cell::Bytes(bytes),
            Self::Address(address) => Cell::Text(address.print(bytes, arena)?),
        })
    }
}

#[inline]
fn label(labels: &[Option<String>], at: usize) -> Result<&str, Malformed> {
    let known = labels.get(at).ok_or(Malformed::UnknownLabel)?;
    known.as_deref().ok_or(Malformed::UnconfirmedLabel)
}

fn members<'a>(
    mut mask: u64,
    labels: &[Option<String>],
    arena: &'a Bump,
) -> Result<&'a str, Malformed> {
    let mut text = bumpalo::collections::String::new_in(arena);
    while mask != 0 {
        // As in the server, an empty label at the start takes no comma after it.
        if !text.is_empty() {
            text.push(',');
        }
        text.push_str(label(labels, mask.trailing_zeros() as usize)?);
        mask &= mask - 1;
    }
    Ok(text.into_bump_str())
}

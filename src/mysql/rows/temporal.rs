//! Dates and times, in the three formats that servers store. `digits` is at most 6.

use super::Malformed;
use super::input::Input;
use crate::cell::DateTime;

const MILLION: u64 = 1_000_000;

/// Microseconds in the last digit of a fraction, by its number of digits.
const UNIT: [u64; 7] = [1_000_000, 100_000, 10_000, 1_000, 100, 10, 1];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Bit fields, since MySQL 5.6.4.
    Current,
    /// Decimal digits in a little-endian number, with no fraction.
    Old,
    /// MariaDB 5.3's big-endian counts of the last digit's unit.
    OldWithFraction,
}

pub fn date(input: &mut Input<'_>) -> Result<DateTime, Malformed> {
    let bits = input.little(3)?;
    checked([bits >> 9, bits >> 5 & 15, bits & 31], [0; 3], 0)
}

#[inline(always)]
pub fn datetime(input: &mut Input<'_>, format: Format, digits: u8) -> Result<DateTime, Malformed> {
    match format {
        Format::Current => {
            let fields = input.big(5)? ^ 1 << 39;
            from_bit_fields(fields, fraction(input, digits)?)
        }
        Format::Old => {
            let number = input.little(8)?;
            checked(pairs(number / MILLION), pairs(number % MILLION), 0)
        }
        Format::OldWithFraction => {
            let width = [5, 6, 6, 7, 7, 7, 8][usize::from(digits)];
            let mut rest = input.big(width)?.saturating_mul(unit(digits));
            let [micros, second, minute, hour, day, month] =
                [MILLION, 60, 60, 24, 32, 13].map(|base| {
                    let field = rest % base;
                    rest /= base;
                    field
                });
            checked([rest, month, day], [hour, minute, second], micros)
        }
    }
}

/// Microseconds since the epoch. The seconds are unsigned, as MariaDB goes past 2038.
#[inline(always)]
pub fn timestamp(input: &mut Input<'_>, format: Format, digits: u8) -> Result<i64, Malformed> {
    let (seconds, micros) = match format {
        Format::Current => (input.big(4)?, fraction(input, digits)?),
        Format::Old => (input.little(4)?, 0),
        Format::OldWithFraction => (input.big(4)?, input.big(digits.div_ceil(2))? * unit(digits)),
    };
    Ok((seconds * MILLION + micros).cast_signed())
}

/// Signed microseconds.
pub fn time(input: &mut Input<'_>, format: Format, digits: u8) -> Result<i64, Malformed> {
    match format {
        Format::Current => {
            // The fields and the fraction are negated together, as one number.
            let width = digits.div_ceil(2);
            let number = input.big(3 + width)?.cast_signed() - (0x80_0000 << (8 * width));
            let magnitude = number.unsigned_abs();
            let micros = (magnitude & ((1 << (8 * width)) - 1)) * unit(2 * width);
            Ok(number.signum() * duration(clock(magnitude >> (8 * width)), micros))
        }
        Format::Old => {
            let number = input.signed(3)?;
            Ok(number.signum() * duration(pairs(number.unsigned_abs()), 0))
        }
        Format::OldWithFraction => {
            let width = [3, 4, 4, 5, 5, 5, 6][usize::from(digits)];
            let zero = duration([839, 0, 0], 0);
            Ok((input.big(width)? * unit(digits)).cast_signed() - zero)
        }
    }
}

pub fn duration([hours, minutes, seconds]: [u64; 3], micros: u64) -> i64 {
    (((hours * 60 + minutes) * 60 + seconds) * MILLION + micros).cast_signed()
}

/// The hours, minutes and seconds of the current format.
pub fn clock(fields: u64) -> [u64; 3] {
    [fields >> 12, fields >> 6 & 63, fields & 63]
}

#[inline]
pub fn from_bit_fields(fields: u64, micros: u64) -> Result<DateTime, Malformed> {
    let months = fields >> 22;
    let date = [months / 13, months % 13, fields >> 17 & 31];
    checked(date, clock(fields & 0x1_FFFF), micros)
}

fn unit(digits: u8) -> u64 {
    UNIT[usize::from(digits)]
}

/// The current format stores two digits in each byte.
#[inline]
fn fraction(input: &mut Input<'_>, digits: u8) -> Result<u64, Malformed> {
    let width = digits.div_ceil(2);
    Ok(input.big(width)? * unit(2 * width))
}

/// Splits 20240131 or 235959 into its three fields.
fn pairs(number: u64) -> [u64; 3] {
    [number / 10_000, number / 100 % 100, number % 100]
}

#[inline]
fn checked(date: [u64; 3], time: [u64; 3], micros: u64) -> Result<DateTime, Malformed> {
    let ([year, month, day], [hour, minute, second]) = (date, time);
    let date_fits = year <= 9999 && month <= 12 && day <= 31;
    if !(date_fits && hour < 24 && minute < 60 && second < 60 && micros < MILLION) {
        return Err(Malformed::OutOfRange);
    }
    Ok(DateTime {
        year: year as u16,
        month: month as u8,
        day: day as u8,
        hour: hour as u8,
        minute: minute as u8,
        second: second as u8,
        micros: micros as u32,
    })
}

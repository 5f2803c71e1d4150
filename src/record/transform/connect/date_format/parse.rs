//! From text to milliseconds. As in Java, a field that is too large carries into the next, and
//! text after the last field is ignored.

use std::sync::LazyLock;

use super::{DateFormat, MONTHS, Piece, WEEKDAYS};
use crate::cell::DateTime;
use crate::record::calendar::MILLIS_PER_DAY;

const MILLIS_PER_HOUR: i64 = 3_600_000;

/// A year of two digits is one of the hundred from this one.
static CENTURY_START: LazyLock<i64> = LazyLock::new(|| {
    i64::from(
        jiff::tz::Offset::UTC
            .to_datetime(jiff::Timestamp::now())
            .year(),
    ) - 80
});

impl Piece {
    fn is_number(self) -> bool {
        match self {
            Self::Field('M' | 'L', count) => count <= 2,
            Self::Field(letter, _) => !"GEazZX".contains(letter),
            Self::Literal(_) => false,
        }
    }
}

impl DateFormat {
    /// `None` if the text does not match, and for a pattern that gives the date by its week.
    pub fn parse(&self, mut text: &str) -> Option<i64> {
        let (mut year, mut month, mut day) = (1970, 1, 1);
        let (mut hour, mut hour_of_half, mut half, mut millis) = (None, 0, 0, 0);
        for (at, piece) in self.0.iter().enumerate() {
            let (letter, count) = match *piece {
                Piece::Field(letter, count) => (letter, count),
                Piece::Literal(character) => {
                    text = text.strip_prefix(character)?;
                    continue;
                }
            };
            text = text.trim_start_matches([' ', '\t']);
            if !piece.is_number() {
                match letter {
                    'M' | 'L' => month = 1 + name(&mut text, &MONTHS)?,
                    'a' => half = name(&mut text, &["AM", "PM"])?,
                    'E' => _ = name(&mut text, &WEEKDAYS)?,
                    'G' => _ = name(&mut text, &["AD"])?,
                    _ => millis -= offset_minutes(&mut text, letter, count)? * 60_000,
                }
                continue;
            }
            // The count limits a number only where another follows at once.
            let abuts = self.0.get(at + 1).is_some_and(|next| next.is_number());
            let length = text.len();
            let value = number(&mut text, if abuts { count } else { usize::MAX })?;
            match letter {
                'y' if count <= 2 && length - text.len() == 2 => {
                    year = *CENTURY_START + (value - *CENTURY_START).rem_euclid(100);
                }
                'y' => year = value,
                'M' | 'L' => month = value,
                'd' => day = value,
                'D' => (month, day) = (1, value),
                'k' if value == 24 => hour = Some(0),
                'H' | 'k' => hour = Some(value),
                'h' if value == 12 => hour_of_half = 0,
                'K' | 'h' => hour_of_half = value,
                'm' => millis += value * 60_000,
                's' => millis += value * 1000,
                'S' => millis += value,
                'u' => {}
                _ => return None,
            }
        }
        let months = year * 12 + month - 1;
        let first_of_month = DateTime {
            year: u16::try_from(months.div_euclid(12)).ok()?,
            month: months.rem_euclid(12) as u8 + 1,
            day: 1,
            ..DateTime::default()
        };
        let days = first_of_month.epoch_days()? + day - 1;
        let hour = hour.unwrap_or(half * 12 + hour_of_half);
        Some(days * MILLIS_PER_DAY + hour * MILLIS_PER_HOUR + millis)
    }
}

/// Fits 32 bits, so that no sum of fields overflows.
fn number(text: &mut &str, max_digits: usize) -> Option<i64> {
    let length = text
        .bytes()
        .take(max_digits)
        .take_while(u8::is_ascii_digit)
        .count();
    let (digits, rest) = text.split_at(length);
    *text = rest;
    digits.parse::<i32>().ok().map(i64::from)
}

/// The place in `names` of the one that `text` starts with, whole or as its first three letters.
fn name(text: &mut &str, names: &[&str]) -> Option<i64> {
    let whole = names.iter().copied().zip(0..);
    let short = whole
        .clone()
        .map(|(name, at)| (name.get(..3).unwrap_or(name), at));
    let starts = |name: &str| {
        text.get(..name.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(name))
    };
    let (name, at) = whole.chain(short).find(|(name, _)| starts(name))?;
    *text = &text[name.len()..];
    Some(at)
}

/// Of the names of zones, only UTC's are read.
fn offset_minutes(text: &mut &str, letter: char, count: usize) -> Option<i64> {
    let has_colon = match letter {
        'X' if name(text, &["Z"]).is_some() => return Some(0),
        'X' => count == 3,
        _ if name(text, &["UTC", "Coordinated Universal Time"]).is_some() => return Some(0),
        _ if name(text, &["GMT"]).is_none() => false,
        _ if text.starts_with(['+', '-']) => true,
        _ => return Some(0),
    };
    let sign = 1 - 2 * name(text, &["+", "-"])?;
    let hours = number(text, 2)?;
    if has_colon {
        *text = text.strip_prefix(':')?;
    }
    let minutes = if (letter, count) == ('X', 1) {
        0
    } else {
        number(text, 2)?
    };
    (hours < 24 && minutes < 60).then_some(sign * (hours * 60 + minutes))
}

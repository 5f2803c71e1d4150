//! Dates and times, in the many ways that the server lets a default spell them.

use crate::cell::DateTime;

const SECOND: i64 = 1_000_000;

/// How many digits of a second a column keeps, and what becomes of the rest.
#[derive(Clone, Copy)]
pub struct Precision {
    pub digits: u8,
    pub round: bool,
}

impl Precision {
    /// In microseconds. Rounding can give a whole second.
    fn fraction(self, text: &str) -> Option<i64> {
        if !text.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let seven = text.bytes().chain(std::iter::repeat(b'0')).take(7);
        let tenths = seven.fold(0, |value, digit| value * 10 + i64::from(digit - b'0'));
        let cut = |value: i64, unit: i64| (value + if self.round { unit / 2 } else { 0 }) / unit;
        let unit = 10_i64.pow(6 - u32::from(self.digits));
        Some(cut(cut(tenths, 10), unit) * unit)
    }
}

/// A number such as 101 stands for 00-01-01.
pub fn date_digits(number: &str) -> String {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let width = [6, 8, 12].into_iter().find(|width| whole.len() <= *width);
    format!("{whole:0>0$}.{fraction}", width.unwrap_or(14))
}

/// A time with an offset is given in UTC.
pub fn date_time(text: &str, precision: Precision) -> Option<DateTime> {
    let (text, offset) = split_offset(text.trim_ascii());
    let (head, tail) = text.split_once('.').unwrap_or((text, ""));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let head = head.replacen('T', "", 1);
    let mut fields = Vec::new();
    if is_digits(&head) && is_digits(tail) {
        let year_width = if matches!(head.len(), 4 | 8 | 14..) {
            4
        } else {
            2
        };
        let (year, rest) = head.split_at_checked(year_width.min(head.len()))?;
        fields.push(year);
        let pairs = rest.as_bytes().chunks(2).take(6);
        fields.extend(pairs.filter_map(|pair| str::from_utf8(pair).ok()));
        fields.resize(6, "0");
        fields.push(tail);
    } else {
        let runs = text.split(|letter: char| !letter.is_ascii_digit());
        fields.extend(runs.filter(|run| !run.is_empty()).take(7));
        fields.get(2)?;
        fields.resize(7, "0");
    }
    let field = |at: usize, limit: u8| fields[at].parse().ok().filter(|it| *it <= limit);
    let mut value = DateTime {
        year: fields[0].parse().ok().filter(|year| *year <= 9999)?,
        month: field(1, 12)?,
        day: field(2, 31)?,
        hour: field(3, 23)?,
        minute: field(4, 59)?,
        second: field(5, 59)?,
        micros: 0,
    };
    if fields[0].len() == 2 && value != DateTime::default() {
        value.year += if value.year < 70 { 2000 } else { 1900 };
    }
    let micros = precision.fraction(fields[6])?;
    value.micros = (micros % SECOND) as u32;
    match micros / SECOND - offset {
        0 => Some(value),
        seconds => shifted(value, seconds),
    }
}

/// Takes a `+02:00` off the end, as seconds.
fn split_offset(text: &str) -> (&str, i64) {
    let split = || {
        let (rest, offset) = text.split_at_checked(text.len().checked_sub(6)?)?;
        let (hours, minutes) = offset.strip_prefix(['+', '-'])?.split_once(':')?;
        let seconds = (hours.parse::<i64>().ok()? * 60 + minutes.parse::<i64>().ok()?) * 60;
        let sign = if offset.starts_with('-') { -1 } else { 1 };
        rest.contains(':').then_some((rest, sign * seconds))
    };
    split().unwrap_or((text, 0))
}

fn shifted(value: DateTime, seconds: i64) -> Option<DateTime> {
    let instant =
        jiff::Timestamp::from_microsecond(value.epoch_micros()? + seconds * SECOND).ok()?;
    let civil = jiff::tz::Offset::UTC.to_datetime(instant);
    Some(DateTime {
        year: civil.year().try_into().ok()?,
        month: civil.month().unsigned_abs(),
        day: civil.day().unsigned_abs(),
        hour: civil.hour().unsigned_abs(),
        minute: civil.minute().unsigned_abs(),
        second: civil.second().unsigned_abs(),
        micros: value.micros,
    })
}

/// In microseconds.
pub fn time(text: &str, precision: Precision) -> Option<i64> {
    let text = text.trim_ascii();
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (clock, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let number = |text: &str| text.parse::<u32>().ok().map(i64::from);
    let (days, clock) = match clock.split_once(' ') {
        // A date before the time is dropped.
        Some((date, clock)) if date.contains('-') => (Some(0), clock),
        Some((days, clock)) => (Some(number(days)?), clock),
        None => (None, clock),
    };
    let (hours, minutes, seconds) = if days.is_some() || clock.contains(':') {
        let mut fields = clock.splitn(3, ':').map(number);
        let mut next = || fields.next().unwrap_or(Some(0));
        (next()?, next()?, next()?)
    } else {
        let packed = number(clock)?;
        (packed / 10_000, packed / 100 % 100, packed % 100)
    };
    let hours = days.unwrap_or(0) * 24 + hours;
    if hours > 838 || minutes > 59 || seconds > 59 {
        return None;
    }
    let micros = ((hours * 60 + minutes) * 60 + seconds) * SECOND + precision.fraction(fraction)?;
    Some(if text.starts_with('-') {
        -micros
    } else {
        micros
    })
}

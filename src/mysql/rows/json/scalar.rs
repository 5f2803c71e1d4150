//! Prints numbers, literals, and the SQL values that a document can embed.

use std::fmt::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::binary::{self, Stored, sized};
use super::printer::Printer;
use crate::cell::DateTime;
use crate::mysql::rows::input::Input;
use crate::mysql::rows::{Malformed, decimal, temporal};

const TIMESTAMP: u8 = 7;
const DATE: u8 = 10;
const TIME: u8 = 11;
const DATETIME: u8 = 12;
const DECIMAL: u8 = 246;
const VAR_STRING: u8 = 253;

/// The bytes in one line of the server's base64, which has 76 characters.
const BASE64_LINE: usize = 57;

impl Write for Printer<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.put(text);
        Ok(())
    }
}

impl Printer<'_> {
    #[inline(always)]
    pub fn scalar(&mut self, value: Stored<'_>) -> Result<(), Malformed> {
        let mut input = Input(value.bytes);
        let mut digits = itoa::Buffer::new();
        match value.kind {
            binary::STRING => self.string(sized(&mut input)?),
            binary::LITERAL => {
                let literal = ["null", "true", "false"].get(usize::from(input.byte()?));
                self.put(literal.ok_or(Malformed::Json)?);
            }
            binary::INT16 => self.put(digits.format(i16::from_le_bytes(input.array()?))),
            binary::UINT16 => self.put(digits.format(u16::from_le_bytes(input.array()?))),
            binary::INT32 => self.put(digits.format(i32::from_le_bytes(input.array()?))),
            binary::UINT32 => self.put(digits.format(u32::from_le_bytes(input.array()?))),
            binary::INT64 => self.put(digits.format(i64::from_le_bytes(input.array()?))),
            binary::UINT64 => self.put(digits.format(u64::from_le_bytes(input.array()?))),
            binary::DOUBLE => self.double(f64::from_le_bytes(input.array()?))?,
            binary::OPAQUE => self.opaque(input.byte()?, Input(sized(&mut input)?))?,
            _ => return Err(Malformed::Json),
        }
        Ok(())
    }

    /// The shortest digits. They stand plain from 1e-15 to below 1e15, and beyond if they
    /// include a fraction.
    #[inline(never)]
    fn double(&mut self, number: f64) -> Result<(), Malformed> {
        if !number.is_finite() {
            return Err(Malformed::Json);
        }
        if number.is_sign_negative() {
            self.put("-");
        }
        let mut buffer = [0; 24];
        let (digits, point) = shortest_digits(number.abs(), &mut buffer);
        let zeros = |count: usize| &[b'0'; 15][..count];
        let whole = point.unsigned_abs();
        if (-14..=0).contains(&point) {
            self.put_all(&[b"0.", zeros(whole), digits]);
        } else if point > 0 && whole < digits.len() {
            self.put_all(&[&digits[..whole], b".", &digits[whole..]]);
        } else if (1..=15).contains(&point) {
            self.put_all(&[digits, zeros(whole - digits.len())]);
            self.put(if self.style.marks_doubles { ".0" } else { "" });
        } else {
            let (first, rest) = digits.split_at(1);
            let dot: &[u8] = if rest.is_empty() { b"" } else { b"." };
            self.put_all(&[first, dot, rest, b"e"]);
            self.put(itoa::Buffer::new().format(point - 1));
        }
        Ok(())
    }

    fn put_all(&mut self, parts: &[&[u8]]) {
        parts.iter().for_each(|part| self.put(part));
    }

    #[inline(never)]
    fn opaque(&mut self, sql_type: u8, mut input: Input<'_>) -> Result<(), Malformed> {
        match sql_type {
            DECIMAL => {
                let [precision, scale] = input.array()?;
                self.put(decimal::read(&mut input, precision, scale, self.arena)?);
            }
            DATE | TIME | DATETIME | TIMESTAMP => {
                self.temporal(sql_type, i64::from_le_bytes(input.array()?))?;
            }
            VAR_STRING => self.string(input.0),
            _ => self.base64(sql_type, input.0)?,
        }
        Ok(())
    }

    fn temporal(&mut self, sql_type: u8, packed: i64) -> Result<(), Malformed> {
        let (fields, micros) = (
            packed.unsigned_abs() >> 24,
            packed.unsigned_abs() & 0xFF_FFFF,
        );
        let [hour, minute, second] = temporal::clock(fields);
        let written = if sql_type == TIME {
            let sign = if packed < 0 { "-" } else { "" };
            write!(
                self,
                "\"{sign}{hour:02}:{minute:02}:{second:02}.{micros:06}\""
            )
        } else {
            let DateTime {
                year,
                month,
                day,
                hour,
                ..
            } = temporal::from_bit_fields(fields, micros)?;
            let date = format_args!("{year:04}-{month:02}-{day:02}");
            match sql_type {
                DATE => write!(self, "\"{date}\""),
                _ => write!(
                    self,
                    "\"{date} {hour:02}:{minute:02}:{second:02}.{micros:06}\""
                ),
            }
        };
        written.map_err(|_| Malformed::Json)
    }

    fn base64(&mut self, sql_type: u8, bytes: &[u8]) -> Result<(), Malformed> {
        write!(self, "\"base64:type{sql_type}:").map_err(|_| Malformed::Json)?;
        let mut line = [0; BASE64_LINE / 3 * 4];
        for (at, bytes) in bytes.chunks(BASE64_LINE).enumerate() {
            if at > 0 {
                self.put("\\n");
            }
            let length = STANDARD.encode_slice(bytes, &mut line);
            self.put(&line[..length.map_err(|_| Malformed::Json)?]);
        }
        self.put("\"");
        Ok(())
    }
}

/// The significant digits of a finite number that is not negative, and how many of them stand
/// before the point: 0.05 gives `5` and -1.
fn shortest_digits(number: f64, buffer: &mut [u8; 24]) -> (&[u8], isize) {
    let mut shortest = zmij::Buffer::new();
    let text = shortest.format_finite(number);
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut point = whole.len().cast_signed() + exponent.parse().unwrap_or(0);
    let mut length = 0;
    for digit in whole.bytes().chain(fraction.bytes()) {
        if length == 0 && digit == b'0' {
            point -= 1;
        } else {
            buffer[length] = digit;
            length += 1;
        }
    }
    match buffer[..length].iter().rposition(|digit| *digit != b'0') {
        Some(last) => (&buffer[..=last], point),
        None => (b"0", 1),
    }
}

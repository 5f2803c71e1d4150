//! Java's SimpleDateFormat, in UTC and US English. Unlike Java's, its calendar is Gregorian
//! before 1582 too, as MySQL's is.

mod parse;
mod print;

use std::sync::Arc;

const LETTERS: &str = "GyYMLwWDdFEuaHkKhmsSzZX";

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];

#[derive(Clone)]
pub struct DateFormat(Arc<[Piece]>);

#[derive(Clone, Copy)]
enum Piece {
    Literal(char),
    /// A pattern letter, and how many times it stands.
    Field(char, usize),
}

impl DateFormat {
    /// An error is the problem and its remedy.
    pub fn new(pattern: &str) -> Result<Self, String> {
        let (mut pieces, mut quoted) = (Vec::new(), false);
        let mut rest = pattern.chars().peekable();
        while let Some(character) = rest.next() {
            if character == '\'' && rest.next_if_eq(&'\'').is_none() {
                quoted = !quoted;
            } else if quoted || !character.is_ascii_alphabetic() {
                pieces.push(Piece::Literal(character));
            } else {
                let count = 1 + std::iter::from_fn(|| rest.next_if_eq(&character)).count();
                if !LETTERS.contains(character) || character == 'X' && count > 3 {
                    let field = character.to_string().repeat(count);
                    return Err(format!(
                        "`{field}` is no field of SimpleDateFormat; put text in single quotes"
                    ));
                }
                pieces.push(Piece::Field(character, count));
            }
        }
        match quoted {
            true => Err("close the single quote".to_owned()),
            false => Ok(Self(pieces.into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use bumpalo::Bump;

    use super::*;
    use crate::cell::Cell;

    #[test]
    fn prints_as_java_does() {
        for (pattern, millis, text) in [
            (
                "yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
                1_709_210_096_007,
                "2024-02-29T12:34:56.007Z",
            ),
            (
                "EEE, d MMM yy h:mm a z",
                1_709_210_096_007,
                "Thu, 29 Feb 24 12:34 PM UTC",
            ),
            (
                "EEEE MMMM D F u k K S Z 'o''clock'",
                7,
                "Thursday January 1 1 4 24 0 7 +0000 o'clock",
            ),
            ("ss.SSSSSS", -1, "59.000999"),
            ("YYYY-ww W yyyy", 1_735_516_800_000, "2025-01 5 2024"),
        ] {
            let arena = Bump::new();
            let printed = DateFormat::new(pattern).unwrap().print(millis, &arena);
            assert_eq!(printed.unwrap(), Cell::Text(text));
        }
    }

    #[test]
    fn parses_as_leniently_as_java() {
        for (pattern, text, millis) in [
            (
                "yyyy-MM-dd'T'HH:mm:ssXXX",
                "1970-01-01T09:00:01+09:00",
                Some(1000),
            ),
            (
                "yyyy-MM-dd'T'HH:mm:ss",
                "1970-01-01T00:00:01.5Z",
                Some(1000),
            ),
            ("yyyyMMddHHmm", "196912312359", Some(-60_000)),
            ("yyyy-MM-dd", "1969-13-2", Some(86_400_000)),
            ("ss.SSS", "01.5", Some(1005)),
            ("d MMM yy h a", "1 JANUARY 70 12 am", Some(0)),
            ("HH Z", "00 -0100", Some(3_600_000)),
            ("yyyy-MM-dd", "1970/01/01", None),
            ("HH:mm", "12:", None),
        ] {
            assert_eq!(
                DateFormat::new(pattern).unwrap().parse(text),
                millis,
                "{text}"
            );
        }
    }

    #[test]
    fn a_bad_pattern_is_refused() {
        for pattern in ["yyyy-MM-ddTHH", "XXXX", "'open"] {
            assert!(DateFormat::new(pattern).is_err(), "{pattern}");
        }
    }
}

//! From milliseconds to text.

use bumpalo::Bump;

use super::{DateFormat, MONTHS, Piece, WEEKDAYS};
use crate::cell::DateTime;
use crate::record::calendar::{MILLIS_PER_DAY, civil};
use crate::record::{Evaluated, text_in};

enum Printed {
    Number(i64),
    Word(&'static str),
}

impl DateFormat {
    pub fn print<'a>(&self, millis: i64, arena: &'a Bump) -> Evaluated<'a> {
        let at = civil(millis.saturating_mul(1000))?;
        let days = millis.div_euclid(MILLIS_PER_DAY);
        text_in(arena, |text| {
            for piece in self.0.iter() {
                match *piece {
                    Piece::Literal(character) => text.push(character),
                    Piece::Field(letter, count) => match field(letter, count, at, days) {
                        Printed::Word(word) => text.push_str(word),
                        Printed::Number(number) => {
                            let mut buffer = itoa::Buffer::new();
                            let digits = buffer.format(number);
                            (digits.len()..count).for_each(|_| text.push('0'));
                            text.push_str(digits);
                        }
                    },
                }
            }
            Ok(())
        })
    }
}

fn field(letter: char, count: usize, at: DateTime, days: i64) -> Printed {
    let [day, hour] = [at.day, at.hour].map(i64::from);
    let since_sunday = (days + 4).rem_euclid(7);
    let day_of_year = || {
        days + 1
            - DateTime {
                month: 1,
                day: 1,
                ..at
            }
            .epoch_days()
            .unwrap_or(days)
    };
    // A week starts on Sunday, and the first is the one that holds the first day.
    let week = |day: i64| (day - since_sunday + 12) / 7;
    let ends_next_year = at.month == 12 && day + 6 - since_sunday > 31;
    let name = |name: &'static str| Printed::Word(if count < 4 { &name[..3] } else { name });
    Printed::Number(match letter {
        'y' | 'Y' => {
            let year = i64::from(at.year) + i64::from(letter == 'Y' && ends_next_year);
            if count == 2 { year % 100 } else { year }
        }
        'M' | 'L' if count > 2 => return name(MONTHS[usize::from(at.month - 1)]),
        'M' | 'L' => at.month.into(),
        'w' if ends_next_year => 1,
        'w' => week(day_of_year()),
        'W' => week(day),
        'D' => day_of_year(),
        'd' => day,
        'F' => (day + 6) / 7,
        'E' => return name(WEEKDAYS[since_sunday as usize]),
        'u' => (since_sunday + 6) % 7 + 1,
        'H' => hour,
        'k' => (hour + 23) % 24 + 1,
        'K' => hour % 12,
        'h' => (hour + 11) % 12 + 1,
        'm' => at.minute.into(),
        's' => at.second.into(),
        'S' => (at.micros / 1000).into(),
        'a' => return Printed::Word(if hour < 12 { "AM" } else { "PM" }),
        'G' => return Printed::Word("AD"),
        'z' if count > 3 => return Printed::Word("Coordinated Universal Time"),
        'z' => return Printed::Word("UTC"),
        'Z' => return Printed::Word("+0000"),
        _ => return Printed::Word("Z"),
    })
}

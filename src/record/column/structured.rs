//! `time.precision.mode=structured`, whose structs hold odd dates as they are.

use crate::cell::{Cell, DateTime};
use crate::record::calendar::civil;
use crate::record::{Expr, Node, Type, ValueError};

type Fields = Vec<(&'static str, Node)>;

fn part(cell: &Expr, kind: Type, pick: fn(DateTime) -> i64) -> Node {
    let value = cell.clone().map(move |cell, _| {
        Ok(Cell::Int(pick(match cell {
            Cell::DateTime(at) => at,
            Cell::Timestamp(0) => DateTime::default(),
            Cell::Timestamp(micros) => civil(micros)?,
            _ => return Err(ValueError::mismatch()),
        })))
    });
    Node::leaf(kind, value)
}

fn day(cell: &Expr) -> Fields {
    vec![
        ("year", part(cell, Type::Int32, |at| at.year.into())),
        ("month", part(cell, Type::Int8, |at| at.month.into())),
        ("day", part(cell, Type::Int8, |at| at.day.into())),
    ]
}

fn day_and_time(cell: &Expr) -> Fields {
    let mut fields = day(cell);
    fields.extend([
        ("hour", part(cell, Type::Int8, |at| at.hour.into())),
        ("minute", part(cell, Type::Int8, |at| at.minute.into())),
        ("second", part(cell, Type::Int8, |at| at.second.into())),
        (
            "nanos",
            part(cell, Type::Int32, |at| i64::from(at.micros) * 1000),
        ),
    ]);
    fields
}

fn special_value() -> (&'static str, Node) {
    ("specialValue", Node::leaf(Type::String, Expr::NULL))
}

fn precision(digits: u8) -> (&'static str, Node) {
    let value = if digits > 0 {
        Expr::int(digits)
    } else {
        Expr::NULL
    };
    ("precision", Node::leaf(Type::Int32, value))
}

fn finish(name: &str, cell: &Expr, fields: Fields) -> Node {
    Node::structure(
        fields
            .into_iter()
            .map(|(name, node)| (name, node.optional())),
    )
    .logical(format!("io.debezium.time.Structured{name}"))
    .only_if(&cell.is_present())
}

pub fn date(cell: &Expr) -> Node {
    let mut fields = day(cell);
    fields.push(special_value());
    finish("Date", cell, fields)
}

pub fn datetime(cell: &Expr, digits: u8) -> Node {
    let mut fields = day_and_time(cell);
    fields.extend([special_value(), precision(digits)]);
    finish("Timestamp", cell, fields)
}

pub fn timestamp(cell: &Expr, digits: u8) -> Node {
    let mut fields = day_and_time(cell);
    fields.extend([
        ("offsetSeconds", Node::leaf(Type::Int32, Expr::int(0))),
        ("zoneId", Node::text("Z")),
        special_value(),
        precision(digits),
    ]);
    finish("ZonedTimestamp", cell, fields)
}

pub fn duration(cell: &Expr, digits: u8) -> Node {
    let part = |kind, pick: fn(i64) -> i64| {
        let value = cell.clone().map(move |cell, _| match cell {
            Cell::Time(micros) => Ok(Cell::Int(pick(micros))),
            _ => Err(ValueError::mismatch()),
        });
        Node::leaf(kind, value)
    };
    let zero = || Node::leaf(Type::Int32, Expr::int(0));
    let fields = vec![
        ("years", zero()),
        ("months", zero()),
        ("days", zero()),
        ("hours", part(Type::Int32, |micros| micros / 3_600_000_000)),
        (
            "minutes",
            part(Type::Int32, |micros| micros / 60_000_000 % 60),
        ),
        (
            "seconds",
            part(Type::Int64, |micros| micros / 1_000_000 % 60),
        ),
        (
            "nanos",
            part(Type::Int32, |micros| micros % 1_000_000 * 1000),
        ),
        precision(digits),
    ];
    finish("Duration", cell, fields)
}

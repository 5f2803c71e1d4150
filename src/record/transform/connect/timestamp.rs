//! TimestampConverter. Every conversion goes through milliseconds since the epoch.

use bumpalo::Bump;

use super::date_format::DateFormat;
use super::side::{Edit, fields_of};
use crate::cell::Cell;
use crate::config::ConfigError;
use crate::record::calendar::MILLIS_PER_DAY;
use crate::record::{Evaluated, Expr, Node, Options, Shape, ShapeError, Type, ValueError, logical};

/// Connect's logical types for time.
#[derive(Clone, Copy)]
pub enum Instant {
    Date,
    Time,
    Timestamp,
}

impl Instant {
    pub fn of(node: &Node) -> Option<Self> {
        match node.schema.name.as_deref()? {
            logical::DATE => Some(Self::Date),
            logical::TIME => Some(Self::Time),
            logical::TIMESTAMP => Some(Self::Timestamp),
            _ => None,
        }
    }

    pub fn node(self, value: Expr) -> Node {
        match self {
            Self::Date => Node::leaf(Type::Int32, value).logical(logical::DATE),
            Self::Time => Node::leaf(Type::Int32, value).logical(logical::TIME),
            Self::Timestamp => Node::leaf(Type::Int64, value).logical(logical::TIMESTAMP),
        }
    }

    pub fn millis(self, count: i64) -> i64 {
        match self {
            Self::Date => count.saturating_mul(MILLIS_PER_DAY),
            Self::Time | Self::Timestamp => count,
        }
    }

    pub fn count(self, millis: i64) -> i64 {
        match self {
            Self::Date => millis.div_euclid(MILLIS_PER_DAY),
            Self::Time => millis.rem_euclid(MILLIS_PER_DAY),
            Self::Timestamp => millis,
        }
    }
}

pub fn whole(cell: Cell<'_>) -> Result<i64, ValueError> {
    match cell {
        Cell::Int(number) => Ok(number),
        Cell::UInt(number) => {
            i64::try_from(number).map_err(|_| ValueError::new("the number is too large for a time"))
        }
        _ => Err(ValueError::mismatch()),
    }
}

#[derive(Clone)]
enum Form {
    Text(DateFormat),
    /// A number of units, of which a second has this many.
    Unix(i64),
    Logical(Instant),
}

impl Form {
    fn read(&self, cell: Cell<'_>) -> Result<i64, ValueError> {
        match (self, cell) {
            (Self::Text(format), Cell::Text(text)) => (format.parse(text)).ok_or_else(|| {
                ValueError::new("the text does not match the `format` of TimestampConverter")
            }),
            (Self::Text(_), _) => Err(ValueError::mismatch()),
            (Self::Unix(per_second), _) => Ok(rescale(whole(cell)?, *per_second, 1000)),
            (Self::Logical(instant), _) => Ok(instant.millis(whole(cell)?)),
        }
    }

    fn write<'a>(&self, millis: i64, arena: &'a Bump) -> Evaluated<'a> {
        match self {
            Self::Text(format) => format.print(millis, arena),
            Self::Unix(per_second) => Ok(Cell::Int(rescale(millis, 1000, *per_second))),
            Self::Logical(instant) => Ok(Cell::Int(instant.count(millis))),
        }
    }
}

/// Rounds toward zero and saturates, like Java's TimeUnit.
fn rescale(count: i64, from_per_second: i64, to_per_second: i64) -> i64 {
    match from_per_second / to_per_second {
        0 => count.saturating_mul(to_per_second / from_per_second),
        ratio => count / ratio,
    }
}

pub struct TimestampConverter {
    /// `None` for the whole key or value.
    field: Option<String>,
    text: Option<Form>,
    unix: Form,
    target: Form,
}

impl TimestampConverter {
    pub fn new(options: &Options) -> Result<Self, ConfigError> {
        let text = options.get("format").map(DateFormat::new).transpose();
        let text = text
            .map_err(|problem| options.error("format", problem))?
            .map(Form::Text);
        let units = [
            ("seconds", 1),
            ("milliseconds", 1000),
            ("microseconds", 1_000_000),
            ("nanoseconds", 1_000_000_000),
        ];
        let unix = Form::Unix(options.choice("unix.precision", &units)?.unwrap_or(1000));
        let targets = [
            ("string", text.as_ref()),
            ("unix", Some(&unix)),
            ("Date", Some(&Form::Logical(Instant::Date))),
            ("Time", Some(&Form::Logical(Instant::Time))),
            ("Timestamp", Some(&Form::Logical(Instant::Timestamp))),
        ];
        let target = options.required_choice("target.type", &targets)?.cloned();
        Ok(Self {
            field: options.get("field").map(str::to_owned),
            target: target
                .ok_or_else(|| options.error("format", "is required when target.type is string"))?,
            text,
            unix,
        })
    }

    fn convert(&self, node: &Node) -> Result<Node, ShapeError> {
        let refuse = |problem| {
            let name = self.field.as_deref().unwrap_or("the key or value");
            ShapeError::new(format!("{name} {problem}"))
        };
        let (source, value) = match (Instant::of(node), node.as_leaf()) {
            _ if node.is_always_null() => (self.unix.clone(), Expr::NULL),
            (Some(instant), Some((_, value))) => (Form::Logical(instant), value.clone()),
            (_, Some((Type::Int64, value))) => (self.unix.clone(), value.clone()),
            (_, Some((Type::String, value))) => (
                self.text
                    .clone()
                    .ok_or_else(|| refuse("is text; set `format` to read it"))?,
                value.clone(),
            ),
            _ => {
                return Err(refuse(
                    "is not text, an int64 or one of Connect's time types; for a DATE column, \
                     set time.precision.mode=connect",
                ));
            }
        };
        let target = self.target.clone();
        let value = value.map(move |cell, arena| target.write(source.read(cell)?, arena));
        let mut converted = match self.target {
            Form::Text(_) => Node::leaf(Type::String, value),
            Form::Unix(_) => Node::leaf(Type::Int64, value),
            Form::Logical(instant) => instant.node(value),
        };
        converted.schema.optional = node.schema.optional;
        Ok(converted)
    }

    fn convert_within(&self, mut node: Node) -> Result<Node, ShapeError> {
        let Some(name) = &self.field else {
            return self.convert(&node);
        };
        let present = node.is_present();
        if let Some(field) = fields_of(&mut node)?
            .iter_mut()
            .find(|field| field.name == *name)
        {
            field.node = self.convert(&field.node.clone().only_if(&present))?;
        }
        Ok(node)
    }
}

impl Edit for TimestampConverter {
    fn edit(&self, node: Node, _: &mut Shape) -> Result<Node, ShapeError> {
        self.convert_within(node)
    }

    fn edit_null(&self, node: Option<Node>) -> Result<Option<Node>, ShapeError> {
        node.map(|node| self.convert_within(node)).transpose()
    }
}

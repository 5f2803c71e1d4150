//! Cast. Numbers narrow as they do in Java: integers wrap, and floats saturate.

use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bumpalo::Bump;

use super::side::{Edit, fields_of};
use super::timestamp::{Instant, whole};
use crate::cell::{Cell, Value};
use crate::config::ConfigError;
use crate::record::calendar::IsoText;
use crate::record::{
    Evaluated, Field, Node, Options, Schema, Shape, ShapeError, Type, ValueError, java, logical,
    text_in,
};

const TYPES: [(&str, Type); 8] = [
    ("int8", Type::Int8),
    ("int16", Type::Int16),
    ("int32", Type::Int32),
    ("int64", Type::Int64),
    ("float32", Type::Float32),
    ("float64", Type::Float64),
    ("boolean", Type::Boolean),
    ("string", Type::String),
];

pub enum Cast {
    Whole(Type),
    Fields(Vec<(String, Type)>),
}

impl Cast {
    pub fn new(options: &Options) -> Result<Self, ConfigError> {
        let target = |name: &str| options.one_of("spec", name.trim(), &TYPES);
        let field = |item: &str| match item.split_once(':') {
            Some((field, name)) => Ok((field.trim().to_owned(), target(name)?)),
            None => Err(options.error("spec", format!("write `{item}` as field:type"))),
        };
        let items = options.required_list("spec")?;
        match items[..] {
            [name] if !name.contains(':') => target(name).map(Self::Whole),
            _ => items
                .into_iter()
                .map(field)
                .collect::<Result<_, _>>()
                .map(Self::Fields),
        }
    }
}

impl Edit for Cast {
    fn edit(&self, mut node: Node, _: &mut Shape) -> Result<Node, ShapeError> {
        let targets = match self {
            Self::Fields(targets) => targets,
            Self::Whole(target) => {
                let mut whole = cast("the key or value", &node, *target)?;
                // The name of one of Connect's logical types would promise another type.
                if Instant::of(&node).is_some() || node.is_named(logical::DECIMAL) {
                    return Ok(whole);
                }
                let default = whole.schema.default;
                whole.schema = Schema {
                    default,
                    ..node.schema
                };
                return Ok(whole);
            }
        };
        for Field { name, node } in fields_of(&mut node)? {
            if let Some((_, target)) = targets.iter().rfind(|(field, _)| field == name) {
                *node = cast(name, node, *target)?;
            }
        }
        Ok(node)
    }
}

/// Keeps nothing of the schema but whether it is optional, and its default.
fn cast(name: &str, node: &Node, target: Type) -> Result<Node, ShapeError> {
    let refuse = |problem| ShapeError::new(format!("{name} {problem}; take it out of `spec`"));
    let (_, value) = node
        .as_leaf()
        .ok_or_else(|| refuse("is not a single value"))?;
    let instant = Instant::of(node);
    let arena = Bump::new();
    let default = node
        .schema
        .default
        .as_ref()
        .map(|default| convert(default.borrowed(), instant, target, &arena));
    let default = default
        .transpose()
        .map_err(|_| refuse("has a default that cannot be cast"))?;
    let value = value
        .clone()
        .map(move |cell, arena| convert(cell, instant, target, arena));
    let mut result = Node::leaf(target, value);
    result.schema.optional = node.schema.optional;
    result.schema.null_means_default = node.schema.null_means_default;
    result.schema.default = default.as_ref().map(Cell::owned);
    Ok(result)
}

fn convert<'a>(
    cell: Cell<'a>,
    instant: Option<Instant>,
    target: Type,
    arena: &'a Bump,
) -> Evaluated<'a> {
    match (target, instant) {
        (Type::String, Some(instant)) => {
            IsoText::of_connect_date(instant.millis(whole(cell)?))?.cell(arena)
        }
        (Type::String, None) => text(cell, arena),
        _ => number(cell, target).ok_or_else(|| {
            ValueError::new("Cast cannot read the value as its new type; cast it to a wider one")
        }),
    }
}

fn text<'a>(cell: Cell<'a>, arena: &'a Bump) -> Evaluated<'a> {
    match cell {
        Cell::Text(_) => Ok(cell),
        Cell::Bytes(bytes) => {
            let output = arena.alloc_slice_fill_copy(bytes.len().div_ceil(3) * 4, 0);
            STANDARD
                .encode_slice(bytes, output)
                .map_err(|_| ValueError::mismatch())?;
            str::from_utf8(output)
                .map(Cell::Text)
                .map_err(|_| ValueError::mismatch())
        }
        _ => text_in(arena, |text| java::write_scalar(text, cell)),
    }
}

/// The cell as a number or a boolean of type `target`.
pub fn number<T, B>(cell: Cell<'_>, target: Type) -> Option<Value<T, B>> {
    Some(match (target, cell) {
        (Type::Boolean, Cell::Text(text)) => Value::Bool(text.eq_ignore_ascii_case("true")),
        (Type::Boolean, _) => Value::Bool(long(cell)? != 0),
        (Type::Float32, Cell::Text(text) | Cell::Decimal(text)) => Value::Float(parse_float(text)?),
        (Type::Float32, Cell::Int(number)) => Value::Float(number as f32),
        (Type::Float32, _) => Value::Float(double(cell)? as f32),
        (Type::Float64, _) => Value::Double(double(cell)?),
        // BIGINT UNSIGNED stays exact.
        (Type::Int64, Cell::UInt(number)) => Value::UInt(number),
        (Type::Int64, _) => Value::Int(long(cell)?),
        _ => {
            let wide = match cell {
                Cell::Float(_) | Cell::Double(_) => (double(cell)? as i32).into(),
                _ => long(cell)?,
            };
            let narrow = match target {
                Type::Int8 => (wide as i8).into(),
                Type::Int16 => (wide as i16).into(),
                _ => (wide as i32).into(),
            };
            // Text that is out of range fails instead.
            (narrow == wide || !matches!(cell, Cell::Text(_))).then_some(Value::Int(narrow))?
        }
    })
}

fn long(cell: Cell<'_>) -> Option<i64> {
    match cell {
        Cell::Bool(value) => Some(value.into()),
        Cell::Int(number) => Some(number),
        Cell::UInt(number) => Some(number.cast_signed()),
        Cell::Float(number) => Some(number as i64),
        Cell::Double(number) => Some(number as i64),
        Cell::Text(text) => text.parse().ok(),
        Cell::Decimal(plain) => {
            let digits = plain
                .bytes()
                .take_while(|byte| *byte != b'.')
                .filter(u8::is_ascii_digit);
            let low_bits = digits.fold(0i64, |sum, digit| {
                sum.wrapping_mul(10).wrapping_add((digit - b'0').into())
            });
            Some(if plain.starts_with('-') {
                low_bits.wrapping_neg()
            } else {
                low_bits
            })
        }
        _ => None,
    }
}

fn double(cell: Cell<'_>) -> Option<f64> {
    match cell {
        Cell::Float(number) => Some(number.into()),
        Cell::Double(number) => Some(number),
        Cell::UInt(number) => Some(number as f64),
        Cell::Text(text) | Cell::Decimal(text) => parse_float(text),
        _ => long(cell).map(|number| number as f64),
    }
}

/// Java takes spaces around a float, and a letter for its type after it.
fn parse_float<F: FromStr>(text: &str) -> Option<F> {
    let text = text.trim_matches(|character| character <= ' ');
    if matches!(text.trim_start_matches(['+', '-']), "NaN" | "Infinity") {
        return text.parse().ok();
    }
    let digits = text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text);
    digits
        .ends_with(|last: char| last.is_ascii_digit() || last == '.')
        .then(|| digits.parse().ok())?
}

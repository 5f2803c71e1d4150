//! A node's Avro schema, in the very text that Confluent's converter would register.
//!
//! A registry tells schemas apart by their attributes and the order of those. Any difference gives
//! a new id, the id is part of a key's bytes, and so rows would move to other partitions.

use std::collections::BTreeSet;
use std::io;

use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter};
use serde_json::{Value, json};

use super::datum::{Null, integer, with_bytes};
use super::names;
use crate::cell::Cell;
use crate::record::java::{Appender, write_float};
use crate::record::{Body, Elements, Field, Node, Schema, Type, ValueError, logical};

const UNNAMED: &str = "io.confluent.connect.avro.ConnectDefault";
const UNKNOWN_PRECISION: i64 = 64;

#[derive(Clone, Copy)]
pub struct Style {
    pub connect_attributes: bool,
    pub scrubs_names: bool,
    pub field_docs: bool,
}

pub struct Description {
    pub text: String,
    /// The full name, if the schema is a record.
    pub record_name: Option<String>,
    has_only_ascii_names: bool,
}

/// An error is a problem and its remedy.
pub fn describe(node: &Node, style: Style) -> Result<Description, String> {
    let mut builder = Builder {
        style,
        records: Vec::new(),
        has_only_ascii_names: true,
    };
    let schema = builder.schema(node, "")?;
    let mut text = Vec::new();
    let mut serializer = serde_json::Serializer::with_formatter(&mut text, Jackson);
    (schema.serialize(&mut serializer)).map_err(|error| error.to_string())?;
    let outermost = builder.records.into_iter().next();
    Ok(Description {
        text: String::from_utf8_lossy(&text).into_owned(),
        record_name: outermost
            .filter(|_| schema["type"] == "record")
            .map(|(name, _)| name),
        has_only_ascii_names: builder.has_only_ascii_names,
    })
}

impl Description {
    /// Has another implementation read the schema before a registry keeps it for good.
    pub fn check(&self) -> Result<(), String> {
        // apache-avro refuses the other names that Java takes.
        if self.has_only_ascii_names
            && let Err(error) = apache_avro::Schema::parse_str(&self.text)
        {
            return Err(format!(
                "its Avro schema is not valid ({error}); check the transforms that name schemas"
            ));
        }
        Ok(())
    }
}

struct Builder<'a> {
    style: Style,
    /// The records defined so far, by full name.
    records: Vec<(String, &'a Node)>,
    has_only_ascii_names: bool,
}

impl<'a> Builder<'a> {
    /// `space` is the namespace of the enclosing record.
    fn schema(&mut self, node: &'a Node, space: &str) -> Result<Value, String> {
        let mut schema = match &node.body {
            Body::Leaf { kind, .. } => json!({ "type": type_name(*kind) }),
            Body::Map { .. } => json!({ "type": "map", "values": "string" }),
            Body::Array { item, elements, .. } => {
                if let Elements::Listed(nodes) = elements
                    && !nodes.iter().all(|(_, node)| same_schema(item, node))
                {
                    return Err("an array's elements differ in type; check the transforms".into());
                }
                json!({ "type": "array", "items": self.schema(item, space)? })
            }
            Body::Struct { .. } => self.record(node, space)?,
        };
        if schema.is_object() {
            self.annotate(node, &mut schema)?;
        }
        if schema.as_object().is_some_and(|all| all.len() == 1) {
            schema = schema["type"].take();
        }
        Ok(match Null::of(node) {
            Null::Never => schema,
            Null::First => json!(["null", schema]),
            Null::Second => json!([schema, "null"]),
        })
    }

    /// Its definition the first time, and after that its name.
    fn record(&mut self, node: &'a Node, outer_space: &str) -> Result<Value, String> {
        let full_name = self.record_name(node)?;
        let (space, name) = names::split(&full_name);
        if let Some((_, first)) = self.records.iter().find(|(own, _)| *own == full_name) {
            if !same_body(first, node) {
                return Err(format!(
                    "two different structs are named {full_name}, which Avro forbids; \
                     check the transforms that change one of them"
                ));
            }
            return Ok(json!(if space == outer_space {
                name
            } else {
                &full_name
            }));
        }
        self.records.push((full_name.clone(), node));
        let mut record = json!({ "type": "record", "name": name });
        if space != outer_space {
            record["namespace"] = space.into();
        }
        let mut taken = BTreeSet::new();
        let fields = node.fields().iter().map(|field| {
            let name = self.legal(&field.name).ok_or_else(|| {
                let name = field.name.escape_debug();
                format!("the field name `{name}` is not legal in Avro; set field.name.adjustment.mode=avro")
            })?;
            match taken.insert(name.clone()) {
                true => self.field(&name, field, space),
                false => Err(format!(
                    "two fields would both be named {name}; set field.name.adjustment.mode=avro_unicode"
                )),
            }
        });
        record["fields"] = fields.collect::<Result<_, _>>()?;
        Ok(record)
    }

    fn record_name(&mut self, node: &Node) -> Result<String, String> {
        if let Some(name) = &node.schema.name {
            let parts: Option<Vec<_>> = name.split('.').map(|part| self.legal(part)).collect();
            return parts.map(|parts| parts.join(".")).ok_or_else(|| {
                format!(
                    "the schema name `{}` is not legal in Avro; set \
                     schema.name.adjustment.mode=avro, or the converter's scrub.invalid.names=true",
                    name.escape_debug()
                )
            });
        }
        let unnamed = || (self.records.iter()).filter(|(_, own)| own.schema.name.is_none());
        let equal = unnamed().find(|(_, own)| same_body(own, node));
        Ok(match (equal, unnamed().count()) {
            (Some((name, _)), _) => name.clone(),
            (None, 0) => UNNAMED.to_owned(),
            (None, earlier) => format!("{UNNAMED}{}", earlier + 1),
        })
    }

    fn legal(&mut self, name: &str) -> Option<String> {
        let name = match self.style.scrubs_names {
            true => names::scrub(name),
            false => name.to_owned(),
        };
        self.has_only_ascii_names &= name.is_ascii();
        names::is_legal(&name).then_some(name)
    }

    fn field(&mut self, name: &str, field: &'a Field, space: &str) -> Result<Value, String> {
        let Field { node, .. } = field;
        let default = (node.schema.default.as_ref())
            .map(|default| default_value(default.borrowed()))
            .transpose()
            .map_err(|why| format!("cannot write the default of {}: {why}", field.name))?;
        let mut described = json!({ "name": name, "type": self.schema(node, space)? });
        if let Some(doc) = node.schema.doc.as_deref().filter(|_| self.style.field_docs) {
            described["doc"] = doc.into();
        }
        if default.is_some() || node.schema.optional {
            described["default"] = default.into();
        }
        Ok(described)
    }

    fn annotate(&self, node: &Node, avro: &mut Value) -> Result<(), String> {
        let schema = &node.schema;
        let kind = node.as_leaf().map(|(kind, _)| kind);
        let logical_type = match (kind, schema.name.as_deref()) {
            (Some(Type::Bytes), Some(logical::DECIMAL)) => Some("decimal"),
            (Some(Type::Int32), Some(logical::DATE)) => Some("date"),
            (Some(Type::Int32), Some(logical::TIME)) => Some("time-millis"),
            (Some(Type::Int64), Some(logical::TIMESTAMP)) => Some("timestamp-millis"),
            _ => None,
        };
        if logical_type == Some("decimal") {
            let number = |name: &str| {
                let (_, value) = schema.parameters.iter().find(|(own, _)| own == name)?;
                value.parse::<i64>().ok()
            };
            let precision = number("connect.decimal.precision");
            avro["scale"] = number("scale").unwrap_or(0).into();
            avro["precision"] = precision.unwrap_or(UNKNOWN_PRECISION).into();
        }
        if self.style.connect_attributes {
            let default = schema.default.as_ref().map(|cell| match cell.borrowed() {
                // This keeps a float's own digits, where a field's default has those of a double.
                Cell::Float(number) => Ok(number.to_string().parse::<f64>().ok().into()),
                cell => default_value(cell).map_err(|why| format!("its default: {why}")),
            });
            let narrow_type = match kind {
                Some(Type::Int8) => Some("int8"),
                Some(Type::Int16) => Some("int16"),
                _ => None,
            };
            for (name, value) in [
                ("connect.doc", schema.doc.as_deref().map(Value::from)),
                ("connect.version", schema.version.map(Value::from)),
                ("connect.parameters", parameters(schema)),
                ("connect.default", default.transpose()?),
                ("connect.name", schema.name.as_deref().map(Value::from)),
                ("connect.type", narrow_type.map(Value::from)),
            ] {
                if let Some(value) = value {
                    avro[name] = value;
                }
            }
        }
        if let Some(logical_type) = logical_type {
            avro["logicalType"] = logical_type.into();
        }
        Ok(())
    }
}

fn type_name(kind: Type) -> &'static str {
    match kind {
        Type::Int8 | Type::Int16 | Type::Int32 => "int",
        Type::Int64 => "long",
        Type::Float32 => "float",
        Type::Float64 => "double",
        Type::Boolean => "boolean",
        Type::String => "string",
        Type::Bytes => "bytes",
    }
}

fn parameters(schema: &Schema) -> Option<Value> {
    let all = &schema.parameters;
    (!all.is_empty()).then(|| all.iter().cloned().collect())
}

fn default_value(cell: Cell<'_>) -> Result<Value, ValueError> {
    Ok(match cell {
        Cell::Bool(value) => value.into(),
        Cell::Float(number) => f64::from(number).into(),
        Cell::Double(number) => number.into(),
        Cell::Text(text) => text.into(),
        Cell::Int(_) | Cell::UInt(_) => integer(cell)?.into(),
        _ => with_bytes(cell, |bytes| {
            let latin1: String = bytes.iter().copied().map(char::from).collect();
            latin1.into()
        })?,
    })
}

fn same_schema(left: &Node, right: &Node) -> bool {
    left.schema == right.schema && same_body(left, right)
}

/// Whether one's definition describes the other's datums too.
fn same_body(left: &Node, right: &Node) -> bool {
    match (&left.body, &right.body) {
        (Body::Leaf { kind: left, .. }, Body::Leaf { kind: right, .. }) => left == right,
        (Body::Struct { fields: left, .. }, Body::Struct { fields: right, .. }) => {
            let same = |(a, b): (&Field, &Field)| a.name == b.name && same_schema(&a.node, &b.node);
            left.len() == right.len() && left.iter().zip(right).all(same)
        }
        (Body::Array { item: left, .. }, Body::Array { item: right, .. }) => {
            same_schema(left, right)
        }
        (Body::Map { .. }, Body::Map { .. }) => true,
        _ => false,
    }
}

/// Spells numbers and escapes as Java does, for registries that compare the text.
struct Jackson;

impl Formatter for Jackson {
    fn write_f64<W: ?Sized + io::Write>(&mut self, out: &mut W, number: f64) -> io::Result<()> {
        let mut text = Vec::new();
        write_float(&mut Appender(&mut text), number).map_err(io::Error::other)?;
        out.write_all(&text)
    }

    fn write_char_escape<W: ?Sized + io::Write>(
        &mut self,
        out: &mut W,
        escape: CharEscape,
    ) -> io::Result<()> {
        match escape {
            CharEscape::AsciiControl(byte) => write!(out, "\\u{byte:04X}"),
            other => CompactFormatter.write_char_escape(out, other),
        }
    }
}

//! Kafka Connect's own transforms and predicates.

mod cast;
mod date_format;
mod fields;
mod headers;
mod mask;
mod nesting;
mod predicates;
mod routers;
mod side;
mod timestamp;

use side::{Side, on};

use super::{Predicate, Transform};
use crate::config::ConfigError;
use crate::record::{Options, Outcome, Shape, ShapeError};

/// Connect also finds its own classes by their short names.
const PACKAGE: &str = "org.apache.kafka.connect.transforms.";

/// `None` for a class that is not one of them.
pub fn transform(
    class: &str,
    options: &Options,
) -> Result<Option<Box<dyn Transform>>, ConfigError> {
    let name = class.strip_prefix(PACKAGE).unwrap_or(class);
    let (name, side) = match name.split_once('$') {
        Some((name, "Key")) => (name, Some(Side::Key)),
        Some((name, "Value")) => (name, Some(Side::Value)),
        _ => (name, None),
    };
    Ok(Some(match (name, side) {
        ("Cast", _) => on(side, cast::Cast::new, options)?,
        ("ExtractField", _) => on(side, nesting::ExtractField::new, options)?,
        ("Flatten", _) => on(side, nesting::Flatten::new, options)?,
        ("HeaderFrom", _) => on(side, headers::HeaderFrom::new, options)?,
        ("HoistField", _) => on(side, nesting::HoistField::new, options)?,
        ("InsertField", _) => on(side, fields::InsertField::new, options)?,
        ("MaskField", _) => on(side, mask::MaskField::new, options)?,
        ("ReplaceField", _) => on(side, fields::ReplaceField::new, options)?,
        ("SetSchemaMetadata", _) => on(side, fields::SetSchemaMetadata::new, options)?,
        ("TimestampConverter", _) => on(side, timestamp::TimestampConverter::new, options)?,
        ("ValueToKey", None) => on(Some(Side::Value), fields::ValueToKey::new, options)?,
        ("DropHeaders", None) => Box::new(headers::DropHeaders::new(options)?),
        ("InsertHeader", None) => Box::new(headers::InsertHeader::new(options)?),
        ("RegexRouter", None) => Box::new(routers::RegexRouter::new(options)?),
        ("TimestampRouter", None) => Box::new(routers::TimestampRouter::new(options)?),
        ("Filter", None) => Box::new(Filter),
        _ => return Ok(None),
    }))
}

pub fn predicate(
    class: &str,
    options: &Options,
) -> Result<Option<Box<dyn Predicate>>, ConfigError> {
    let name = class
        .strip_prefix(PACKAGE)
        .and_then(|name| name.strip_prefix("predicates."));
    Ok(Some(match name.unwrap_or(class) {
        "TopicNameMatches" => Box::new(predicates::TopicNameMatches::new(options)?),
        "HasHeaderKey" => Box::new(predicates::HasHeaderKey(
            options.required("name")?.to_owned(),
        )),
        "RecordIsTombstone" => Box::new(predicates::RecordIsTombstone),
        _ => return Ok(None),
    }))
}

/// Drops every record that its predicate lets through to it.
struct Filter;

impl Transform for Filter {
    fn apply(&self, _: Shape) -> Result<Outcome, ShapeError> {
        Ok(Outcome::Drop)
    }
}

fn owned(names: Vec<&str>) -> Vec<String> {
    names.into_iter().map(str::to_owned).collect()
}

//! MaskField.

use super::cast;
use super::owned;
use super::side::{Edit, fields_of};
use super::timestamp::Instant;
use crate::cell::OwnedCell;
use crate::config::ConfigError;
use crate::record::{Body, Elements, Expr, Field, Node, Options, Shape, ShapeError, Type, logical};

pub struct MaskField {
    fields: Vec<String>,
    replacement: Option<String>,
}

impl MaskField {
    pub fn new(options: &Options) -> Result<Self, ConfigError> {
        Ok(Self {
            fields: owned(options.required_list("fields")?),
            replacement: options.get("replacement").map(str::to_owned),
        })
    }

    /// `None` if the type has no such value.
    fn mask(&self, kind: Type, node: &Node) -> Option<OwnedCell> {
        let replacement = self.replacement.as_deref();
        let number = replacement.unwrap_or("0");
        match kind {
            Type::String => Some(OwnedCell::Text(replacement.unwrap_or_default().to_owned())),
            Type::Boolean => replacement.is_none().then_some(OwnedCell::Bool(false)),
            Type::Bytes if !node.is_named(logical::DECIMAL) => None,
            Type::Bytes if replacement.is_none() => Some(OwnedCell::Decimal(number.to_owned())),
            Type::Bytes => {
                let (_, scale) = node
                    .schema
                    .parameters
                    .iter()
                    .find(|(name, _)| name == "scale")?;
                plain_decimal(number, scale.parse().ok()?).map(OwnedCell::Decimal)
            }
            _ if replacement.is_some() && Instant::of(node).is_some() => None,
            Type::Float32 | Type::Float64 => {
                cast::number(OwnedCell::Double(number.parse().ok()?).borrowed(), kind)
            }
            _ => {
                let (_, fraction) = number.split_once('.').unwrap_or_default();
                let plain = plain_decimal(number, fraction.len())?;
                cast::number(OwnedCell::Decimal(plain).borrowed(), kind)
            }
        }
    }
}

/// The number with exactly `scale` digits after the point, unless it has more.
fn plain_decimal(number: &str, scale: usize) -> Option<String> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let sign = if whole.starts_with('-') { "-" } else { "" };
    let whole = whole.parse::<i128>().ok()?.unsigned_abs();
    let fits = fraction.len() <= scale && fraction.bytes().all(|digit| digit.is_ascii_digit());
    let point = if scale == 0 { "" } else { "." };
    fits.then(|| format!("{sign}{whole}{point}{fraction:0<scale$}"))
}

impl Edit for MaskField {
    fn edit(&self, mut parent: Node, _: &mut Shape) -> Result<Node, ShapeError> {
        let fields = fields_of(&mut parent)?.iter_mut();
        for Field { name, node } in fields.filter(|field| self.fields.contains(&field.name)) {
            let unfit = format!(
                "{name} cannot take this mask; change `replacement`, or drop the field with ReplaceField"
            );
            let is_null = node.is_always_null();
            match &mut node.body {
                _ if is_null => {}
                &mut Body::Leaf { kind, .. } => {
                    // Connect fails only on a value that is not null.
                    let mask = self
                        .mask(kind, node)
                        .map_or_else(|| Expr::failure(unfit), Expr::Const);
                    node.update_leaf(|value| value.masked_by(mask));
                }
                Body::Array { elements, .. } if self.replacement.is_none() => {
                    *elements = Elements::Listed(Vec::new());
                }
                Body::Map { entries } if self.replacement.is_none() => *entries = Some(Vec::new()),
                _ => return Err(ShapeError::new(unfit)),
            }
        }
        Ok(parent)
    }
}

//! Debezium's ToLogicalTopicRouter, and its forerunner ByLogicalTableRouter.

use super::{Rewrite, Transform};
use crate::config::ConfigError;
use crate::record::names::Adjustment;
use crate::record::{Field, Node, Options, Outcome, Shape, ShapeError};

pub struct Router {
    topic: Rewrite,
    /// The field that keeps the keys of different tables apart.
    key_field: Option<String>,
    key_value: Option<Rewrite>,
    names: Adjustment,
}

impl Router {
    pub fn new(options: &Options, default_key_field: &str) -> Result<Self, ConfigError> {
        options.ignore(&["logical.table.cache.size", "logical.destination.cache.size"]);
        let key_field = options.get("key.field.name").unwrap_or(default_key_field);
        let is_unique = options.flag("key.enforce.uniqueness", true)?;
        let key_value = |_| Rewrite::new(options, "key.field.regex", "key.field.replacement");
        Ok(Self {
            topic: Rewrite::new(options, "topic.regex", "topic.replacement")?,
            key_field: is_unique.then(|| key_field.to_owned()),
            key_value: options.get("key.field.regex").map(key_value).transpose()?,
            names: Adjustment::new(options, "schema.name.adjustment.mode")?,
        })
    }
}

impl Transform for Router {
    fn apply(&self, mut shape: Shape) -> Result<Outcome, ShapeError> {
        let Some(topic) = self.topic.apply(&shape.topic)?.filter(|t| !t.is_empty()) else {
            return shape.keep();
        };
        let name = |suffix| Some(self.names.schema(&format!("{topic}.{suffix}")));
        if let Some(key) = &mut shape.key {
            key.schema.name = name("Key");
            let not_a_struct =
                || ShapeError::new("the key is not a struct; route before extracting");
            let fields = key.fields_mut().ok_or_else(not_a_struct)?;
            if let Some(field) = &self.key_field {
                if fields.iter().any(|other| other.name == *field) {
                    let problem = format!("the key has a field {field}; set key.field.name");
                    return Err(ShapeError::new(problem));
                }
                let rewritten = self.key_value.as_ref().map(|r| r.apply(&shape.topic));
                let value = rewritten
                    .transpose()?
                    .flatten()
                    .unwrap_or(shape.topic.clone());
                fields.push(Field::new(field, Node::text(value)));
            }
        }
        if let Some(envelope) = shape.envelope() {
            envelope.schema.name = name("Envelope");
            for image in ["before", "after"] {
                if let Some(row) = envelope.field_mut(image) {
                    row.schema.name = name("Value");
                }
            }
        }
        shape.topic = topic;
        shape.keep()
    }

    fn works_in_place(&self) -> bool {
        true
    }
}

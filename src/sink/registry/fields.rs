//! Compares two Avro schemas field by field.

use serde_json::Value;

const MOST_CHANGES: usize = 10;

/// One field at any depth, or the whole schema.
#[derive(Default)]
struct Field {
    name: String,
    /// The full name of its record.
    record: String,
    /// All that decides its bytes and their scale. A record's own fields follow it in the list.
    layout: String,
    /// Debezium tells milliseconds from microseconds by this alone.
    connect_name: Option<String>,
    has_default: bool,
}

impl Field {
    fn is(&self, other: &Self) -> bool {
        self.name == other.name && self.record == other.record
    }

    fn reads_like(&self, other: &Self) -> bool {
        let names = self.connect_name.as_ref().zip(other.connect_name.as_ref());
        self.layout == other.layout && names.is_none_or(|(own, other)| own == other)
    }

    fn type_name(&self) -> String {
        match &self.connect_name {
            Some(name) => format!("{} ({name})", self.layout),
            None => self.layout.clone(),
        }
    }
}

/// Whether a datum of one reads as the same values under the other. Docs and defaults may differ.
pub fn read_alike(theirs: &str, ours: &str) -> bool {
    let (theirs, ours) = (fields(theirs), fields(ours));
    let alike = |(a, b): (&Field, &Field)| a.is(b) && a.reads_like(b);
    theirs.len() == ours.len() && theirs.iter().zip(&ours).all(alike)
}

/// In words, with the changes that can break compatibility first. None if `old` is no schema.
pub fn changes(old: &str, new: &str) -> Vec<String> {
    let (old, new) = (fields(old), fields(new));
    if old.is_empty() {
        return Vec::new();
    }
    let mut changes = Vec::new();
    let mut note = |field: &Field, is_harmless: bool, what: &str| {
        let change = match field.name.as_str() {
            "" => format!("the whole record {what}"),
            name => format!("`{}` {what}", name.escape_debug()),
        };
        changes.push((is_harmless, change));
    };
    for field in &new {
        match old.iter().find(|earlier| earlier.is(field)) {
            None if field.has_default => note(field, true, "is new"),
            None => note(field, false, "is new and has no default"),
            Some(earlier) if !earlier.reads_like(field) => {
                let (from, to) = (earlier.type_name(), field.type_name());
                note(field, false, &format!("changed from {from} to {to}"));
            }
            Some(earlier) if earlier.has_default && !field.has_default => {
                note(field, true, "lost its default");
            }
            Some(_) => {}
        }
    }
    for field in old
        .iter()
        .filter(|own| !new.iter().any(|kept| kept.is(own)))
    {
        note(field, field.has_default, "is gone");
    }
    changes.sort_by_key(|(is_harmless, _)| *is_harmless);
    let changes = changes.into_iter().map(|(_, change)| change);
    changes.take(MOST_CHANGES).collect()
}

/// The JSON parser limits the depth of this walk.
fn fields(schema: &str) -> Vec<Field> {
    let mut fields = Vec::new();
    if let Ok(schema) = serde_json::from_str(schema) {
        collect(Field::default(), &schema, &mut fields);
    }
    fields
}

fn collect(mut field: Field, schema: &Value, fields: &mut Vec<Field>) {
    let mut within = Vec::new();
    field.layout = layout(schema, &mut field, &mut within);
    fields.push(field);
    fields.append(&mut within);
}

fn layout(schema: &Value, field: &mut Field, within: &mut Vec<Field>) -> String {
    if let Value::Array(branches) = schema {
        let branches: Vec<_> = branches.iter().map(|b| layout(b, field, within)).collect();
        return format!("[{}]", branches.join(", "));
    }
    let text = |name: &str| schema[name].as_str();
    let outer_space = field.record.rsplit_once('.').map_or("", |(space, _)| space);
    let full_name = |name: &str| match text("namespace").unwrap_or(outer_space) {
        space if space.is_empty() || name.contains('.') => name.to_owned(),
        space => format!("{space}.{name}"),
    };
    let kind = schema.as_str().or(text("type")).unwrap_or_default();
    match kind {
        "record" => {
            let record = full_name(text("name").unwrap_or_default());
            for own in schema["fields"].as_array().into_iter().flatten() {
                let field = Field {
                    name: own["name"].as_str().unwrap_or_default().to_owned(),
                    record: record.clone(),
                    has_default: own.get("default").is_some(),
                    ..Field::default()
                };
                collect(field, &own["type"], within);
            }
            record
        }
        "array" => format!("array of {}", layout(&schema["items"], field, within)),
        "map" => format!("map of {}", layout(&schema["values"], field, within)),
        "null" => kind.to_owned(),
        "boolean" | "int" | "long" | "float" | "double" | "string" | "bytes" => {
            field.connect_name = text("connect.name").map(str::to_owned);
            match text("logicalType") {
                Some("decimal") => {
                    let scale = schema["scale"].as_i64().unwrap_or(0);
                    format!("{kind} as decimal of scale {scale}")
                }
                Some(logical) => format!("{kind} as {logical}"),
                None => kind.to_owned(),
            }
        }
        name => full_name(name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(fields: &[(&str, &str)]) -> String {
        let field = |(name, rest): &(&str, &str)| format!(r#"{{"name":"{name}","type":{rest}}}"#);
        let fields: Vec<_> = fields.iter().map(field).collect();
        let fields = fields.join(",");
        format!(r#"{{"type":"record","name":"V","namespace":"p","fields":[{fields}]}}"#)
    }

    #[test]
    fn only_schemas_that_give_the_same_values_read_alike() {
        let decimal =
            |scale| format!(r#"{{"type":"bytes","logicalType":"decimal","scale":{scale}}}"#);
        let time = |unit| format!(r#"{{"type":"long","connect.name":"{unit}"}}"#);
        let alike = |a: &str, b: &str| read_alike(&record(&[("c", a)]), &record(&[("c", b)]));
        assert!(alike(r#""long","default":1,"doc":"d""#, &time("ms")));
        assert!(alike(r#"["null","V"]"#, r#"["null","p.V"]"#));
        assert!(!alike(&time("us"), &time("ms")));
        assert!(!alike(&decimal(2), &decimal(3)));
        assert!(!alike(r#"["null","int"]"#, r#"["int","null"]"#));
        let (a, b) = (("a", r#""int""#), ("b", r#""int""#));
        assert!(!read_alike(&record(&[a, b]), &record(&[b, a])));
        assert!(!read_alike(&record(&[a]), &record(&[a, b])));
        assert!(!read_alike("syntax = \"proto3\";", &record(&[a])));
    }

    #[test]
    fn changes_name_their_columns() {
        let int = r#""int""#;
        let old = record(&[("kept", int), ("retyped", int), ("dropped", int)]);
        let new = record(&[
            ("kept", int),
            ("harmless", r#""int","default":0"#),
            ("retyped", r#"["null","string"]"#),
            ("added", int),
        ]);
        assert_eq!(
            changes(&old, &new),
            [
                "`retyped` changed from int to [null, string]",
                "`added` is new and has no default",
                "`dropped` is gone",
                "`harmless` is new",
            ]
        );
    }
}

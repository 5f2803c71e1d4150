//! ExtractField, HoistField and Flatten.

use super::side::{Edit, field_of, rebuilt_fields_of};
use crate::config::ConfigError;
use crate::record::{Body, Field, Node, Options, Shape, ShapeError};

pub struct ExtractField {
    path: Vec<String>,
}

impl ExtractField {
    pub fn new(options: &Options) -> Result<Self, ConfigError> {
        let field = options.required("field")?;
        let is_path = options.choice("field.syntax.version", &[("V1", false), ("V2", true)])?;
        let path = match is_path {
            Some(true) => {
                steps(field).ok_or_else(|| options.error("field", "close the backtick"))?
            }
            _ => vec![field.to_owned()],
        };
        Ok(Self { path })
    }

    fn extract(&self, node: Node) -> Result<Node, ShapeError> {
        (self.path.iter()).try_fold(node, |node, name| field_of(&node, name))
    }
}

impl Edit for ExtractField {
    fn edit(&self, node: Node, _: &mut Shape) -> Result<Node, ShapeError> {
        self.extract(node)
    }

    fn edit_null(&self, node: Option<Node>) -> Result<Option<Node>, ShapeError> {
        node.map(|node| self.extract(node)).transpose()
    }

    fn replace_nulls(&self, node: &mut Node, setting: Option<bool>) {
        let field = (self.path.iter()).try_fold(node, |node, name| node.field_mut(name));
        if let Some(leaf) = field.filter(|field| field.as_leaf().is_some()) {
            leaf.replace_nulls(setting);
        }
    }
}

/// Splits at dots. A name in backticks may hold dots, and `` \` `` before a dot does not end it.
fn steps(path: &str) -> Option<Vec<String>> {
    let mut parts = path.split('.');
    let mut steps = Vec::new();
    while let Some(mut part) = parts.next() {
        let mut step = String::new();
        if let Some(quoted) = part.strip_prefix('`') {
            part = quoted;
            while !part.ends_with('`') || part.ends_with("\\`") {
                step += &part
                    .strip_suffix("\\`")
                    .map_or_else(|| format!("{part}."), |start| format!("{start}`."));
                part = parts.next()?;
            }
            part = part.strip_suffix('`')?;
        }
        steps.push(step + part);
    }
    Some(steps)
}

pub struct HoistField(String);

impl HoistField {
    pub fn new(options: &Options) -> Result<Self, ConfigError> {
        Ok(Self(options.required("field")?.to_owned()))
    }
}

impl Edit for HoistField {
    fn edit(&self, node: Node, _: &mut Shape) -> Result<Node, ShapeError> {
        Ok(Node::structure([(&self.0, node)]))
    }

    fn edit_null(&self, node: Option<Node>) -> Result<Option<Node>, ShapeError> {
        let node = node.unwrap_or_else(|| Node::optional_text(None::<&str>));
        Ok(Some(Node::structure([(&self.0, node)])))
    }

    fn replace_nulls(&self, _: &mut Node, _: Option<bool>) {}
}

pub struct Flatten {
    delimiter: String,
}

impl Flatten {
    pub fn new(options: &Options) -> Result<Self, ConfigError> {
        let delimiter = options.raw("delimiter").unwrap_or(".").trim().to_owned();
        Ok(Self { delimiter })
    }

    fn collect(
        &self,
        parent: &Node,
        prefix: &str,
        flat: &mut Vec<Field>,
    ) -> Result<(), ShapeError> {
        for Field { name, node } in parent.fields() {
            let name = format!("{prefix}{name}");
            let mut node = node.clone().only_if(&parent.is_present());
            node.schema.optional |= parent.schema.optional;
            match node.body {
                Body::Struct { .. } => self.collect(&node, &(name + &self.delimiter), flat)?,
                Body::Map { .. } => {
                    return Err(ShapeError::new(format!(
                        "{name} is a map, which cannot be flattened; drop it first"
                    )));
                }
                Body::Leaf { .. } | Body::Array { .. } => flat.push(Field { name, node }),
            }
        }
        Ok(())
    }
}

impl Edit for Flatten {
    fn edit(&self, mut node: Node, _: &mut Shape) -> Result<Node, ShapeError> {
        let mut flat = Vec::new();
        self.collect(&node, "", &mut flat)?;
        *rebuilt_fields_of(&mut node)? = flat;
        Ok(node)
    }

    fn replace_nulls(&self, node: &mut Node, setting: Option<bool>) {
        node.replace_nulls(setting);
    }
}

#[cfg(test)]
mod tests {
    use super::steps;

    #[test]
    fn backticks_keep_dots_in_a_name() {
        assert_eq!(steps("a.b.").unwrap(), ["a", "b", ""]);
        assert_eq!(steps("`a.b`.c`d").unwrap(), ["a.b", "c`d"]);
        assert_eq!(steps("`a\\`.b`").unwrap(), ["a`.b"]);
        assert_eq!(steps("`a.b"), None);
    }
}

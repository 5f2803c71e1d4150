//! Reads a file in any of the four formats into flat pairs of text.
//!
//! figment's own providers guess types and split keys at dots, which erases `key.converter` when
//! `key.converter.schemas.enable` follows. So its parsers fill a [`Node`] instead.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use figment::providers::{Format, Json, Toml, Yaml};
use java_properties::PropertiesIter;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::ConfigError;

const MAX_FILE_BYTES: u64 = 16 << 20;

/// In the file's order, repeats included.
pub type Pairs = Vec<(String, String)>;

pub fn read(path: &Path) -> Result<Pairs, ConfigError> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let text = read_text(path)?;
    let pairs = match extension.to_str().unwrap_or_default() {
        "json" => from_tree(Json::from_str(&text).map_err(|e| format!("not valid JSON: {e}"))),
        "toml" => from_tree(toml(&text)),
        "yaml" | "yml" => {
            from_tree(Yaml::from_str(&text).map_err(|e| format!("not valid YAML: {e}")))
        }
        "properties" => properties(&text),
        _ => Err("name the file .json, .toml, .yaml or .properties, after its format".into()),
    };
    pairs.map_err(|problem| file_error(path, problem))
}

pub fn read_properties(path: &Path) -> Result<Pairs, ConfigError> {
    properties(&read_text(path)?).map_err(|problem| file_error(path, problem))
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>, ConfigError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| file_error(path, format!("cannot be read: {error}; check the path")))?;
    match bytes.len() as u64 > MAX_FILE_BYTES {
        true => Err(file_error(path, "is larger than 16 MiB; check the path")),
        false => Ok(bytes),
    }
}

/// UTF-8, unless a byte order mark says otherwise.
pub fn read_text(path: &Path) -> Result<String, ConfigError> {
    match encoding_rs::UTF_8.decode(&read_bytes(path)?) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(file_error(path, "is not UTF-8 text; save it as UTF-8")),
    }
}

fn file_error(path: &Path, problem: impl Into<String>) -> ConfigError {
    ConfigError {
        setting: path.display().to_string(),
        problem: problem.into(),
    }
}

fn properties(text: &str) -> Result<Pairs, String> {
    let mut pairs = Pairs::new();
    PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8)
        .read_into(|name, value| pairs.push((name, value)))
        .map_err(|error| format!("not valid properties: {error}; write `\\\\` for a backslash"))?;
    Ok(pairs)
}

/// The parser's own message quotes the line, which may hold a password.
fn toml(text: &str) -> Result<Node, String> {
    Toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = 1 + before.unwrap_or_default().matches('\n').count();
        let message = match error.message() {
            "" => "a character that TOML forbids, such as a lone carriage return".to_owned(),
            message => message.replace('\n', ", "),
        };
        let advice = match message.contains("dotted key") || message.contains("duplicate key") {
            true => "; where one name begins another, quote both: \"key.converter\" = ...",
            false => "",
        };
        format!("not valid TOML at line {line}: {message}{advice}")
    })
}

enum Node {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    fn take(&mut self, name: &str) -> Option<Node> {
        let Node::Map(entries) = self else {
            return None;
        };
        let at = entries.iter().position(|(key, _)| key == name)?;
        Some(entries.remove(at).1)
    }

    fn get(&self, name: &str) -> Option<&Node> {
        let Node::Map(entries) = self else {
            return None;
        };
        entries
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, node)| node)
    }
}

fn from_tree(root: Result<Node, String>) -> Result<Pairs, String> {
    let mut root = root?;
    if !matches!(root, Node::Map(_)) {
        return Err("must hold one connector's settings, as names with values".into());
    }
    let mut pairs = Pairs::new();
    if let Some(mut spec) = root.take("spec") {
        if !matches!(root.get("kind"), Some(Node::Text(kind)) if kind == "KafkaConnector") {
            return Err("of Strimzi's resources, only `kind: KafkaConnector` is read".into());
        }
        let name = root.take("metadata").and_then(|mut node| node.take("name"));
        let parts = [
            ("name", name),
            ("connector.class", spec.take("class")),
            ("", spec.take("config")),
        ];
        for (name, node) in parts {
            flatten(name, node.unwrap_or(Node::Null), &mut pairs)?;
        }
        return Ok(pairs);
    }
    // A flat file may have `config.providers`, but then its host stands outside `config`.
    let has_host = |node: &Node| {
        node.get("database.hostname")
            .or(node.get("database"))
            .is_some()
    };
    let config = if has_host(&root) {
        None
    } else {
        root.take("config")
    };
    if config.is_some() {
        // What Connect's API adds to a config that is read back.
        for added in ["tasks", "type", "initial_state"] {
            root.take(added);
        }
    }
    flatten("", root, &mut pairs)?;
    flatten("", config.unwrap_or(Node::Null), &mut pairs)?;
    Ok(pairs)
}

/// The parsers bound the depth.
fn flatten(name: &str, node: Node, pairs: &mut Pairs) -> Result<(), String> {
    // Naming a table captures it, even with nothing under the name.
    let names_table = name.starts_with("tables.");
    match node {
        Node::Null if names_table => pairs.push((name.into(), String::new())),
        Node::Null => {}
        Node::Text(text) => pairs.push((name.into(), text)),
        Node::List(items) => {
            let texts = items.into_iter().map(|item| match item {
                Node::Text(text) => Ok(text),
                _ => Err(format!(
                    "`{}` must list plain values",
                    super::shown_name(name)
                )),
            });
            pairs.push((name.into(), texts.collect::<Result<Vec<_>, _>>()?.join(",")));
        }
        Node::Map(entries) if entries.is_empty() && !name.is_empty() => {
            pairs.push((name.into(), String::new()))
        }
        Node::Map(entries) => {
            for (key, child) in entries {
                match (name, key.as_str()) {
                    (whole, "<<") | ("", whole) => flatten(whole, child, pairs)?,
                    _ => flatten(&format!("{name}.{key}"), child, pairs)?,
                }
            }
        }
    }
    Ok(())
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! visit_as_text {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Node, E> {
            Ok(Node::Text(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a plain value (put text that starts with `!` in quotes)")
    }

    visit_as_text!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);
    visit_as_text!(visit_i128: i128, visit_u128: u128, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        let entries = std::iter::from_fn(|| entries.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Node::Map)
    }
}

//! Holds each setting against its row of the table.

use super::error::shown_name;
use super::reference::{self, Kind, Setting, Status};
use super::{ConfigError, Patterns};

/// Options of the outbox router and of the JDBC connectors, which are often left in configs.
const STRAYS: [&str; 4] = [
    "table.field",
    "table.expand.",
    "table.name.format",
    "table.types",
];

/// The value in its one spelling, or `None` if the setting is as good as absent.
///
/// `written` is the value before placeholders were filled in, and the only form that errors show.
pub fn canonical(
    name: &str,
    setting: &Setting,
    value: &str,
    written: &str,
) -> Result<Option<String>, ConfigError> {
    if setting.kind == Kind::Secret {
        return Ok(Some(value.to_owned()));
    }
    let value = value.trim();
    // An empty option of a transform, such as a prefix, means something.
    let is_open_family = setting.kind == Kind::Text && setting.name.ends_with('>');
    if setting.status == Status::NoEffect || value.is_empty() && !is_open_family {
        return Ok(None);
    }
    let among = |words: &[&str]| {
        let found = words.iter().find(|word| word.eq_ignore_ascii_case(value));
        found.map(|word| word.to_string())
    };
    let checked = match setting.kind {
        Kind::Flag => among(&["true", "false"]),
        Kind::Choice(words) => among(words),
        Kind::Class(classes) => classes
            .iter()
            .find(|class| **class == value || class.rsplit('.').next() == Some(value))
            .map(|class| class.to_string()),
        Kind::Number(least, most) => value
            .parse::<i64>()
            .ok()
            .filter(|number| (least..=most).contains(number))
            .map(|number| number.to_string()),
        Kind::Patterns => Some(Patterns::parse(name, value).map(|_| value.to_owned())?),
        Kind::Text | Kind::Secret | Kind::List => Some(value.to_owned()),
    };
    if setting.status == Status::Refused {
        let is_harmless = match setting.kind {
            Kind::Choice(_) | Kind::Class(_) => checked.is_some(),
            _ => checked.is_some() && checked.as_deref() == setting.default,
        };
        if !is_harmless {
            return Err(ConfigError::new(name, format!("refused. {}", setting.doc)));
        }
    }
    checked.map(Some).ok_or_else(|| {
        let (written, wanted) = (written.trim(), describe(setting.kind));
        let written = written.escape_debug();
        ConfigError::new(name, format!("`{written}` is not valid; use {wanted}"))
    })
}

pub fn describe(kind: Kind) -> String {
    match kind {
        Kind::Flag => "`true` or `false`".into(),
        Kind::Number(least, i64::MAX) => format!("a whole number from {least}"),
        Kind::Number(least, most) => format!("a whole number from {least} to {most}"),
        Kind::Text | Kind::Secret => "text".into(),
        Kind::List => "a list".into(),
        Kind::Patterns => "regular expressions".into(),
        Kind::Choice([only]) | Kind::Class([only]) => format!("`{only}`"),
        Kind::Choice(words) | Kind::Class(words) => format!("one of `{}`", words.join("`, `")),
    }
}

/// The warning for a name outside the table. If the name was meant to keep data back, ignoring
/// it would publish that data, so it is an error.
pub fn unknown(name: &str) -> Result<String, ConfigError> {
    let (nearest, is_close) = nearest(name);
    let plain = plain(name);
    let has = |part: &str| plain.contains(part);
    let keeps_data_back = match is_close {
        _ if STRAYS.iter().any(|start| name.starts_with(start)) => false,
        true => guards_data(nearest),
        false => {
            let is_filter = has("clude") && !plain.starts_with("include.");
            let words = ["whitelist", "blacklist", "mask", "truncate.to", "salt."];
            is_filter || plain.starts_with("column") || words.into_iter().any(has)
        }
    };
    if keeps_data_back {
        let problem = format!(
            "unknown, and it looks like a filter or a mask, which must not be ignored; \
             did you mean `{nearest}`? Correct or remove it"
        );
        return Err(ConfigError::new(name, problem));
    }
    let name = shown_name(name);
    let name = name.escape_debug();
    Ok(format!(
        "{name}: unknown, so it is ignored; the nearest known setting is `{nearest}`"
    ))
}

fn guards_data(name: &str) -> bool {
    let parts = ["clude.list", "gtid.source.", "column.mask", "truncate.to"];
    let names = ["transforms", "snapshot.include.collection.list"];
    names.contains(&name) || name.starts_with("tables.") || parts.iter().any(|p| name.contains(p))
}

/// The most similar name in the table, and whether it is only a slip away.
pub fn nearest(name: &str) -> (&'static str, bool) {
    let plain = plain(name);
    let words: Vec<&str> = plain.split('.').collect();
    let distance = |setting: &Setting| {
        // A family is measured with the name's own words in its gaps.
        let parts: Vec<&str> = setting.name.split('.').collect();
        let gaps = parts.iter().enumerate().map(|(at, part)| match *part {
            "<side>" if words.first() == Some(&"key") => "key".to_owned(),
            "<side>" => "value".to_owned(),
            "<db" | "table>" | "<n>" => words.get(at).unwrap_or(part).to_string(),
            gap if gap.starts_with('<') && at + 1 == parts.len() && at < words.len() => {
                words[at..].join(".")
            }
            gap if gap.starts_with('<') => words.get(at).unwrap_or(part).to_string(),
            word => word.to_lowercase(),
        });
        let filled = gaps.collect::<Vec<_>>().join(".");
        let own = parts.iter().filter(|part| !part.contains(['<', '>']));
        let allowed = (own.map(|part| part.len()).sum::<usize>() / 4).clamp(1, 3);
        let distance = strsim::osa_distance(&plain, &filled);
        let is_open = setting.name.ends_with("<option>") || setting.name.ends_with("table>");
        (distance > allowed, distance > allowed && is_open, distance)
    };
    let measured = reference::all().map(|setting| (distance(setting), setting.name));
    measured
        .min_by_key(|(distance, _)| *distance)
        .map_or(("", false), |((is_far, ..), name)| (name, !is_far))
}

/// In lower case with dots between words, cut so that comparing stays cheap.
fn plain(name: &str) -> String {
    let start: String = name.chars().take(120).collect();
    start.to_lowercase().replace(['_', '-', ' '], ".")
}

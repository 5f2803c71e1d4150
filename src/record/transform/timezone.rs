//! Debezium's TimezoneConverter.

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::Transform;
use crate::cell::Cell;
use crate::config::ConfigError;
use crate::record::calendar::{Fraction, IsoText, civil};
use crate::record::column::temporal;
use crate::record::{Expr, Field, Node, Options, Outcome, Shape, ShapeError, ValueError, logical};

pub struct Timezone {
    zone: TimeZone,
    rules: Vec<Rule>,
    /// Whether the rules say what to convert, rather than what to leave.
    includes: bool,
}

/// One item of a list: `[source:|topic:]name[:field]`.
struct Rule {
    subject: Subject,
    name: String,
    field: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Topic,
    Table,
    Either,
}

impl Timezone {
    pub fn new(options: &Options) -> Result<Self, ConfigError> {
        let name = options.required("converted.timezone")?;
        let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name);
        let unknown = |_| options.error("converted.timezone", "write Asia/Seoul or +09:00");
        let (included, excluded) = (options.list("include.list"), options.list("exclude.list"));
        if !included.is_empty() && !excluded.is_empty() {
            return Err(options.error("exclude.list", "cannot be used with include.list"));
        }
        // An item without a subject has that of the item before it.
        let mut subject = Subject::Either;
        let rule = |item: &&str| {
            let rest = match item.split_once(':') {
                Some((prefix @ ("source" | "topic"), rest)) => {
                    subject = if prefix == "topic" {
                        Subject::Topic
                    } else {
                        Subject::Table
                    };
                    rest
                }
                _ => item,
            };
            let (name, field) = rest.split_once(':').unzip();
            Rule {
                subject,
                name: name.unwrap_or(rest).to_owned(),
                field: field.map(str::to_owned),
            }
        };
        Ok(Self {
            zone: zone.map_err(unknown)?,
            rules: included.iter().chain(&excluded).map(rule).collect(),
            includes: !included.is_empty(),
        })
    }

    /// The fields that the rules name for this record, or `None` if no rule is for it.
    fn named_fields(&self, topic: &str, table: &str) -> Option<Vec<&str>> {
        let subjects = [
            (Subject::Topic, topic),
            (Subject::Table, table),
            (Subject::Either, topic),
            (Subject::Either, table),
        ];
        subjects.into_iter().find_map(|(subject, name)| {
            let rules = self
                .rules
                .iter()
                .filter(|r| r.subject == subject && r.name == name);
            rules.clone().next()?;
            Some(rules.filter_map(|rule| rule.field.as_deref()).collect())
        })
    }

    fn convert(&self, parent: &str, Field { name, node }: &mut Field) {
        let zone = self.zone.clone();
        let per_second = match (node.schema.name.as_deref(), parent, name.as_str()) {
            (Some(temporal::ZONED_TIMESTAMP), ..) => return self.convert_text(node),
            (Some(temporal::TIMESTAMP | logical::TIMESTAMP), ..) | (_, "source", "ts_ms") => 1000,
            (Some(temporal::MICRO_TIMESTAMP), ..) | (_, "source", "ts_us") => 1_000_000,
            (Some(temporal::NANO_TIMESTAMP), ..) | (_, "source", "ts_ns") => 1_000_000_000,
            _ => return,
        };
        let is_instant = parent == "source";
        let shift = move |count: i64| {
            let second = count.div_euclid(per_second);
            // An instant becomes the zone's wall clock, and a wall clock the instant it means.
            let seconds = match is_instant {
                true => zone
                    .to_offset(Timestamp::from_second(second).ok()?)
                    .seconds(),
                false => -offset_of_wall_clock(&zone, second)?.seconds(),
            };
            count.checked_add(i64::from(seconds) * per_second)
        };
        node.update_leaf(|value| {
            value.map(move |cell, _| match cell {
                Cell::Int(count) => shift(count).map(Cell::Int).ok_or_else(out_of_range),
                _ => Err(ValueError::mismatch()),
            })
        });
    }

    fn convert_text(&self, node: &mut Node) {
        let zone = self.zone.clone();
        let convert = |value: Expr| {
            value.map(move |cell, arena| {
                let Cell::Text(text) = cell else {
                    return Err(ValueError::mismatch());
                };
                let instant: Timestamp = text.parse().map_err(|_| out_of_range())?;
                // Debezium picks the offset by the wall clock in UTC. The instant is kept.
                let offset = offset_of_wall_clock(&zone, instant.as_second());
                let offset = offset.ok_or_else(out_of_range)?.seconds();
                let at = civil(instant.as_microsecond() + i64::from(offset) * 1_000_000)?;
                IsoText::default()
                    .timestamp(at, Fraction::Trimmed, offset)
                    .cell(arena)
            })
        };
        node.update_leaf(convert);
    }
}

fn out_of_range() -> ValueError {
    ValueError::new("the time cannot be converted to converted.timezone; exclude the field")
}

/// In a gap or an overlap, the offset before it, as in Java.
fn offset_of_wall_clock(zone: &TimeZone, second: i64) -> Option<Offset> {
    let epoch = jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0);
    let at = epoch
        .checked_add(jiff::SignedDuration::from_secs(second))
        .ok()?;
    Some(match zone.to_ambiguous_timestamp(at).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset,
        AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => before,
    })
}

impl Transform for Timezone {
    fn apply(&self, mut shape: Shape) -> Result<Outcome, ShapeError> {
        let topic = shape.topic.clone();
        let Some(envelope) = shape.envelope() else {
            return shape.keep();
        };
        let table = envelope
            .extract("source")
            .and_then(|s| s.constant_text("table"));
        let named = self.named_fields(&topic, &table.unwrap_or_default());
        for parent in ["before", "after", "source"] {
            let in_parent = |path: &&'_ str| match path.split_once('.') {
                Some((own @ ("before" | "after" | "source"), name)) => {
                    (own == parent).then(|| name.to_owned())
                }
                _ => (parent != "source").then(|| (*path).to_owned()),
            };
            let names: Vec<_> = named.iter().flatten().filter_map(in_parent).collect();
            let is_converted = |name: &String| match &named {
                _ if parent == "source" && names.is_empty() => false,
                None => !self.includes,
                Some(all) if all.is_empty() => self.includes,
                Some(_) => names.contains(name) == self.includes,
            };
            let fields = envelope.field_mut(parent).and_then(Node::fields_mut);
            for field in fields
                .into_iter()
                .flatten()
                .filter(|f| is_converted(&f.name))
            {
                self.convert(parent, field);
            }
        }
        shape.keep()
    }

    fn works_in_place(&self) -> bool {
        true
    }
}

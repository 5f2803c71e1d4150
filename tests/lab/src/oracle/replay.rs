//! Replays a topic, and compares what is left with the table.

use std::collections::{BTreeMap, BTreeSet};

use super::{Check, Decoder, Event, Row, Table};
use crate::Record;

/// What one partition's records leave behind. A truncate event clears only its own partition.
#[derive(Default)]
struct Partition {
    rows: BTreeMap<Row, Row>,
    /// Copies of each keyless row. A delete may land in another partition than its insert.
    keyless: BTreeMap<Row, i64>,
    awaiting_tombstone: BTreeSet<Row>,
}

/// A line for each difference between a table and its topic's records.
pub fn compare<'a>(
    table: &Table,
    records: impl IntoIterator<Item = &'a Record>,
    check: &Check,
) -> Vec<String> {
    let mut decoder = Decoder::new(table.floats.clone());
    let (mut partitions, mut lines) = (BTreeMap::<i32, Partition>::new(), Vec::new());
    for record in records {
        let place = format!("record {}:{}", record.partition, record.offset);
        match decoder.decode(record) {
            Err(error) => lines.push(format!("{place} cannot be read: {error}")),
            Ok(event) => {
                let partition = partitions.entry(record.partition).or_default();
                let fault = key_fault(&event)
                    .or_else(|| partition.history_fault(&event).filter(|_| !check.repeats));
                if let (Some(fault), Some(key)) = (fault, &event.key) {
                    lines.push(format!("{place}, key {}: {fault}", show(key)));
                }
                partition.apply(event);
            }
        }
    }

    // Positive where the topic has more copies of a row, negative where the table has.
    let mut surplus = BTreeMap::<&Row, i64>::new();
    for partition in partitions.values() {
        let unfinished = partition
            .awaiting_tombstone
            .iter()
            .filter(|_| !check.repeats);
        lines.extend(unfinished.map(|key| format!("the delete of {} has no tombstone", show(key))));
        let miskeyed = partition.rows.keys().any(|key| !key.keys().eq(&table.key));
        if miskeyed
            || (!table.key.is_empty() && partition.keyless.values().any(|&copies| copies != 0))
        {
            lines.push(format!("some records are not keyed by {:?}", table.key));
        }
        let keyless = partition.keyless.iter().map(|(row, &copies)| (row, copies));
        for (row, copies) in partition.rows.values().map(|row| (row, 1)).chain(keyless) {
            *surplus.entry(row).or_default() += copies;
        }
    }
    for row in &table.rows {
        *surplus.entry(row).or_default() -= 1;
    }
    lines.extend(unmatched(
        table,
        &surplus,
        check.unlogged.contains(&&*table.name),
    ));
    lines
}

/// Pairs the rows that only one side has by their keys, to say which columns differ.
fn unmatched(table: &Table, surplus: &BTreeMap<&Row, i64>, stale_allowed: bool) -> Vec<String> {
    let key_of = |row: &Row| {
        table
            .key
            .iter()
            .map(|name| row.get(name).cloned())
            .collect::<Vec<_>>()
    };
    let mut only_in_topic = BTreeMap::<_, Vec<&Row>>::new();
    for (&row, _) in surplus.iter().filter(|(_, copies)| **copies > 0) {
        only_in_topic.entry(key_of(row)).or_default().push(row);
    }
    let mut lines = Vec::new();
    for (&row, _) in surplus.iter().filter(|(_, copies)| **copies < 0) {
        match only_in_topic.get_mut(&key_of(row)).and_then(Vec::pop) {
            None => lines.push(format!("row {} is missing from the topic", show(row))),
            Some(_) if stale_allowed => {}
            Some(found) => lines.push(format!(
                "row {}: {} in MySQL",
                show(row),
                contrast(found, row)
            )),
        }
    }
    let phantoms = only_in_topic.values().flatten().filter(|_| !stale_allowed);
    lines.extend(phantoms.map(|row| format!("row {} is in the topic but not in MySQL", show(row))));
    lines
}

fn key_fault(event: &Event) -> Option<String> {
    let key = event.key.as_ref()?;
    let mut images = event.before.iter().chain(&event.after);
    let differs = images.any(|image| {
        key.iter()
            .any(|(name, value)| image.get(name) != Some(value))
    });
    differs.then(|| "the key differs from the row".into())
}

impl Partition {
    /// How the event fails to follow from those before it, if it does.
    fn history_fault(&self, event: &Event) -> Option<String> {
        let key = event.key.as_ref()?;
        match (event.op, self.awaiting_tombstone.contains(key)) {
            (None, true) => return None,
            (None, false) => return Some("a tombstone follows no delete".into()),
            (Some(_), true) => return Some("the delete before it has no tombstone".into()),
            (Some(_), false) => {}
        }
        // Across a change of columns, the old image says nothing about the new one.
        let comparable = |held: &Row, image: &Row| held.keys().eq(image.keys());
        match (self.rows.get(key), &event.before, &event.after) {
            (None, Some(_), _) => Some("no earlier record made this row".into()),
            (Some(held), Some(before), _) if comparable(held, before) && held != before => Some(
                format!("before.{} in the last record", contrast(before, held)),
            ),
            (Some(held), None, Some(after)) if comparable(held, after) => {
                Some("the row exists already".into())
            }
            _ => None,
        }
    }

    fn apply(&mut self, event: Event) {
        let Event {
            key,
            op,
            before,
            after,
        } = event;
        match (op, key) {
            (Some('t'), _) => *self = Partition::default(),
            (_, None) => {
                for (row, change) in before
                    .map(|row| (row, -1))
                    .into_iter()
                    .chain(after.map(|row| (row, 1)))
                {
                    *self.keyless.entry(row).or_default() += change;
                }
            }
            (_, Some(key)) => {
                self.awaiting_tombstone.remove(&key);
                self.rows.remove(&key);
                if let Some(after) = after {
                    self.rows.insert(key, after);
                } else if op.is_some() {
                    self.awaiting_tombstone.insert(key);
                }
            }
        }
    }
}

fn show(row: &Row) -> String {
    let cell = |(name, value): (&String, &Option<String>)| {
        format!("{name}={:.24}", value.as_deref().unwrap_or("NULL"))
    };
    format!(
        "({})",
        row.iter().take(8).map(cell).collect::<Vec<_>>().join(", ")
    )
}

/// The first difference between two rows, with long values cut to where they part.
fn contrast(found: &Row, wanted: &Row) -> String {
    if !found.keys().eq(wanted.keys()) {
        return format!("columns are {:?}, but {:?}", found.keys(), wanted.keys());
    }
    let ((name, found), (_, wanted)) = found
        .iter()
        .zip(wanted)
        .find(|(a, b)| a != b)
        .expect("the rows differ");
    let letters = |value: &Option<String>| {
        value
            .iter()
            .flat_map(|text| text.chars())
            .collect::<Vec<_>>()
    };
    let common = letters(found)
        .iter()
        .zip(&letters(wanted))
        .take_while(|(a, b)| a == b)
        .count();
    let excerpt = |value: &Option<String>| match value {
        Some(text) => format!(
            "{:?}",
            text.chars()
                .skip(common.saturating_sub(40))
                .take(100)
                .collect::<String>()
        ),
        None => "NULL".into(),
    };
    format!("{name} is {}, but {}", excerpt(found), excerpt(wanted))
}

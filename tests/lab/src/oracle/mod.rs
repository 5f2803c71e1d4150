//! Checks topics against MySQL: replayed, a table's topic must give exactly the table's rows.
//!
//! Both sides are brought to one spelling of each value: MySQL's from a SELECT, and the topic's
//! from Debezium's JSON, by its embedded schema. Nothing here comes from the product.
//!
//! A wrong value goes unseen if it is truncated away, or overwritten only after the table's columns
//! have changed. An ALTER sends no rows, so a test must write to every row after its last one.

mod event;
mod replay;
mod table;

use std::collections::{BTreeMap, BTreeSet};

pub use event::{Decoder, Event};
pub use replay::compare;
pub use table::Table;

use crate::{Database, Kafka};

/// A row or a key: each column's value in the common spelling, or none for NULL.
pub type Row = BTreeMap<String, Option<String>>;

/// The names of a table's columns that hold 32-bit floats, which a record may widen to doubles.
pub type Floats = BTreeSet<String>;

/// What to compare. The default is every table, strictly.
#[derive(Clone, Copy, Default)]
pub struct Check<'a> {
    /// The tables to compare; all of the database's if empty.
    pub only: &'a [&'a str],
    /// Tables that changed without row events. Their topics may hold stale rows, but lack none.
    pub unlogged: &'a [&'a str],
    /// Records may repeat, so before images and tombstones need not follow from earlier records.
    pub repeats: bool,
}

/// A line for each difference between the database's tables and the topics under `prefix`.
pub fn differences(database: &Database, kafka: &Kafka, prefix: &str, check: &Check) -> Vec<String> {
    let tables = Table::read_all(database, check.only);
    assert!(
        tables.len() >= check.only.len().max(1),
        "{} lacks tables to compare",
        database.name
    );
    let topics: Vec<_> = tables
        .iter()
        .map(|table| topic_name(prefix, &database.name, &table.name))
        .collect();
    let records = kafka.read_all(&topics);
    let compare_one = |(table, topic): (&Table, &String)| {
        let own = records.iter().filter(|record| record.topic == *topic);
        compare(table, own, check)
            .into_iter()
            .map(|line| format!("{}: {line}", table.name))
            .collect::<Vec<_>>()
    };
    tables.iter().zip(&topics).flat_map(compare_one).collect()
}

pub fn topic_name(prefix: &str, database: &str, table: &str) -> String {
    format!("{prefix}.{database}.{table}").replace(
        |c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c),
        "_",
    )
}

fn spell_time(micros: i64) -> String {
    format!("{micros} us")
}

fn spell_geometry(srid: u32, wkb: &[u8]) -> String {
    format!("SRID {srid} {}", spell_bytes(wkb))
}

fn spell_bytes(bytes: &[u8]) -> String {
    format!("0x{}", hex::encode(bytes))
}

/// The number that these bytes stand for, the most significant first.
fn spell_bits<'a>(bytes: impl Iterator<Item = &'a u8>) -> String {
    bytes
        .fold(0u64, |bits, &byte| bits << 8 | u64::from(byte))
        .to_string()
}

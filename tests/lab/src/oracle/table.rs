//! A table as MySQL shows it.

use std::collections::BTreeSet;

use jiff::civil::DateTime;
use mysql_async::Value;

use super::{Floats, Row, spell_bits, spell_bytes, spell_geometry, spell_time};
use crate::{Database, Session};

#[derive(Default)]
pub struct Table {
    pub name: String,
    /// The primary key, or the unique key that MySQL uses in its place.
    pub key: BTreeSet<String>,
    pub floats: Floats,
    pub rows: Vec<Row>,
}

struct Column {
    name: String,
    kind: String,
    nullable: bool,
    in_key: bool,
}

impl Table {
    /// The named tables of the database, or all if none is named.
    pub fn read_all(database: &Database, only: &[&str]) -> Vec<Table> {
        let mut session = database.session();
        session.run("SET NAMES utf8mb4; SET time_zone = '+00:00', sql_mode = ''");
        let names: Vec<(String, String)> = session.query("SHOW FULL TABLES");
        let wanted = |(name, kind): &&(String, String)| {
            !["VIEW", "SEQUENCE"].contains(&&**kind) && (only.is_empty() || only.contains(&&**name))
        };
        names
            .iter()
            .filter(wanted)
            .map(|(name, _)| Table::read(&mut session, name))
            .collect()
    }

    fn read(session: &mut Session, name: &str) -> Table {
        let described: Vec<mysql_async::Row> =
            session.query(&format!("SHOW COLUMNS FROM {}", quote(name)));
        let columns: Vec<Column> = described.iter().map(Column::new).collect();
        let list: Vec<_> = columns.iter().map(Column::expression).collect();
        let rows = session.execute(
            &format!("SELECT {} FROM {}", list.join(", "), quote(name)),
            (),
        );
        let spell_row = |row: mysql_async::Row| {
            columns
                .iter()
                .zip(row.unwrap())
                .map(|(column, value)| (column.name.clone(), column.spell(value)))
                .collect()
        };
        let names = |test: fn(&&Column) -> bool| {
            columns
                .iter()
                .filter(test)
                .map(|column| column.name.clone())
                .collect()
        };
        Table {
            name: name.into(),
            key: names(|column| column.in_key),
            floats: names(|column| column.kind == "float"),
            rows: rows.into_iter().map(spell_row).collect(),
        }
    }
}

impl Column {
    fn new(described: &mysql_async::Row) -> Column {
        let text = |index| {
            String::from_utf8_lossy(&described.get::<Vec<u8>, usize>(index).unwrap()).into_owned()
        };
        let kind = text(1).split(['(', ' ']).next().unwrap().into();
        Column {
            name: text(0),
            kind,
            nullable: text(2) == "YES",
            in_key: text(3) == "PRI",
        }
    }

    fn expression(&self) -> String {
        // The sum drops ZEROFILL's zeros.
        if self.kind == "decimal" {
            format!("{} + 0", quote(&self.name))
        } else {
            quote(&self.name)
        }
    }

    fn spell(&self, value: Value) -> Option<String> {
        Some(match value {
            Value::NULL => return None,
            Value::Int(number) => number.to_string(),
            Value::UInt(number) => number.to_string(),
            Value::Float(number) => format!("{number:?}"),
            Value::Double(number) => format!("{number:?}"),
            Value::Time(negative, days, hours, minutes, seconds, micros) => {
                let hours = i64::from(days) * 24 + i64::from(hours);
                let micros = ((hours * 60 + i64::from(minutes)) * 60 + i64::from(seconds))
                    * 1_000_000
                    + i64::from(micros);
                spell_time(if negative { -micros } else { micros })
            }
            Value::Date(year, month, day, hour, minute, second, micros) => {
                let [month, day, hour, minute, second] =
                    [month, day, hour, minute, second].map(u8::cast_signed);
                match DateTime::new(
                    year.cast_signed(),
                    month,
                    day,
                    hour,
                    minute,
                    second,
                    micros.cast_signed() * 1000,
                ) {
                    Ok(moment) => moment.to_string(),
                    // A zero or impossible date is published as null, or as the epoch where it cannot be.
                    Err(_) if self.nullable => return None,
                    Err(_) => "1970-01-01T00:00:00".into(),
                }
            }
            Value::Bytes(bytes) => self.spell_string(bytes),
        })
    }

    fn spell_string(&self, bytes: Vec<u8>) -> String {
        let is_any = |parts: &[&str]| parts.iter().any(|part| self.kind.contains(part));
        if self.kind == "bit" {
            spell_bits(bytes.iter())
        } else if self.kind == "vector" {
            format!(
                "{:?}",
                bytes
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&float| f32::from_le_bytes(float))
                    .collect::<Vec<_>>()
            )
        } else if is_any(&["geom", "point", "linestring", "polygon"]) {
            let (srid, wkb) = bytes.split_first_chunk().unwrap();
            spell_geometry(u32::from_le_bytes(*srid), wkb)
        } else if is_any(&["binary", "blob"]) {
            spell_bytes(&bytes)
        } else {
            String::from_utf8_lossy(&bytes).into_owned()
        }
    }
}

fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

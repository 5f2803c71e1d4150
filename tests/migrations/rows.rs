//! Writes rows to tables of any shape, and remembers what MySQL made of them.

use std::collections::{BTreeMap, BTreeSet};

use lab::oracle::{self, Check, Decoder, Floats, Row};
use lab::{Connector, MySql, Position, Record, Session};
use rowtide::catalog::{TableName, quoted};

#[derive(Clone, PartialEq)]
struct Column {
    name: String,
    /// As `information_schema` spells it: `int unsigned`.
    kind: String,
    collation: Option<String>,
    in_key: bool,
    extra: String,
}

/// A row that was inserted and then deleted.
struct Sample {
    table: TableName,
    floats: Floats,
    row: Row,
}

pub struct Writer<'a> {
    mysql: &'a MySql,
    session: Session,
    /// A database to leave alone.
    ignored: &'a str,
    tables: BTreeMap<TableName, Vec<Column>>,
    /// Tables whose key changed, or that went away. No event retracts the rows under the old key,
    /// so their topics are replayed only from `rewrite_start`.
    rekeyed: BTreeSet<TableName>,
    rewrite_start: Option<Position>,
    samples: Vec<Sample>,
    refused: usize,
    serial: u32,
}

impl<'a> Writer<'a> {
    pub fn new(mysql: &'a MySql, ignored: &'a str) -> Self {
        let mut session = mysql.session();
        session.run("SET NAMES utf8mb4; SET sql_mode = '', foreign_key_checks = 0");
        Self {
            mysql,
            session,
            ignored,
            tables: BTreeMap::new(),
            rekeyed: BTreeSet::new(),
            rewrite_start: None,
            samples: Vec::new(),
            refused: 0,
            serial: 0,
        }
    }

    pub fn sample_changed_tables(&mut self) {
        let now = self.read_tables();
        let before = std::mem::replace(&mut self.tables, now.clone());
        for (name, columns) in &before {
            if now.get(name).is_none_or(|now| key(now) != key(columns)) {
                self.rekeyed.insert(name.clone());
            }
        }
        for (name, columns) in now.iter().filter(|it| before.get(it.0) != Some(it.1)) {
            self.sample(name, columns);
        }
    }

    fn read_tables(&mut self) -> BTreeMap<TableName, Vec<Column>> {
        let rows = self.session.query(&format!(
            "SELECT table_schema, table_name, column_name, column_type, collation_name,
               column_key = 'PRI', extra
             FROM information_schema.columns
             WHERE table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema', '{}')
             ORDER BY ordinal_position",
            self.ignored
        ));
        let mut tables = BTreeMap::<_, Vec<_>>::new();
        for (database, table, name, kind, collation, in_key, extra) in rows {
            tables
                .entry(TableName { database, table })
                .or_default()
                .push(Column {
                    name,
                    kind,
                    collation,
                    in_key,
                    extra,
                });
        }
        let views = "SELECT table_schema, table_name FROM information_schema.views WHERE table_schema <> 'sys'";
        for (database, table) in self.session.query(views) {
            tables.remove(&TableName { database, table });
        }
        tables
    }

    fn read(&self, name: &TableName) -> oracle::Table {
        oracle::Table::read_all(&self.mysql.database(&name.database), &[&name.table]).remove(0)
    }

    /// Gives the condition that finds the row, unless the table refused it.
    fn insert(&mut self, name: &TableName, columns: &[Column]) -> Option<String> {
        self.serial += 1;
        let values: Vec<_> = (writable(columns).zip(self.serial..))
            .map(|(column, n)| {
                (
                    column,
                    format!("{} = {}", quoted(&column.name), value(column, n % 50)),
                )
            })
            .collect();
        let all: Vec<_> = values.iter().map(|(_, pair)| pair.as_str()).collect();
        let insert = format!("INSERT INTO {} SET {}", name.quoted(), all.join(", "));
        if let Err(error) = self.session.try_run(insert) {
            println!("  {name} refused a row: {error}");
            self.refused += 1;
            return None;
        }
        let key = key(columns);
        let exact = |column: &Column| !["float", "json"].iter().any(|it| column.kind.contains(it));
        let found_by = values
            .iter()
            .filter(|(column, _)| key.contains(column) && exact(column));
        Some(
            found_by
                .map(|(_, pair)| pair.as_str())
                .collect::<Vec<_>>()
                .join(" AND "),
        )
    }

    fn sample(&mut self, name: &TableName, columns: &[Column]) {
        let before = self.read(name).rows;
        let Some(condition) = self.insert(name, columns) else {
            return;
        };
        let oracle::Table { floats, rows, .. } = self.read(name);
        let row = rows.into_iter().find(|row| !before.contains(row));
        let table = name.quoted();
        self.session
            .run(&format!("DELETE FROM {table} WHERE {condition} LIMIT 1"));
        assert_eq!(self.read(name).rows, before, "{name} kept its sample");
        if columns.iter().any(|it| it.extra.contains("auto_increment")) {
            // The history's own rows must get the numbers that they would have got.
            self.session.run(&format!(
                "SET sql_log_bin = 0; ALTER TABLE {table} AUTO_INCREMENT = 1; SET sql_log_bin = 1"
            ));
        }
        self.samples.push(Sample {
            table: name.clone(),
            floats,
            row: row.expect("the sample is not in its table"),
        });
    }

    /// Adds a row to each table, then deletes and inserts all of its rows.
    pub fn rewrite_all(&mut self) {
        self.rewrite_start = Some(self.mysql.binlog_end());
        for (name, columns) in self.tables.clone() {
            self.insert(&name, &columns);
            let list: Vec<_> = writable(&columns).map(|it| quoted(&it.name)).collect();
            let (list, table) = (list.join(", "), name.quoted());
            self.session.run(&format!(
                "USE {}; CREATE TEMPORARY TABLE rewritten SELECT {list} FROM {table}; DELETE FROM {table};
                 INSERT INTO {table} ({list}) SELECT * FROM rewritten; DROP TEMPORARY TABLE rewritten",
                quoted(&name.database)
            ));
        }
    }

    /// A line for each sample whose insert or delete is not in its topic.
    pub fn missing_samples(&self, connector: &Connector) -> Vec<String> {
        let topics: BTreeSet<_> = self
            .samples
            .iter()
            .map(|it| topic(connector, &it.table))
            .collect();
        let records = connector.kafka.read_all(&Vec::from_iter(topics));
        let mut lines = Vec::new();
        for sample in &self.samples {
            let (mut decoder, topic) = (
                Decoder::new(sample.floats.clone()),
                topic(connector, &sample.table),
            );
            let mut events = (records.iter().filter(|record| record.topic == topic))
                .filter_map(|record| decoder.decode(record).ok());
            let row = Some(&sample.row);
            if !(events.any(|it| it.op == Some('c') && it.after.as_ref() == row)
                && events.any(|it| it.op == Some('d') && it.before.as_ref() == row))
            {
                lines.push(format!(
                    "{}: the topic lacks {:?}",
                    sample.table, sample.row
                ));
            }
        }
        lines
    }

    pub fn databases(&self) -> BTreeSet<String> {
        self.tables.keys().map(|it| it.database.clone()).collect()
    }

    /// A line for each difference between the tables and their replayed topics.
    pub fn topic_differences(&self, connector: &Connector) -> Vec<String> {
        // An ALTER changes rows without events, so before images need not follow from records.
        let check = Check {
            repeats: true,
            ..Check::default()
        };
        let topics: Vec<_> = self.tables.keys().map(|it| topic(connector, it)).collect();
        let records = connector.kafka.read_all(&topics);
        let is_rewrite = |record: &Record| {
            let source = record
                .value
                .as_ref()
                .map(|_| record.payload()["source"].take());
            let position = source.map(|source| Position {
                file: source["file"].as_str().unwrap().to_owned(),
                offset: source["pos"].as_u64().unwrap(),
            });
            position >= self.rewrite_start
        };
        let mut lines = Vec::new();
        for (name, topic) in self.tables.keys().zip(&topics) {
            let own = (records.iter().filter(|record| record.topic == *topic))
                .filter(|record| !self.rekeyed.contains(name) || is_rewrite(record));
            let found = oracle::compare(&self.read(name), own, &check);
            lines.extend(found.iter().map(|line| format!("{name}: {line}")));
        }
        lines
    }

    pub fn summary(&self) -> String {
        let rekeyed = self
            .rekeyed
            .iter()
            .filter(|it| self.tables.contains_key(it));
        format!(
            "{} rows written between steps, {} refused, {} tables with a changed key",
            self.samples.len(),
            self.refused,
            rekeyed.count()
        )
    }
}

fn topic(connector: &Connector, name: &TableName) -> String {
    oracle::topic_name(&connector.name, &name.database, &name.table)
}

/// The key's columns, or all of them if there is no key.
fn key(columns: &[Column]) -> Vec<&Column> {
    let has_key = columns.iter().any(|column| column.in_key);
    columns.iter().filter(|it| it.in_key || !has_key).collect()
}

fn writable(columns: &[Column]) -> impl Iterator<Item = &Column> {
    columns.iter().filter(|it| !it.extra.contains(" GENERATED"))
}

/// A value that a wrong sign, character set or list of labels would change. `n` is below 50.
fn value(column: &Column, n: u32) -> String {
    let (kind, size) = column.kind.split_once('(').unwrap_or((&column.kind, ""));
    let kind = kind.split(' ').next().unwrap();
    let length = size.split([',', ')']).next().and_then(|it| it.parse().ok());
    let integers = [
        ("tinyint", 8),
        ("smallint", 16),
        ("mediumint", 24),
        ("int", 32),
        ("bigint", 63),
    ];
    if let Some((_, bits)) = integers.iter().find(|(name, _)| *name == kind) {
        let is_unsigned = column.kind.contains("unsigned");
        // A key may be copied into a signed column by a trigger.
        let bits = bits - i32::from(column.extra.contains("auto_increment"));
        let top = if is_unsigned {
            (1_i128 << bits) - 2
        } else {
            -1
        };
        return (top - i128::from(n)).to_string();
    }
    let text = format!("{n}é{}", column.name.replace(['\'', '\\'], ""));
    let cut = |text: &str| text.chars().take(length.unwrap_or(60)).collect::<String>();
    match kind {
        "decimal" | "float" | "double" => format!("0.{}", n % 9 + 1),
        "bit" | "set" => "1".to_owned(),
        "enum" => size.split("','").count().to_string(),
        "year" => (2000 + n).to_string(),
        "date" => format!("'20{n:02}-02-03'"),
        "datetime" | "timestamp" => format!("'2020-02-03 04:05:{n:02}'"),
        "time" => format!("'-04:05:{n:02}'"),
        "json" => format!("'{{\"n\": {n}}}'"),
        "geometry" | "point" => format!("POINT({n}, 2)"),
        "binary" => format!("RPAD(_binary'{n}', {}, x'ff')", length.unwrap_or(1)),
        "varbinary" => format!("RPAD(_binary'{n}', {}, x'ff')", length.unwrap_or(1).min(8)),
        _ if column
            .collation
            .as_ref()
            .is_some_and(|it| it.starts_with("ascii")) =>
        {
            format!("'{}'", cut(&text.replace('é', "e")))
        }
        _ => format!("'{}'", cut(&text)),
    }
}

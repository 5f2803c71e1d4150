//! Asks the server for ENUM and SET labels that a definition's text may have garbled.
//!
//! Every description that the server gives of a table passes through utf8mb3, but a column's values
//! do not. So each label is read as a value. One that cannot be had stays unconfirmed, and the row
//! decoder refuses a row that holds it.

use super::charset::Charsets;
use super::{Connection, Server};
use crate::catalog::{Column, ColumnType, Table, quoted};
use crate::fault::{Fault, Kind, Result};

/// How long MySQL 5.7 may scan a table for one label.
const SCAN_MILLISECONDS: u32 = 10_000;

/// One column, as the queries need it.
struct Subject {
    table: String,
    column: String,
    is_set: bool,
    is_binary: bool,
}

/// The caller must know that the table has not been altered since this definition.
pub async fn confirm(
    server: &Server,
    connection: &mut Connection,
    table: &mut Table,
) -> Result<()> {
    for column in &mut table.columns {
        let Column {
            name,
            kind,
            charset,
            unconfirmed_labels: places,
            ..
        } = column;
        let is_set = matches!(kind, ColumnType::Set { .. });
        let (ColumnType::Enum { labels } | ColumnType::Set { labels }) = kind else {
            continue;
        };
        if places.is_empty() {
            continue;
        }
        let subject = Subject {
            table: table.name.quoted(),
            column: quoted(name),
            is_set,
            is_binary: charset.as_deref() == Some("binary"),
        };
        let mut found = Vec::new();
        let outcome = if server.dialect.version >= 80_000 {
            subject
                .convert_numbers(connection, places, &mut found)
                .await
        } else {
            subject.search_rows(connection, places, &mut found).await
        };
        match outcome {
            Ok(())
            | Err(Fault {
                kind: Kind::QueryRefused,
                ..
            }) => {}
            Err(fault) => return Err(fault),
        }
        found.sort();
        places.retain(|at| found.binary_search_by_key(at, |(at, _)| *at).is_err());
        for (at, text) in found {
            if let Some(label) = labels.get_mut(at) {
                *label = text;
            }
        }
    }
    Ok(())
}

impl Subject {
    /// How the label at this place is stored.
    fn number(&self, at: usize) -> u64 {
        if self.is_set {
            1 << (at % 64)
        } else {
            at as u64 + 1
        }
    }

    fn hex_of(&self, value: &str) -> String {
        match self.is_binary {
            true => format!("HEX(CONCAT({value}))"),
            false => format!("HEX(CONVERT({value} USING utf8mb4))"),
        }
    }

    /// A union with NULL keeps the column's type, so the numbers that the recursion stores in it
    /// come back as labels. It takes no right but SELECT, and reads no row.
    async fn convert_numbers(
        &self,
        connection: &mut Connection,
        places: &[usize],
        found: &mut Vec<(usize, String)>,
    ) -> Result<()> {
        let Self { table, column, .. } = self;
        for places in places.chunks(200) {
            let select =
                |at: &usize| format!("SELECT {at} AS place, {} AS number", self.number(*at));
            let wanted = places
                .iter()
                .map(select)
                .collect::<Vec<_>>()
                .join(" UNION ALL ");
            let sql = format!(
                "WITH RECURSIVE labels (place, label) AS (SELECT -100000, NULL \
                 UNION ALL SELECT -100000, {column} FROM {table} WHERE FALSE \
                 UNION ALL SELECT wanted.place, number FROM labels, ({wanted}) wanted WHERE labels.place < 0) \
                 SELECT place, {} FROM labels WHERE place >= 0",
                self.hex_of("label")
            );
            for (at, hex) in connection.rows::<(usize, String)>(&sql).await? {
                // A server that did not keep the type would give the number back.
                let label = text(&hex).filter(|label| *label != self.number(at).to_string());
                found.extend(label.map(|label| (at, label)));
            }
        }
        Ok(())
    }

    /// MySQL 5.7 has no recursion, and shows only labels that are in use.
    async fn search_rows(
        &self,
        connection: &mut Connection,
        places: &[usize],
        found: &mut Vec<(usize, String)>,
    ) -> Result<()> {
        let Self { table, column, .. } = self;
        for at in places {
            let number = self.number(*at);
            let (test, value) = if self.is_set {
                let rank = format!("BIT_COUNT({column} & {}) + 1", number - 1);
                (
                    "&",
                    format!("SUBSTRING_INDEX(SUBSTRING_INDEX({column}, ',', {rank}), ',', -1)"),
                )
            } else {
                ("=", column.clone())
            };
            let sql = format!(
                "SELECT /*+ MAX_EXECUTION_TIME({SCAN_MILLISECONDS}) */ {} FROM {table} \
                 WHERE {column} {test} {number} LIMIT 1",
                self.hex_of(&value)
            );
            let hex = connection.rows::<String>(&sql).await?.pop();
            found.extend(hex.and_then(|hex| Some((*at, text(&hex)?))));
        }
        Ok(())
    }
}

/// Bytes that are not UTF-8 read as they do in a snapshot.
fn text(hex: &str) -> Option<String> {
    let bytes = hex::decode(hex).ok()?;
    Some(
        Charsets::default()
            .decode("binary", &bytes)
            .ok()?
            .into_owned(),
    )
}

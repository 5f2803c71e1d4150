//! A table's definition.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::cell::OwnedCell;

/// Prints as `database.table`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub database: String,
    pub table: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub name: TableName,
    /// In the order of row events.
    pub columns: Vec<Column>,
    /// In the server's order, the primary key first.
    pub indexes: Vec<Index>,
    pub charset: String,
    /// In lower case; `None` where the server's default applied.
    pub engine: Option<String>,
    pub comment: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: ColumnType,
    /// In lower case, with `utf8` spelt `utf8mb3`. Only text, ENUM and SET columns have one.
    pub charset: Option<String>,
    pub nullable: bool,
    pub default: Option<ColumnDefault>,
    pub auto_increment: bool,
    pub generated: bool,
    /// Added by MariaDB for its own use: in row events, but never selected or published.
    pub internal: bool,
    pub comment: Option<String>,
    pub declared: DeclaredType,
}

/// The type as the statement spelt it, which some of Debezium's schemas follow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeclaredType {
    /// In upper case and without attributes: `INTEGER`, `BOOL`, `REAL`, `SERIAL`.
    pub name: String,
    pub length: Option<u32>,
    pub scale: Option<u32>,
    pub unsigned: bool,
    pub zerofill: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnType {
    /// TINYINT to BIGINT: 1, 2, 3, 4 or 8 bytes.
    Integer {
        bytes: u8,
        unsigned: bool,
    },
    Decimal {
        precision: u8,
        scale: u8,
    },
    Float,
    Double,
    Bit {
        bits: u8,
    },
    Char {
        length: u32,
    },
    VarChar {
        length: u32,
    },
    /// TINYTEXT to LONGTEXT, by the size of the length prefix: 1 to 4 bytes.
    Text {
        prefix: u8,
    },
    Binary {
        length: u32,
    },
    VarBinary {
        length: u32,
    },
    Blob {
        prefix: u8,
    },
    Enum {
        labels: Vec<String>,
    },
    Set {
        labels: Vec<String>,
    },
    Json,
    Year,
    Date,
    Time {
        digits: u8,
    },
    DateTime {
        digits: u8,
    },
    Timestamp {
        digits: u8,
    },
    Point,
    /// Every spatial type but POINT.
    Geometry,
    Vector {
        dimensions: u32,
    },
    Uuid,
    Inet4,
    Inet6,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnDefault {
    /// Coerced to the column's type: the cell of a row that takes the default. Never null.
    Literal(OwnedCell),
    CurrentTimestamp,
    Expression,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// `PRIMARY` for the primary key.
    pub name: String,
    pub unique: bool,
    pub parts: Vec<IndexPart>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexPart {
    /// `None` for an expression.
    pub column: Option<String>,
    pub prefix: Option<u32>,
    pub descending: bool,
}

impl TableName {
    pub fn new(database: impl Into<String>, table: impl Into<String>) -> Self {
        Self {
            database: database.into(),
            table: table.into(),
        }
    }

    /// The name as SQL.
    pub fn quoted(&self) -> String {
        format!("{}.{}", quoted(&self.database), quoted(&self.table))
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

/// An identifier as SQL.
pub fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

impl Table {
    /// Column names match without case.
    pub fn column_index(&self, name: &str) -> Option<usize> {
        let name = name.to_lowercase();
        self.columns
            .iter()
            .position(|column| column.name.to_lowercase() == name)
    }

    /// The primary key, or else the first unique key of whole NOT NULL columns.
    pub fn key(&self) -> Option<&Index> {
        let is_whole_and_required = |part: &IndexPart| {
            let column = part.column.as_ref().and_then(|n| self.column_index(n));
            part.prefix.is_none() && column.is_some_and(|at| !self.columns[at].nullable)
        };
        self.indexes.iter().find(|index| {
            index.name == "PRIMARY" || index.unique && index.parts.iter().all(is_whole_and_required)
        })
    }

    /// Where the columns of [`Table::key`] stand in `columns`; empty without a key.
    pub fn key_columns(&self) -> Vec<usize> {
        let parts = self.key().into_iter().flat_map(|key| &key.parts);
        parts
            .filter_map(|part| self.column_index(part.column.as_ref()?))
            .collect()
    }
}

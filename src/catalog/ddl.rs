//! Statements as parsed, before they meet a table.

use super::{Column, DdlError, ForeignKey, Index, TableName};

#[derive(Clone, Debug)]
pub enum Statement {
    Ddl(Ddl),
    /// A write logged as a statement, with the tables that it may write: none if it does not say.
    Write(Vec<TableName>),
    /// Changes no table's definition or rows.
    Other,
}

/// A statement that defines tables or databases. It holds all that it needs of its session.
#[derive(Clone, Debug)]
pub struct Ddl {
    pub(super) action: Action,
    pub(super) rules: Rules,
}

/// The parts of the session that still matter after parsing.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub dialect: super::Dialect,
    pub explicit_timestamps: bool,
    pub round_fractions: bool,
}

#[derive(Clone, Debug)]
pub enum Action {
    CreateTable {
        name: TableName,
        if_not_exists: bool,
        body: Result<Body, DdlError>,
    },
    AlterTable {
        name: TableName,
        change: Box<Alteration>,
    },
    RenameTables(Vec<(TableName, TableName)>),
    DropTables(Vec<TableName>),
    Truncate(TableName),
    /// `charset` is `None` where it could not be read.
    CreateDatabase {
        name: String,
        charset: Option<&'static str>,
        if_not_exists: bool,
        replace: bool,
    },
    AlterDatabase {
        name: String,
        charset: Result<Option<&'static str>, DdlError>,
    },
    DropDatabase(String),
    Unreadable {
        tables: Vec<TableName>,
        error: DdlError,
    },
}

#[derive(Clone, Debug)]
pub enum Body {
    Like(TableName),
    /// What turns an empty table into this one.
    Definition(Box<Alteration>),
}

/// The clauses of one statement. They act together, not one after another.
#[derive(Clone, Debug, Default)]
pub struct Alteration {
    pub columns: Vec<ColumnClause>,
    pub edits: Vec<(String, ColumnEdit)>,
    pub keys: Vec<KeyClause>,
    pub drops: Vec<Removal>,
    pub index_renames: Vec<(String, String)>,
    pub charset: Option<CharsetChoice>,
    pub convert_to: Option<CharsetChoice>,
    pub engine: Option<String>,
    pub comment: Option<String>,
    pub versioning: Option<bool>,
    /// The first and last column of a new application period.
    pub period: Option<[String; 2]>,
    pub drops_period: bool,
    pub sequence: Option<bool>,
    /// The indexes are listed in the server's order.
    pub is_ordered: bool,
    pub rename: Option<TableName>,
    /// Why rows change without row events.
    pub unlogged: Option<&'static str>,
    pub partner: Option<(TableName, Partner)>,
}

/// What becomes of the second table of a partition clause.
#[derive(Clone, Copy, Debug)]
pub enum Partner {
    Exchanged,
    SplitOff,
    Absorbed,
}

#[derive(Clone, Copy, Debug)]
pub enum CharsetChoice {
    Named(&'static str),
    OfDatabase,
}

/// ADD, CHANGE or MODIFY.
#[derive(Clone, Debug)]
pub struct ColumnClause {
    /// The old name; `None` for ADD.
    pub replaces: Option<String>,
    /// IF EXISTS, or for ADD, IF NOT EXISTS.
    pub conditional: bool,
    pub definition: ColumnDefinition,
    pub place: Option<Place>,
}

#[derive(Clone, Debug)]
pub enum Place {
    First,
    After(String),
}

#[derive(Clone, Debug, Default)]
pub struct ColumnDefinition {
    /// Complete but for what depends on the character set or the rest of the table.
    pub column: Column,
    pub labels: Vec<Literal>,
    pub default: Option<DefaultClause>,
    /// As the last attribute with a bearing on it has it.
    pub nullable: Option<bool>,
    pub says_not_null: bool,
}

#[derive(Clone, Debug)]
pub enum DefaultClause {
    Literal(Literal),
    CurrentTimestamp,
    Expression,
}

#[derive(Clone, Debug)]
pub enum Literal {
    Null,
    /// As written, with its sign.
    Number(String),
    Text(String),
    /// `0x41` or `b'1'`: a number or a string, as the column needs.
    Bits(Vec<u8>),
    /// A string after an introducer such as `_latin1`.
    Encoded(&'static str, Vec<u8>),
}

#[derive(Clone, Debug)]
pub enum ColumnEdit {
    /// With the spelling of a literal.
    Default(Option<DefaultClause>, Option<String>),
    Invisible(bool),
    Rename(String),
}

#[derive(Clone, Debug)]
pub struct KeyClause {
    /// With an empty name if the server is to choose one.
    pub index: Index,
    pub foreign: Option<ForeignKey>,
    pub if_not_exists: bool,
}

#[derive(Clone, Debug)]
pub struct Removal {
    pub kind: Removed,
    pub name: String,
    pub if_exists: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removed {
    Column,
    Index,
    ForeignKey,
    /// A check, a foreign key or a unique key.
    Constraint,
}

impl Ddl {
    /// Whether the statement puts a table under this name, by creating or renaming one.
    pub fn introduces(&self, table: &TableName) -> bool {
        match &self.action {
            Action::CreateTable { name, .. } => name == table,
            Action::AlterTable { change, .. } => change.rename.as_ref() == Some(table),
            Action::RenameTables(pairs) => pairs.iter().any(|(_, new)| new == table),
            _ => false,
        }
    }

    /// Whether the statement can change the table's definition, name or rows.
    pub fn touches(&self, table: &TableName) -> bool {
        match &self.action {
            Action::CreateTable { name, .. } | Action::Truncate(name) => name == table,
            Action::AlterTable { name, change } => {
                let partner = change.partner.as_ref().map(|(name, _)| name);
                [Some(name), change.rename.as_ref(), partner].contains(&Some(table))
            }
            Action::RenameTables(pairs) => pairs.iter().any(|(a, b)| a == table || b == table),
            Action::DropTables(tables) | Action::Unreadable { tables, .. } => {
                tables.contains(table)
            }
            Action::CreateDatabase { name, replace, .. } => *replace && *name == table.database,
            Action::DropDatabase(name) => *name == table.database,
            Action::AlterDatabase { .. } => false,
        }
    }

    /// The same for a table that is known to exist, which IF NOT EXISTS leaves alone.
    pub fn disturbs(&self, table: &TableName) -> bool {
        !matches!(
            self.action,
            Action::CreateTable {
                if_not_exists: true,
                ..
            }
        ) && self.touches(table)
    }

    /// Whether a table that is known to exist may have another definition afterwards.
    pub fn redefines(&self, table: &TableName) -> bool {
        !matches!(self.action, Action::Truncate(_)) && self.disturbs(table)
    }
}

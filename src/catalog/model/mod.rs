//! What the server makes of a table's definition and of changes to it.

mod column;
mod default;
mod key;
mod layout;
mod number;
mod temporal;

use super::ddl::{Action, Alteration, Body, CharsetChoice, Rules};
use super::{
    Column, ColumnDefault, ColumnType, DdlError, DeclaredType, Dialect, IndexKind, Period, Result,
    Session, Statement, Table, TableName, charset,
};
use crate::cell::OwnedCell;

pub fn create(
    name: &TableName,
    definition: &Alteration,
    database_charset: Option<&str>,
    rules: Rules,
) -> Result<Table> {
    let choice = definition.charset.unwrap_or(CharsetChoice::OfDatabase);
    let empty = Table {
        name: name.clone(),
        charset: chosen(choice, name, database_charset)?.to_owned(),
        ..Table::default()
    };
    alter(&empty, definition, database_charset, rules)
}

pub fn alter(
    old: &Table,
    change: &Alteration,
    database_charset: Option<&str>,
    rules: Rules,
) -> Result<Table> {
    let resolve = |choice| chosen(choice, &old.name, database_charset);
    let convert_to = change.convert_to.map(resolve).transpose()?;
    let charset = change.charset.map(resolve).transpose()?;
    let charset = charset.or(convert_to).unwrap_or(&old.charset);
    let context = column::Context {
        table_charset: charset,
        convert_to,
        rules,
    };
    let (columns, origins) = layout::arrange(old, change, &context)?;
    let comment = change.comment.as_ref().or(old.comment.as_ref());
    let mut table = Table {
        name: old.name.clone(),
        columns,
        indexes: Vec::new(),
        foreign_keys: Vec::new(),
        charset: charset.to_owned(),
        engine: change.engine.clone().or_else(|| old.engine.clone()),
        comment: comment.filter(|text| !text.is_empty()).cloned(),
        sequence: change.sequence.unwrap_or(old.sequence),
    };
    key::rebuild(&mut table, old, change, &origins, rules)?;
    if !rules.explicit_timestamps {
        column::add_implicit_defaults(&mut table.columns, &origins, change);
    }
    let versioned = change.versioning.unwrap_or(old.row_end().is_some());
    add_internal_columns(&mut table, versioned);
    Ok(table)
}

/// CREATE TABLE ... LIKE.
pub fn like(source: &Table, name: &TableName, rules: Rules) -> Result<Table> {
    let mut table = alter(source, &Alteration::default(), None, rules)?;
    table.name = name.clone();
    table.foreign_keys.clear();
    key::sort(&mut table);
    Ok(table)
}

pub fn renamed(mut table: Table, name: &TableName) -> Table {
    for key in &mut table.foreign_keys {
        // The names that the server chose follow the table's.
        if let Some(suffix) = key.name.strip_prefix(&table.name.table)
            && suffix.starts_with(key::FOREIGN_KEY_INFIX)
        {
            key.name = format!("{}{suffix}", name.table);
        }
        if key.parent == table.name {
            key.parent = name.clone();
        }
    }
    table.name = name.clone();
    table
}

fn chosen<'a>(
    choice: CharsetChoice,
    table: &TableName,
    database_charset: Option<&'a str>,
) -> Result<&'a str> {
    match choice {
        CharsetChoice::Named(charset) => Ok(charset),
        CharsetChoice::OfDatabase => {
            let unknown = || DdlError::UnknownDatabase(table.database.clone());
            charset::canonical(database_charset.ok_or_else(unknown)?)
        }
    }
}

/// MariaDB keeps these after all the others.
fn add_internal_columns(table: &mut Table, versioned: bool) {
    let internal = |name: &str, kind, declared: &str| Column {
        name: name.to_owned(),
        kind,
        internal: true,
        generated: true,
        declared: DeclaredType {
            name: declared.to_owned(),
            ..DeclaredType::default()
        },
        ..Column::default()
    };
    if versioned && table.row_end().is_none() {
        for (name, period) in [("row_start", Period::Start), ("row_end", Period::End)] {
            table.columns.push(Column {
                period: Some(period),
                ..internal(name, ColumnType::Timestamp { digits: 6 }, "TIMESTAMP")
            });
        }
    }
    let mut number = 0;
    for index in table.indexes.iter().filter(|it| it.kind == IndexKind::Hash) {
        let name = loop {
            number += 1;
            let name = format!("DB_ROW_HASH_{number}");
            if table.column_index(&name).is_none() {
                break name;
            }
        };
        let kind = ColumnType::Integer {
            bytes: 8,
            unsigned: true,
        };
        let nullable = key::has_nullable_part(table, index);
        table.columns.push(Column {
            nullable,
            ..internal(&name, kind, "BIGINT")
        });
    }
}

impl Table {
    /// Reads what SHOW CREATE TABLE gives under `sql_mode=''` and `time_zone='+00:00'`.
    pub fn from_show_create(database: &str, sql: &str, dialect: Dialect) -> Result<Self> {
        let session = Session {
            dialect,
            database: Some(database),
            sql_mode: 0,
            server_charset: "",
            explicit_defaults_for_timestamp: true,
        };
        let not_a_table = DdlError::Syntax {
            expected: "CREATE TABLE with columns",
            at: 0,
        };
        let Statement::Ddl(ddl) = Statement::parse(sql, &session) else {
            return Err(not_a_table);
        };
        let (name, mut definition) = match ddl.action {
            Action::CreateTable { name, body, .. } => match body? {
                Body::Definition(definition) => (name, definition),
                Body::Like(_) => return Err(not_a_table),
            },
            Action::Unreadable { error, .. } => return Err(error),
            _ => return Err(not_a_table),
        };
        // The server shows no character set for a sequence.
        (definition.charset).get_or_insert(CharsetChoice::Named(charset::BINARY));
        definition.is_ordered = true;
        // Here AUTO_INCREMENT implies nothing.
        for clause in &mut definition.columns {
            clause.definition.nullable = Some(!clause.definition.says_not_null);
        }
        let mut table = create(&name, &definition, None, ddl.rules)?;
        table.columns.iter_mut().for_each(doubt_what_was_shown);
        Ok(table)
    }
}

/// The server shows definitions in utf8mb3, with `?` for what that lacks, and FLOATs to six digits.
fn doubt_what_was_shown(column: &mut Column) {
    let is_wide = (column.charset.as_deref()).is_some_and(charset::exceeds_utf8mb3);
    if let ColumnType::Enum { labels } | ColumnType::Set { labels } = &column.kind {
        let doubted = (0..labels.len()).filter(|at| {
            is_wide && labels[*at].contains('?')
                || column.unconfirmed_labels.binary_search(at).is_ok()
        });
        column.unconfirmed_labels = doubted.collect();
    }
    column.inexact_default |= match &column.default {
        Some(ColumnDefault::Literal(OwnedCell::Text(text))) => is_wide && text.contains('?'),
        Some(ColumnDefault::Literal(OwnedCell::Bytes(bytes))) => bytes.contains(&b'?'),
        Some(ColumnDefault::Literal(OwnedCell::Float(value))) => {
            *value != 0.0 && column.declared.scale.is_none()
        }
        _ => false,
    };
}

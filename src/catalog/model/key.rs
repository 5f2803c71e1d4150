//! A table's indexes and foreign keys after a statement.
//!
//! Plain indexes matter too: they take up the names by which unique keys are later dropped.

use super::column::is_blob;
use super::layout::{History, missing};
use crate::catalog::ddl::{Alteration, KeyClause, Removed, Rules};
use crate::catalog::table::{PRIMARY, same_name};
use crate::catalog::{
    Column, ColumnType, DdlError, ForeignKey, Index, IndexKind, IndexPart, Result, Table, charset,
    within,
};

pub const FOREIGN_KEY_INFIX: &str = "_ibfk_";

/// Fills in the keys of `table`, whose columns are in place.
pub fn rebuild(
    table: &mut Table,
    old: &Table,
    change: &Alteration,
    history: &History,
    rules: Rules,
) -> Result<()> {
    within(change.keys.len() + old.foreign_keys.len(), 1024, "keys")?;
    (table.indexes, table.foreign_keys) = (old.indexes.clone(), old.foreign_keys.clone());
    drop_and_rename(table, change)?;
    let mut indexes = std::mem::take(&mut table.indexes);
    for index in &mut indexes {
        (index.parts).retain_mut(|part| follow_column(part, table, history));
        // Whether a hash is needed is judged anew.
        if index.kind == IndexKind::Hash {
            index.kind = IndexKind::Plain;
        }
    }
    indexes.retain(|index| !index.parts.is_empty());
    for (at, clause) in change.keys.iter().enumerate() {
        let cancelled = clause.of_column.is_some_and(|at| history.cancelled[at]);
        if cancelled || clause.if_not_exists && exists(clause, old, &change.keys[..at]) {
            continue;
        }
        add_index(&mut indexes, resolved(&clause.index, table)?);
        within(indexes.len(), 256, "indexes")?;
        if let Some(key) = &clause.foreign {
            add_foreign_key(table, old, key);
        }
    }
    name_indexes(&mut indexes);
    table.indexes = indexes;
    // Other engines read foreign keys and ignore them.
    if !matches!(
        table.engine.as_deref(),
        None | Some("innodb" | "ndbcluster")
    ) {
        table.foreign_keys.clear();
    }
    require_primary_columns(table);
    add_row_end(table);
    rehash(table, rules);
    Ok(())
}

fn drop_and_rename(table: &mut Table, change: &Alteration) -> Result<()> {
    for removal in &change.drops {
        let name = &removal.name;
        let foreign = (table.foreign_keys.iter()).position(|key| same_name(&key.name, name));
        let index = (table.indexes.iter()).position(|index| same_name(&index.name, name));
        match (removal.kind, foreign, index) {
            (Removed::ForeignKey | Removed::Constraint, Some(at), _) => {
                table.foreign_keys.remove(at);
            }
            (Removed::Constraint, _, Some(at)) if !table.indexes[at].unique => {}
            (Removed::Index | Removed::Constraint, _, Some(at)) => drop(table.indexes.remove(at)),
            (Removed::Index, _, None) if !removal.if_exists => {
                return Err(DdlError::Missing {
                    kind: "index",
                    name: name.clone(),
                });
            }
            _ => {}
        }
    }
    for index in &mut table.indexes {
        let mut renames = change.index_renames.iter();
        if let Some((_, new)) = renames.find(|(old, _)| same_name(old, &index.name)) {
            index.name.clone_from(new);
            if index.kind == IndexKind::Implied {
                index.kind = IndexKind::Plain;
            }
        }
    }
    Ok(())
}

/// Points a part of an old index at its new column. False if that is gone.
fn follow_column(part: &mut IndexPart, table: &Table, history: &History) -> bool {
    let Some(name) = &part.column else {
        return true;
    };
    let Some(at) = (history.former_names.iter()).position(|it| same_name(it, name)) else {
        return false;
    };
    let column = &table.columns[at];
    part.prefix = part.prefix.filter(|prefix| match column.kind {
        ColumnType::Text { .. } | ColumnType::Blob { .. } => true,
        _ => length(column).is_some_and(|length| *prefix < length),
    });
    part.column = Some(column.name.clone());
    true
}

fn length(column: &Column) -> Option<u32> {
    use ColumnType::{Binary, Char, VarBinary, VarChar};
    match column.kind {
        Char { length } | VarChar { length } | Binary { length } | VarBinary { length } => {
            Some(length)
        }
        _ => None,
    }
}

/// The name that IF NOT EXISTS looks for.
fn sought_name(clause: &KeyClause) -> &str {
    match clause.index.name.as_str() {
        "" => first_column(&clause.index).unwrap_or(""),
        name => name,
    }
}

fn first_column(index: &Index) -> Option<&str> {
    index.parts.first()?.column.as_deref()
}

fn exists(clause: &KeyClause, old: &Table, earlier: &[KeyClause]) -> bool {
    let is_sought = |name: &str| same_name(name, sought_name(clause));
    let is_alike = |other: &&KeyClause| {
        let kind = |it: &KeyClause| (it.foreign.is_some(), it.index.unique);
        kind(other) == kind(clause)
    };
    let in_table = match clause.foreign {
        Some(_) => old.foreign_keys.iter().any(|key| is_sought(&key.name)),
        None => old.indexes.iter().any(|index| is_sought(&index.name)),
    };
    in_table
        || earlier
            .iter()
            .filter(is_alike)
            .map(sought_name)
            .any(is_sought)
}

/// A new index, with its columns as the table spells them.
fn resolved(index: &Index, table: &Table) -> Result<Index> {
    let mut index = index.clone();
    for part in &mut index.parts {
        let Some(name) = &part.column else { continue };
        let column = &table.columns[table.column_index(name).ok_or_else(|| missing(name))?];
        let is_whole = matches!(index.kind, IndexKind::FullText | IndexKind::Spatial)
            || !is_blob(&column.kind) && length(column).is_none_or(|it| Some(it) <= part.prefix);
        part.prefix = part.prefix.filter(|_| !is_whole);
        part.column = Some(column.name.clone());
    }
    Ok(index)
}

/// Of two indexes that would serve a foreign key, the implied or else the shorter one goes.
fn add_index(indexes: &mut Vec<Index>, new: Index) {
    let covers = |long: &Index, short: &Index| {
        let is_same =
            |(a, b): (&IndexPart, &IndexPart)| a.column == b.column && a.prefix == b.prefix;
        short.kind == IndexKind::Implied
            && short.parts.len() <= long.parts.len()
            && long.parts.iter().zip(&short.parts).all(is_same)
    };
    match (indexes.iter()).position(|old| covers(&new, old) || covers(old, &new)) {
        Some(at) if covers(&new, &indexes[at]) => drop(indexes.remove(at)),
        Some(_) => return,
        None => {}
    }
    // The server accepted the name, so an index that seems to have it was an implied one.
    indexes.retain(|old| new.name.is_empty() || !same_name(&old.name, &new.name));
    indexes.push(new);
}

fn name_indexes(indexes: &mut [Index]) {
    for at in 0..indexes.len() {
        if !indexes[at].name.is_empty() {
            continue;
        }
        let stem = first_column(&indexes[at]).unwrap_or("functional_index");
        let is_taken = |name: &str| {
            same_name(name, PRIMARY) || indexes[..at].iter().any(|it| same_name(&it.name, name))
        };
        let (mut name, mut number) = (stem.to_owned(), 1);
        while is_taken(&name) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        indexes[at].name = name;
    }
}

fn add_foreign_key(table: &mut Table, old: &Table, key: &ForeignKey) {
    let mut key = key.clone();
    if key.name.is_empty() {
        let stem = format!("{}{FOREIGN_KEY_INFIX}", table.name.table);
        let numbers = (old.foreign_keys.iter().chain(&table.foreign_keys))
            .filter_map(|key| key.name.strip_prefix(&stem)?.parse::<u32>().ok());
        key.name = format!("{stem}{}", numbers.max().unwrap_or(0).saturating_add(1));
    }
    table.foreign_keys.push(key);
}

fn columns<'a>(table: &'a Table, index: &'a Index) -> impl Iterator<Item = (&'a IndexPart, usize)> {
    let parts = index.parts.iter();
    parts.filter_map(|part| Some((part, table.column_index(part.column.as_ref()?)?)))
}

fn require_primary_columns(table: &mut Table) {
    let primary = table.indexes.iter().filter(|index| index.name == PRIMARY);
    let required: Vec<_> = primary
        .flat_map(|it| columns(table, it))
        .map(|it| it.1)
        .collect();
    for at in required {
        table.columns[at].nullable = false;
    }
}

/// The unique keys of a system-versioned table end in its declared ROW END column.
fn add_row_end(table: &mut Table) {
    let Some(end) = table.row_end() else { return };
    let is_period = |part: &IndexPart| {
        let mut period = table.columns.iter().filter(|it| it.period.is_some());
        period.any(|column| Some(&column.name) == part.column.as_ref())
    };
    for index in &mut table.indexes {
        if index.unique && !index.parts.iter().any(is_period) {
            index.parts.push(IndexPart {
                column: Some(table.columns[end].name.clone()),
                ..IndexPart::default()
            });
        }
    }
}

pub fn has_nullable_part(table: &Table, index: &Index) -> bool {
    columns(table, index).any(|(_, at)| table.columns[at].nullable)
}

/// Decides which unique keys MariaDB hashes, and puts the indexes in the server's order.
pub fn rehash(table: &mut Table, rules: Rules) {
    let mut indexes = std::mem::take(&mut table.indexes);
    let limit = match table.engine.as_deref() {
        Some("myisam") => 1000,
        _ => 3072,
    };
    for index in &mut indexes {
        if !rules.dialect.mariadb || !index.unique || index.name == PRIMARY {
            continue;
        }
        let bytes = columns(table, index).map(|(part, at)| key_bytes(part, &table.columns[at]));
        let is_long = bytes.sum::<u64>() > limit;
        if table.engine.as_deref() == Some("memory") {
            index.kind = IndexKind::Plain;
        } else if is_long {
            index.kind = IndexKind::Hash;
        }
    }
    indexes.sort_by_cached_key(|index| {
        let unique = index.unique.then(|| {
            (
                index.kind == IndexKind::Hash,
                has_nullable_part(table, index),
                index.name != PRIMARY,
                index.parts.iter().any(|part| part.prefix.is_some()),
            )
        });
        (!index.unique, unique, index.kind == IndexKind::FullText)
    });
    table.indexes = indexes;
}

fn key_bytes(part: &IndexPart, column: &Column) -> u64 {
    let letter = column.charset.as_deref().map_or(1, charset::max_char_bytes);
    if let Some(letters) = part.prefix.or(length(column)) {
        return u64::from(letters) * letter;
    }
    let packed = |digits: u8| digits / 9 * 4 + (digits % 9).div_ceil(2);
    u64::from(match &column.kind {
        ColumnType::Integer { bytes, .. } => *bytes,
        ColumnType::Decimal { precision, scale } => packed(precision - scale) + packed(*scale),
        ColumnType::Float | ColumnType::Inet4 => 4,
        ColumnType::Double => 8,
        ColumnType::Bit { bits } => bits.div_ceil(8),
        ColumnType::Enum { labels } => 1 + u8::from(labels.len() > 255),
        ColumnType::Set { labels } if labels.len() <= 32 => labels.len().div_ceil(8) as u8,
        ColumnType::Set { .. } => 8,
        ColumnType::Year => 1,
        ColumnType::Date => 3,
        ColumnType::Time { digits } => 3 + digits.div_ceil(2),
        ColumnType::Timestamp { digits } => 4 + digits.div_ceil(2),
        ColumnType::DateTime { digits } => 5 + digits.div_ceil(2),
        ColumnType::Uuid | ColumnType::Inet6 => 16,
        ColumnType::Point => 25,
        _ => return u32::MAX.into(),
    })
}

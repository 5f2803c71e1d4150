//! A table's indexes and foreign keys after a statement.
//!
//! Plain indexes matter too: they take up the names by which unique keys are later dropped.

use super::column::{is_blob, length, letter_bytes};
use super::layout::{Origin, missing};
use crate::catalog::ddl::{Alteration, KeyClause, Removed, Rules};
use crate::catalog::table::{PRIMARY, same_name};
use crate::catalog::{
    Column, ColumnType, DdlError, ForeignKey, Index, IndexKind, IndexPart, Period, Result, Table,
    within,
};

pub const FOREIGN_KEY_INFIX: &str = "_ibfk_";

/// Fills in the keys of `table`, whose columns are in place.
pub fn rebuild(
    table: &mut Table,
    old: &Table,
    change: &Alteration,
    origins: &[Origin],
    rules: Rules,
) -> Result<()> {
    within(change.keys.len() + old.foreign_keys.len(), 1024, "keys")?;
    (table.indexes, table.foreign_keys) = (old.indexes.clone(), old.foreign_keys.clone());
    drop_and_rename(table, change)?;
    let mut indexes = Vec::new();
    for mut index in std::mem::take(&mut table.indexes) {
        (index.parts).retain_mut(|part| follow_column(part, old, table, origins, rules));
        // Whether a hash is needed is judged anew.
        if index.kind == IndexKind::Hash {
            index.kind = IndexKind::Plain;
        }
        if !index.parts.is_empty() {
            add_index(&mut indexes, index);
        }
    }
    let mut has_new_index = false;
    for (at, clause) in change.keys.iter().enumerate() {
        if clause.if_not_exists && exists(clause, old, &change.keys[..at]) {
            continue;
        }
        has_new_index = true;
        add_index(&mut indexes, resolved(&clause.index, table, rules)?);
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
    add_row_end(table);
    rehash(table, rules);
    // MariaDB leaves the order alone unless an index is added or a promoted key's column changes.
    let is_untouched = |(_, at): (_, usize)| {
        (origins.iter()).any(|it| it.clause.is_none() && it.former_name == old.columns[at].name)
    };
    let promoted = old.key().filter(|key| key.name != PRIMARY);
    let key_changed = promoted.is_some_and(|key| !columns(old, key).all(is_untouched));
    if !change.is_ordered && (!rules.dialect.mariadb || has_new_index || key_changed) {
        sort(table);
    }
    require_primary_columns(table);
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
            // An implied index may have outlived its place here, and shifted the names after it.
            (Removed::Index, _, None)
                if !removal.if_exists && table.indexes.iter().any(is_unique_under_chosen_name) =>
            {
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

fn is_unique_under_chosen_name(index: &Index) -> bool {
    index.unique && first_column(index).is_some_and(|column| index.name.starts_with(column))
}

/// Points a part of an old index at its new column. False if that is gone.
fn follow_column(
    part: &mut IndexPart,
    old: &Table,
    table: &Table,
    origins: &[Origin],
    rules: Rules,
) -> bool {
    let Some(name) = &part.column else {
        return true;
    };
    let now = origins
        .iter()
        .position(|it| same_name(&it.former_name, name));
    let (Some(before), Some(now)) = (old.column_index(name), now) else {
        return false;
    };
    let (before, column) = (&old.columns[before], &table.columns[now]);
    // Where the server loses sight of the old column's length, the old part's becomes a prefix.
    let letter = letter_bytes(before.charset.as_deref());
    let bytes = key_bytes(part, before);
    let has_labels =
        !rules.dialect.mariadb && longest_value(before).is_some_and(|it| it * letter != bytes);
    if origins[now].is_added || has_labels {
        part.prefix = u32::try_from(bytes / letter)
            .ok()
            .filter(|it| (1..u32::from(u16::MAX)).contains(it));
    }
    part.prefix = part.prefix.filter(|prefix| match column.kind {
        ColumnType::Text { .. } | ColumnType::Blob { .. } => true,
        _ => length(column).is_some_and(|length| *prefix < length),
    });
    attach(part, column);
    true
}

fn attach(part: &mut IndexPart, column: &Column) {
    part.column = Some(column.name.clone());
    // All of a POINT still counts as a prefix.
    if column.kind == ColumnType::Point {
        part.prefix = Some(25);
    }
}

/// Of an ENUM or a SET, in characters.
fn longest_value(column: &Column) -> Option<u64> {
    let letters = |label: &String| label.chars().count() as u64;
    match &column.kind {
        ColumnType::Enum { labels } => labels.iter().map(letters).max(),
        ColumnType::Set { labels } => labels.iter().map(letters).reduce(|a, b| a + 1 + b),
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
fn resolved(index: &Index, table: &Table, rules: Rules) -> Result<Index> {
    let mut index = index.clone();
    // In MariaDB a part without a column is a period, WITHOUT OVERLAPS.
    if rules.dialect.mariadb && index.parts.pop_if(|it| it.column.is_none()).is_some() {
        let ends = [Period::ValidTo, Period::ValidFrom].map(|role| period_part(table, role));
        index.parts.extend(ends.into_iter().flatten());
    }
    for part in &mut index.parts {
        let Some(name) = &part.column else { continue };
        let column = &table.columns[table.column_index(name).ok_or_else(|| missing(name))?];
        let is_whole = matches!(index.kind, IndexKind::FullText | IndexKind::Spatial)
            || !is_blob(&column.kind) && length(column).is_none_or(|it| Some(it) <= part.prefix);
        part.prefix = part.prefix.filter(|_| !is_whole);
        attach(part, column);
    }
    Ok(index)
}

/// Of two indexes that would serve a foreign key, the implied or else the shorter one goes.
fn add_index(indexes: &mut Vec<Index>, new: Index) {
    let covers = |long: &Index, short: &Index| {
        let is_same =
            |(a, b): (&IndexPart, &IndexPart)| a.column == b.column && a.prefix == b.prefix;
        short.kind == IndexKind::Implied
            && long.kind != IndexKind::Hash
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

fn period_part(table: &Table, role: Period) -> Option<IndexPart> {
    let column = table.columns.iter().find(|it| it.period == Some(role))?;
    Some(IndexPart {
        column: Some(column.name.clone()),
        ..IndexPart::default()
    })
}

/// The unique keys of a system-versioned table end in its declared ROW END column.
fn add_row_end(table: &mut Table) {
    let [Some(start), Some(end)] = [Period::Start, Period::End].map(|it| period_part(table, it))
    else {
        return;
    };
    let is_period = |part: &IndexPart| part.column == start.column || part.column == end.column;
    for index in &mut table.indexes {
        if index.unique && !index.parts.iter().any(is_period) {
            index.parts.push(end.clone());
        }
    }
}

pub fn has_nullable_part(table: &Table, index: &Index) -> bool {
    columns(table, index).any(|(_, at)| table.columns[at].nullable)
}

/// Decides which unique keys MariaDB hashes.
fn rehash(table: &mut Table, rules: Rules) {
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
    table.indexes = indexes;
}

/// Puts the indexes in the server's order, which decides the key of a table without a primary one.
pub fn sort(table: &mut Table) {
    let mut indexes = std::mem::take(&mut table.indexes);
    indexes.sort_by_cached_key(|index| {
        let is_hash = index.kind == IndexKind::Hash;
        let rank = (index.unique && !is_hash).then(|| {
            (
                index.name != PRIMARY,
                has_nullable_part(table, index),
                index.parts.iter().any(|part| part.prefix.is_some()),
            )
        });
        (
            !index.unique,
            is_hash,
            rank,
            index.kind == IndexKind::FullText,
        )
    });
    table.indexes = indexes;
}

fn key_bytes(part: &IndexPart, column: &Column) -> u64 {
    let letter = letter_bytes(column.charset.as_deref());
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
        _ => return u32::MAX.into(),
    })
}

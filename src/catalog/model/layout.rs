//! Which columns a table has after a statement, and in what order.
//!
//! The server does this in two passes, and so does [`arrange`]. First each old column is dropped,
//! redefined or kept, all by its old name. Then additions and moves apply from left to right, by
//! the new names.

use std::collections::BTreeSet;

use super::column::{self, Context};
use crate::catalog::ddl::{Alteration, ColumnClause, ColumnEdit, Place, Removed};
use crate::catalog::table::{lower_case, same_name};
use crate::catalog::{Column, DdlError, Result, Table, within};

pub struct Layout {
    pub columns: Vec<Column>,
    pub history: History,
}

/// What keys need to know of how the columns came about.
pub struct History {
    /// For each new column, the name that the old table's keys know it by.
    pub former_names: Vec<String>,
    /// For each column clause, whether IF EXISTS or IF NOT EXISTS cancelled it.
    pub cancelled: Vec<bool>,
}

struct Slot {
    column: Column,
    former_name: String,
    /// The clause that defined it, if one did.
    clause: Option<usize>,
}

pub fn arrange(old: &Table, change: &Alteration, context: &Context) -> Result<Layout> {
    let cancelled = cancelled_clauses(old, change);
    let clauses = (change.columns.iter().enumerate()).filter(|(at, _)| !cancelled[*at]);
    let clauses: Vec<_> = clauses.collect();
    let mut edits: Vec<_> = change.edits.iter().collect();
    let mut slots = keep_or_redefine(old, change, &clauses, &mut edits, context)?;
    for (at, clause) in clauses {
        add_or_move(&mut slots, at, clause, context)?;
    }
    // What is left names a new column, or is under IF EXISTS.
    for (name, edit) in edits {
        let is_named = |slot: &&mut Slot| same_name(&slot.column.name, name);
        match slots.iter_mut().find(is_named) {
            Some(slot) if matches!(edit, ColumnEdit::Default(_)) => {
                apply_edit(&mut slot.column, edit, context);
            }
            _ if context.rules.dialect.mariadb => {}
            _ => return Err(missing(name)),
        }
    }
    if !old.columns.is_empty()
        && let Some(at) = slots.iter().position(|it| is_generated_key(&it.column))
        && old.columns.first().is_some_and(is_generated_key)
        && !context.rules.dialect.mariadb
    {
        slots[..=at].rotate_right(1);
    }
    within(slots.len(), 4096, "columns")?;
    let mut names = BTreeSet::new();
    for Slot { column, .. } in &slots {
        if !names.insert(column.name.chars().map(lower_case).collect::<String>()) {
            return Err(DdlError::DuplicateColumn(column.name.clone()));
        }
    }
    let slots = slots.into_iter();
    let (columns, former_names) = slots.map(|it| (it.column, it.former_name)).unzip();
    let history = History {
        former_names,
        cancelled,
    };
    Ok(Layout { columns, history })
}

/// MariaDB judges these against the old table, and against the clauses before them.
fn cancelled_clauses(old: &Table, change: &Alteration) -> Vec<bool> {
    let mut cancelled = Vec::new();
    for clause in &change.columns {
        let name = &clause.definition.column.name;
        let is_cancelled = clause.conditional
            && match &clause.replaces {
                Some(replaced) => old.column_index(replaced).is_none(),
                None => {
                    let mut earlier = change.columns.iter().zip(&cancelled);
                    old.column_index(name).is_some()
                        || earlier.any(|(earlier, cancelled): (_, &bool)| {
                            !cancelled && same_name(&earlier.definition.column.name, name)
                        })
                }
            };
        cancelled.push(is_cancelled);
    }
    cancelled
}

fn keep_or_redefine(
    old: &Table,
    change: &Alteration,
    clauses: &[(usize, &ColumnClause)],
    edits: &mut Vec<&(String, ColumnEdit)>,
    context: &Context,
) -> Result<Vec<Slot>> {
    let mut dropped = vec![false; old.columns.len()];
    for removal in change.drops.iter().filter(|it| it.kind == Removed::Column) {
        match old.column_index(&removal.name) {
            Some(at) => dropped[at] = true,
            None if removal.if_exists => {}
            None => return Err(missing(&removal.name)),
        }
    }
    let mut slots = Vec::new();
    for (old, dropped) in old.columns.iter().zip(dropped) {
        if dropped || old.internal {
            continue;
        }
        let is_old = |name: &String| same_name(name, &old.name);
        let clause = (clauses.iter()).find(|(_, it)| it.replaces.as_ref().is_some_and(is_old));
        let column = if let Some((_, clause)) = clause {
            column::define(&clause.definition, context)
        } else {
            let mut column = old.clone();
            if let Some(charset) = context.convert_to {
                column::convert(&mut column, charset, context.rules);
            }
            for (_, edit) in edits.extract_if(.., |(name, _)| is_old(name)) {
                apply_edit(&mut column, edit, context);
            }
            column
        };
        slots.push(Slot {
            column,
            former_name: old.name.clone(),
            clause: clause.map(|(at, _)| *at),
        });
    }
    Ok(slots)
}

fn add_or_move(
    slots: &mut Vec<Slot>,
    at: usize,
    clause: &ColumnClause,
    context: &Context,
) -> Result<()> {
    let named = |slots: &[Slot], name: &str| {
        let found = slots.iter().position(|it| same_name(&it.column.name, name));
        found.ok_or_else(|| missing(name))
    };
    let slot = match slots.iter().position(|slot| slot.clause == Some(at)) {
        Some(_) if clause.place.is_none() => return Ok(()),
        Some(redefined) => slots.remove(redefined),
        None => {
            let column = column::define(&clause.definition, context);
            if let Some(replaced) = &clause.replaces {
                // MariaDB can redefine what the same statement has added or renamed.
                if !context.rules.dialect.mariadb {
                    return Err(missing(replaced));
                }
                slots.remove(named(slots, replaced)?);
            }
            Slot {
                former_name: column.name.clone(),
                column,
                clause: Some(at),
            }
        }
    };
    let position = match &clause.place {
        Some(Place::First) => 0,
        Some(Place::After(name)) => named(slots, name)? + 1,
        None => slots.len(),
    };
    slots.insert(position, slot);
    Ok(())
}

fn apply_edit(column: &mut Column, edit: &ColumnEdit, context: &Context) {
    match edit {
        ColumnEdit::Default(clause) => column::set_default(column, clause.as_ref(), context.rules),
        ColumnEdit::Invisible(invisible) => column.invisible = *invisible,
        ColumnEdit::Rename(name) => name.clone_into(&mut column.name),
    }
}

/// The column of MySQL's generated invisible primary key, which it keeps in front.
fn is_generated_key(column: &Column) -> bool {
    column.invisible && column.auto_increment && same_name(&column.name, "my_row_id")
}

pub fn missing(name: &str) -> DdlError {
    DdlError::Missing {
        kind: "column",
        name: name.to_owned(),
    }
}

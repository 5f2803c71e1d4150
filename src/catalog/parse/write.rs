//! The tables that a write logged as a statement may change.

use std::collections::BTreeSet;

use super::cursor::Parser;
use super::lexer::Kind;
use crate::catalog::{Result, TableName};

const MODIFIERS: &[&str] = &[
    "LOW_PRIORITY",
    "DELAYED",
    "HIGH_PRIORITY",
    "QUICK",
    "IGNORE",
];

/// These are logged only when a routine in them writes.
const QUERIES: &[&str] = &["SELECT", "DO", "CALL", "("];

/// Reserved words that can follow a table, and so are not its alias.
const AFTER_TABLE: &[&str] = &[
    "SET",
    "WHERE",
    "ON",
    "USING",
    "JOIN",
    "INNER",
    "CROSS",
    "LEFT",
    "RIGHT",
    "NATURAL",
    "STRAIGHT_JOIN",
    "USE",
    "IGNORE",
    "FORCE",
    "ORDER",
    "LIMIT",
    "FOR",
    "RETURNING",
];

/// A table, and what the rest of the statement calls it.
type Reference = (TableName, String);

impl Parser<'_> {
    /// `None` if the statement is no write; no tables if it does not name them.
    pub fn write(&mut self) -> Option<Vec<TableName>> {
        if self.sees("WITH") && self.skip_until(&["UPDATE", "DELETE", "SELECT"]).is_err() {
            return Some(Vec::new());
        }
        let tables = if self.eat_any(&["INSERT", "REPLACE"]) {
            while self.eat_any(MODIFIERS) || self.eat("INTO") {}
            self.table_name().map(|name| vec![name])
        } else if self.eat_any(&["LOAD DATA", "LOAD XML"]) {
            self.load_target().map(|name| vec![name])
        } else if self.eat("UPDATE") {
            self.update_targets()
        } else if self.eat("DELETE") {
            self.delete_targets()
        } else if self.sees_any(QUERIES) || self.peek(Kind::Unreadable).is_some() {
            Ok(Vec::new())
        } else {
            return None;
        };
        Some(tables.unwrap_or_default())
    }

    fn load_target(&mut self) -> Result<TableName> {
        self.skip_until(&["INTO TABLE"])?;
        self.expect("INTO TABLE")?;
        self.table_name()
    }

    fn update_targets(&mut self) -> Result<Vec<TableName>> {
        while self.eat_any(MODIFIERS) {}
        let references = self.table_references(&["SET"])?;
        Ok(match self.assigned_qualifiers() {
            Ok(qualifiers) => called(references, &qualifiers),
            Err(_) => references.into_iter().map(|(name, _)| name).collect(),
        })
    }

    /// Fails at a bare column, which could be any table's.
    fn assigned_qualifiers(&mut self) -> Result<BTreeSet<String>> {
        self.expect("SET")?;
        let mut qualifiers = BTreeSet::new();
        loop {
            let mut qualifier = self.database_name()?;
            self.expect(".")?;
            if self.sees_at(1, ".") {
                qualifier = self.database_name()?;
            }
            qualifiers.insert(qualifier);
            self.skip_until(&[",", "WHERE", "ORDER BY"])?;
            if !self.eat(",") {
                return Ok(qualifiers);
            }
        }
    }

    fn delete_targets(&mut self) -> Result<Vec<TableName>> {
        while self.eat_any(MODIFIERS) {}
        let from_first = self.eat_any(&["FROM", "HISTORY FROM"]);
        let start = self.position;
        let mut targets = BTreeSet::new();
        loop {
            // Only the last part counts, and it may be an alias.
            targets.insert(self.table_name_in(Some(""))?.table);
            self.eat(". *");
            if !self.eat(",") {
                break;
            }
        }
        if !self.eat(if from_first { "USING" } else { "FROM" }) {
            self.position = start;
            return Ok(vec![self.table_name()?]);
        }
        Ok(called(self.table_references(&["WHERE"])?, &targets))
    }

    fn table_references(&mut self, until: &[&str]) -> Result<Vec<Reference>> {
        let mut references = Vec::new();
        let mut table_next = true;
        while !self.at_end() && !self.sees_any(until) {
            if self.eat_any(&[",", "JOIN", "STRAIGHT_JOIN"]) {
                table_next = true;
            } else if !table_next {
                self.eat("FOR JOIN");
                self.skip()?;
            } else if self.sees_any(&["( SELECT", "( WITH", "( VALUES", "LATERAL", "JSON_TABLE ("])
            {
                table_next = false;
            } else if !self.eat_any(&["(", "{ OJ"]) {
                references.push(self.table_reference()?);
                table_next = false;
            }
        }
        Ok(references)
    }

    fn table_reference(&mut self) -> Result<Reference> {
        let name = self.table_name()?;
        if self.eat("PARTITION") {
            self.skip()?;
        }
        self.eat("AS");
        let is_name = self.peek(Kind::Word).or(self.peek(Kind::QuotedName));
        let alias = match is_name {
            Some(_) if !self.sees_any(AFTER_TABLE) => self.database_name()?,
            _ => name.table.clone(),
        };
        Ok((name, alias))
    }
}

/// The tables that go by these names, or all of them if a name is not accounted for.
fn called(references: Vec<Reference>, names: &BTreeSet<String>) -> Vec<TableName> {
    let aliases: BTreeSet<_> = references.iter().map(|(_, alias)| alias.clone()).collect();
    let all = !names.is_subset(&aliases);
    (references.into_iter())
        .filter(|(_, alias)| all || names.contains(alias))
        .map(|(name, _)| name)
        .collect()
}

//! Indexes and constraints.

use super::cursor::Parser;
use crate::catalog::ddl::{Alteration, KeyClause};
use crate::catalog::table::PRIMARY;
use crate::catalog::{ForeignKey, Index, IndexKind, IndexPart, Result, TableName, within};

const CONSTRAINTS: &[&str] = &[
    "PRIMARY KEY",
    "UNIQUE",
    "FOREIGN KEY",
    "CHECK",
    "REFERENCES",
];

impl Parser<'_> {
    /// Whether a list's next item is something other than a column.
    pub fn at_key(&self) -> bool {
        self.sees_any(CONSTRAINTS)
            || self.sees_any(&["CONSTRAINT", "KEY", "INDEX", "FULLTEXT", "SPATIAL"])
            || self.sees_any(&["PERIOD FOR", "PERIOD IF NOT EXISTS"])
    }

    pub fn constraint_name(&mut self) -> Result<Option<String>> {
        if !self.eat("CONSTRAINT") {
            return Ok(None);
        }
        self.eat("IF NOT EXISTS");
        if self.sees_any(CONSTRAINTS) {
            return Ok(None);
        }
        self.column_name().map(Some)
    }

    pub fn key(&mut self, table: &TableName, change: &mut Alteration) -> Result<()> {
        let constraint = self.constraint_name()?;
        if self.sees_any(&["CHECK", "PERIOD FOR SYSTEM_TIME"]) {
            return self.skip_rest_of_clause();
        }
        if self.eat_any(&["PERIOD FOR", "PERIOD IF NOT EXISTS FOR"]) {
            self.name()?;
            self.expect("(")?;
            let start = self.name()?;
            self.expect(",")?;
            change.period = Some([start, self.name()?]);
            return self.expect(")");
        }
        let (is_primary, is_foreign) = (self.eat("PRIMARY"), self.eat("FOREIGN"));
        let mut index = self.index_kind();
        self.eat_any(&["KEY", "INDEX"]);
        let if_not_exists = self.eat("IF NOT EXISTS");
        let mut name = None;
        if !self.sees_any(&["(", "USING"]) {
            name = Some(self.column_name()?);
        }
        self.index_body(&mut index)?;
        let mut foreign = None;
        if is_foreign {
            let index_names_key = self.session.dialect.mariadb;
            let key_name = constraint
                .clone()
                .or(name.clone().filter(|_| index_names_key));
            foreign = Some(self.references(table, key_name.unwrap_or_default())?);
            index.kind = IndexKind::Implied;
            index.name = constraint.or(name).unwrap_or_default();
        } else if is_primary {
            (index.unique, index.kind) = (true, IndexKind::Plain);
            PRIMARY.clone_into(&mut index.name);
        } else {
            index.name = name.or(constraint).unwrap_or_default();
        }
        change.keys.push(KeyClause {
            index,
            foreign,
            if_not_exists,
        });
        Ok(())
    }

    pub fn index_kind(&mut self) -> Index {
        let unique = self.eat("UNIQUE");
        let kind = if self.eat("FULLTEXT") {
            IndexKind::FullText
        } else if self.eat("SPATIAL") {
            IndexKind::Spatial
        } else {
            IndexKind::Plain
        };
        Index {
            unique,
            kind,
            ..Index::default()
        }
    }

    pub fn index_algorithm(&mut self, index: &mut Index) -> Result<bool> {
        if !self.eat_any(&["USING", "TYPE"]) {
            return Ok(false);
        }
        if self.sees("HASH") && index.unique && self.session.dialect.mariadb {
            index.kind = IndexKind::Hash;
        }
        self.skip()?;
        Ok(true)
    }

    /// The parts and the options.
    pub fn index_body(&mut self, index: &mut Index) -> Result<()> {
        self.index_algorithm(index)?;
        self.expect("(")?;
        loop {
            index.parts.push(self.index_part()?);
            within(index.parts.len(), 64, "parts in an index")?;
            if !self.eat(",") {
                break;
            }
        }
        self.expect(")")?;
        while !self.at_item_end() && !self.sees("REFERENCES") && !self.at_partitioning() {
            if !self.index_algorithm(index)? {
                self.skip()?;
            }
        }
        Ok(())
    }

    fn index_part(&mut self) -> Result<IndexPart> {
        let mut part = IndexPart::default();
        if self.sees("(") {
            self.skip()?;
        } else {
            let name = self.name()?;
            part.column = (!self.eat("WITHOUT OVERLAPS")).then_some(name);
            if self.eat("(") {
                part.prefix = Some(self.size()?);
                self.expect(")")?;
            }
        }
        part.descending = self.eat("DESC");
        self.eat("ASC");
        Ok(part)
    }

    pub fn references(&mut self, table: &TableName, name: String) -> Result<ForeignKey> {
        self.expect("REFERENCES")?;
        let parent = self.table_name_in(Some(&table.database))?;
        self.skip_parentheses()?;
        if self.eat("MATCH") {
            self.skip()?;
        }
        let mut cascades = false;
        while self.eat_any(&["ON DELETE", "ON UPDATE"]) {
            if self.eat_any(&["CASCADE", "SET NULL"]) {
                cascades = true;
            } else if !self.eat_any(&["RESTRICT", "NO ACTION", "SET DEFAULT"]) {
                return Err(self.expected("a foreign key's action"));
            }
        }
        Ok(ForeignKey {
            name,
            parent,
            cascades,
        })
    }
}

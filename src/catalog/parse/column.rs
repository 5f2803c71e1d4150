//! A column's definition.

use super::cursor::Parser;
use crate::catalog::ddl::{Alteration, ColumnClause, ColumnDefinition, KeyClause, Place};
use crate::catalog::table::PRIMARY;
use crate::catalog::{Index, IndexKind, IndexPart, Period, Result, TableName, charset, within};

/// Attributes that change nothing in the model.
const FLAGS: &[&str] = &[
    "VIRTUAL",
    "STORED",
    "PERSISTENT",
    "GENERATED ALWAYS",
    "ENFORCED",
    "NOT ENFORCED",
    "NOT SECONDARY",
    "ENABLE",
    "WITHOUT SYSTEM VERSIONING",
];

/// The same, followed by one value.
const SETTINGS: &[&str] = &["COLUMN_FORMAT", "STORAGE", "SRID", "CHECK"];

/// The keys that a column's attributes ask for.
#[derive(Default)]
struct ColumnKeys {
    primary: bool,
    unique: bool,
    foreign: Option<KeyClause>,
}

impl Parser<'_> {
    /// A name, a type, attributes and a place.
    pub fn column(
        &mut self,
        table: &TableName,
        change: &mut Alteration,
        replaces: Option<String>,
        conditional: bool,
    ) -> Result<()> {
        let name = self.column_name()?;
        let mut definition = self.data_type()?;
        definition.column.name = name;
        let mut keys = ColumnKeys::default();
        if definition.column.declared.name == "SERIAL" {
            make_serial(&mut definition, &mut keys);
        }
        while !self.at_item_end() && !self.sees_any(&["FIRST", "AFTER"]) && !self.at_partitioning()
        {
            if self.eat("WITH SYSTEM VERSIONING") {
                change.versioning = Some(true);
            } else if !self.key_attribute(table, &mut definition, &mut keys)? {
                self.attribute(&mut definition)?;
            }
        }
        let place = if self.eat("AFTER") {
            Some(Place::After(self.name()?))
        } else {
            self.eat("FIRST").then_some(Place::First)
        };
        keys.unique &= !(keys.primary && self.session.dialect.mariadb);
        for name in [keys.primary.then_some(PRIMARY), keys.unique.then_some("")]
            .iter()
            .flatten()
        {
            let index = Index {
                name: (*name).to_owned(),
                unique: true,
                ..index_on(&definition)
            };
            change.keys.push(KeyClause {
                index,
                foreign: None,
                if_not_exists: conditional,
            });
        }
        change.keys.extend(keys.foreign);
        change.columns.push(ColumnClause {
            replaces,
            conditional,
            definition,
            place,
        });
        within(change.columns.len(), 4096, "columns")
    }

    fn key_attribute(
        &mut self,
        table: &TableName,
        definition: &mut ColumnDefinition,
        keys: &mut ColumnKeys,
    ) -> Result<bool> {
        let constraint = self.constraint_name()?;
        if self.eat_any(&["PRIMARY KEY", "KEY"]) {
            keys.primary = true;
            definition.nullable = Some(false);
        } else if self.eat_any(&["UNIQUE KEY", "UNIQUE"]) {
            keys.unique = true;
        } else if self.eat("SERIAL DEFAULT VALUE") {
            make_serial(definition, keys);
        } else if self.sees("REFERENCES") {
            let name = constraint.unwrap_or_default();
            let foreign = Some(self.references(table, name.clone())?);
            let index = Index {
                name,
                kind: IndexKind::Implied,
                ..index_on(definition)
            };
            let dialect = self.session.dialect;
            // Older servers read the clause and ignore it.
            let honoured = dialect.version >= if dialect.mariadb { 100_500 } else { 90_000 };
            keys.foreign = honoured.then_some(KeyClause {
                index,
                foreign,
                if_not_exists: false,
            });
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn attribute(&mut self, definition: &mut ColumnDefinition) -> Result<()> {
        let column = &mut definition.column;
        if self.eat("NOT NULL") {
            definition.says_not_null = true;
            definition.nullable = Some(false);
        } else if self.eat("NULL") {
            definition.nullable = Some(true);
        } else if self.eat("DEFAULT") {
            let (clause, spelling) = self.spelt_default_clause()?;
            (definition.default, column.declared.default) = (Some(clause), spelling);
        } else if self.eat("BINARY") {
            column.declared.binary = true;
        } else if self.eat("COMMENT") {
            column.comment = Some(self.string()?).filter(|text| !text.is_empty());
        } else if self.eat("AUTO_INCREMENT") {
            column.auto_increment = true;
            definition.nullable = Some(false);
        } else if self.eat("ON UPDATE") {
            column.on_update = self.current_timestamp()?;
        } else if self.eat_charset_keyword() {
            column.charset = Some(charset::canonical(&self.name_or_string()?)?.to_owned());
        } else if self.eat("COLLATE") {
            if !self.eat("DEFAULT")
                && let Some(charset) = charset::of_collation(&self.name_or_string()?)?
            {
                column.charset = Some(charset.to_owned());
            }
        } else if let Some((_, charset)) =
            [("ASCII", "latin1"), ("UNICODE", "ucs2"), ("BYTE", "binary")]
                .into_iter()
                .find(|(word, _)| self.eat(word))
        {
            column.charset = Some(charset.to_owned());
        } else if self.eat("AS ROW") {
            let is_end = self.sees("END");
            self.skip()?;
            column.period = Some(if is_end { Period::End } else { Period::Start });
            column.generated = true;
        } else if self.eat("AS") {
            column.generated = true;
            self.skip()?;
        } else if self.sees_any(&["VISIBLE", "INVISIBLE"]) {
            column.invisible = self.sees("INVISIBLE");
            self.skip()?;
        } else if self.sees_at(1, "=") {
            // An engine's own attribute, or COMPRESSED=zlib.
            self.position += 2;
            self.skip()?;
        } else if self.eat_any(SETTINGS)
            || self.eat_any(&["ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"])
        {
            self.skip()?;
        } else if !self.eat_any(FLAGS) && !self.eat("COMPRESSED") {
            return Err(self.expected("a column attribute"));
        }
        Ok(())
    }

    pub fn eat_charset_keyword(&mut self) -> bool {
        self.eat_any(&["CHARACTER SET", "CHAR SET", "CHARSET"])
    }
}

fn make_serial(definition: &mut ColumnDefinition, keys: &mut ColumnKeys) {
    definition.column.auto_increment = true;
    definition.nullable = Some(false);
    keys.unique = true;
}

fn index_on(definition: &ColumnDefinition) -> Index {
    let part = IndexPart {
        column: Some(definition.column.name.clone()),
        ..IndexPart::default()
    };
    Index {
        parts: vec![part],
        ..Index::default()
    }
}

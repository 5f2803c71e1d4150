//! The grammar: which kind of statement this is, and what it says.

mod alter;
mod column;
mod cursor;
mod key;
mod lexer;
mod literal;
mod types;
mod write;

use cursor::Parser;

use super::ddl::{Action, Alteration, Body, CharsetChoice, KeyClause, Removal, Removed, Rules};
use super::session::Mode;
use super::{Ddl, DdlError, Result, Session, Statement, TableName, charset, within};

/// How MariaDB lays out a sequence's row.
const SEQUENCE_COLUMNS: &str = "(next_not_cached_value BIGINT(21) NOT NULL,
    minimum_value BIGINT(21) NOT NULL, maximum_value BIGINT(21) NOT NULL,
    start_value BIGINT(21) NOT NULL, increment BIGINT(21) NOT NULL,
    cache_size BIGINT(21) UNSIGNED NOT NULL, cycle_option TINYINT(1) UNSIGNED NOT NULL,
    cycle_count BIGINT(21) NOT NULL)";

const QUERY: &[&str] = &[
    "SELECT", "AS", "IGNORE", "REPLACE", "TABLE", "VALUES", "( SELECT", "( WITH", "( VALUES",
    "( TABLE", "( (",
];

impl Statement {
    /// Never fails: DDL that cannot be read makes the tables that it names unknown.
    pub fn parse(sql: &str, session: &Session) -> Self {
        let mut parser = Parser::new(sql, session);
        while parser.eat("SET STATEMENT") && parser.skip_until(&["FOR"]).is_ok() {
            parser.eat("FOR");
        }
        if let Some(tables) = parser.write() {
            return Self::Write(tables);
        }
        let mut named = Vec::new();
        let action = match parser.action(&mut named) {
            Ok(Some(action)) => action,
            Ok(None) => return Self::Other,
            Err(DdlError::CreateSelect) => return Self::Write(named),
            Err(error) => Action::Unreadable {
                tables: named,
                error,
            },
        };
        let rules = Rules {
            dialect: session.dialect,
            explicit_timestamps: session.explicit_defaults_for_timestamp,
            round_fractions: session.has(Mode::RoundFractions),
        };
        Self::Ddl(Ddl { action, rules })
    }
}

impl Parser<'_> {
    /// Notes in `named` each table that a failure leaves in doubt.
    fn action(&mut self, named: &mut Vec<TableName>) -> Result<Option<Action>> {
        if self.eat("CREATE") {
            self.create(named)
        } else if self.eat("ALTER") {
            self.alter(named)
        } else if self.eat("DROP") {
            self.drop(named)
        } else if self.eat_any(&["RENAME TABLE", "RENAME TABLES"]) {
            self.rename(named).map(Some)
        } else if self.eat("TRUNCATE") {
            self.eat("TABLE");
            Ok(Some(Action::Truncate(self.table_name()?)))
        } else {
            Ok(None)
        }
    }

    fn noted_table(&mut self, named: &mut Vec<TableName>) -> Result<TableName> {
        let name = self.table_name()?;
        named.push(name.clone());
        self.skip_wait()?;
        Ok(name)
    }

    fn create(&mut self, named: &mut Vec<TableName>) -> Result<Option<Action>> {
        let replace = self.eat("OR REPLACE");
        if self.eat_any(&["DATABASE", "SCHEMA"]) {
            let if_not_exists = self.eat("IF NOT EXISTS");
            let name = self.database_name()?;
            let charset = self.database_charset().ok().and_then(|charset| {
                charset.or_else(|| charset::canonical(self.session.server_charset).ok())
            });
            return Ok(Some(Action::CreateDatabase {
                name,
                charset,
                if_not_exists,
                replace,
            }));
        }
        let is_sequence = self.eat("SEQUENCE");
        if !is_sequence && !self.eat("TABLE") {
            return self.create_index(named, replace);
        }
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = self.noted_table(named)?;
        let body = if is_sequence {
            self.sequence_body(&name)
        } else {
            self.table_body(&name)
        };
        // With OR REPLACE it has to stay DDL, since it ends an earlier definition.
        if matches!(body, Err(DdlError::CreateSelect)) && !replace {
            return Err(DdlError::CreateSelect);
        }
        Ok(Some(Action::CreateTable {
            name,
            if_not_exists,
            body,
        }))
    }

    fn table_body(&mut self, name: &TableName) -> Result<Body> {
        if self.eat_any(&["LIKE", "( LIKE"]) {
            return self.table_name().map(Body::Like);
        }
        let mut definition = Box::default();
        if self.sees("(") && !self.sees_any(QUERY) {
            self.table_elements(name, &mut definition, false)?;
        }
        while !self.at_end() {
            if self.sees_any(QUERY) || self.sees("WITH") && !self.sees("WITH SYSTEM VERSIONING") {
                return Err(DdlError::CreateSelect);
            } else if self.eat("PARTITION BY") {
                self.skip_until(QUERY)?;
            } else if !self.eat_any(&[",", "START TRANSACTION"]) {
                self.table_option(&mut definition)?;
            }
        }
        if definition.columns.is_empty() {
            return Err(self.expected("columns"));
        }
        Ok(Body::Definition(definition))
    }

    fn sequence_body(&mut self, name: &TableName) -> Result<Body> {
        let mut definition = Box::<Alteration>::default();
        Parser::new(SEQUENCE_COLUMNS, &self.session).table_elements(
            name,
            &mut definition,
            false,
        )?;
        definition.sequence = Some(true);
        while !self.at_end() {
            if self.sees_any(&["ENGINE", "COMMENT"]) {
                self.table_option(&mut definition)?;
            } else if !self.charset_option(&mut definition.charset)? {
                self.skip()?;
            }
        }
        Ok(Body::Definition(definition))
    }

    fn create_index(
        &mut self,
        named: &mut Vec<TableName>,
        replace: bool,
    ) -> Result<Option<Action>> {
        let mut index = self.index_kind();
        if !self.eat("INDEX") {
            return Ok(None);
        }
        let if_not_exists = self.eat("IF NOT EXISTS");
        index.name = self.name()?;
        self.index_algorithm(&mut index)?;
        self.expect("ON")?;
        let name = self.noted_table(named)?;
        self.index_body(&mut index)?;
        self.expect_end()?;
        let mut change = Box::<Alteration>::default();
        change.drops.extend(replace.then(|| Removal {
            kind: Removed::Index,
            name: index.name.clone(),
            if_exists: true,
        }));
        change.keys.push(KeyClause {
            index,
            foreign: None,
            if_not_exists,
        });
        Ok(Some(Action::AlterTable { name, change }))
    }

    fn alter(&mut self, named: &mut Vec<TableName>) -> Result<Option<Action>> {
        if self.eat_any(&["DATABASE", "SCHEMA"]) {
            return self.alter_database().map(Some);
        }
        self.eat("ONLINE");
        let ignore = self.eat("IGNORE");
        self.eat("ONLINE");
        if !self.eat("TABLE") {
            return Ok(None);
        }
        self.eat("IF EXISTS");
        let name = self.noted_table(named)?;
        let mut change = Box::<Alteration>::default();
        let start = self.position;
        // A rename alone leaves the definition untouched, as RENAME TABLE does.
        if let Some(new) = self.new_name().filter(|_| self.at_end()) {
            return Ok(Some(Action::RenameTables(vec![(name, new)])));
        }
        self.position = start;
        if let Err(error) = self.alter_clauses(&name, &mut change) {
            named.extend(change.rename.or_else(|| self.later_rename()));
            return Err(error);
        }
        if ignore && change.keys.iter().any(|key| key.index.unique) {
            change.unlogged = Some("ALTER IGNORE deletes rows with duplicate keys");
        }
        Ok(Some(Action::AlterTable { name, change }))
    }

    /// The new name that an ALTER gives after a clause that could not be read.
    fn later_rename(&mut self) -> Option<TableName> {
        loop {
            self.skip_until(&["RENAME"]).ok()?;
            if self.at_end() {
                return None;
            }
            if let Some(name) = self.new_name() {
                return Some(name);
            }
        }
    }

    /// Passes a RENAME, and gives the name if it is the table that is renamed.
    fn new_name(&mut self) -> Option<TableName> {
        if !self.eat("RENAME") || self.sees_any(&["COLUMN", "INDEX", "KEY"]) {
            return None;
        }
        self.eat_any(&["TO", "AS", "="]);
        self.table_name().ok()
    }

    fn alter_database(&mut self) -> Result<Action> {
        let has_value = |it: lexer::Token| it.kind == lexer::Kind::String || it.text == "=";
        let is_option = self.sees_any(&["DEFAULT", "CHARACTER", "CHAR", "COLLATE", "READ"]);
        let name = if is_option || self.ahead(1).is_some_and(has_value) {
            self.current_database()?
        } else {
            self.database_name()?
        };
        let charset = self.database_charset();
        Ok(Action::AlterDatabase { name, charset })
    }

    /// The character set that a database's options give, if any.
    fn database_charset(&mut self) -> Result<Option<&'static str>> {
        let mut choice = None;
        while !self.at_end() {
            if !self.charset_option(&mut choice)? && !self.at_end() {
                self.skip()?;
            }
        }
        let charset = choice.map(|choice| match choice {
            CharsetChoice::Named(charset) => Ok(charset),
            CharsetChoice::OfDatabase => charset::canonical(self.session.server_charset),
        });
        charset.transpose()
    }

    fn drop(&mut self, named: &mut Vec<TableName>) -> Result<Option<Action>> {
        if self.eat_any(&["DATABASE", "SCHEMA"]) {
            self.eat("IF EXISTS");
            return Ok(Some(Action::DropDatabase(self.database_name()?)));
        }
        if self.eat("INDEX") {
            let removal = Removal {
                kind: Removed::Index,
                if_exists: self.eat("IF EXISTS"),
                name: self.name()?,
            };
            self.expect("ON")?;
            let name = self.noted_table(named)?;
            let mut change = Box::<Alteration>::default();
            change.drops.push(removal);
            return Ok(Some(Action::AlterTable { name, change }));
        }
        if !self.eat_any(&["TABLE", "TABLES", "SEQUENCE"]) {
            return Ok(None);
        }
        self.eat("IF EXISTS");
        self.noted_table(named)?;
        while self.eat(",") {
            self.noted_table(named)?;
        }
        self.eat_any(&["RESTRICT", "CASCADE"]);
        self.expect_end()?;
        Ok(Some(Action::DropTables(std::mem::take(named))))
    }

    fn rename(&mut self, named: &mut Vec<TableName>) -> Result<Action> {
        self.eat("IF EXISTS");
        let mut pairs = Vec::new();
        loop {
            let old = self.noted_table(named)?;
            self.expect("TO")?;
            pairs.push((old, self.noted_table(named)?));
            if !self.eat(",") {
                self.expect_end()?;
                within(pairs.len(), 100_000, "renames")?;
                return Ok(Action::RenameTables(pairs));
            }
        }
    }
}

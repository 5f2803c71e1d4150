//! The clauses of ALTER TABLE, and table options.

use super::cursor::Parser;
use crate::catalog::ddl::{Alteration, CharsetChoice, ColumnEdit, Partner, Removal, Removed};
use crate::catalog::table::PRIMARY;
use crate::catalog::{Result, TableName, charset, within};

/// Options that change nothing in the model, and may lack their `=`.
const OPTIONS: &[&str] = &[
    "ALGORITHM",
    "AUTO_INCREMENT",
    "AUTOEXTEND_SIZE",
    "AVG_ROW_LENGTH",
    "CHECKSUM",
    "COMPRESSION",
    "CONNECTION",
    "DATA DIRECTORY",
    "DELAY_KEY_WRITE",
    "ENCRYPTION",
    "ENGINE_ATTRIBUTE",
    "INDEX DIRECTORY",
    "INSERT_METHOD",
    "KEY_BLOCK_SIZE",
    "LOCK",
    "MAX_ROWS",
    "MIN_ROWS",
    "PACK_KEYS",
    "PAGE_CHECKSUM",
    "PASSWORD",
    "ROW_FORMAT",
    "SECONDARY_ENGINE",
    "SECONDARY_ENGINE_ATTRIBUTE",
    "STATS_AUTO_RECALC",
    "STATS_PERSISTENT",
    "STATS_SAMPLE_PAGES",
    "STORAGE",
    "TABLESPACE",
    "TABLE_CHECKSUM",
    "TRANSACTIONAL",
    "UNION",
];

/// Clauses that change neither the model nor any row.
const IDLE: &[&str] = &[
    "FORCE",
    "DISABLE KEYS",
    "ENABLE KEYS",
    "WITH VALIDATION",
    "WITHOUT VALIDATION",
    "ALTER INDEX",
    "ALTER KEY",
    "ALTER CHECK",
    "ALTER CONSTRAINT",
    "DROP CHECK",
    "DROP PERIOD FOR SYSTEM_TIME",
];

/// The same, for clauses that run to the end of the statement.
const IDLE_TO_END: &[&str] = &[
    "ADD PARTITION",
    "ANALYZE PARTITION",
    "CHECK PARTITION",
    "COALESCE PARTITION",
    "OPTIMIZE PARTITION",
    "REBUILD PARTITION",
    "REORGANIZE PARTITION",
    "REPAIR PARTITION",
    "UPGRADE PARTITIONING",
    "SECONDARY_LOAD",
    "SECONDARY_UNLOAD",
    "ORDER BY",
];

const UNLOGGED: &[(&str, &str)] = &[
    ("DROP PARTITION", "a partition was dropped"),
    ("TRUNCATE PARTITION", "a partition was truncated"),
    ("DISCARD", "a tablespace was discarded"),
    ("IMPORT", "a tablespace was imported"),
];

impl Parser<'_> {
    pub fn at_partitioning(&self) -> bool {
        self.sees_any(&["PARTITION BY", "REMOVE PARTITIONING"])
    }

    pub fn skip_rest_of_clause(&mut self) -> Result<()> {
        self.skip_until(&[",", ")", "PARTITION BY"])
    }

    pub fn alter_clauses(&mut self, table: &TableName, change: &mut Alteration) -> Result<()> {
        while !self.at_end() {
            if !self.eat(",") && !self.partition_clause(change)? {
                self.alter_clause(table, change)?;
            }
            let count = change.edits.len() + change.drops.len() + change.index_renames.len();
            within(count, 8192, "clauses")?;
        }
        Ok(())
    }

    fn partition_clause(&mut self, change: &mut Alteration) -> Result<bool> {
        let mut with_partner = |parser: &mut Self, partner, cause| -> Result<()> {
            parser.skip_until(&["TABLE"])?;
            parser.expect("TABLE")?;
            change.partner = Some((parser.table_name()?, partner));
            change.unlogged = Some(cause);
            Ok(())
        };
        if self.sees("EXCHANGE PARTITION") {
            with_partner(self, Partner::Exchanged, "a partition was exchanged")?;
        } else if self.sees("CONVERT PARTITION") {
            with_partner(self, Partner::SplitOff, "a partition became a table")?;
        } else if self.sees("CONVERT TABLE") {
            with_partner(self, Partner::Absorbed, "a table became a partition")?;
        } else if let Some((_, cause)) = UNLOGGED.iter().find(|(phrase, _)| self.sees(phrase)) {
            change.unlogged = Some(cause);
        } else if !self.at_partitioning() && !self.sees_any(IDLE_TO_END) {
            return Ok(false);
        }
        self.skip_until(&[])?;
        Ok(true)
    }

    fn alter_clause(&mut self, table: &TableName, change: &mut Alteration) -> Result<()> {
        if self.eat_any(IDLE) {
            self.skip_rest_of_clause()?;
        } else if self.eat_any(&["DROP PERIOD FOR", "DROP PERIOD IF EXISTS FOR"]) {
            self.name()?;
            change.drops_period = true;
        } else if self.eat("ADD SYSTEM VERSIONING") {
            change.versioning = Some(true);
        } else if self.eat("DROP SYSTEM VERSIONING") {
            change.versioning = Some(false);
        } else if self.eat("ADD") {
            self.add_clause(table, change)?;
        } else if self.eat("DROP") {
            change.drops.push(self.drop_clause()?);
        } else if self.sees_any(&["CHANGE", "MODIFY"]) {
            let renames = self.sees("CHANGE");
            self.position += 1;
            self.eat("COLUMN");
            let if_exists = self.eat("IF EXISTS");
            let start = self.position;
            let old_name = self.column_name()?;
            if !renames {
                self.position = start;
            }
            self.column(table, change, Some(old_name), if_exists)?;
        } else if self.eat("ALTER") {
            self.eat("COLUMN");
            self.eat("IF EXISTS");
            change.edits.push((self.column_name()?, self.edit()?));
        } else if self.eat("RENAME COLUMN") {
            let (old, new) = self.renaming()?;
            change.edits.push((old, ColumnEdit::Rename(new)));
        } else if self.eat_any(&["RENAME INDEX", "RENAME KEY"]) {
            change.index_renames.push(self.renaming()?);
        } else if self.eat("RENAME") {
            self.eat_any(&["TO", "AS", "="]);
            change.rename = Some(self.table_name()?);
        } else if self.eat("CONVERT TO") {
            self.charset_option(&mut change.convert_to)?;
            if self.sees("COLLATE") {
                self.charset_option(&mut change.convert_to)?;
            }
            if !self.session.dialect.mariadb {
                change.charset = change.convert_to;
            }
            // Some servers take the session's database here, and some the table's.
            if matches!(change.convert_to, Some(CharsetChoice::OfDatabase))
                && self.current_database()? != table.database
            {
                return Err(self.expected("a character set's name"));
            }
        } else {
            self.table_option(change)?;
        }
        Ok(())
    }

    fn add_clause(&mut self, table: &TableName, change: &mut Alteration) -> Result<()> {
        if self.at_key() {
            return self.key(table, change);
        }
        self.eat("COLUMN");
        let if_not_exists = self.eat("IF NOT EXISTS");
        if self.sees("(") {
            return self.table_elements(table, change, if_not_exists);
        }
        self.column(table, change, None, if_not_exists)
    }

    /// Columns and keys, in parentheses.
    pub fn table_elements(
        &mut self,
        table: &TableName,
        change: &mut Alteration,
        if_not_exists: bool,
    ) -> Result<()> {
        self.expect("(")?;
        loop {
            if self.at_key() {
                self.key(table, change)?;
            } else {
                self.column(table, change, None, if_not_exists)?;
            }
            if !self.eat(",") {
                return self.expect(")");
            }
        }
    }

    fn drop_clause(&mut self) -> Result<Removal> {
        let is_primary = self.eat("PRIMARY KEY");
        let kind = if is_primary || self.eat_any(&["INDEX", "KEY"]) {
            Removed::Index
        } else if self.eat("FOREIGN KEY") {
            Removed::ForeignKey
        } else if self.eat("CONSTRAINT") {
            Removed::Constraint
        } else {
            self.eat("COLUMN");
            Removed::Column
        };
        let if_exists = self.eat("IF EXISTS");
        let name = if is_primary {
            PRIMARY.to_owned()
        } else {
            self.column_name()?
        };
        self.eat_any(&["RESTRICT", "CASCADE"]);
        Ok(Removal {
            kind,
            name,
            if_exists,
        })
    }

    fn edit(&mut self) -> Result<ColumnEdit> {
        if self.eat("SET DEFAULT") {
            let (clause, spelling) = self.spelt_default_clause()?;
            Ok(ColumnEdit::Default(Some(clause), spelling))
        } else if self.eat("DROP DEFAULT") {
            Ok(ColumnEdit::Default(None, None))
        } else if self.eat("SET VISIBLE") {
            Ok(ColumnEdit::Invisible(false))
        } else {
            self.expect("SET INVISIBLE")?;
            Ok(ColumnEdit::Invisible(true))
        }
    }

    fn renaming(&mut self) -> Result<(String, String)> {
        self.eat("IF EXISTS");
        let old = self.column_name()?;
        self.expect("TO")?;
        Ok((old, self.column_name()?))
    }

    pub fn table_option(&mut self, change: &mut Alteration) -> Result<()> {
        if self.charset_option(&mut change.charset)? {
            return Ok(());
        }
        if self.eat("ENGINE") {
            self.eat("=");
            let engine = self.name_or_string()?.to_ascii_lowercase();
            let proper = match engine.as_str() {
                "innobase" => "innodb",
                "heap" => "memory",
                "merge" => "mrg_myisam",
                "maria" => "aria",
                "ndb" => "ndbcluster",
                other => other,
            };
            change.engine = Some(proper.to_owned());
        } else if self.eat("COMMENT") {
            self.eat("=");
            change.comment = Some(self.string()?);
        } else if self.eat("SEQUENCE") {
            self.eat("=");
            change.sequence = Some(!self.sees_any(&["0", "DEFAULT"]));
            self.skip()?;
        } else if self.eat("WITH SYSTEM VERSIONING") {
            change.versioning = Some(true);
        } else if self.eat_any(OPTIONS) || self.sees_at(1, "=") && self.name().is_ok() {
            self.eat("=");
            let start = self.position;
            if self.literal().is_err() {
                self.position = start;
                self.skip()?;
            }
        } else {
            return Err(self.expected("a clause or a table option"));
        }
        Ok(())
    }

    /// CHARACTER SET or COLLATE, of a table or a database.
    pub fn charset_option(&mut self, choice: &mut Option<CharsetChoice>) -> Result<bool> {
        self.eat("DEFAULT");
        if self.eat_charset_keyword() {
            self.eat("=");
            if self.eat("DEFAULT") {
                choice.get_or_insert(CharsetChoice::OfDatabase);
            } else {
                let charset = charset::canonical(&self.name_or_string()?)?;
                *choice = Some(CharsetChoice::Named(charset));
            }
        } else if self.eat("COLLATE") {
            self.eat("=");
            if !self.eat("DEFAULT")
                && let Some(charset) = charset::of_collation(&self.name_or_string()?)?
            {
                *choice = Some(CharsetChoice::Named(charset));
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

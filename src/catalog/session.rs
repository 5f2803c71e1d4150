//! What the meaning of a statement depends on, besides its text.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    pub mariadb: bool,
    /// 80402 for 8.4.2.
    pub version: u32,
    /// Whether `lower_case_table_names` is on.
    pub lower_case_names: bool,
}

/// The state that a query event carries.
#[derive(Clone, Copy, Debug)]
pub struct Session<'a> {
    pub dialect: Dialect,
    pub database: Option<&'a str>,
    pub sql_mode: u64,
    pub server_charset: &'a str,
    pub explicit_defaults_for_timestamp: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Mode {
    RealAsFloat,
    AnsiQuotes,
    NoBackslashEscapes,
    MaxDb,
    Oracle,
    BracketQuotes,
    EmptyStringIsNull,
    RoundFractions,
}

impl Dialect {
    pub(super) fn is_mysql_8(&self) -> bool {
        !self.mariadb && self.version >= 80_000
    }

    /// A database's or table's name as the server stores it.
    pub fn fold(&self, name: &str) -> String {
        if self.lower_case_names {
            name.chars().map(super::table::lower_case).collect()
        } else {
            name.to_owned()
        }
    }
}

impl Session<'_> {
    pub(super) fn has(&self, mode: Mode) -> bool {
        let bit = |position: u32| self.sql_mode >> position & 1 == 1;
        let mariadb = self.dialect.mariadb;
        match mode {
            Mode::RealAsFloat => bit(0),
            Mode::AnsiQuotes => bit(2),
            Mode::Oracle => mariadb && bit(9),
            Mode::BracketQuotes => mariadb && bit(10),
            Mode::MaxDb => bit(12),
            Mode::NoBackslashEscapes => bit(20),
            Mode::EmptyStringIsNull => mariadb && bit(32),
            // MariaDB's TIME_ROUND_FRACTIONAL, and MySQL's TIME_TRUNCATE_FRACTIONAL.
            Mode::RoundFractions if mariadb => bit(34),
            Mode::RoundFractions => !bit(32),
        }
    }
}

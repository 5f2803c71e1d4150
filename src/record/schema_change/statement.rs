//! Just enough reading of a statement to choose whether it is published, and how it is split.

const PUBLISHED: &str = "TABLE TABLES DATABASE SCHEMA INDEX EVENT TABLESPACE";
/// Accounts and servers come with passwords.
const WITHHELD: &str =
    "USER ROLE SERVER PASSWORD PRIVILEGES VIEW FUNCTION PROCEDURE TRIGGER PACKAGE TEMPORARY";
/// More words than any statement has before the one that says what it is about.
const OPENING: usize = 64;

/// A statement that belongs in the schema-change topic.
pub struct Statement<'a> {
    sql: &'a str,
    /// Its first word, and the word for what it acts on, in upper case.
    pub verb: String,
    pub object: String,
}

impl<'a> Statement<'a> {
    pub fn published(sql: &'a str) -> Option<Self> {
        let words = tokens(sql)
            .take(OPENING)
            .map(|(_, word)| word.to_ascii_uppercase());
        let mut words: Vec<_> = words.collect();
        if words.get(1).is_some_and(|word| word == "STATEMENT") {
            words.drain(..=words.iter().position(|word| word == "FOR")?);
        }
        let is_in = |list: &str, word: &str| list.split(' ').any(|own| own == word);
        let (verb, rest) = words.split_first()?;
        let object = match verb.as_str() {
            "USE" => "DATABASE",
            "SET" if rest.first()? == "CHARACTER_SET_SERVER" => "",
            "CREATE" | "ALTER" | "DROP" | "RENAME" | "FLUSH" => (rest.iter())
                .find(|word| is_in(PUBLISHED, word) || is_in(WITHHELD, word))
                .filter(|word| is_in(PUBLISHED, word))?,
            _ => return None,
        };
        Some(Self {
            sql,
            verb: verb.clone(),
            object: object.replace("SCHEMA", "DATABASE"),
        })
    }

    pub fn has_word(&self, word: &str) -> bool {
        (tokens(self.sql).take(OPENING)).any(|(_, own)| own.eq_ignore_ascii_case(word))
    }

    /// The text of each `a TO b` of a RENAME TABLE.
    pub fn renamings(&self) -> Vec<&'a str> {
        let mut tokens = tokens(self.sql).skip(1);
        let mut start = tokens.next().map_or(0, |(at, table)| at + table.len());
        let commas = tokens.filter(|(_, token)| *token == ",").map(|(at, _)| at);
        let piece = |end| self.sql[std::mem::replace(&mut start, end + 1)..end].trim();
        commas.chain([self.sql.len()]).map(piece).collect()
    }
}

/// The unquoted words and the commas outside comments, with their offsets.
fn tokens(sql: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_word = |c: char| c.is_ascii_alphabetic() || c == '_';
    let mut rest = sql;
    std::iter::from_fn(move || {
        loop {
            let mut characters = rest.chars();
            let first = characters.next()?;
            let after = characters.as_str();
            let past = |end: &str| after.split_once(end).map_or("", |(_, rest)| rest);
            rest = match first {
                '`' | '\'' | '"' => past(&rest[..1]),
                '#' => past("\n"),
                '-' if after.starts_with("- ") => past("\n"),
                '/' if after.starts_with("*M!") => &after[3..],
                '/' if after.starts_with('*') && !after.starts_with("*!") => past("*/"),
                _ if first == ',' || is_word(first) => {
                    let length = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
                    let at = sql.len() - rest.len();
                    let (token, tail) = rest.split_at(length.max(1));
                    rest = tail;
                    return Some((at, token));
                }
                _ => after,
            };
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_statements_about_tables_and_databases_are_published() {
        for (sql, is_published) in [
            ("/* user */ create table user (password int)", true),
            ("/*!40000 ALTER TABLE t DISABLE KEYS */", true),
            ("-- view\nCREATE UNIQUE INDEX i ON t (a)", true),
            ("SET STATEMENT lock_wait_timeout=1 FOR DROP SCHEMA d", true),
            ("CREATE USER `table` IDENTIFIED BY 'secret'", false),
            (
                "SET STATEMENT a=1 FOR ALTER USER u IDENTIFIED BY 'secret'",
                false,
            ),
            ("SET PASSWORD FOR u = 'secret'", false),
            (
                "CREATE DEFINER=`table`@`%` TRIGGER g BEFORE INSERT ON t",
                false,
            ),
            ("DROP /*!40005 TEMPORARY */ TABLE IF EXISTS t", false),
            ("GRANT CREATE ON TABLE t TO u", false),
            ("TRUNCATE TABLE t", false),
            ("INSERT INTO t TABLE s", false),
            ("", false),
        ] {
            assert_eq!(Statement::published(sql).is_some(), is_published, "{sql}");
        }
    }

    #[test]
    fn a_rename_is_split_at_its_own_commas() {
        let statement = Statement::published("rename table `a,b` TO c , d.e to `é`").unwrap();
        assert_eq!(statement.renamings(), ["`a,b` TO c", "d.e to `é`"]);
    }
}

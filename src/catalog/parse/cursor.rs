//! Steps through tokens. Nothing here or in the grammar recurses.

use super::lexer::{self, Kind, Token};
use crate::catalog::{DdlError, Result, Session, TableName, within};

/// Names have at most 64 characters.
const MAX_NAME_BYTES: usize = 256;

pub struct Parser<'a> {
    pub session: Session<'a>,
    tokens: Vec<Token<'a>>,
    pub position: usize,
    length: usize,
}

impl<'a> Parser<'a> {
    pub fn new(sql: &'a str, session: &Session<'a>) -> Self {
        Self {
            session: *session,
            tokens: lexer::tokens(sql, session),
            position: 0,
            length: sql.len(),
        }
    }

    pub fn ahead(&self, distance: usize) -> Option<Token<'a>> {
        self.tokens.get(self.position + distance).copied()
    }

    pub fn tokens_since(&self, start: usize) -> &[Token<'a>] {
        self.tokens.get(start..self.position).unwrap_or_default()
    }

    /// The next token, if it is of this kind.
    pub fn peek(&self, kind: Kind) -> Option<&'a str> {
        let token = self.ahead(0)?;
        (token.kind == kind).then_some(token.text)
    }

    pub fn take(&mut self, kind: Kind) -> Option<&'a str> {
        let text = self.peek(kind)?;
        self.position += 1;
        Some(text)
    }

    /// Whether the token this far ahead follows the one before it without a gap.
    pub fn is_attached(&self, distance: usize) -> bool {
        let before = (self.position + distance).checked_sub(1);
        let pair = before.and_then(|at| self.tokens.get(at..at + 2));
        matches!(pair, Some([a, b]) if a.at + a.text.len() == b.at)
    }

    /// Whether these keywords or symbols, separated by spaces, come next.
    pub fn sees(&self, phrase: &str) -> bool {
        self.sees_at(0, phrase)
    }

    pub fn sees_at(&self, distance: usize, phrase: &str) -> bool {
        phrase.split(' ').zip(distance..).all(|(word, distance)| {
            (self.ahead(distance)).is_some_and(|token| token.text.eq_ignore_ascii_case(word))
        })
    }

    pub fn sees_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.sees(phrase))
    }

    pub fn eat(&mut self, phrase: &str) -> bool {
        let seen = self.sees(phrase);
        if seen {
            self.position += phrase.split(' ').count();
        }
        seen
    }

    pub fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    pub fn expect(&mut self, phrase: &'static str) -> Result<()> {
        if !self.eat(phrase) {
            return Err(self.expected(phrase));
        }
        Ok(())
    }

    pub fn expected(&self, expected: &'static str) -> DdlError {
        let at = self.ahead(0).map_or(self.length, |token| token.at);
        DdlError::Syntax { expected, at }
    }

    pub fn at_end(&self) -> bool {
        self.ahead(0).is_none() || self.sees(";")
    }

    pub fn expect_end(&self) -> Result<()> {
        if !self.at_end() {
            return Err(self.expected("the end"));
        }
        Ok(())
    }

    pub fn at_item_end(&self) -> bool {
        self.at_end() || self.sees_any(&[",", ")"])
    }

    /// Passes one token, or one pair of parentheses with all that is inside.
    pub fn skip(&mut self) -> Result<()> {
        let mut depth = 0_usize;
        loop {
            let token = self.ahead(0).filter(|it| it.kind != Kind::Unreadable);
            match token.ok_or_else(|| self.expected("more text"))?.text {
                "(" => depth += 1,
                ")" => depth = depth.saturating_sub(1),
                _ => {}
            }
            self.position += 1;
            if depth == 0 {
                return Ok(());
            }
        }
    }

    pub fn skip_parentheses(&mut self) -> Result<()> {
        if self.sees("(") { self.skip() } else { Ok(()) }
    }

    /// Stops before the next of these phrases outside parentheses, or at the end.
    pub fn skip_until(&mut self, phrases: &[&str]) -> Result<()> {
        while !self.at_end() && !self.sees_any(phrases) {
            self.skip()?;
        }
        Ok(())
    }

    pub fn name(&mut self) -> Result<String> {
        let name = if let Some(word) = self.take(Kind::Word) {
            word.to_owned()
        } else if let Some(quoted) = self.take(Kind::QuotedName) {
            let (inside, quote) = quoted[1..].split_at(quoted.len() - 2);
            inside.replace(&quote.repeat(2), quote)
        } else {
            return Err(self.expected("a name"));
        };
        within(name.len(), MAX_NAME_BYTES, "bytes in a name")?;
        Ok(name)
    }

    /// The name of a character set, a collation or an engine, which may be a string.
    pub fn name_or_string(&mut self) -> Result<String> {
        match self.peek(Kind::String) {
            Some(_) => self.string(),
            None => self.name(),
        }
    }

    /// MySQL 5.7 and MariaDB let a definition qualify its column with the table.
    pub fn column_name(&mut self) -> Result<String> {
        self.eat(".");
        let mut name = self.name()?;
        while self.eat(".") {
            name = self.name()?;
        }
        Ok(name)
    }

    pub fn database_name(&mut self) -> Result<String> {
        let name = self.name()?;
        Ok(self.session.dialect.fold(&name))
    }

    pub fn current_database(&self) -> Result<String> {
        let name = self.session.database.filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| self.expected("a database's name"))?;
        Ok(self.session.dialect.fold(name))
    }

    pub fn table_name(&mut self) -> Result<TableName> {
        self.table_name_in(None)
    }

    /// A bare name is taken to be in `database`, or else in the session's.
    pub fn table_name_in(&mut self, database: Option<&str>) -> Result<TableName> {
        self.eat(".");
        let first = self.database_name()?;
        if !self.sees(". *") && self.eat(".") {
            return Ok(TableName::new(first, self.database_name()?));
        }
        match database {
            Some(database) => Ok(TableName::new(database, first)),
            None => Ok(TableName::new(self.current_database()?, first)),
        }
    }

    /// MariaDB's limit on waiting for a lock.
    pub fn skip_wait(&mut self) -> Result<()> {
        if self.eat("WAIT") {
            self.literal()?;
        }
        self.eat("NOWAIT");
        Ok(())
    }
}

//! Strings, numbers and defaults.

use super::cursor::Parser;
use super::lexer::Kind;
use crate::catalog::ddl::{DefaultClause, Literal};
use crate::catalog::session::Mode;
use crate::catalog::{Result, charset};

const NOW: &[&str] = &["CURRENT_TIMESTAMP", "NOW (", "LOCALTIME", "LOCALTIMESTAMP"];

impl Parser<'_> {
    pub fn string(&mut self) -> Result<String> {
        let quoted = (self.take(Kind::String)).ok_or_else(|| self.expected("a string"))?;
        Ok(unescape(
            quoted,
            !self.session.has(Mode::NoBackslashEscapes),
        ))
    }

    /// Strings that follow one another are one.
    fn strings(&mut self) -> Result<String> {
        let mut text = self.string()?;
        while self.peek(Kind::String).is_some() {
            text += &self.string()?;
        }
        Ok(text)
    }

    /// A length or a precision. The server ignores a fraction.
    pub fn size(&mut self) -> Result<u32> {
        let number = self.number().unwrap_or_default();
        let whole = number.split('.').next().and_then(|it| it.parse().ok());
        whole.ok_or_else(|| self.expected("a length"))
    }

    /// Joins the tokens of an unsigned number, such as `1`, `.`, `5e`, `-` and `3`.
    fn number(&mut self) -> Option<String> {
        let start = self.position;
        let mut text = String::new();
        while let Some(token) = self.ahead(0) {
            let continues = match token.text {
                "." => !text.contains('.'),
                "+" | "-" => text.ends_with(['e', 'E']),
                word => word.bytes().all(|it| b"0123456789eE".contains(&it)),
            };
            if !continues || self.position > start && !self.is_attached(0) {
                break;
            }
            text += token.text;
            self.position += 1;
        }
        if text.parse::<f64>().is_err() {
            self.position = start;
            return None;
        }
        Some(text)
    }

    fn bits(&mut self) -> Option<Vec<u8>> {
        let word = self.peek(Kind::Word)?;
        let quoted = self.ahead(1).filter(|next| next.text.starts_with('\''));
        let (radix, digits, tokens) = match quoted.filter(|_| self.is_attached(1)) {
            Some(quoted) => (word, quoted.text.trim_matches('\''), 2),
            None => (word.strip_prefix('0')?.get(..1)?, word.get(2..)?, 1),
        };
        let (radix, per_byte) = match radix {
            "x" | "X" => (16, 2),
            "b" | "B" => (2, 8),
            _ => return None,
        };
        let byte = |digits: &[u8]| u8::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
        let bytes = digits.as_bytes().rchunks(per_byte).rev().map(byte);
        let bytes = bytes.collect::<Option<_>>()?;
        self.position += tokens;
        Some(bytes)
    }

    pub fn literal(&mut self) -> Result<Literal> {
        if let Some(bytes) = self.bits() {
            return Ok(Literal::Bits(bytes));
        }
        let introducer = self.peek(Kind::Word).and_then(|it| it.strip_prefix('_'));
        if let Some(charset) = introducer.and_then(|name| charset::canonical(name).ok()) {
            self.position += 1;
            let bytes = match self.bits() {
                Some(bytes) => bytes,
                None => self.strings()?.into_bytes(),
            };
            return Ok(Literal::Encoded(charset, bytes));
        }
        if self.ahead(1).is_some_and(|next| next.kind == Kind::String) {
            self.eat_any(&["N", "DATE", "TIME", "TIMESTAMP"]);
        }
        if self.peek(Kind::String).is_some() {
            return self.strings().map(Literal::Text);
        }
        if self.eat_any(&["NULL", "\\ N"]) {
            return Ok(Literal::Null);
        }
        for (word, number) in [("FALSE", "0"), ("TRUE", "1")] {
            if self.eat(word) {
                return Ok(Literal::Number(number.to_owned()));
            }
        }
        let sign = if self.eat("-") { "-" } else { "" };
        self.eat("+");
        let number = self.number().ok_or_else(|| self.expected("a literal"))?;
        Ok(Literal::Number(format!("{sign}{number}")))
    }

    pub fn current_timestamp(&mut self) -> Result<bool> {
        if !self.sees_any(NOW) {
            return Ok(false);
        }
        self.position += 1;
        self.skip_parentheses()?;
        Ok(true)
    }

    /// What follows DEFAULT, and how it is spelt if it is a literal other than NULL.
    pub fn spelt_default_clause(&mut self) -> Result<(DefaultClause, Option<String>)> {
        let start = self.position;
        let clause = self.default_clause()?;
        let is_value =
            matches!(&clause, DefaultClause::Literal(it) if !matches!(it, Literal::Null));
        let tokens = self.tokens_since(start);
        let mut strings = tokens
            .iter()
            .filter(|it| it.kind == Kind::String)
            .peekable();
        let spelling = is_value.then(|| match strings.peek() {
            Some(_) => strings.map(|it| &it.text[1..it.text.len() - 1]).collect(),
            None => tokens.iter().map(|it| it.text).collect(),
        });
        Ok((clause, spelling))
    }

    fn default_clause(&mut self) -> Result<DefaultClause> {
        let start = self.position;
        // To MariaDB a constant in parentheses is still a constant.
        let mut depth = 0;
        while self.session.dialect.mariadb && self.eat("(") {
            depth += 1;
        }
        let constant = if self.current_timestamp()? {
            Some(DefaultClause::CurrentTimestamp)
        } else {
            self.literal().ok().map(|literal| match literal {
                Literal::Text(text)
                    if text.is_empty() && self.session.has(Mode::EmptyStringIsNull) =>
                {
                    DefaultClause::Literal(Literal::Null)
                }
                literal => DefaultClause::Literal(literal),
            })
        };
        if let Some(constant) = constant
            && (0..depth).all(|_| self.eat(")"))
        {
            return Ok(constant);
        }
        self.position = start;
        self.skip_operand()?;
        Ok(DefaultClause::Expression)
    }

    /// An expression in parentheses, or one of those that MariaDB takes without.
    fn skip_operand(&mut self) -> Result<()> {
        if self.eat_any(&["NEXT VALUE FOR", "PREVIOUS VALUE FOR"]) {
            return self.column_name().map(drop);
        }
        for (open, close) in [("CASE", "END"), ("{", "}")] {
            let mut depth = usize::from(self.eat(open));
            if depth > 0 {
                while depth > 0 {
                    depth = depth + usize::from(self.sees(open)) - usize::from(self.sees(close));
                    self.skip()?;
                }
                return Ok(());
            }
        }
        if !self.sees("(") {
            while self.eat("@") {}
            self.column_name()?;
        }
        self.skip_parentheses()
    }
}

fn unescape(quoted: &str, backslashes: bool) -> String {
    let mut letters = quoted.chars();
    let quote = letters.next();
    letters.next_back();
    let mut text = String::with_capacity(quoted.len());
    while let Some(letter) = letters.next() {
        if Some(letter) == quote {
            text.extend(letters.next());
        } else if letter == '\\' && backslashes {
            match letters.next() {
                Some('0') => text.push('\0'),
                Some('b') => text.push('\x08'),
                Some('n') => text.push('\n'),
                Some('r') => text.push('\r'),
                Some('t') => text.push('\t'),
                Some('Z') => text.push('\x1a'),
                Some(wildcard @ ('%' | '_')) => text.extend(['\\', wildcard]),
                other => text.extend(other),
            }
        } else {
            text.push(letter);
        }
    }
    text
}

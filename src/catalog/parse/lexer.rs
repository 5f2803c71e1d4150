//! Splits a statement into tokens.
//!
//! sqlparser's tokenizer finds where words, strings and comments end. It reads a stand-in of the
//! same length, in which all that MySQL allows in a name is one letter and the openings of
//! versioned comments are blank. So `123e` stays whole, and a versioned comment's content is read
//! as the code that it is. A token's text always comes from the original.

use sqlparser::tokenizer::{self, Tokenizer};

use crate::catalog::Session;
use crate::catalog::session::Mode;

/// Beyond these the rest of a statement is [`Kind::Unreadable`].
const MAX_BYTES: usize = 8 << 20;
const MAX_TOKENS: usize = 1 << 20;

/// sqlparser's tokens are large, so it is given this many bytes at a time.
const WINDOW: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, a bare name, or digits.
    Word,
    QuotedName,
    String,
    /// One character.
    Symbol,
    /// An unclosed quote or comment, or a statement beyond the limits. Always last.
    Unreadable,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// With its quotes.
    pub text: &'a str,
    pub at: usize,
}

#[derive(Debug)]
struct Quoting {
    ansi: bool,
    brackets: bool,
    backslashes: bool,
}

impl sqlparser::dialect::Dialect for Quoting {
    fn is_identifier_start(&self, letter: char) -> bool {
        letter == 'w'
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        letter == 'w'
    }

    fn is_delimited_identifier_start(&self, quote: char) -> bool {
        quote == '`' || self.ansi && quote == '"' || self.brackets && quote == '['
    }

    fn supports_string_literal_backslash_escape(&self) -> bool {
        self.backslashes
    }

    fn supports_hash_comment(&self) -> bool {
        true
    }

    fn requires_single_line_comment_whitespace(&self) -> bool {
        true
    }
}

pub fn tokens<'a>(sql: &'a str, session: &Session) -> Vec<Token<'a>> {
    let quoting = Quoting {
        ansi: session.has(Mode::AnsiQuotes),
        brackets: session.has(Mode::BracketQuotes),
        backslashes: !session.has(Mode::NoBackslashEscapes),
    };
    let mariadb = session.dialect.mariadb;
    let head = &sql.as_bytes()[..sql.floor_char_boundary(MAX_BYTES)];
    let stand_in = stand_in(head, mariadb);
    let mut tokens = Vec::new();
    let (mut at, mut window) = (0, WINDOW);
    let (mut versioned, mut closing) = (false, false);
    while at < head.len() && tokens.len() < MAX_TOKENS {
        let (start, end) = (at, head.len().min(at + window));
        let mut pieces = pieces(&stand_in[start..end], &quoting);
        if end < head.len() {
            // The window's edge may have cut the last piece, or split `-- ` into two.
            pieces.truncate(pieces.len().saturating_sub(2));
        } else if pieces.is_empty() {
            break;
        }
        window = if pieces.is_empty() {
            window + window / 2
        } else {
            WINDOW
        };
        for (kind, piece_end) in pieces {
            let (text, rest) = (&sql[at..start + piece_end], &head[at..]);
            match kind {
                None => {}
                Some(Kind::Symbol) if closing => closing = false,
                Some(Kind::Symbol) if opening(rest, mariadb).is_some() => versioned = true,
                Some(Kind::Symbol) if versioned && rest.starts_with(b"*/") => {
                    (versioned, closing) = (false, true);
                }
                Some(kind) => tokens.push(Token { kind, text, at }),
            }
            at += text.len();
        }
    }
    if at < sql.len() {
        let (kind, text) = (Kind::Unreadable, "");
        tokens.push(Token { kind, text, at });
    }
    tokens
}

/// The kind and the end of each piece up to the first error. Blanks and comments have no kind.
fn pieces(stand_in: &str, quoting: &Quoting) -> Vec<(Option<Kind>, usize)> {
    let mut found = Vec::new();
    // An error leaves text without pieces, which the caller sees.
    let _ = Tokenizer::new(quoting, stand_in)
        .with_unescape(false)
        .tokenize_with_location_into_buf(&mut found);
    let newlines = memchr::memchr_iter(b'\n', stand_in.as_bytes());
    let lines: Vec<_> = [0].into_iter().chain(newlines.map(|at| at + 1)).collect();
    let piece = |found: tokenizer::TokenWithSpan| {
        use tokenizer::Token::{DoubleQuotedString, SingleQuotedString, Whitespace, Word};
        let kind = match found.token {
            Whitespace(_) => None,
            Word(word) if word.quote_style.is_some() => Some(Kind::QuotedName),
            Word(_) => Some(Kind::Word),
            SingleQuotedString(_) | DoubleQuotedString(_) => Some(Kind::String),
            _ => Some(Kind::Symbol),
        };
        let end = found.span.end;
        (kind, lines[end.line as usize - 1] + end.column as usize - 1)
    };
    found.into_iter().map(piece).collect()
}

fn stand_in(sql: &[u8], mariadb: bool) -> String {
    let mut blank = 0..0;
    let letter = |(at, &byte): (usize, &u8)| {
        if let Some(length) = opening(&sql[at..], mariadb) {
            // The slash stays, since it may also be the end of a comment.
            blank = at + 1..at + length;
        }
        match byte {
            _ if blank.contains(&at) => ' ',
            b'\n' | b'\'' | b'"' | b'`' | b'[' | b']' | b'\\' | b'#' | b'-' | b'/' | b'*' => {
                char::from(byte)
            }
            ..=b' ' => ' ',
            b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80.. => 'w',
            _ => ',',
        }
    };
    let mut text: String = sql.iter().enumerate().map(letter).collect();
    // `--` at the very end is a comment too.
    if text.ends_with("--") {
        text.replace_range(text.len() - 2.., "  ");
    }
    text
}

/// The length of the versioned comment's opening that `text` starts with.
///
/// The version is not compared: a server logs the comments that it skipped as ordinary ones.
fn opening(text: &[u8], mariadb: bool) -> Option<usize> {
    let (mark, rest) = match text {
        [b'/', b'*', b'!', rest @ ..] => (3, rest),
        [b'/', b'*', b'M', b'!', rest @ ..] if mariadb => (4, rest),
        _ => return None,
    };
    let digits = rest.iter().take(6).take_while(|it| it.is_ascii_digit());
    let version = match digits.count() {
        6 if mariadb || rest.get(6).is_some_and(u8::is_ascii_whitespace) => 6,
        5.. => 5,
        _ => 0,
    };
    Some(mark + version)
}

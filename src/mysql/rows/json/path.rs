//! The paths of a partial update, such as `$.a."b c"[last-1]`.

use bumpalo::Bump;
use bumpalo::collections::Vec;

use super::MAX_DEPTH;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<'a> {
    Key(&'a [u8]),
    Index(usize),
    /// So many places before the last.
    FromEnd(usize),
}

pub fn parse<'a>(path: &'a [u8], arena: &'a Bump) -> Option<&'a [Step<'a>]> {
    let mut rest = path.strip_prefix(b"$")?;
    let mut steps = Vec::new_in(arena);
    while !rest.is_empty() && steps.len() < MAX_DEPTH {
        let step;
        (step, rest) = match rest {
            [b'.', b'"', quoted @ ..] => unquote(quoted, arena)?,
            [b'.', bare @ ..] => {
                let end = memchr::memchr2(b'.', b'[', bare).unwrap_or(bare.len());
                (Step::Key(&bare[..end]), &bare[end..])
            }
            [b'[', inside @ ..] => {
                let end = memchr::memchr(b']', inside)?;
                (
                    index(str::from_utf8(&inside[..end]).ok()?)?,
                    &inside[end + 1..],
                )
            }
            _ => return None,
        };
        steps.push(step);
    }
    rest.is_empty().then(|| steps.into_bump_slice())
}

fn index(text: &str) -> Option<Step<'static>> {
    Some(match text.strip_prefix("last") {
        None => Step::Index(text.parse().ok()?),
        Some("") => Step::FromEnd(0),
        Some(offset) => Step::FromEnd(offset.strip_prefix('-')?.parse().ok()?),
    })
}

/// Reads up to the closing quote. The server uses `\u` only for control characters.
fn unquote<'a>(mut rest: &'a [u8], arena: &'a Bump) -> Option<(Step<'a>, &'a [u8])> {
    let mut key = Vec::new_in(arena);
    loop {
        key.push(match *rest.split_off_first()? {
            b'"' => return Some((Step::Key(key.into_bump_slice()), rest)),
            b'\\' => match *rest.split_off_first()? {
                b'b' => 0x08,
                b'f' => 0x0C,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                b'u' => u8::from_str_radix(str::from_utf8(rest.split_off(..4)?).ok()?, 16).ok()?,
                other => other,
            },
            plain => plain,
        });
    }
}

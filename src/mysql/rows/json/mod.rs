//! MySQL's binary JSON, printed as the server prints it.
//!
//! A container finds its members by offsets, since updates in place leave gaps. Damaged offsets
//! could name the same bytes any number of times, so the work done is bounded by the input's size
//! and not only by its depth.

mod binary;
mod path;
mod printer;
mod scalar;
mod update;

use bumpalo::Bump;

use super::Malformed;
use binary::Stored;
use printer::Printer;
use update::Node;

/// The server's own limit is 100.
pub const MAX_DEPTH: usize = 128;

/// What differs between versions of the server.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    /// Whether a whole double ends in `.0`.
    marks_doubles: bool,
}

impl Style {
    pub fn of_version(version: u32) -> Self {
        Self {
            marks_doubles: version >= 80004,
        }
    }
}

/// MySQL 5.7 leaves a few control characters bare, which is not JSON. Later servers escape them.
pub(super) fn escape_controls<'a>(printed: &'a str, arena: &'a Bump) -> &'a str {
    // With no early exit, the scan is vectorised.
    if printed.bytes().fold(u8::MAX, u8::min) >= b' ' {
        return printed;
    }
    let mut printer = Printer::new(printed.len(), Style::of_version(0), arena);
    printer.escaped(printed.as_bytes(), |byte| byte < b' ');
    printer.finish()
}

pub fn print<'a>(document: &[u8], style: Style, arena: &'a Bump) -> Result<&'a str, Malformed> {
    let mut printer = Printer::new(document.len(), style, arena);
    printer.stored(Stored::document(document), 0)?;
    Ok(printer.finish())
}

/// Prints what `document` becomes through the `changes` of a partial update.
pub fn print_updated<'a>(
    document: &'a [u8],
    changes: &'a [u8],
    style: Style,
    arena: &'a Bump,
) -> Result<&'a str, Malformed> {
    let size = document.len() + changes.len();
    let mut root = Node::Stored(Stored::document(document));
    update::apply(&mut root, changes, size, arena)?;
    let mut printer = Printer::new(size, style, arena);
    printer.node(&root, 0)?;
    Ok(printer.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    const STYLE: Style = Style {
        marks_doubles: true,
    };

    /// Small arrays nested `depth` deep, in which all `width` members are the same bytes.
    fn nested(depth: usize, width: u16) -> Vec<u8> {
        let mut array = vec![0, 0, 4, 0];
        for _ in 1..depth {
            let header = 4 + 3 * width;
            let mut outer = [width, header + array.len() as u16]
                .map(u16::to_le_bytes)
                .concat();
            for _ in 0..width {
                outer.push(2);
                outer.extend(header.to_le_bytes());
            }
            array = [outer, array].concat();
        }
        [vec![2], array].concat()
    }

    #[test]
    fn depth_is_limited() {
        let arena = Bump::new();
        let deepest = "[".repeat(MAX_DEPTH) + &"]".repeat(MAX_DEPTH);
        assert_eq!(print(&nested(MAX_DEPTH, 1), STYLE, &arena), Ok(&*deepest));
        assert_eq!(
            print(&nested(MAX_DEPTH + 1, 1), STYLE, &arena),
            Err(Malformed::JsonDepth)
        );
    }

    #[test]
    fn shared_members_cannot_multiply_the_output() {
        assert_eq!(
            print(&nested(64, 4), STYLE, &Bump::new()),
            Err(Malformed::Json)
        );
    }

    #[test]
    fn an_update_of_a_missing_member_is_refused() {
        let (arena, array) = (Bump::new(), nested(2, 1));
        assert_eq!(
            print_updated(&array, b"\x02\x04$[0]", STYLE, &arena),
            Ok("[]")
        );
        let missing = print_updated(&array, b"\x02\x04$[1]", STYLE, &arena);
        assert_eq!(missing, Err(Malformed::JsonUpdate));
    }
}

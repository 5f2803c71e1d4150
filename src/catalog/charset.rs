//! What DDL needs to know of character sets.

use encoding_rs::Encoding;

use super::{DdlError, Result};

pub const BINARY: &str = "binary";

/// Each set, its longest character in bytes, and the web encoding with the same repertoire.
const CHARSETS: &[(&str, u8, &str)] = &[
    ("utf8mb4", 4, ""),
    ("utf8mb3", 3, ""),
    ("latin1", 1, "windows-1252"),
    ("binary", 1, ""),
    ("ascii", 1, ""),
    ("armscii8", 1, ""),
    ("big5", 2, "big5"),
    ("cp1250", 1, "windows-1250"),
    ("cp1251", 1, "windows-1251"),
    ("cp1256", 1, "windows-1256"),
    ("cp1257", 1, "windows-1257"),
    ("cp850", 1, ""),
    ("cp852", 1, ""),
    ("cp866", 1, "ibm866"),
    ("cp932", 2, "shift_jis"),
    ("dec8", 1, ""),
    ("eucjpms", 3, "euc-jp"),
    ("euckr", 2, "euc-kr"),
    ("gb18030", 4, ""),
    ("gb2312", 2, ""),
    ("gbk", 2, "gbk"),
    ("geostd8", 1, ""),
    ("greek", 1, "iso-8859-7"),
    ("hebrew", 1, "iso-8859-8"),
    ("hp8", 1, ""),
    ("keybcs2", 1, ""),
    ("koi8r", 1, "koi8-r"),
    ("koi8u", 1, "koi8-u"),
    ("latin2", 1, "iso-8859-2"),
    ("latin5", 1, "windows-1254"),
    ("latin7", 1, "iso-8859-13"),
    ("macce", 1, ""),
    ("macroman", 1, "macintosh"),
    ("sjis", 2, "shift_jis"),
    ("swe7", 1, ""),
    ("tis620", 1, "windows-874"),
    ("ucs2", 2, ""),
    ("ujis", 3, "euc-jp"),
    ("utf16", 4, ""),
    ("utf16le", 4, ""),
    ("utf32", 4, ""),
];

fn entry(name: &str) -> Option<&'static (&'static str, u8, &'static str)> {
    let is_alias = name.eq_ignore_ascii_case("utf8");
    let name = if is_alias { "utf8mb3" } else { name };
    CHARSETS.iter().find(|set| set.0.eq_ignore_ascii_case(name))
}

pub fn canonical(name: &str) -> Result<&'static str> {
    let set = entry(name).ok_or_else(|| DdlError::Charset(name.to_owned()))?;
    Ok(set.0)
}

/// `None` for MariaDB's collations that go with whichever set is in force.
pub fn of_collation(collation: &str) -> Result<Option<&'static str>> {
    let set = collation.split('_').next().unwrap_or(collation);
    if set.eq_ignore_ascii_case("uca1400") {
        return Ok(None);
    }
    canonical(set).map(Some)
}

pub fn max_char_bytes(charset: &str) -> u64 {
    entry(charset).map_or(1, |set| set.1.into())
}

/// What the length of any text in the set is a multiple of.
pub fn unit_bytes(charset: &str) -> usize {
    match charset {
        "ucs2" | "utf16" | "utf16le" => 2,
        "utf32" => 4,
        _ => 1,
    }
}

/// Whether the set holds text that the server's own, utf8mb3, does not.
pub fn exceeds_utf8mb3(charset: &str) -> bool {
    charset == BINARY || max_char_bytes(charset) == 4
}

/// Whether `text` is known to be stored unchanged. The server writes `?` for what a set lacks.
pub fn holds(charset: &str, text: &str) -> bool {
    // U+FFFD stands for bytes that were lost before the statement got here.
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return false;
    }
    match charset {
        _ if exceeds_utf8mb3(charset) => true,
        "utf8mb3" | "ucs2" => text.chars().all(|letter| letter <= '\u{ffff}'),
        "swe7" => text.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        _ if text.is_ascii() => true,
        // Its hanzi are a block of GBK's.
        "gb2312" => text
            .chars()
            .filter(|letter| !letter.is_ascii())
            .all(|letter| {
                let bytes = encoding_rs::GBK
                    .encode(letter.encode_utf8(&mut [0; 4]))
                    .0
                    .into_owned();
                matches!(bytes[..], [0xb0..=0xd6 | 0xd8..=0xf7, 0xa1..=0xfe] | [0xd7, 0xa1..=0xf9])
            }),
        _ => {
            let label = entry(charset).map_or("", |set| set.2);
            Encoding::for_label(label.as_bytes()).is_some_and(|encoding| {
                encoding
                    .decode_without_bom_handling(&encoding.encode(text).0)
                    .0
                    == text
            })
        }
    }
}

/// The text of a hex or bit literal, where that takes no conversion table of the server's.
pub fn decode(charset: &str, bytes: &[u8]) -> Option<String> {
    // The server pads a literal on the left to whole code units.
    let units = || {
        let width = unit_bytes(charset);
        let mut padded = vec![0; bytes.len().next_multiple_of(width) - bytes.len()];
        padded.extend_from_slice(bytes);
        padded
    };
    let through = |encoding: &'static Encoding, bytes: &[u8]| {
        let text = encoding.decode_without_bom_handling_and_without_replacement(bytes)?;
        Some(text.into_owned())
    };
    match charset {
        "utf8mb4" | "utf8mb3" | BINARY => through(encoding_rs::UTF_8, bytes),
        "latin1" => through(encoding_rs::WINDOWS_1252, bytes),
        "ucs2" | "utf16" => through(encoding_rs::UTF_16BE, &units()),
        "utf16le" => through(encoding_rs::UTF_16LE, &units()),
        "utf32" => (units().as_chunks().0.iter())
            .map(|unit| char::from_u32(u32::from_be_bytes(*unit)))
            .collect(),
        "swe7" => None,
        _ => through(encoding_rs::UTF_8, bytes).filter(|text| text.is_ascii()),
    }
}

/// The bytes of `text` in a set, where that takes no conversion table of the server's.
pub fn encode(charset: &str, text: &str) -> Option<Vec<u8>> {
    let bytes = match charset {
        "latin1" => encoding_rs::WINDOWS_1252.encode(text).0.into_owned(),
        "ucs2" | "utf16" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.as_bytes().to_vec(),
    };
    (decode(charset, &bytes)? == text).then_some(bytes)
}

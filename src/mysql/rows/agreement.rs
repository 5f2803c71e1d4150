//! Chooses how to read a column, if its definition agrees with all that the table map says.

use super::column::{Content, Reader};
use super::network::Address;
use super::table_map::{LoggedColumn, Storage};
use super::temporal::Format;
use super::{RowError, charset_of};
use crate::catalog::{Column, ColumnType};
use crate::mysql::charset::{self, Charset, Charsets};

pub fn reader(
    column: &Column,
    logged: &LoggedColumn<'_>,
    charsets: &Charsets,
    mariadb: bool,
) -> Result<Reader, RowError> {
    let mismatch = |difference| RowError::Mismatch(format!("column {} {difference}", column.name));
    // The attributes of the server's own columns are not in any statement.
    if !column.internal {
        check_attributes(column, logged, mariadb).map_err(mismatch)?;
    }
    let charset = charset_of(column, charsets)?;
    let labels = labels(column, logged, &charset).map_err(mismatch)?;
    by_type(column, logged, charset, labels, mariadb).ok_or_else(|| {
        mismatch(format!(
            "is known as {:?}{}, but logged as {:?}",
            column.kind,
            column
                .charset
                .as_ref()
                .map(|name| format!(" in {name}"))
                .unwrap_or_default(),
            logged.storage
        ))
    })
}

fn check_attributes(
    column: &Column,
    logged: &LoggedColumn<'_>,
    mariadb: bool,
) -> Result<(), String> {
    let details = &logged.details;
    let logged_as = |what: &str| Err(format!("is logged as {what}"));
    if let Some(name) = details.name.map(String::from_utf8_lossy)
        && name.to_lowercase() != column.name.to_lowercase()
    {
        return Err(format!("is logged under the name {name}"));
    }
    if logged.nullable != column.nullable {
        return logged_as(if logged.nullable { "NULL" } else { "NOT NULL" });
    }
    let known_charset = column.charset.as_deref().unwrap_or("binary");
    if let Some(name) = details
        .collation
        .and_then(|id| charset::of_collation(id, mariadb))
        && name != known_charset
    {
        return Err(format!(
            "is known in character set {known_charset}, but logged in {name}"
        ));
    }
    match column.kind {
        ColumnType::Integer { unsigned, .. } if details.unsigned == Some(!unsigned) => {
            logged_as(if unsigned { "signed" } else { "unsigned" })
        }
        ColumnType::Point if details.is_point == Some(false) => logged_as("another spatial type"),
        ColumnType::Geometry if details.is_point == Some(true) => logged_as("POINT"),
        ColumnType::Vector { dimensions } => match details.dimensions {
            Some(other) if other != u64::from(dimensions) => logged_as(&format!("VECTOR({other})")),
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}

/// The map's labels where it has them, since SHOW CREATE TABLE prints `?` for every character
/// beyond U+FFFF. Otherwise the known ones, less those that are unconfirmed.
fn labels(
    column: &Column,
    logged: &LoggedColumn<'_>,
    charset: &Charset,
) -> Result<Vec<Option<String>>, String> {
    let (ColumnType::Enum { labels: known } | ColumnType::Set { labels: known }) = &column.kind
    else {
        return Ok(Vec::new());
    };
    let mut known: Vec<_> = known.iter().cloned().map(Some).collect();
    for at in &column.unconfirmed_labels {
        known.get_mut(*at).map(Option::take);
    }
    let Some(stored) = &logged.details.labels else {
        return Ok(known);
    };
    let arena = bumpalo::Bump::new();
    let decode = |label: &&[u8]| charset.decode(label, &arena).to_owned();
    let stored: Vec<_> = stored.iter().map(decode).collect();
    // Only ASCII is sure to be the same in a statement and in the server.
    let outline = |label: &String| label.replace(|c: char| c == '?' || !c.is_ascii(), "");
    let agree = |(stored, known): (_, &Option<String>)| {
        known
            .as_ref()
            .is_none_or(|known| outline(known) == outline(stored))
    };
    if stored.len() != known.len() || !stored.iter().zip(&known).all(agree) {
        return Err("is logged with other labels".to_owned());
    }
    Ok(stored.into_iter().map(Some).collect())
}

fn by_type(
    column: &Column,
    logged: &LoggedColumn<'_>,
    charset: Charset,
    labels: Vec<Option<String>>,
    mariadb: bool,
) -> Option<Reader> {
    use ColumnType as Known;
    let string = |storage, content| string(logged, storage, content);
    let exactly = |storage, reader| (logged.storage == storage).then_some(reader);
    let text_bytes = |length| u64::from(length) * u64::from(charset.max_width());
    let fixed = |length: u32| Storage::Char {
        length: length.into(),
    };
    let address = |address: Address| string(fixed(address.width()), Content::Address(address));
    match (&column.kind, logged.storage) {
        (&Known::Integer { bytes, unsigned }, _) => {
            let reader = if unsigned {
                Reader::Unsigned
            } else {
                Reader::Signed
            };
            exactly(Storage::Integer { bytes }, reader(bytes))
        }
        (&Known::Decimal { precision, scale }, _) => exactly(
            Storage::Decimal { precision, scale },
            Reader::Decimal { precision, scale },
        ),
        // MariaDB stores a negative zero when a FLOAT underflows, but selects it as zero.
        (Known::Float, Storage::Float) => Some(Reader::Float(if mariadb { 0.0 } else { -0.0 })),
        (Known::Double, Storage::Double) => Some(Reader::Double),
        (&Known::Bit { bits: bits @ ..=64 }, _) => exactly(
            Storage::Bit { bits: bits.into() },
            Reader::Bit(bits.div_ceil(8)),
        ),
        (&Known::Char { length }, _) => {
            let length = text_bytes(length);
            string(Storage::Char { length }, Content::Char(charset))
        }
        (&Known::VarChar { length }, _) => {
            let length = text_bytes(length);
            string(Storage::VarChar { length }, Content::Text(charset))
        }
        (&Known::Text { prefix }, _) => string(Storage::Blob { prefix }, Content::Text(charset)),
        (&Known::Binary { length }, _) => string(fixed(length), Content::Padded(length as usize)),
        (&Known::VarBinary { length }, _) => string(
            Storage::VarChar {
                length: length.into(),
            },
            Content::Bytes,
        ),
        (&Known::Blob { prefix }, _) => string(Storage::Blob { prefix }, Content::Bytes),
        (Known::Point | Known::Geometry, _) => string(Storage::Geometry, Content::Bytes),
        (Known::Vector { .. }, _) => string(Storage::Vector, Content::Bytes),
        (Known::Uuid, _) => address(Address::Uuid),
        (Known::Inet4, _) => address(Address::Inet4),
        (Known::Inet6, _) => address(Address::Inet6),
        (Known::Enum { .. }, _) => {
            let bytes = if labels.len() < 256 { 1 } else { 2 };
            exactly(Storage::Enum { bytes }, Reader::Enum(bytes, labels))
        }
        (Known::Set { .. }, _) => {
            let bytes = match labels.len() {
                count @ ..=32 => count.div_ceil(8) as u8,
                _ => 8,
            };
            exactly(Storage::Set { bytes }, Reader::Set(bytes, labels))
        }
        (Known::Json, Storage::Json) => Some(Reader::Json),
        (Known::Year, Storage::Year) => Some(Reader::Year),
        (Known::Date, Storage::Date) => Some(Reader::Date),
        (&Known::Time { digits }, Storage::Time { digits: logged }) => {
            Some(Reader::Time(format(digits, logged)?, digits))
        }
        (&Known::DateTime { digits }, Storage::DateTime { digits: logged }) => {
            Some(Reader::DateTime(format(digits, logged)?, digits))
        }
        (&Known::Timestamp { digits }, Storage::Timestamp { digits: logged }) => {
            Some(Reader::Timestamp(format(digits, logged)?, digits))
        }
        _ => None,
    }
}

/// A value that follows its length.
fn string(logged: &LoggedColumn<'_>, mut expected: Storage, content: Content) -> Option<Reader> {
    if let Storage::VarChar { length } = &mut expected {
        // The header byte of a compressed value counts toward the length.
        *length += u64::from(logged.compressed);
    }
    let prefix = match expected {
        Storage::Char { length } | Storage::VarChar { length } => 1 + u8::from(length > 255),
        Storage::Blob { prefix } => prefix,
        _ => 4,
    };
    (logged.storage == expected).then_some(Reader::String {
        prefix,
        compressed: logged.compressed,
        content,
    })
}

fn format(known_digits: u8, logged_digits: Option<u8>) -> Option<Format> {
    match (logged_digits, known_digits) {
        (Some(digits), _) => (digits == known_digits).then_some(Format::Current),
        (None, 0) => Some(Format::Old),
        (None, 1..=6) => Some(Format::OldWithFraction),
        (None, _) => None,
    }
}

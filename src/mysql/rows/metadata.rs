//! The optional fields at the end of a table map, which `binlog_row_metadata` chooses.
//!
//! Each field has an entry for every column of some class, and no way to tell which column an
//! entry is for but counting. The classes here are therefore exactly the servers' own.

use super::Malformed;
use super::input::Input;
use super::table_map::{LoggedColumn, Storage};
use crate::catalog::Dialect;

const SIGNEDNESS: u8 = 1;
const DEFAULT_COLLATION: u8 = 2;
const COLLATIONS: u8 = 3;
const NAMES: u8 = 4;
const SET_LABELS: u8 = 5;
const ENUM_LABELS: u8 = 6;
const GEOMETRY_TYPES: u8 = 7;
const LABEL_DEFAULT_COLLATION: u8 = 10;
const LABEL_COLLATIONS: u8 = 11;
const VECTOR_DIMENSIONS: u8 = 13;

const POINT: u64 = 1;

/// Each is `None` where the map does not say.
#[derive(Debug, Default)]
pub struct Details<'a> {
    pub unsigned: Option<bool>,
    pub collation: Option<u64>,
    pub name: Option<&'a [u8]>,
    /// In the column's character set.
    pub labels: Option<Vec<&'a [u8]>>,
    pub is_point: Option<bool>,
    pub dimensions: Option<u64>,
}

pub fn read<'a>(
    mut input: Input<'a>,
    columns: &mut [LoggedColumn<'a>],
    Dialect {
        mariadb, version, ..
    }: Dialect,
) -> Result<(), Malformed> {
    // YEAR came to count as a number during MySQL 8.0; 8.0.33 is the first known to count it.
    let has_year = columns.iter().any(|column| column.storage == Storage::Year);
    let signs_are_unclear = has_year && !mariadb && version < 80033;
    while !input.is_empty() {
        let field = input.byte()?;
        let mut entries = Input(input.packed_bytes()?);
        if field == SIGNEDNESS && signs_are_unclear {
            continue;
        }
        let mut class: Vec<_> = columns
            .iter_mut()
            .filter(|column| describes(field, column.storage, mariadb))
            .map(|column| &mut column.details)
            .collect();
        if matches!(field, DEFAULT_COLLATION | LABEL_DEFAULT_COLLATION) {
            default_and_exceptions(entries, &mut class)?;
            continue;
        }
        for (at, details) in class.into_iter().enumerate() {
            match field {
                SIGNEDNESS => {
                    let byte = entries.0.get(at / 8).ok_or(Malformed::Truncated)?;
                    details.unsigned = Some(byte << (at % 8) & 0x80 != 0);
                }
                COLLATIONS | LABEL_COLLATIONS => details.collation = Some(entries.packed()?),
                NAMES => details.name = Some(entries.packed_bytes()?),
                SET_LABELS | ENUM_LABELS => {
                    let labels = (0..entries.packed()?).map(|_| entries.packed_bytes());
                    details.labels = Some(labels.collect::<Result<_, _>>()?);
                }
                GEOMETRY_TYPES => details.is_point = Some(entries.packed()? == POINT),
                VECTOR_DIMENSIONS => details.dimensions = Some(entries.packed()?),
                _ => {}
            }
        }
    }
    Ok(())
}

fn describes(field: u8, storage: Storage, mariadb: bool) -> bool {
    use Storage::*;
    match field {
        SIGNEDNESS => matches!(
            storage,
            Integer { .. } | Decimal { .. } | Float | Double | Year
        ),
        DEFAULT_COLLATION | COLLATIONS => {
            matches!(storage, Char { .. } | VarChar { .. } | Blob { .. } | Vector)
                || mariadb && storage == Geometry
        }
        NAMES => true,
        SET_LABELS => matches!(storage, Set { .. }),
        ENUM_LABELS => matches!(storage, Enum { .. }),
        GEOMETRY_TYPES => storage == Geometry,
        LABEL_DEFAULT_COLLATION | LABEL_COLLATIONS => matches!(storage, Enum { .. } | Set { .. }),
        VECTOR_DIMENSIONS => storage == Vector,
        _ => false,
    }
}

fn default_and_exceptions(
    mut entries: Input<'_>,
    class: &mut [&mut Details<'_>],
) -> Result<(), Malformed> {
    let default = entries.packed()?;
    for details in class.iter_mut() {
        details.collation = Some(default);
    }
    while !entries.is_empty() {
        let details = class.get_mut(entries.packed_length()?);
        details.ok_or(Malformed::OutOfRange)?.collation = Some(entries.packed()?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mysql::rows::TableMap;

    /// What a map of a YEAR and an INT, with these optional fields, says of the INT.
    fn unsigned(version: u32, fields: &[u8]) -> Option<bool> {
        let body = [b"\0\0\0\0\0\0\0\0\x01d\0\x01t\0\x02\x0D\x03\0\0", fields].concat();
        let dialect = Dialect {
            mariadb: false,
            version,
            lower_case_names: false,
        };
        let map = TableMap::parse(&body, dialect).unwrap();
        map.columns().unwrap()[1].details.unsigned
    }

    #[test]
    fn signs_are_not_read_where_year_may_have_none() {
        assert_eq!(unsigned(80033, &[SIGNEDNESS, 1, 0x80]), Some(false));
        assert_eq!(unsigned(80020, &[SIGNEDNESS, 1, 0x80]), None);
    }

    #[test]
    fn an_unknown_field_is_skipped() {
        assert_eq!(
            unsigned(90600, &[99, 2, 0xFF, 0xFF, SIGNEDNESS, 1, 0xC0]),
            Some(true)
        );
    }
}

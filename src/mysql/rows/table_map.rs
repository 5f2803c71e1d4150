//! The table map event: which table the next rows belong to, and how its columns are stored.

use super::input::Input;
use super::metadata::{self, Details};
use super::{Malformed, RowError};
use crate::catalog::{Dialect, TableName};

#[derive(Clone, Debug)]
pub struct TableMap {
    name: TableName,
    pub(super) dialect: Dialect,
    /// Left unread until a decoder needs it, so that an uncaptured table may have any type.
    columns: Vec<u8>,
}

/// The id at the start of a table map or rows event.
pub fn table_id(body: &[u8]) -> Result<u64, RowError> {
    Ok(Input(body).little(6)?)
}

#[derive(Debug)]
pub(super) struct LoggedColumn<'a> {
    pub storage: Storage,
    /// MariaDB's COMPRESSED attribute.
    pub compressed: bool,
    pub nullable: bool,
    pub details: Details<'a>,
}

/// A column's type as the map gives it. Lengths are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
    Integer { bytes: u8 },
    Decimal { precision: u8, scale: u8 },
    Float,
    Double,
    Bit { bits: u16 },
    Char { length: u64 },
    VarChar { length: u64 },
    Blob { prefix: u8 },
    Enum { bytes: u8 },
    Set { bytes: u8 },
    Json,
    Geometry,
    Vector,
    Year,
    Date,
    // The formats from before MySQL 5.6.4 give no digits.
    Time { digits: Option<u8> },
    DateTime { digits: Option<u8> },
    Timestamp { digits: Option<u8> },
}

const BLOB_COMPRESSED: u8 = 140;
const VARCHAR_COMPRESSED: u8 = 141;

impl TableMap {
    /// `body` is the event without its header and checksum.
    pub fn parse(body: &[u8], dialect: Dialect) -> Result<Self, RowError> {
        let mut input = Input(body);
        let _table_id_and_flags = input.take(8)?;
        let mut name = || {
            let name = input.packed_bytes()?;
            let _terminator = input.byte()?;
            Ok::<_, Malformed>(String::from_utf8_lossy(name))
        };
        Ok(Self {
            name: TableName::new(dialect.fold(&name()?), dialect.fold(&name()?)),
            dialect,
            columns: input.0.to_vec(),
        })
    }

    pub fn name(&self) -> &TableName {
        &self.name
    }

    pub(super) fn columns(&self) -> Result<Vec<LoggedColumn<'_>>, RowError> {
        let mut input = Input(&self.columns);
        let types = input.packed_bytes()?;
        let mut parameters = Input(input.packed_bytes()?);
        let nullable = input.bitmap(types.len())?;
        let mut columns = Vec::new();
        for (at, &code) in types.iter().enumerate() {
            let storage = Storage::parse(code, &mut parameters);
            columns.push(LoggedColumn {
                storage: storage.map_err(|problem| problem.in_column(&(at + 1).to_string()))?,
                compressed: matches!(code, BLOB_COMPRESSED | VARCHAR_COMPRESSED),
                nullable: nullable.get(at),
                details: Details::default(),
            });
        }
        metadata::read(input, &mut columns, self.dialect)?;
        Ok(columns)
    }
}

impl Storage {
    fn parse(code: u8, parameters: &mut Input<'_>) -> Result<Self, Malformed> {
        let mut within = |range: std::ops::RangeInclusive<u8>| {
            let byte = parameters.byte()?;
            let fits = range.contains(&byte);
            fits.then_some(byte).ok_or(Malformed::OutOfRange)
        };
        Ok(match code {
            1 => Self::Integer { bytes: 1 },
            2 => Self::Integer { bytes: 2 },
            9 => Self::Integer { bytes: 3 },
            3 => Self::Integer { bytes: 4 },
            8 => Self::Integer { bytes: 8 },
            4 => within(4..=4).map(|_| Self::Float)?,
            5 => within(8..=8).map(|_| Self::Double)?,
            246 => Self::Decimal {
                precision: within(1..=65)?,
                scale: within(0..=38)?,
            },
            16 => Self::Bit {
                bits: u16::from(within(0..=7)?) + 8 * u16::from(within(0..=8)?),
            },
            13 => Self::Year,
            10 | 14 => Self::Date,
            11 => Self::Time { digits: None },
            12 => Self::DateTime { digits: None },
            7 => Self::Timestamp { digits: None },
            17..=19 => {
                let digits = Some(within(0..=6)?);
                match code {
                    17 => Self::Timestamp { digits },
                    18 => Self::DateTime { digits },
                    _ => Self::Time { digits },
                }
            }
            252 | BLOB_COMPRESSED => Self::Blob {
                prefix: within(1..=4)?,
            },
            245 => within(4..=4).map(|_| Self::Json)?,
            255 => within(4..=4).map(|_| Self::Geometry)?,
            242 => within(4..=4).map(|_| Self::Vector)?,
            15 | VARCHAR_COMPRESSED => Self::VarChar {
                length: parameters.little(2)?,
            },
            254 => match parameters.array()? {
                [247, bytes @ 1..=2] => Self::Enum { bytes },
                [248, bytes @ 1..=8] => Self::Set { bytes },
                // The two high bits of a long CHAR's length are inverted into the type.
                [code, low] if code | 0x30 == 254 => Self::Char {
                    length: u64::from(!code & 0x30) << 4 | u64::from(low),
                },
                _ => return Err(Malformed::UnknownType),
            },
            _ => return Err(Malformed::UnknownType),
        })
    }
}

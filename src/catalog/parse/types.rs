//! Data types, under all their names.

use super::cursor::Parser;
use crate::catalog::ddl::{ColumnDefinition, Literal};
use crate::catalog::session::Mode;
use crate::catalog::{ColumnType, DeclaredType, Result, within};

/// Names of several words, the longer before those that they start with.
const PHRASES: &[&str] = &[
    "DOUBLE PRECISION",
    "CHAR VARYING",
    "CHARACTER VARYING",
    "NATIONAL CHAR VARYING",
    "NATIONAL CHARACTER VARYING",
    "NATIONAL VARCHAR",
    "NATIONAL VARCHARACTER",
    "NATIONAL CHAR",
    "NATIONAL CHARACTER",
    "NCHAR VARCHAR",
    "NCHAR VARCHARACTER",
    "NCHAR VARYING",
    "LONG VARBINARY",
    "LONG VARCHAR",
    "LONG VARCHARACTER",
    "LONG CHAR VARYING",
    "LONG CHARACTER VARYING",
];

impl Parser<'_> {
    /// A definition with only its type filled in.
    pub fn data_type(&mut self) -> Result<ColumnDefinition> {
        let mut oracle = self.session.has(Mode::Oracle);
        let mut maxdb = self.session.has(Mode::MaxDb);
        if self.sees_at(1, ".") {
            (oracle, maxdb) = (self.sees("oracle_schema"), self.sees("maxdb_schema"));
            self.position += 2;
        }
        let unknown = self.expected("a data type");
        let mut definition = ColumnDefinition::default();
        let column = &mut definition.column;
        let declared = &mut column.declared;
        declared.name = match PHRASES.iter().find(|phrase| self.eat(phrase)) {
            Some(phrase) => (*phrase).to_owned(),
            None => self.name()?.to_ascii_uppercase(),
        };
        if matches!(declared.name.as_str(), "ENUM" | "SET") {
            let limit = if declared.name == "SET" { 64 } else { 65_535 };
            definition.labels = self.labels()?;
            within(definition.labels.len(), limit, "labels")?;
        } else if self.eat("(") {
            declared.length = Some(self.size()?);
            if self.eat(",") {
                declared.scale = Some(self.size()?);
            }
            self.expect(")")?;
        }
        while self.sees_any(&["SIGNED", "UNSIGNED", "ZEROFILL"]) {
            declared.unsigned |= !self.sees("SIGNED");
            declared.signed |= self.sees("SIGNED");
            declared.zerofill |= self.sees("ZEROFILL");
            self.position += 1;
        }
        column.kind = match declared.name.as_str() {
            "REAL" if self.session.has(Mode::RealAsFloat) => Some(ColumnType::Float),
            "DATE" if oracle => Some(ColumnType::DateTime { digits: 0 }),
            "TIMESTAMP" if maxdb => kind("DATETIME", declared),
            "BLOB" if self.session.has(Mode::Oracle) && declared.length.is_none() => {
                kind("LONGBLOB", declared)
            }
            "JSON" if self.session.dialect.mariadb => {
                column.charset = Some("utf8mb4".to_owned());
                kind("LONGTEXT", declared)
            }
            name => kind(name, declared),
        }
        .ok_or(unknown)?;
        let national = ["NATIONAL", "NCHAR", "NVARCHAR"];
        if national.iter().any(|it| declared.name.starts_with(it)) {
            column.charset = Some("utf8mb3".to_owned());
        }
        Ok(definition)
    }

    fn labels(&mut self) -> Result<Vec<Literal>> {
        self.expect("(")?;
        let mut labels = vec![self.literal()?];
        while self.eat(",") {
            labels.push(self.literal()?);
        }
        self.expect(")")?;
        Ok(labels)
    }
}

/// `None` for an unknown name, or a size that no server takes.
fn kind(name: &str, declared: &DeclaredType) -> Option<ColumnType> {
    let integer = |bytes| ColumnType::Integer {
        bytes,
        unsigned: declared.unsigned || name == "SERIAL",
    };
    let at_most = |size: u32, limit: u8| u8::try_from(size).ok().filter(|size| *size <= limit);
    let digits = at_most(declared.length.unwrap_or(0), 6);
    let length = declared.length.unwrap_or(1);
    Some(match name {
        "TINYINT" | "INT1" | "BOOL" | "BOOLEAN" => integer(1),
        "SMALLINT" | "INT2" => integer(2),
        "MEDIUMINT" | "MIDDLEINT" | "INT3" => integer(3),
        "INT" | "INTEGER" | "INT4" => integer(4),
        "BIGINT" | "INT8" | "SERIAL" => integer(8),
        "NUMBER" if declared.length.is_none() => ColumnType::Double,
        "DECIMAL" | "DEC" | "NUMERIC" | "FIXED" | "NUMBER" => {
            let precision = at_most(declared.length.filter(|it| *it > 0).unwrap_or(10), 65)?;
            let scale = at_most(declared.scale.unwrap_or(0), precision)?;
            ColumnType::Decimal { precision, scale }
        }
        "FLOAT" | "FLOAT4" if declared.scale.is_some() || length <= 24 => ColumnType::Float,
        "FLOAT" | "FLOAT4" | "FLOAT8" | "DOUBLE" | "DOUBLE PRECISION" | "REAL" => {
            ColumnType::Double
        }
        "BIT" => ColumnType::Bit {
            bits: at_most(length.max(1), 64)?,
        },
        "CHAR" | "CHARACTER" | "NCHAR" | "NATIONAL CHAR" | "NATIONAL CHARACTER" => {
            let length = at_most(length, 255)?.into();
            ColumnType::Char { length }
        }
        "BINARY" => ColumnType::Binary {
            length: at_most(length, 255)?.into(),
        },
        "VARBINARY" | "RAW" => ColumnType::VarBinary { length },
        "TINYTEXT" => ColumnType::Text { prefix: 1 },
        "TEXT" => ColumnType::Text { prefix: 2 },
        "MEDIUMTEXT" | "LONG" => ColumnType::Text { prefix: 3 },
        "LONGTEXT" | "CLOB" => ColumnType::Text { prefix: 4 },
        "TINYBLOB" => ColumnType::Blob { prefix: 1 },
        "BLOB" => ColumnType::Blob { prefix: 2 },
        "MEDIUMBLOB" | "LONG VARBINARY" => ColumnType::Blob { prefix: 3 },
        "LONGBLOB" => ColumnType::Blob { prefix: 4 },
        _ if name.starts_with("LONG ") => ColumnType::Text { prefix: 3 },
        _ if name.contains("VARCHAR") || name.ends_with(" VARYING") => {
            ColumnType::VarChar { length }
        }
        "ENUM" => ColumnType::Enum { labels: Vec::new() },
        "SET" => ColumnType::Set { labels: Vec::new() },
        "JSON" => ColumnType::Json,
        "YEAR" | "SQL_TSI_YEAR" => ColumnType::Year,
        "DATE" => ColumnType::Date,
        "TIME" => ColumnType::Time { digits: digits? },
        "DATETIME" => ColumnType::DateTime { digits: digits? },
        "TIMESTAMP" => ColumnType::Timestamp { digits: digits? },
        "POINT" => ColumnType::Point,
        "GEOMETRY" | "LINESTRING" | "POLYGON" | "MULTIPOINT" | "MULTILINESTRING"
        | "MULTIPOLYGON" | "GEOMETRYCOLLECTION" | "GEOMCOLLECTION" => ColumnType::Geometry,
        "VECTOR" => ColumnType::Vector {
            dimensions: declared.length.unwrap_or(2048),
        },
        "UUID" => ColumnType::Uuid,
        "INET4" => ColumnType::Inet4,
        "INET6" => ColumnType::Inet6,
        _ => return None,
    })
}

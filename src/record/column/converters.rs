//! The three column converters that ship with Debezium, chosen by `converters`.

use jiff::civil::DateTime;

use super::declared;
use super::render::{as_double, boolean, double, float};
use super::temporal::{Times, is_odd, zoned};
use crate::catalog::{Column, ColumnType};
use crate::cell::{Cell, OwnedCell};
use crate::config::{ConfigError, Patterns, Settings};
use crate::record::calendar::{Fraction, civil};
use crate::record::{Expr, Node, Options, Type};

pub enum Converter {
    TinyIntOneToBoolean {
        selector: Option<Patterns>,
        checks_length: bool,
    },
    ZeroDateFallback(Box<ZeroDates>),
    JdbcSinkDataTypes {
        booleans: Option<Patterns>,
        reals: Option<Patterns>,
        strings: Option<Patterns>,
        real_as_double: bool,
    },
}

pub struct ZeroDates {
    selector: Option<Patterns>,
    /// For DATE, DATETIME and TIMESTAMP: nothing if the type is left alone, or else its fallback.
    by_type: [Option<Fallback>; 3],
    by_column: Vec<(String, Fallback)>,
}

/// Microseconds since the epoch; `None` is NULL.
type Fallback = Option<i64>;

pub fn patterns(options: &Options, name: &str) -> Result<Option<Patterns>, ConfigError> {
    let parse = |text| Patterns::parse(&options.setting(name), text);
    options.get(name).map(parse).transpose()
}

fn selects(selector: &Option<Patterns>, name: &str, if_unset: bool) -> bool {
    selector.as_ref().map_or(if_unset, |s| s.matches(name))
}

impl Converter {
    pub fn all(settings: &Settings, warnings: &mut Vec<String>) -> Result<Vec<Self>, ConfigError> {
        let build = |name| {
            let options = Options::new(settings, &format!("{name}."));
            let converter = Self::new(&options)?;
            warnings.extend(options.unread());
            Ok(converter)
        };
        settings.list("converters").into_iter().map(build).collect()
    }

    fn new(options: &Options) -> Result<Self, ConfigError> {
        let class = options.required("type")?;
        let name = ["binlog", "mysql"].iter().find_map(|package| {
            class.strip_prefix(&format!("io.debezium.connector.{package}.converters."))
        });
        Ok(match name {
            Some("TinyIntOneToBooleanConverter") => Self::TinyIntOneToBoolean {
                selector: patterns(options, "selector")?,
                checks_length: options.flag("length.checker", true)?,
            },
            Some("ZeroDateFallbackConverter") => {
                Self::ZeroDateFallback(ZeroDates::new(options)?.into())
            }
            Some("JdbcSinkDataTypesConverter") => Self::JdbcSinkDataTypes {
                booleans: patterns(options, "selector.boolean")?,
                reals: patterns(options, "selector.real")?,
                strings: patterns(options, "selector.string")?,
                real_as_double: options.flag("treat.real.as.double", true)?,
            },
            _ => {
                let problem = format!(
                    "{class} is not built in; only Debezium's TinyIntOneToBooleanConverter, \
                     ZeroDateFallbackConverter and JdbcSinkDataTypesConverter are"
                );
                return Err(options.error("type", problem));
            }
        })
    }

    /// `None` leaves the column to the next converter. `name` is `database.table.column`.
    pub fn render(&self, name: &str, column: &Column, cell: Expr) -> Option<Node> {
        match self {
            Self::TinyIntOneToBoolean {
                selector,
                checks_length,
            } => {
                let is_short = column.declared.length == Some(1) || declared::is_boolean(column);
                let applies = matches!(column.kind, ColumnType::Integer { bytes: 1, .. })
                    && !column.declared.zerofill
                    && (is_short || !checks_length)
                    && selects(selector, name, true);
                applies.then(|| boolean(cell))
            }
            Self::ZeroDateFallback(zero_dates) => zero_dates.render(name, column, cell),
            Self::JdbcSinkDataTypes { booleans, .. } if selects(booleans, name, false) => {
                let value = cell.map(|cell, _| Ok(Cell::Int((as_double(cell)? >= 1.0).into())));
                Some(Node::leaf(Type::Int16, value))
            }
            Self::JdbcSinkDataTypes {
                reals,
                real_as_double,
                ..
            } if selects(reals, name, false) => Some(if *real_as_double {
                double(cell)
            } else {
                float(cell)
            }),
            Self::JdbcSinkDataTypes { strings, .. } => {
                let charset = column
                    .charset
                    .as_ref()
                    .filter(|_| selects(strings, name, false))?;
                let node = Node::leaf(Type::String, cell);
                Some(node.parameter("__debezium.source.column.character_set", charset))
            }
        }
    }

    /// Whether every default of its columns becomes what NULL becomes.
    pub fn replaces_defaults(&self) -> bool {
        matches!(self, Self::ZeroDateFallback(_))
    }
}

impl ZeroDates {
    fn new(options: &Options) -> Result<Self, ConfigError> {
        let targets = options.list("target.types");
        let mut by_type = [None; 3];
        for (slot, name) in by_type.iter_mut().zip(["date", "datetime", "timestamp"]) {
            let fallback = fallback(options, &format!("fallback.{name}"))?;
            if targets.is_empty() || targets.iter().any(|t| t.eq_ignore_ascii_case(name)) {
                *slot = Some(fallback);
            }
        }
        let mut by_column = Vec::new();
        for (rest, _) in options.starting_with("column.") {
            let setting = format!("column.{rest}");
            let column = rest.strip_suffix(".fallback").ok_or_else(|| {
                options.error(
                    &setting,
                    "is unknown; write column.DB.TABLE.COLUMN.fallback",
                )
            })?;
            by_column.push((column.to_owned(), fallback(options, &setting)?));
        }
        Ok(Self {
            selector: patterns(options, "selector")?,
            by_type,
            by_column,
        })
    }

    fn render(&self, name: &str, column: &Column, cell: Expr) -> Option<Node> {
        let of_type = match column.kind {
            _ if !selects(&self.selector, name, true) => None,
            ColumnType::Date => self.by_type[0],
            ColumnType::DateTime { .. } => self.by_type[1],
            ColumnType::Timestamp { .. } => self.by_type[2],
            _ => None,
        }?;
        let own = self.by_column.iter().find(|(column, _)| column == name);
        let fallback = own.map_or(of_type, |(_, fallback)| *fallback);
        let stand_in = match (fallback, &column.kind) {
            (None, _) => OwnedCell::Null,
            (Some(micros), ColumnType::Timestamp { .. }) => OwnedCell::Timestamp(micros),
            (Some(micros), _) => OwnedCell::DateTime(civil(micros).ok()?),
        };
        let valid = cell.map(|cell, _| Ok(if is_odd(cell) { Cell::Null } else { cell }));
        let cell = valid.or(Expr::Const(stand_in));
        let mut node = match column.kind {
            ColumnType::Date => Times::default().date(column, cell),
            ColumnType::DateTime { digits } => Times::default().datetime(column, digits, cell),
            _ => zoned(cell, false, Fraction::Trimmed),
        };
        node.schema.optional = fallback.is_none();
        Some(node)
    }
}

fn fallback(options: &Options, name: &str) -> Result<Fallback, ConfigError> {
    let Some(text) = options
        .get(name)
        .filter(|text| !text.eq_ignore_ascii_case("null"))
    else {
        return Ok(None);
    };
    let in_utc = |at: DateTime| jiff::tz::Offset::UTC.to_timestamp(at);
    let instant =
        (text.parse::<jiff::Timestamp>()).or_else(|_| text.parse::<DateTime>().and_then(in_utc));
    let micros = instant.ok().map(jiff::Timestamp::as_microsecond);
    match micros.filter(|micros| civil(*micros).is_ok()) {
        Some(micros) => Ok(Some(micros)),
        None => Err(options.error(
            name,
            "is not a time; write NULL, 2000-01-31, 2000-01-31 12:00:00 or 2000-01-31T12:00:00Z",
        )),
    }
}

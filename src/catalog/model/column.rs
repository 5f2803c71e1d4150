//! One column's type, character set and nullability.

use super::default;
use crate::catalog::charset::{self, BINARY};
use crate::catalog::ddl::{ColumnDefinition, DefaultClause, Literal, Rules};
use crate::catalog::{Column, ColumnDefault, ColumnType};
use crate::cell::OwnedCell;

pub struct Context<'a> {
    pub table_charset: &'a str,
    pub convert_to: Option<&'a str>,
    pub rules: Rules,
}

pub fn define(definition: &ColumnDefinition, context: &Context) -> Column {
    let mut column = definition.column.clone();
    let named = column.charset.take();
    let charset = match named.as_deref() {
        _ if !is_text(&column.kind) => BINARY,
        Some(BINARY) => BINARY,
        named => (context.convert_to.or(named)).unwrap_or(context.table_charset),
    };
    if let ColumnType::Text { prefix } | ColumnType::Blob { prefix } = &mut column.kind
        && let Some(length @ 1..) = column.declared.length
    {
        *prefix = prefix_for(u64::from(length) * charset::max_char_bytes(charset));
    }
    if let ColumnType::Enum { labels } | ColumnType::Set { labels } = &mut column.kind {
        for literal in &definition.labels {
            let text = default::text(literal, charset);
            column.inexact_labels |= text.is_none();
            let mut label = text.unwrap_or_else(|| match literal {
                Literal::Text(text) => text.clone(),
                _ => "?".to_owned(),
            });
            if charset != BINARY {
                label.truncate(label.trim_end_matches(' ').len());
            }
            labels.push(label);
        }
    }
    set_charset(&mut column, charset, context.rules);
    let is_timestamp = matches!(column.kind, ColumnType::Timestamp { .. });
    let implicitly_required =
        is_timestamp && !context.rules.explicit_timestamps && !column.generated;
    column.nullable =
        definition.nullable.unwrap_or(!implicitly_required) && column.period.is_none();
    set_default(&mut column, definition.default.as_ref(), context.rules);
    column
}

pub fn set_default(column: &mut Column, clause: Option<&DefaultClause>, rules: Rules) {
    let has_clock = matches!(
        column.kind,
        ColumnType::Timestamp { .. } | ColumnType::DateTime { .. }
    );
    column.inexact_default = false;
    column.default = match clause {
        None | Some(DefaultClause::Literal(Literal::Null)) => None,
        Some(DefaultClause::Literal(_)) if column.auto_increment => None,
        // Without strict mode MySQL ignores an empty default on these, and it refuses any other.
        Some(DefaultClause::Literal(_)) if is_blob(&column.kind) && !rules.dialect.mariadb => None,
        Some(DefaultClause::Literal(literal)) => {
            let cell = default::coerce(literal, column, rules);
            column.inexact_default = cell.is_none();
            Some(cell.map_or(ColumnDefault::Expression, ColumnDefault::Literal))
        }
        Some(DefaultClause::CurrentTimestamp) if has_clock => Some(ColumnDefault::CurrentTimestamp),
        Some(_) => Some(ColumnDefault::Expression),
    };
}

/// CONVERT TO, on a column that the statement does not define anew.
pub fn convert(column: &mut Column, charset: &str, rules: Rules) {
    let Some(old) = column.charset.clone().filter(|old| old != BINARY) else {
        return;
    };
    match &mut column.kind {
        ColumnType::Text { prefix } => {
            let letters = ((1 << (8 * *prefix)) - 1) / charset::max_char_bytes(&old);
            *prefix = prefix_for(letters * charset::max_char_bytes(charset)).max(*prefix);
        }
        ColumnType::Enum { labels } | ColumnType::Set { labels } => {
            // The servers keep a label's bytes, and read them in the new set.
            for label in labels {
                let bytes = charset::encode(&old, label);
                match bytes.and_then(|bytes| charset::decode(charset, &bytes)) {
                    Some(same) if same == *label => {}
                    _ => column.inexact_labels |= old != charset,
                }
            }
        }
        _ => {}
    }
    set_charset(column, charset, rules);
    if let Some(ColumnDefault::Literal(OwnedCell::Text(text))) = &column.default
        && old != charset
    {
        let literal = match charset {
            BINARY => charset::encode(&old, text).map(Literal::Bits),
            _ => Some(Literal::Text(text.clone())),
        };
        let inexact = column.inexact_default || literal.is_none();
        let clause = literal.map_or(DefaultClause::Expression, DefaultClause::Literal);
        set_default(column, Some(&clause), rules);
        column.inexact_default |= inexact;
    }
}

/// What holds once all columns and keys are known.
pub fn settle(columns: &mut [Column], rules: Rules) {
    if rules.explicit_timestamps {
        return;
    }
    let mut is_first = true;
    for column in columns {
        let is_timestamp = matches!(column.kind, ColumnType::Timestamp { .. });
        if is_timestamp && !column.nullable && !column.generated && column.default.is_none() {
            if is_first && !column.on_update {
                column.default = Some(ColumnDefault::CurrentTimestamp);
                column.on_update = true;
            } else {
                column.default = Some(ColumnDefault::Literal(OwnedCell::Timestamp(0)));
            }
        }
        is_first &= !is_timestamp;
    }
}

fn is_text(kind: &ColumnType) -> bool {
    use ColumnType::{Char, Enum, Set, Text, VarChar};
    matches!(
        kind,
        Char { .. } | VarChar { .. } | Text { .. } | Enum { .. } | Set { .. }
    )
}

/// Whether values are stored outside the row.
pub fn is_blob(kind: &ColumnType) -> bool {
    use ColumnType::{Blob, Geometry, Json, Point, Text};
    matches!(kind, Text { .. } | Blob { .. } | Json | Point | Geometry)
}

/// Sets the character set, and the type that follows from it.
fn set_charset(column: &mut Column, charset: &str, rules: Rules) {
    use ColumnType::{Binary, Blob, Char, Text, VarBinary, VarChar};
    if let VarChar { length } | VarBinary { length } = column.kind {
        // Strict mode would have refused the statement.
        let bytes = u64::from(length) * charset::max_char_bytes(charset);
        if bytes
            > if rules.dialect.mariadb {
                65_532
            } else {
                65_535
            }
        {
            let prefix = prefix_for(bytes);
            column.kind = Text { prefix };
        }
    }
    if charset == BINARY {
        match column.kind {
            Char { length } => column.kind = Binary { length },
            VarChar { length } => column.kind = VarBinary { length },
            Text { prefix } => column.kind = Blob { prefix },
            _ => {}
        }
    }
    column.charset = is_text(&column.kind).then(|| charset.to_owned());
}

/// The size of the length prefix of the smallest TEXT or BLOB that holds so many bytes.
fn prefix_for(bytes: u64) -> u8 {
    (1..4)
        .find(|prefix| bytes >> (8 * prefix) == 0)
        .unwrap_or(4)
}

//! A table's definition as an item of `tableChanges`.

use crate::catalog::{Column, ColumnDefault, ColumnType, Table, TableName};
use crate::cell::{Cell, DateTime};
use crate::record::calendar::civil;
use crate::record::column::declared;
use crate::record::column::temporal::write_original;
use crate::record::{Expr, Node, Type};

/// Without a table it is a drop, and also serves as the schema of the list.
pub fn change(kind: &str, name: &TableName, table: Option<&Table>, comments: bool) -> Node {
    let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    let id = format!("{}.{}", quoted(&name.database), quoted(&name.table));
    Node::structure([
        ("type", Node::text(kind)),
        ("id", Node::text(id)),
        ("table", definition(table, comments)),
    ])
    .logical("io.debezium.connector.schema.Change")
}

fn definition(table: Option<&Table>, comments: bool) -> Node {
    let columns = table.iter().flat_map(|table| &table.columns);
    let columns = columns.filter(|column| !column.internal).zip(1..);
    let columns = columns.map(|(own, position)| column(own, position, comments));
    let parts = table
        .and_then(Table::key)
        .into_iter()
        .flat_map(|key| &key.parts);
    let key = texts(parts.filter_map(|part| part.column.clone()));
    let comment = table.and_then(|table| table.comment.as_ref().filter(|_| comments));
    Node::structure([
        (
            "defaultCharsetName",
            Node::optional_text(table.map(|table| &table.charset)),
        ),
        ("primaryKeyColumnNames", key),
        (
            "columns",
            Node::list(column(&Column::default(), 0, false), columns),
        ),
        ("comment", Node::optional_text(comment)),
    ])
    .logical("io.debezium.connector.schema.Table")
    .optional()
    .only_if(&Expr::bool(table.is_some()))
}

fn texts(texts: impl Iterator<Item = String>) -> Node {
    Node::list(Node::text(""), texts.map(Node::text)).optional()
}

fn column(column: &Column, position: u32, comments: bool) -> Node {
    let number = |n: Option<u32>| Node::leaf(Type::Int32, n.map_or(Expr::NULL, Expr::int));
    let flag = |value| Node::leaf(Type::Boolean, Expr::bool(value)).optional();
    let labels = match &column.kind {
        ColumnType::Enum { labels } | ColumnType::Set { labels } => labels.as_slice(),
        _ => &[],
    };
    let enum_values = texts(labels.iter().map(|label| format!("'{}'", escaped(label))));
    let type_name = declared::type_name(column);
    // Debezium reports both of these under both names, and no generated column under either.
    let is_automatic = column.auto_increment || column.on_update;
    Node::structure([
        ("name", Node::text(&column.name)),
        (
            "jdbcType",
            Node::leaf(Type::Int32, Expr::int(declared::jdbc_type(column))),
        ),
        ("nativeType", number(None).optional()),
        ("typeName", Node::text(&type_name)),
        ("typeExpression", Node::text(&type_name).optional()),
        (
            "charsetName",
            Node::optional_text(declared::charset(column)),
        ),
        ("length", number(declared::length(column)).optional()),
        ("scale", number(declared::scale(column)).optional()),
        ("position", number(Some(position))),
        ("optional", flag(column.nullable)),
        ("autoIncremented", flag(is_automatic)),
        ("generated", flag(is_automatic)),
        (
            "comment",
            Node::optional_text(column.comment.as_ref().filter(|_| comments)),
        ),
        (
            "defaultValueExpression",
            Node::optional_text(default_text(column)),
        ),
        (
            "enumValues",
            enum_values.only_if(&Expr::bool(!labels.is_empty())),
        ),
    ])
    .logical("io.debezium.connector.schema.Column")
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\'', "''")
}

/// The default as SHOW CREATE TABLE spells it, without its quotes.
fn default_text(column: &Column) -> Option<String> {
    let cell = match column.default.as_ref()? {
        ColumnDefault::Literal(cell) => cell.borrowed(),
        ColumnDefault::CurrentTimestamp => return Some("1970-01-01 00:00:00".to_owned()),
        ColumnDefault::Expression => return None,
    };
    let date = |at: DateTime| {
        let mut text = Vec::new();
        write_original(Cell::DateTime(at), &column.kind, &mut text);
        String::from_utf8(text).ok()
    };
    let float = |shortest: String, exact: f64| match column.declared.scale {
        Some(scale) => format!("{exact:.*}", scale.min(30) as usize),
        None => shortest,
    };
    Some(match (cell, &column.kind) {
        (Cell::UInt(bits), ColumnType::Bit { .. }) => format!("{bits:b}"),
        (Cell::Int(number), _) => number.to_string(),
        (Cell::UInt(number), _) => number.to_string(),
        (Cell::Float(number), _) => float(number.to_string(), number.into()),
        (Cell::Double(number), _) => float(number.to_string(), number),
        (Cell::Decimal(text) | Cell::Text(text), _) => escaped(text),
        (Cell::Bytes(bytes), _) => escaped(&String::from_utf8_lossy(bytes)).replace('\0', "\\0"),
        (Cell::DateTime(at), _) => date(at)?,
        (Cell::Timestamp(0), _) => date(DateTime::default())?,
        (Cell::Timestamp(micros), _) => date(civil(micros).ok()?)?,
        (Cell::Time(micros), ColumnType::Time { digits }) => time(micros, *digits),
        _ => return None,
    })
}

fn time(micros: i64, digits: u8) -> String {
    let sign = if micros < 0 { "-" } else { "" };
    let (seconds, fraction) = (
        micros.unsigned_abs() / 1_000_000,
        micros.unsigned_abs() % 1_000_000,
    );
    let (hours, minutes, seconds) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    let fraction = format!("{fraction:06}");
    let text = format!(
        "{sign}{hours:02}:{minutes:02}:{seconds:02}.{fraction:.*}",
        digits.into()
    );
    text.trim_end_matches('.').to_owned()
}

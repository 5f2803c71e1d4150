//! A table's definition as an item of `tableChanges`.

use crate::catalog::{Column, ColumnDefault, ColumnType, Table, TableName};
use crate::record::column::declared;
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

fn default_text(column: &Column) -> Option<&str> {
    match column.default {
        Some(ColumnDefault::CurrentTimestamp) => Some("1970-01-01 00:00:00"),
        _ => column.declared.default.as_deref(),
    }
}

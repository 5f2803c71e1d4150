//! Compares a table's model with `information_schema`, through one spelling of both.

use std::collections::BTreeMap;

use lab::Session;
use mysql_async::Row;
use rowtide::catalog::{Column, ColumnType, IndexKind, Table, TableName};

/// The names of the tables in these databases.
pub fn table_names(session: &mut Session, databases: &[&str]) -> Vec<TableName> {
    let names: Vec<(String, String)> = session.query(&format!(
        "SELECT table_schema, table_name FROM information_schema.tables
         WHERE table_type NOT IN ('VIEW', 'TEMPORARY') AND table_schema IN ('{}')",
        databases.join("', '")
    ));
    let mut names: Vec<_> = (names.into_iter())
        .map(|(database, table)| TableName { database, table })
        .collect();
    names.sort();
    names
}

/// The lines that only the model has, and those that only the server has.
pub fn differences(session: &mut Session, table: &Table) -> Vec<String> {
    let (mut ours, theirs) = (of_model(table), of_server(session, table));
    // Servers pass over some unique keys that identify a row all the same.
    if !theirs.iter().any(|line| line.starts_with("key column")) {
        ours.retain(|line| !line.starts_with("key column"));
    }
    let only = |side: &str, these: &[String], those: &[String]| -> Vec<_> {
        let lines = these.iter().filter(|line| !those.contains(line));
        lines
            .map(|line| format!("{}: {side}: {line}", table.name))
            .collect()
    };
    [
        only("model", &ours, &theirs),
        only("server", &theirs, &ours),
    ]
    .concat()
}

fn of_model(table: &Table) -> Vec<String> {
    let mut lines = vec![format!(
        "comment {:?}",
        table.comment.as_deref().unwrap_or("")
    )];
    if !table.sequence {
        lines.push(format!("charset {}", table.charset));
    }
    for (at, column) in table.columns.iter().filter(|it| !it.internal).enumerate() {
        let comment = column.comment.as_deref().unwrap_or("");
        lines.push(format!(
            "column {} {:?} {} {:?} {:?} {comment:?}",
            at + 1,
            column.name,
            type_of(column),
            column.charset.as_deref().filter(|name| *name != "binary"),
            [
                column.nullable,
                column.auto_increment,
                column.generated,
                column.invisible
            ],
        ));
    }
    for index in &table.indexes {
        let parts = (index.parts.iter()).filter_map(|it| Some((it.column.as_ref()?, it.prefix)));
        let parts: Vec<_> = parts
            .map(|(name, prefix)| (name.to_lowercase(), prefix.filter(|_| index.unique)))
            .collect();
        let flags = [index.unique, index.kind == IndexKind::FullText];
        lines.push(format!("index {:?} {flags:?} {parts:?}", index.name));
    }
    let key = table.key_columns().into_iter();
    lines.extend(key.map(|at| format!("key column {:?}", table.columns[at].name)));
    let keys = table.foreign_keys.iter();
    lines.extend(keys.map(|key| format!("foreign key {:?} {}", key.name, key.cascades)));
    lines
}

fn type_of(column: &Column) -> String {
    let size = |prefix: &u8| ["tiny", "", "medium", "long"][usize::from(prefix - 1)];
    let list = |labels: &[String]| {
        let quote = |label: &String| {
            let label = label
                .replace('\\', r"\\")
                .replace('\'', "''")
                .replace('\n', r"\n");
            format!("'{}'", label.replace(|letter| letter > '\u{ffff}', "?"))
        };
        match shows_labels(column) {
            true => labels.iter().map(quote).collect::<Vec<_>>().join(","),
            false => String::new(),
        }
    };
    match &column.kind {
        ColumnType::Integer { bytes, unsigned } => {
            let size = ["tiny", "small", "medium", "", "", "", "", "big"][usize::from(bytes - 1)];
            format!("{size}int{}", if *unsigned { " unsigned" } else { "" })
        }
        ColumnType::Decimal { precision, scale } => format!("decimal({precision},{scale})"),
        ColumnType::Bit { bits } => format!("bit({bits})"),
        ColumnType::Char { length } => format!("char({length})"),
        ColumnType::VarChar { length } => format!("varchar({length})"),
        ColumnType::Binary { length } => format!("binary({length})"),
        ColumnType::VarBinary { length } => format!("varbinary({length})"),
        ColumnType::Text { prefix } => format!("{}text", size(prefix)),
        ColumnType::Blob { prefix } => format!("{}blob", size(prefix)),
        ColumnType::Enum { labels } => format!("enum({})", list(labels)),
        ColumnType::Set { labels } => format!("set({})", list(labels)),
        ColumnType::Time { digits } => format!("time({digits})"),
        ColumnType::DateTime { digits } => format!("datetime({digits})"),
        ColumnType::Timestamp { digits } => format!("timestamp({digits})"),
        ColumnType::Vector { dimensions } => format!("vector({dimensions})"),
        plain => format!("{plain:?}").to_lowercase(),
    }
}

/// Whether both sides claim to know the labels.
fn shows_labels(column: &Column) -> bool {
    column.unconfirmed_labels.is_empty() && column.charset.as_deref() != Some("binary")
}

fn of_server(session: &mut Session, table: &Table) -> Vec<String> {
    let text = |name: &str| format!("_utf8'{}'", name.replace('\\', r"\\").replace('\'', "''"));
    let mut select = |columns: &str, view: &str, schema: &str, order: &str| -> Vec<Vec<String>> {
        let rows: Vec<Row> = session.query(&format!(
            "SELECT {columns} FROM information_schema.{view} WHERE {schema} = {} AND table_name = {} {order}",
            text(&table.name.database),
            text(&table.name.table),
        ));
        let field = |row: &Row, at| {
            let bytes: Option<Vec<u8>> = row.get(at).unwrap();
            String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
        };
        let fields = |row: &Row| (0..row.len()).map(|at| field(row, at)).collect();
        rows.iter().map(fields).collect()
    };
    let charset = |collation: &str| match collation.split('_').next().unwrap() {
        "utf8" => "utf8mb3".to_owned(),
        name => name.to_owned(),
    };
    let mut lines = Vec::new();
    for row in select(
        "table_comment, table_collation",
        "tables",
        "table_schema",
        "",
    ) {
        lines.push(format!("comment {:?}", row[0]));
        if !table.sequence {
            lines.push(format!("charset {}", charset(&row[1])));
        }
    }
    let fields = "column_name, data_type, column_type, collation_name, is_nullable, extra,
                  column_comment, datetime_precision, column_key";
    let columns = select(
        fields,
        "columns",
        "table_schema",
        "ORDER BY ordinal_position",
    );
    for (at, row) in columns.iter().enumerate() {
        let (kind, whole, extra) = (row[1].as_str(), &row[2], row[5].to_lowercase());
        let kind = match kind {
            _ if kind.ends_with("int") && whole.contains("unsigned") => format!("{kind} unsigned"),
            "time" | "datetime" | "timestamp" => format!("{kind}({})", row[7]),
            "enum" | "set" if table.columns.get(at).is_some_and(shows_labels) => whole.clone(),
            "enum" | "set" => format!("{kind}()"),
            "decimal" | "bit" | "char" | "varchar" | "binary" | "varbinary" | "vector" => {
                whole.split(' ').next().unwrap().to_owned()
            }
            _ if ["geom", "multi", "line", "poly"]
                .iter()
                .any(|it| kind.starts_with(it)) =>
            {
                "geometry".to_owned()
            }
            _ => kind.to_owned(),
        };
        lines.push(format!(
            "column {} {:?} {kind} {:?} {:?} {:?}",
            at + 1,
            row[0],
            Some(charset(&row[3])).filter(|name| !["", "binary"].contains(&name.as_str())),
            [
                row[4] == "YES",
                extra.contains("auto_increment"),
                extra.contains(" generated"),
                extra.contains("invisible")
            ],
            if table.sequence { "" } else { &row[6] },
        ));
    }
    let key = columns.iter().filter(|row| row[8] == "PRI");
    lines.extend(key.map(|row| format!("key column {:?}", row[0])));
    let fields = "index_name, non_unique, index_type, column_name, sub_part";
    let mut indexes = BTreeMap::<_, Vec<_>>::new();
    for row in select(
        fields,
        "statistics",
        "table_schema",
        "ORDER BY seq_in_index",
    ) {
        let flags = [row[1] == "0", row[2] == "FULLTEXT"];
        let parts = indexes.entry((row[0].clone(), flags)).or_default();
        // Prefixes decide only which unique key is the table's.
        let prefix = row[4].parse::<u32>().ok().filter(|_| flags[0]);
        // Expressions and MariaDB's own columns are not among the columns.
        let name = row[3].to_lowercase();
        if columns.iter().any(|it| it[0].to_lowercase() == name) {
            parts.push((name, prefix));
        }
    }
    let indexes = indexes.iter();
    lines.extend(
        indexes.map(|((name, flags), parts)| format!("index {name:?} {flags:?} {parts:?}")),
    );
    let fields = "constraint_name, update_rule, delete_rule";
    for row in select(fields, "referential_constraints", "constraint_schema", "") {
        let cascades = row[1..]
            .iter()
            .any(|rule| rule == "CASCADE" || rule == "SET NULL");
        lines.push(format!("foreign key {:?} {cascades}", row[0]));
    }
    lines
}

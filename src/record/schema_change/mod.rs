//! The records of the schema-change topic: one for each table or database that a statement changes.

mod statement;
mod table;

use std::sync::Arc;

use super::java::{DEFAULT_BUCKETS, sort_as_hashed};
use super::{Connector, Expr, Fact, Node, Placement, Shape, Source, Type};
use crate::catalog::{Effect, Index, Table, TableName};
use crate::config::{Config, TableFilter};
use statement::Statement;

/// Each record of a statement lists all its tables. Past this many, each names only its own, or
/// their size would grow with the square of the count.
const MOST_LISTED: usize = 200;

/// A statement from the binlog, or one that a snapshot makes up to describe what it found.
#[derive(Clone, Copy)]
pub struct SchemaChange<'a> {
    pub source: &'a Source<'a>,
    /// The session's default database, or empty.
    pub database: &'a str,
    pub ddl: &'a str,
    pub effects: &'a [Effect],
}

pub struct SchemaChanges {
    captured: Arc<TableFilter>,
    only_captured_tables: bool,
    only_captured_databases: bool,
    includes_comments: bool,
}

/// The content of one record.
struct Event<'a> {
    database: &'a str,
    ddl: String,
    /// `source.table`: every table of the statement.
    tables: Option<String>,
    change: Option<Node>,
}

impl SchemaChanges {
    /// `None` when they are off.
    pub fn new(config: &Config) -> Option<Self> {
        let flag = |name: &str| config.settings.flag(name);
        let only = |what| {
            flag(&format!(
                "schema.history.internal.store.only.captured.{what}.ddl"
            ))
        };
        flag("include.schema.changes").then(|| Self {
            captured: config.tables.clone(),
            only_captured_tables: only("tables"),
            only_captured_databases: only("tables") || only("databases"),
            includes_comments: flag("include.schema.comments"),
        })
    }

    fn covers_database(&self, database: &str) -> bool {
        database.is_empty()
            || self.captured.captures_database(database)
            || !self.only_captured_databases && !self.captured.ignores_as_built_in(database)
    }

    pub fn covers_table(&self, table: &TableName) -> bool {
        self.covers_database(&table.database)
            && (!self.only_captured_tables || self.captured.captures(table))
    }

    pub fn shapes(&self, connector: &Connector, change: &SchemaChange<'_>) -> Vec<Shape> {
        let events = Statement::published(change.ddl).map(|s| self.events(&s, change));
        let events = events.into_iter().flatten();
        events.map(|event| shape(connector, event)).collect()
    }

    fn events<'a>(&self, statement: &Statement, change: &SchemaChange<'a>) -> Vec<Event<'a>> {
        let tables: Vec<_> = change.effects.iter().filter_map(changed_table).collect();
        let is_of_database = matches!(statement.object.as_str(), "DATABASE" | "");
        let is_plain_index = statement.object == "INDEX" && !self.makes_key(statement, &tables);
        if is_of_database || is_plain_index || tables.is_empty() {
            return Vec::from_iter(self.whole(statement, change, is_of_database));
        }
        // Each record lists the run of tables in one database that it belongs to.
        let runs = tables.chunk_by(|(_, a, _), (_, b, _)| a.database == b.database);
        let lists = runs.flat_map(|run| std::iter::repeat_n(listed(run), run.len()));
        let lists: Vec<_> = lists.collect();
        let renamings = (statement.verb == "RENAME").then(|| statement.renamings());
        let renamings = renamings.filter(|renamings| renamings.len() == tables.len());
        let if_exists = if statement.has_word("EXISTS") {
            "IF EXISTS "
        } else {
            ""
        };
        let mut events = Vec::new();
        for (at, ((kind, name, table), list)) in tables.into_iter().zip(lists).enumerate() {
            let ddl = match renamings.as_ref().and_then(|renamings| renamings.get(at)) {
                Some(renaming) => format!("RENAME TABLE {renaming}"),
                None if statement.verb == "DROP" => {
                    format!("DROP TABLE {if_exists}{}", name.quoted())
                }
                None => statement.bare().to_owned(),
            };
            events.extend(self.covers_table(name).then(|| Event {
                database: &name.database,
                ddl,
                tables: Some(list.unwrap_or_else(|| name.table.clone())),
                change: Some(table::change(kind, name, table, self.includes_comments)),
            }));
        }
        events
    }

    /// Whether a CREATE INDEX gives a captured table the key that it lacked.
    fn makes_key(&self, statement: &Statement, tables: &[ChangedTable]) -> bool {
        let [(_, name, Some(table))] = tables else {
            return false;
        };
        let is_key = |key: &Index| statement.creates_index(&key.name);
        self.captured.captures(name) && table.key().is_some_and(is_key)
    }

    /// The one record, without `tableChanges`, of a statement that describes no table.
    fn whole<'a>(
        &self,
        statement: &Statement,
        change: &SchemaChange<'a>,
        is_of_database: bool,
    ) -> Option<Event<'a>> {
        let mut database = change.database;
        let mut is_covered = self.covers_database(database);
        for effect in change.effects {
            match (effect, changed_table(effect)) {
                (Effect::Database(name), _) => {
                    (database, is_covered) = (name, self.covers_database(name));
                }
                (Effect::Unknown { table, .. }, _) => {
                    (database, is_covered) = (&table.database, self.covers_table(table));
                }
                (_, Some((_, table, _))) => is_covered = self.covers_database(&table.database),
                _ => {}
            }
        }
        // Debezium passes on as it is, under the session's database, what it takes no note of.
        let is_noted = is_of_database && statement.verb != "ALTER";
        let is_unknown = |effect: &Effect| matches!(effect, Effect::Unknown { .. });
        let is_wanted =
            is_noted || !self.only_captured_tables || change.effects.iter().any(is_unknown);
        (is_covered && is_wanted).then(|| Event {
            database,
            ddl: if is_noted {
                statement.bare()
            } else {
                change.ddl.trim()
            }
            .to_owned(),
            tables: (!is_noted).then(String::new),
            change: None,
        })
    }
}

/// The kind of change, the table's name, and its definition unless it is dropped.
type ChangedTable<'a> = (&'static str, &'a TableName, Option<&'a Table>);

/// `source.table`, unless there are too many.
fn listed(tables: &[ChangedTable]) -> Option<String> {
    let tables = Some(tables).filter(|tables| tables.len() <= MOST_LISTED)?;
    let mut names: Vec<_> = tables.iter().map(|(_, name, _)| *name).collect();
    sort_as_hashed(&mut names, DEFAULT_BUCKETS, |name| name);
    names.dedup();
    let names: Vec<_> = names.iter().map(|name| name.table.as_str()).collect();
    Some(names.join(","))
}

fn changed_table(effect: &Effect) -> Option<ChangedTable<'_>> {
    match effect {
        Effect::Created(table) => Some(("CREATE", &table.name, Some(table))),
        Effect::Altered { table, .. } => Some(("ALTER", &table.name, Some(table))),
        Effect::Dropped(name) => Some(("DROP", name, None)),
        _ => None,
    }
}

fn shape(connector: &Connector, event: Event<'_>) -> Shape {
    let name = |part| {
        format!(
            "io.debezium.connector.{}.SchemaChange{part}",
            connector.kind
        )
    };
    let item = table::change("", &TableName::new("", ""), None, false);
    let key = Node::structure([("databaseName", Node::text(event.database))]);
    let value = Node::structure([
        (
            "source",
            connector.source(event.database, event.tables.as_deref(), false),
        ),
        (
            "ts_ms",
            Node::leaf(Type::Int64, Expr::Fact(Fact::ProcessedMillis)),
        ),
        ("databaseName", Node::text(event.database).optional()),
        (
            "schemaName",
            Node::leaf(Type::String, Expr::NULL).optional(),
        ),
        ("ddl", Node::text(event.ddl).optional()),
        ("tableChanges", Node::list(item, event.change)),
    ]);
    let (key, value) = (key.logical(name("Key")), value.logical(name("Value")));
    let mut shape = Shape::new(&connector.prefix, Some(key), Some(value));
    shape.partition = Placement::Fixed(Expr::int(0));
    connector.add_context_headers(&mut shape);
    shape
}

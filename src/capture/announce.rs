//! Tells the schema-change topic of the tables that a first start finds, as Debezium words it.

use std::borrow::Cow;
use std::sync::LazyLock;

use fancy_regex::Regex;

use super::stream::Stream;
use crate::catalog::{Effect, quoted};
use crate::encode::SchemaChange;
use crate::fault::Result;
use crate::mysql::definitions;
use crate::record::{SnapshotMarker, Source};

impl Stream<'_> {
    pub async fn announce(&mut self, source: Source<'_>) -> Result<()> {
        let encoder = self.capture.publisher.encoder.clone();
        let mut databases = definitions::databases(&self.server, &mut self.connection).await?;
        databases.retain(|(name, ..)| encoder.describes_database(name));
        let catalog = self.capture.checkpoint.catalog();
        let tables: Vec<_> = catalog
            .tables()
            .filter(|table| encoder.describes_table(&table.name))
            .cloned()
            .collect();

        let charset = format!(
            "SET character_set_server={}, collation_server={}",
            self.server.charset, self.server.collation
        );
        let mut statements = vec![(String::new(), charset, None)];
        statements.extend(tables.iter().map(|table| {
            let drop = format!("DROP TABLE IF EXISTS {}", table.name.quoted());
            (
                table.name.database.clone(),
                drop,
                Some(Effect::Dropped(table.name.clone())),
            )
        }));
        for (database, charset, collation) in databases {
            let name = quoted(&database);
            for sql in [
                format!("DROP DATABASE IF EXISTS {name}"),
                format!("CREATE DATABASE {name} CHARSET {charset} COLLATE {collation}"),
            ] {
                statements.push((
                    database.clone(),
                    sql,
                    Some(Effect::Database(database.clone())),
                ));
            }
            statements.push((database.clone(), format!("USE {name}"), None));
            let first = tables.partition_point(|table| table.name.database < database);
            for table in tables[first..]
                .iter()
                .take_while(|table| table.name.database == database)
            {
                let sql = self.capture.shown.get(&table.name).cloned();
                statements.extend(
                    sql.map(|sql| (database.clone(), sql, Some(Effect::Created(table.clone())))),
                );
            }
        }

        let source = Source {
            snapshot: SnapshotMarker::Within,
            ..source
        };
        for (database, ddl, effect) in &statements {
            let change = SchemaChange {
                source: &source,
                database,
                ddl: &without_passwords(ddl),
                effects: effect.as_slice(),
            };
            self.capture
                .publisher
                .publish(|encoder, records| encoder.schema_change(&change, records))
                .await?;
        }
        self.capture.shown = Default::default();
        Ok(())
    }
}

/// A FEDERATED table's definition holds the URL of its remote table, password and all.
pub(super) fn without_passwords(sql: &str) -> Cow<'_, str> {
    static PASSWORD: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"(mysql://[^:@/'"\s]*:)[^'"\s]*@"#).ok());
    let hidden = PASSWORD
        .as_ref()
        .and_then(|password| password.try_replacen(sql, 0, "${1}***@").ok());
    hidden.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_remote_password_is_hidden() {
        let sql = |password| {
            format!("CREATE TABLE t (a INT) CONNECTION='mysql://cdc:{password}@host:3306/d/t'")
        };
        assert_eq!(super::without_passwords(&sql("p@ss")), sql("***"));
    }
}

use super::envelope::SOURCE_SCHEMA;
use super::*;
use crate::catalog::{Catalog, Session, Statement, TableName};
use crate::record::SchemaChange;

fn written(write: impl FnOnce(&mut Records) -> Result<(), EncodeError>) -> Vec<Seen> {
    let mut records = Records::default();
    write(&mut records).unwrap();
    seen(&records)
}

/// The records of each statement, run in order in the database `db`.
fn schema_changes(settings: &str, script: &str) -> Vec<Seen> {
    let (encoder, mut catalog) = (encoder(settings).unwrap(), Catalog::default());
    catalog.insert_database("db", "utf8mb4");
    let session = Session {
        dialect: DIALECT,
        database: Some("db"),
        sql_mode: 0,
        server_charset: "utf8mb4",
        explicit_defaults_for_timestamp: true,
    };
    let run = |ddl: &str| {
        let effects = match Statement::parse(ddl, &session) {
            Statement::Ddl(ddl) => catalog.apply(&ddl),
            _ => Vec::new(),
        };
        let change = SchemaChange {
            source: &SOURCE,
            database: "db",
            ddl,
            effects: &effects,
        };
        written(|records| encoder.schema_change(&change, records))
    };
    script.split(';').map(str::trim).flat_map(run).collect()
}

#[test]
fn a_heartbeat() {
    let beat =
        |settings| written(|records| encoder(settings).unwrap().heartbeat(5_000_000, records));
    assert_eq!(beat(""), []);
    let record = &beat("heartbeat.interval.ms=1\nvalue.converter.schemas.enable=true")[0];
    assert_eq!(
        (&*record.topic, &*record.key),
        ("__debezium-heartbeat.p", r#"{"serverName":"p"}"#)
    );
    let value = concat!(
        r#"{"schema":{"type":"struct","fields":[{"type":"int64","optional":false,"field":"ts_ms"}],"#,
        r#""optional":false,"name":"io.debezium.connector.common.Heartbeat","version":1},"#,
        r#""payload":{"ts_ms":5}}"#,
    );
    assert_eq!(record.value, value);
}

#[test]
fn the_ends_of_a_transaction() {
    let off = encoder("").unwrap();
    assert_eq!(
        written(|records| off.transaction_begin("u:9", 0, records)),
        []
    );
    let on = encoder("provide.transaction.metadata=true").unwrap();
    let begin = &written(|records| on.transaction_begin("u:9", 5000, records))[0];
    assert_eq!(
        (&*begin.topic, &*begin.key),
        ("p.transaction", r#"{"id":"u:9"}"#)
    );
    let value =
        r#"{"status":"BEGIN","id":"u:9","event_count":null,"data_collections":null,"ts_ms":5}"#;
    assert_eq!(begin.value, value);
    let end = |counts: &[_]| written(|records| on.transaction_end("u:9", 5000, counts, records));
    let value = concat!(
        r#"{"status":"END","id":"u:9","event_count":3,"data_collections":[{"data_collection":"#,
        r#""db.b","event_count":2},{"data_collection":"db.a","event_count":1}],"ts_ms":5}"#,
    );
    let counts = [
        (TableName::new("db", "a"), 1),
        (TableName::new("db", "b"), 2),
    ];
    assert_eq!(end(&counts)[0].value, value);
    assert!(
        end(&[])[0]
            .value
            .contains(r#""event_count":0,"data_collections":[],"#)
    );
}

#[test]
fn a_schema_change_describes_its_table() {
    let ddl =
        "CREATE TABLE t (id INT UNSIGNED PRIMARY KEY AUTO_INCREMENT, e ENUM('a','b') DEFAULT 'b')";
    let record = &schema_changes("value.converter.schemas.enable=true", ddl)[0];
    assert_eq!(
        (&*record.topic, record.partition),
        ("p", Partition::Fixed(0))
    );
    assert_eq!(record.key, r#"{"databaseName":"db"}"#);
    assert!(record.value.contains(SOURCE_SCHEMA));
    let changes = concat!(
        r#"[{"type":"CREATE","id":"\"db\".\"t\"","table":{"defaultCharsetName":"utf8mb4","#,
        r#""primaryKeyColumnNames":["id"],"columns":[{"name":"id","jdbcType":4,"nativeType":null,"#,
        r#""typeName":"INT UNSIGNED","typeExpression":"INT UNSIGNED","charsetName":null,"#,
        r#""length":null,"scale":null,"position":1,"optional":false,"autoIncremented":true,"#,
        r#""generated":true,"comment":null,"defaultValueExpression":null,"enumValues":null},"#,
        r#"{"name":"e","jdbcType":1,"nativeType":null,"typeName":"ENUM","typeExpression":"ENUM","#,
        r#""charsetName":"utf8mb4","length":1,"scale":null,"position":2,"optional":true,"#,
        r#""autoIncremented":false,"generated":false,"comment":null,"defaultValueExpression":"b","#,
        r#""enumValues":["'a'","'b'"]}],"comment":null}}]"#,
    );
    let end = format!(
        r#""thread":36,"query":null}},"ts_ms":1700000001234,"databaseName":"db","schemaName":null,"ddl":"{ddl}","tableChanges":{changes}}}}}"#
    );
    assert!(record.value.ends_with(&end), "{}", record.value);
}

fn summaries(settings: &str) -> Vec<String> {
    let script = "CREATE TABLE a (v INT); CREATE TABLE b (v INT); CREATE INDEX i ON a (v);
        TRUNCATE a; CREATE USER u; DROP TABLE mysql.m;
        CREATE VIEW v AS SELECT 1; RENAME TABLE a TO c, b TO d;
        DROP TABLE IF EXISTS c, d; CREATE DATABASE x; CREATE TABLE x.o (v INT); DROP DATABASE x";
    let summary = |record: &Seen| {
        let value: serde_json::Value = serde_json::from_str(&record.value).unwrap();
        let text = |pointer| {
            value
                .pointer(pointer)
                .and_then(|v| v.as_str())
                .unwrap_or("-")
        };
        [
            "/databaseName",
            "/source/table",
            "/tableChanges/0/type",
            "/ddl",
        ]
        .map(text)
        .join("|")
    };
    schema_changes(settings, script)
        .iter()
        .map(summary)
        .collect()
}

#[test]
fn a_unique_index_is_a_table_change_only_if_it_becomes_the_key() {
    let script = "CREATE TABLE t (a INT NOT NULL, b INT NOT NULL);
        CREATE UNIQUE INDEX `first` ON t (a); CREATE UNIQUE INDEX second ON t (b)";
    let records = schema_changes("", script);
    let key = r#""primaryKeyColumnNames":["a"]"#;
    assert!(records[1].value.contains(key), "{}", records[1].value);
    assert!(records[2].value.ends_with(r#""tableChanges":[]}"#));
}

#[test]
fn statements_are_chosen_and_split_as_in_debezium() {
    let all = [
        "db|a|CREATE|CREATE TABLE a (v INT)",
        "db|b|CREATE|CREATE TABLE b (v INT)",
        "db||-|CREATE INDEX i ON a (v)",
        "db|d,c|ALTER|RENAME TABLE a TO c",
        "db|d,c|ALTER|RENAME TABLE b TO d",
        "db|d,c|DROP|DROP TABLE IF EXISTS `db`.`c`",
        "db|d,c|DROP|DROP TABLE IF EXISTS `db`.`d`",
        "x|-|-|CREATE DATABASE x",
        "x|o|CREATE|CREATE TABLE x.o (v INT)",
        "x|-|-|DROP DATABASE x",
    ];
    let filters = "database.include.list=db\ntable.include.list=db.a,db.c";
    assert_eq!(summaries(filters), all);
    let only =
        |what| format!("{filters}\nschema.history.internal.store.only.captured.{what}.ddl=true");
    assert_eq!(summaries(&only("databases")), all[..7]);
    assert_eq!(summaries(&only("tables")), [0, 3, 5].map(|at| all[at]));
    assert_eq!(summaries("include.schema.changes=false"), [""; 0]);
}

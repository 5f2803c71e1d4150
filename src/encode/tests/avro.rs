//! Datums are decoded with apache-avro, and must hold what the JSON converter writes.

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Datum;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::*;
use crate::catalog::Effect;
use crate::cell::Value::{Bytes, Decimal, Double, Float, Int, Null, Text, Time, Timestamp, UInt};
use crate::record::SchemaChange;

const AVRO: &str = "key.converter=io.confluent.connect.avro.AvroConverter
    key.converter.schema.registry.url=http://registry.invalid
    value.converter=io.confluent.connect.avro.AvroConverter
    value.converter.schema.registry.url=http://registry.invalid";

const UNWRAP: &str = "transforms=u\ntransforms.u.type=io.debezium.transforms.ExtractNewRecordState";

/// An encoder, and the subjects and schemas that it has asked for. A schema's id is its place.
struct Avro {
    encoder: Encoder,
    registered: Vec<(String, String)>,
    records: Records,
}

impl Avro {
    fn new(settings: &str) -> Self {
        Self {
            encoder: encoder(&format!("{AVRO}\n{settings}")).unwrap(),
            registered: Vec::new(),
            records: Records::default(),
        }
    }

    fn write(
        &mut self,
        write: impl Fn(&Encoder, &mut Records) -> Result<(), EncodeError>,
    ) -> Result<(), EncodeError> {
        loop {
            match write(&self.encoder, &mut self.records) {
                Err(EncodeError::Unregistered(request)) => {
                    assert_eq!(self.records.iter().count(), 0);
                    request.answer(self.registered.len() as u32);
                    self.registered.push((request.subject, request.schema));
                }
                result => return result,
            }
        }
    }

    fn decode(&self, bytes: &[u8]) -> Value {
        let ([0, id @ ..], mut datum) = bytes.split_first_chunk::<5>().unwrap() else {
            panic!("no magic byte");
        };
        let (_, schema) = &self.registered[u32::from_be_bytes(*id) as usize];
        let schema = apache_avro::Schema::parse_str(schema).unwrap();
        let reader = GenericDatumReader::builder(&schema).build().unwrap();
        let value = as_json(reader.read_value(&mut datum).unwrap());
        assert!(datum.is_empty(), "bytes are left over");
        value
    }

    fn schema(&self, subject: &str) -> &str {
        let found = self.registered.iter().find(|(own, _)| own == subject);
        &found.unwrap().1
    }

    fn subjects(&self) -> Vec<&str> {
        self.registered.iter().map(|(own, _)| &**own).collect()
    }
}

fn as_json(datum: Datum) -> Value {
    match datum {
        Datum::Union(_, inner) => as_json(*inner),
        Datum::Record(fields) => fields.into_iter().map(|(n, v)| (n, as_json(v))).collect(),
        Datum::Array(items) => items.into_iter().map(as_json).collect(),
        Datum::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
        Datum::Decimal(decimal) => as_json(Datum::Bytes(decimal.try_into().unwrap())),
        Datum::Float(number) => number.to_string().parse::<f64>().unwrap().into(),
        other => other.try_into().unwrap(),
    }
}

fn changing<'a>(
    columns: &str,
    op: Op,
    before: &'a [Cell<'a>],
    after: &'a [Cell<'a>],
) -> impl Fn(&Encoder, &mut Records) -> Result<(), EncodeError> + use<'a> {
    let table = Arc::new(table(columns));
    move |encoder, records| {
        let change = Change {
            op,
            before,
            after,
            source: &SOURCE,
            row: 2,
            transaction: Some(TransactionOrder {
                id: "u:9",
                earlier: 4,
                earlier_in_table: 1,
            }),
        };
        (encoder.table(&table)?).encode(&change, &Bump::new(), records)
    }
}

fn insert(settings: &str, columns: &str, row: &[Cell]) -> Result<Avro, EncodeError> {
    let mut avro = Avro::new(settings);
    avro.write(changing(columns, Op::Create, &[], row))?;
    Ok(avro)
}

#[track_caller]
fn assert_refused(result: Result<Avro, EncodeError>, words: &[&str]) {
    let error = result.err().unwrap().to_string();
    assert!(words.iter().all(|word| error.contains(word)), "{error}");
}

#[track_caller]
fn assert_like_json(
    settings: &str,
    write: impl Fn(&Encoder, &mut Records) -> Result<(), EncodeError>,
) {
    let (mut avro, mut json) = (Avro::new(settings), Records::default());
    avro.write(&write).unwrap();
    write(&encoder(settings).unwrap(), &mut json).unwrap();
    let values = |records: &Records, decode: &dyn Fn(&[u8]) -> Value| -> Vec<_> {
        let parts = records.iter().flat_map(|record| [record.key, record.value]);
        parts.map(|bytes| bytes.map(decode)).collect()
    };
    let expected = values(&json, &|text| serde_json::from_slice(text).unwrap());
    assert!(!expected.is_empty());
    let decoded = values(&avro.records, &|bytes| avro.decode(bytes));
    assert_eq!(decoded, expected, "with {settings}");
}

#[test]
fn every_type_holds_what_json_holds_in_every_mode() {
    let point = hex::decode("e61000000101000000000000000000f03f0000000000000040").unwrap();
    let floats = [1.5f32, -2.0].map(f32::to_le_bytes).concat();
    let (at, long_text) = (date("2024-02-29 12:34:56.780000"), "é😀".repeat(40));
    let (kinds, cells): (Vec<_>, Vec<_>) = [
        ("TINYINT DEFAULT -3", Int(-128)),
        ("SMALLINT", Int(64)),
        ("INT", Int(i32::MIN.into())),
        ("BIGINT", Int(i64::MIN)),
        ("BIGINT UNSIGNED DEFAULT 7", UInt(i64::MAX as u64)),
        ("DECIMAL(65,2) DEFAULT '1.50'", Decimal("-12.30")),
        ("FLOAT DEFAULT 1.1", Float(1.25)),
        ("FLOAT(5,2) DEFAULT 1.1", Float(1.5)),
        ("DOUBLE DEFAULT 1e20", Double(-1e7)),
        ("BIT(1) DEFAULT 1", UInt(1)),
        ("BIT(10) DEFAULT b'11111111'", UInt(5)),
        ("VARCHAR(99) DEFAULT 'é'", Text(&*long_text)),
        ("ENUM('a','b') DEFAULT 'a'", Text("b")),
        ("JSON", Text("{}")),
        ("BLOB", Bytes(&[0xfb, 0xff][..])),
        ("YEAR", Int(1999)),
        ("DATE DEFAULT '2020-01-02'", date("1969-12-31")),
        ("TIME(3) DEFAULT '01:02:03'", Time(45_296_789_000)),
        ("DATETIME(2) DEFAULT CURRENT_TIMESTAMP(2)", at),
        ("DATETIME(6)", at),
        ("TIMESTAMP(3) NULL", Timestamp(1_709_210_096_700_000)),
        ("POINT", Bytes(&point)),
        ("POINT", Bytes(&point)),
        ("GEOMETRY", Bytes(&point)),
        ("VECTOR(2)", Bytes(&floats)),
        ("VECTOR(2)", Bytes(&[])),
    ]
    .into_iter()
    .unzip();
    let columns = kinds
        .iter()
        .enumerate()
        .map(|(n, it)| format!(",c{n} {it}"));
    let columns = format!("id INT PRIMARY KEY{}", columns.collect::<String>());
    let full = [&[Int(1)], &cells[..]].concat();
    let nulls = [vec![Int(1)], vec![Null; cells.len()]].concat();
    for settings in [
        "provide.transaction.metadata=true\ncolumn.propagate.source.type=.*",
        "time.precision.mode=connect\nbigint.unsigned.handling.mode=precise",
        "time.precision.mode=isostring\ndecimal.handling.mode=string",
        "time.precision.mode=structured\ndecimal.handling.mode=double\nbinary.handling.mode=hex",
        "value.converter.replace.null.with.default=true
         value.converter.ignore.default.for.nullables=false
         value.converter.connect.meta.data=false",
        UNWRAP,
    ] {
        assert_like_json(settings, changing(&columns, Op::Update, &nulls, &full));
        assert_like_json(settings, changing(&columns, Op::Create, &[], &nulls));
    }
}

#[test]
fn every_kind_of_record_holds_what_json_holds() {
    let columns = "id INT PRIMARY KEY, e ENUM('a','b') NOT NULL";
    let (old, new) = ([Int(1), Text("a")], [Int(2), Text("b")]);
    assert_like_json("", changing(columns, Op::Update, &old, &new));
    assert_like_json(
        "skipped.operations=none",
        changing(columns, Op::Truncate, &[], &[]),
    );
    assert_like_json("", changing("v INT", Op::Delete, &[Int(1)], &[]));
    let settings = "heartbeat.interval.ms=1\nprovide.transaction.metadata=true";
    assert_like_json(settings, |it, out| it.heartbeat(5_000_000, out));
    assert_like_json(settings, |it, out| it.transaction_begin("u:9", 1000, out));
    let table = Arc::new(table(columns));
    let counts = [(table.name.clone(), 3), (table.name.clone(), 70)];
    assert_like_json(settings, |it, out| {
        it.transaction_end("u:9", 1000, &counts, out)
    });
    let change = SchemaChange {
        source: &SOURCE,
        database: "db",
        ddl: "CREATE TABLE t (id INT PRIMARY KEY, e ENUM('a','b') NOT NULL)",
        effects: &[Effect::Created(table)],
    };
    assert_like_json("", |it, out| it.schema_change(&change, out));
}

#[test]
fn schemas_have_confluents_text() {
    let columns = "id TINYINT NOT NULL DEFAULT 1 PRIMARY KEY, d DECIMAL(6,2) DEFAULT '1.59',
        f FLOAT DEFAULT 1.1, g DOUBLE NOT NULL DEFAULT 1e20, b BIT(8) DEFAULT 31, t DATE, s TEXT";
    let row = [Int(-2), Null, Null, Double(0.0), Null, Null, Null];
    let avro = insert("time.precision.mode=connect", columns, &row).unwrap();
    assert_eq!(avro.subjects(), ["p.db.t-key", "p.db.t-value"]);
    let key = avro.records.iter().next().unwrap().key;
    assert_eq!(key.unwrap(), [0, 0, 0, 0, 0, 3]);
    let id = r#"{"name":"id","type":{"type":"int","connect.default":1,"connect.type":"int8"},"default":1}"#;
    let key = format!(
        r#"{{"type":"record","name":"Key","namespace":"p.db.t","fields":[{id}],"connect.name":"p.db.t.Key"}}"#
    );
    assert_eq!(avro.schema("p.db.t-key"), key);
    let start = [
        r#"{"type":"record","name":"Envelope","namespace":"p.db.t","fields":["#,
        r#"{"name":"before","type":["null",{"type":"record","name":"Value","fields":["#,
        id,
        r#",{"name":"d","type":[{"type":"bytes","scale":2,"precision":6,"connect.version":1,"#,
        r#""connect.parameters":{"scale":"2","connect.decimal.precision":"6"},"#,
        "\"connect.default\":\"\\u0000\u{9f}\",",
        r#""connect.name":"org.apache.kafka.connect.data.Decimal","logicalType":"decimal"},"null"],"#,
        "\"default\":\"\\u0000\u{9f}\"},",
        r#"{"name":"f","type":[{"type":"float","connect.default":1.1},"null"],"default":1.100000023841858},"#,
        r#"{"name":"g","type":{"type":"double","connect.default":1.0E20},"default":1.0E20},"#,
        r#"{"name":"b","type":[{"type":"bytes","connect.version":1,"connect.parameters":{"length":"8"},"#,
        r#""connect.default":"\u001F","connect.name":"io.debezium.data.Bits"},"null"],"default":"\u001F"},"#,
        r#"{"name":"t","type":["null",{"type":"int","connect.version":1,"#,
        r#""connect.name":"org.apache.kafka.connect.data.Date","logicalType":"date"}],"default":null},"#,
        r#"{"name":"s","type":["null","string"],"default":null}],"connect.name":"p.db.t.Value"}],"default":null},"#,
        r#"{"name":"after","type":["null","Value"],"default":null},"#,
        r#"{"name":"source","type":{"type":"record","name":"Source","namespace":"io.debezium.connector.mysql","#,
    ]
    .concat();
    let value = avro.schema("p.db.t-value");
    assert_eq!(value.get(..start.len()), Some(&*start));
    assert!(value.ends_with(r#""connect.version":2,"connect.name":"p.db.t.Envelope"}"#));
    let settings = "value.converter.connect.meta.data=false";
    let bare = insert(settings, columns, &row).unwrap();
    let bare = bare.schema("p.db.t-value");
    assert!(!bare.contains("connect.") && bare.contains(r#""logicalType":"decimal""#));
}

#[test]
fn a_schema_is_asked_for_once_and_again_after_ddl() {
    let (columns, row) = ("id INT PRIMARY KEY", [Int(1)]);
    let mut avro = insert("", columns, &row).unwrap();
    avro.write(changing(columns, Op::Delete, &row, &[]))
        .unwrap();
    let altered = "id INT PRIMARY KEY, v INT";
    (avro.write(changing(altered, Op::Create, &[], &[Int(1), Null]))).unwrap();
    let subjects = ["p.db.t-key", "p.db.t-value", "p.db.t-value"];
    assert_eq!(avro.subjects(), subjects);
}

#[test]
fn subjects_follow_the_strategy() {
    let settings = "key.converter.key.subject.name.strategy=io.confluent.kafka.serializers.subject.RecordNameStrategy
        key.converter.value.subject.name.strategy=TopicNameStrategy
        value.converter.value.subject.name.strategy=TopicRecordNameStrategy";
    let avro = insert(settings, "id INT PRIMARY KEY", &[Int(1)]).unwrap();
    assert_eq!(avro.subjects(), ["p.db.t.Key", "p.db.t-p.db.t.Envelope"]);
    assert_eq!(avro.encoder.warnings(), [""; 0]);
    let bare_key = format!("{settings}\n{EXTRACT_KEY}");
    let result = insert(&bare_key, "id INT PRIMARY KEY", &[Int(1)]);
    assert_refused(result, &["key.converter.key.subject.name.strategy"]);
}

const EXTRACT_KEY: &str = "transforms=k
    transforms.k.type=org.apache.kafka.connect.transforms.ExtractField$Key
    transforms.k.field=id";

#[test]
fn a_bare_key_is_a_primitive_and_bare_bytes_have_no_length() {
    for (column, cell, schema, datum) in [
        ("VARCHAR(2)", Text("ab"), r#""string""#, &b"\x04ab"[..]),
        ("BINARY(2)", Bytes(&b"ab"[..]), r#""bytes""#, b"ab"),
    ] {
        let avro = insert(EXTRACT_KEY, &format!("id {column} PRIMARY KEY"), &[cell]).unwrap();
        assert_eq!(avro.schema("p.db.t-key"), schema);
        let key = avro.records.iter().next().unwrap().key.unwrap();
        assert_eq!(&key[5..], datum);
    }
}

#[test]
fn illegal_names_are_refused_or_scrubbed() {
    let (columns, row) = ("`1 é$` INT PRIMARY KEY", [Int(1)]);
    let prefix = "topic.prefix=app-eu";
    let result = insert(prefix, "id INT PRIMARY KEY", &row);
    assert_refused(result, &["app-eu.db.t.Key", "schema.name.adjustment.mode"]);
    let result = insert("", columns, &row);
    assert_refused(result, &["db.t", "1 é$", "field.name.adjustment.mode"]);
    let scrubs = format!(
        "{prefix}\nkey.converter.scrub.invalid.names=true\nvalue.converter.scrub.invalid.names=true"
    );
    let avro = insert(&scrubs, columns, &row).unwrap();
    let key: Value = serde_json::from_str(avro.schema("app-eu.db.t-key")).unwrap();
    let expected = json!({
        "type": "record",
        "name": "Key",
        "namespace": "app_eu.db.t",
        "fields": [{ "name": "x1__C3_A9_24", "type": "int" }],
        "connect.name": "app-eu.db.t.Key",
    });
    assert_eq!(key, expected);
    let result = insert(&scrubs, "`a b` INT, `a-b` INT", &[Null, Null]);
    assert_refused(result, &["two fields", "a_b"]);
    let as_in_java = insert("", "größe INT PRIMARY KEY", &row).unwrap();
    assert!(as_in_java.schema("p.db.t-key").contains("größe"));
}

#[test]
fn an_unsigned_bigint_beyond_a_long_names_precise_mode() {
    let (column, row) = ("c BIGINT UNSIGNED", [UInt(1 << 63)]);
    let precise = "bigint.unsigned.handling.mode=precise";
    assert_refused(insert("", column, &row), &["value.after.c", precise]);
    let default = format!("{column} DEFAULT 18446744073709551615");
    assert_refused(insert("", &default, &[Null]), &["default of c", precise]);
    assert_like_json(precise, changing(&default, Op::Create, &[], &row));
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    for setting in [
        "header.converter=io.confluent.connect.avro.AvroConverter",
        "key.converter.schema.registry.url=",
        "key.converter.schema.registry.url=user:s3cret@registry",
        "key.converter.schema.registry.ssl.truststore.location=/nonexistent",
        "key.converter.basic.auth.credentials.source=SASL_INHERIT",
        "key.converter.key.subject.name.strategy=com.example.Strategy",
        "value.converter.use.schema.id=7",
        "value.converter.bearer.auth.token=s3cret",
    ] {
        let error = encoder(&format!("{AVRO}\n{setting}")).err().unwrap();
        assert_eq!(error.setting, setting.split('=').next().unwrap());
        assert!(!error.problem.contains("s3cret"), "{error}");
    }
}

use super::*;
use crate::cell::Value::{Bytes, Int, Null, Text};

const COLUMNS: &str = "id INT NOT NULL, email VARCHAR(40), note TEXT, PRIMARY KEY (id)";
const ROW: [Cell; 3] = [Int(1), Text("a😀@b.c"), Null];
const HASH_V2: &str = "6a6cf1645aa836be0e1bc3eed291a7fdf58a466f";

fn refusal(settings: &str, columns: &str) -> String {
    Harness::of(settings, table(columns))
        .err()
        .unwrap()
        .to_string()
}

#[test]
fn an_excluded_key_column_stays_in_the_key() {
    for settings in [
        "column.include.list=db.t.NOTE",
        "tables.db.t.exclude=ID,email",
    ] {
        let mut harness = Harness::new(settings, COLUMNS);
        assert_eq!(harness.after(&ROW), r#"{"note":null}"#);
        assert_eq!(harness.create(&ROW).key, r#"{"id":1}"#);
        assert_eq!(
            [0, 1, 2].map(|at| harness.table.hides(at)),
            [true, true, false]
        );
    }
}

#[test]
fn custom_keys_have_their_own_order() {
    for (settings, key) in [
        (
            "message.key.columns=db.x:id; db.(.*):note, id",
            r#"{"note":null,"id":1}"#,
        ),
        ("message.key.columns=db.other:note", r#"{"id":1}"#),
        ("tables.db.t.key=note,id", r#"{"note":null,"id":1}"#),
    ] {
        assert_eq!(Harness::new(settings, COLUMNS).create(&ROW).key, key);
    }
    let error = encoder("message.key.columns=db.t").err().unwrap();
    assert_eq!(error.setting, "message.key.columns");
}

#[test]
#[rustfmt::skip]
fn masks_and_truncation() {
    for (settings, email, note) in [
        ("column.mask.with.3.chars=db.t.email,db.t.note", "***", r#""***""#),
        ("column.mask.hash.SHA-256.with.salt.pepper=db.t.(email|note)", "dbbdf3360d31b017d0f0ffff9dc4660a13f77112", "null"),
        ("column.mask.hash.v2.SHA-256.with.salt.pepper=db.t.email\ncolumn.propagate.source.type=.*", HASH_V2, "null"),
        ("column.mask.hash.v2.sha256.with.salt.pepper=db.t.email\ncolumn.truncate.to.4.chars=db.t.email", "6a6c", "null"),
        ("column.truncate.to.2.chars=db.t.email", "a", "null"),
        ("column.truncate.to.4.chars=db.t.*", r"a\uD83D\uDE00@", "null"),
        ("tables.db.t.mask.email=stars:2", "**", "null"),
        ("tables.db.t.mask.email=truncate:1", "a", "null"),
    ] {
        let mut harness = Harness::new(settings, COLUMNS);
        assert_eq!(harness.after(&ROW), format!(r#"{{"id":1,"email":"{email}","note":{note}}}"#), "{settings}");
        assert!(harness.table.hides(1));
    }
    let mut blobs = Harness::new("column.truncate.to.1.chars=.*", "b BLOB");
    assert_eq!(blobs.after(&[Bytes(b"ab")]), r#"{"b":"YQ=="}"#);
}

#[test]
fn a_mask_holds_in_keys_headers_and_the_query() {
    let settings = "column.mask.salt=pepper\ntables.db.t.mask.email=hash\ninclude.query=true";
    let mut harness = Harness::new(settings, "email VARCHAR(9) NOT NULL, PRIMARY KEY (email)");
    let records = harness.update(&[ROW[1]], &[Text("z@b.c")]);
    assert!(
        records[0]
            .key
            .starts_with(&format!(r#"{{"email":"{HASH_V2}"#))
    );
    assert_eq!(
        records[2].headers,
        [format!("__debezium.oldkey={}", records[0].key)]
    );
    let all = format!("{records:?}");
    assert!(!all.contains("@b.c") && !all.contains("UPDATE"), "{all}");
}

#[test]
#[rustfmt::skip]
fn a_mask_that_cannot_hold_is_an_error() {
    let keyed = "code CHAR(2) NOT NULL, PRIMARY KEY (code)";
    for (settings, columns, problem) in [
        ("column.mask.with.3.chars=db.t.id", COLUMNS, "id is INT"),
        ("column.mask.with.3.chars=db.t.code", keyed, "the same key"),
        ("column.mask.with.3.chars=db.t.code\ncolumn.exclude.list=db.t.code", keyed, "the same key"),
        ("column.mask.hash.MD5.with.salt.s=db.t.code", keyed, "the same key"),
        ("tables.db.t.mask.code=truncate:1", keyed, "the same key"),
        ("tables.db.t.mask.mail=stars", COLUMNS, "no column mail"),
        ("tables.db.t.exclude=mail", COLUMNS, "no column mail"),
    ] {
        assert!(refusal(settings, columns).contains(problem), "{settings}");
    }
    let error = encoder("column.mask.hash.ROT13.with.salt.pepper=.*").err().unwrap().to_string();
    assert!(error.contains("SHA-256") && !error.contains("pepper"), "{error}");
}

#[test]
fn schemas_show_masks_source_types_and_comments() {
    let settings = "value.converter.schemas.enable=true
        include.schema.comments=true
        column.mask.with.1.chars=db.t.m
        column.truncate.to.2.chars=db.t.n
        column.propagate.source.type=db.t.[cmn]
        datatype.propagate.source.type=.+\\.DECIMAL";
    let columns = "c CHAR(4) COMMENT 'hi', d DECIMAL(6,2), m TEXT, n TEXT";
    let value = Harness::new(settings, columns).create(&[Null; 4]).value;
    let expected = concat!(
        r#"{"type":"string","optional":true,"doc":"hi","parameters":{"~type":"CHAR","~length":"4","#,
        r#""~comment":"hi","~name":"c"},"field":"c"},{"type":"bytes","optional":true,"#,
        r#""name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{"scale":"2","#,
        r#""connect.decimal.precision":"6","~type":"DECIMAL","~length":"6","~scale":"2","#,
        r#""~name":"d"},"field":"d"},"#,
        r#"{"type":"string","optional":true,"parameters":{"masked":"true"},"field":"m"},"#,
        r#"{"type":"string","optional":true,"parameters":{"truncateLength":"2"},"field":"n"}"#,
    );
    let fields = between(&value, r#"[{"type":"struct","fields":["#, "],");
    assert_eq!(fields, expected.replace('~', "__debezium.source.column."));
}

#[test]
fn topics_and_names() {
    let settings = "topic.delimiter=-
        key.converter.schemas.enable=true
        schema.name.adjustment.mode=avro
        field.name.adjustment.mode=avro";
    let mut harness = Harness::new(settings, "`1 c` INT NOT NULL, PRIMARY KEY (`1 c`)");
    let record = harness.create(&[Int(1)]);
    assert_eq!(record.topic, "p-db-t");
    assert!(
        record
            .key
            .ends_with(r#""name":"p_db_t.Key"},"payload":{"_1_c":1}}"#)
    );
    assert!(refusal(settings, "`a b` INT, `a-b` INT").contains("both be named a_b"));
    let renamed = Harness::new("tables.db.t.topic=orders", COLUMNS);
    assert_eq!(renamed.table.fixed_topic().unwrap(), "orders");
}

use super::*;
use crate::cell::Value::{Bytes, Decimal, Double, Int, Null, Text};
use crate::encode::Content;

const STRINGS: &str = "key.converter=org.apache.kafka.connect.storage.StringConverter
    value.converter=org.apache.kafka.connect.storage.StringConverter";

#[test]
fn a_key_as_a_string_and_in_a_header() {
    let columns = "a VARCHAR(9), d DECIMAL(5,2), b VARBINARY(4), t DATETIME, f DOUBLE, \
                   PRIMARY KEY (a, d, b, t, f)";
    let old = [
        Text("x\"\\y"),
        Decimal("1.50"),
        Bytes(&b"ab"[..]),
        date("2020-01-02 3:4:5"),
        Double(1e10),
    ];
    let mut new = old;
    new[0] = Text("z");
    let mut harness = Harness::new(&format!("{STRINGS}\ntime.precision.mode=connect"), columns);
    let created = &harness.update(&old, &new)[2];
    let key = "Struct{a=z,d=1.50,b=YWI=,t=Thu Jan 02 03:04:05 UTC 2020,f=1.0E10}";
    assert_eq!(created.key, key);
    let old_key = r#"{"a":"x\"\\y","d":1.50,"b":"YWI=","t":2020-01-02T03:04:05.000Z,"f":1.0E10}"#;
    assert_eq!(created.headers, [format!("__debezium.oldkey={old_key}")]);
    assert_eq!(
        harness.records.iter().next().unwrap().key_content,
        Content::Text
    );
}

#[test]
fn a_string_leaves_nulls_out() {
    let mut harness = Harness::new(STRINGS, "a TEXT, b INT");
    for (row, after) in [
        ([Null, Null], ""),
        ([Text("x,"), Null], "a=x,"),
        ([Null, Int(1)], "b=1"),
    ] {
        let start = format!("Struct{{after=Struct{{{after}}},source=Struct{{version=3.7.1.Final,");
        assert!(harness.create(&row).value.starts_with(&start), "{after}");
    }
}

#[test]
fn headers_take_a_converter_too() {
    let settings = "header.converter=org.apache.kafka.connect.json.JsonConverter
        extended.headers.enabled=true";
    let record = Harness::new(settings, "a INT").create(&[Null]);
    let json = r#"{"schema":{"type":"string","optional":false},"payload":"0"}"#;
    assert_eq!(
        record.headers[1],
        format!("__debezium.context.taskId={json}")
    );
}

#[test]
fn what_a_converter_cannot_write_is_refused() {
    let mut harness = Harness::new("value.converter=ByteArrayConverter", "a BLOB");
    let error = harness.encode(Op::Create, &[], &[Null]).unwrap_err();
    assert!(matches!(error, EncodeError::Shape { .. }), "{error}");
    let error = encoder("key.converter=com.example.JsonConverter")
        .err()
        .unwrap();
    assert_eq!(error.setting, "key.converter");
}

#[test]
fn a_misspelt_option_gets_a_warning() {
    assert_eq!(encoder("").unwrap().warnings(), [""; 0]);
    let misspelt = encoder("value.converter.schema.enable=false").unwrap();
    assert!(misspelt.warnings()[0].ends_with("value.converter.schemas.enable"));
}

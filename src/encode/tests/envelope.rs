use super::*;
use crate::cell::Value::{Int, Null, Text};

const COLUMNS: &str = "id INT NOT NULL, v VARCHAR(9) DEFAULT 'x', PRIMARY KEY (id)";
pub const SOURCE_SCHEMA: &str = concat!(
    r#"{"type":"struct","fields":[{"type":"string","optional":false,"field":"version"},"#,
    r#"{"type":"string","optional":false,"field":"connector"},"#,
    r#"{"type":"string","optional":false,"field":"name"},"#,
    r#"{"type":"int64","optional":false,"field":"ts_ms"},"#,
    r#"{"type":"string","optional":true,"name":"io.debezium.data.Enum","version":1,"parameters":"#,
    r#"{"allowed":"true,first,first_in_data_collection,last_in_data_collection,last,false,"#,
    r#"incremental"},"default":"false","field":"snapshot"},"#,
    r#"{"type":"string","optional":false,"field":"db"},"#,
    r#"{"type":"string","optional":true,"field":"sequence"},"#,
    r#"{"type":"int64","optional":true,"field":"ts_us"},"#,
    r#"{"type":"int64","optional":true,"field":"ts_ns"},"#,
    r#"{"type":"string","optional":true,"field":"table"},"#,
    r#"{"type":"int64","optional":false,"field":"server_id"},"#,
    r#"{"type":"string","optional":true,"field":"gtid"},"#,
    r#"{"type":"string","optional":false,"field":"file"},"#,
    r#"{"type":"int64","optional":false,"field":"pos"},"#,
    r#"{"type":"int32","optional":false,"field":"row"},"#,
    r#"{"type":"int64","optional":true,"field":"thread"},"#,
    r#"{"type":"string","optional":true,"field":"query"}],"#,
    r#""optional":false,"name":"io.debezium.connector.mysql.Source","version":1,"field":"source"}"#,
);
const PAYLOAD: &str = concat!(
    r#"{"before":{"id":1,"v":"a"},"after":{"id":1,"v":null},"source":{"version":"3.7.1.Final","#,
    r#""connector":"mysql","name":"p","ts_ms":1700000000123,"snapshot":"false","db":"db","#,
    r#""sequence":null,"ts_us":1700000000123456,"ts_ns":1700000000123456000,"table":"t","#,
    r#""server_id":7,"gtid":"u:9","file":"binlog.000002","pos":400,"row":2,"thread":36,"#,
    r#""query":null},"transaction":null,"op":"u","ts_ms":1700000001234,"ts_us":1700000001234567,"#,
    r#""ts_ns":1700000001234567890}"#,
);

fn ops(records: &[Seen]) -> Vec<&str> {
    let op = |value| match value {
        "<null>" => "-",
        _ => between(value, r#""op":""#, "\""),
    };
    records
        .iter()
        .map(|record| op(record.value.as_str()))
        .collect()
}

#[test]
fn an_update_without_schemas() {
    let records = Harness::new("", COLUMNS).update(&[Int(1), Text("a")], &[Int(1), Null]);
    let expected = Seen {
        topic: "p.db.t".into(),
        partition: Partition::ByKey,
        timestamp: None,
        key: r#"{"id":1}"#.into(),
        value: PAYLOAD.into(),
        headers: vec![],
    };
    assert_eq!(records, [expected]);
}

#[test]
fn an_update_with_schemas_and_headers() {
    let settings = "key.converter.schemas.enable=true
        value.converter.schemas.enable=true
        extended.headers.enabled=true";
    let record = &Harness::new(settings, COLUMNS).update(&[Int(1), Text("a")], &[Int(1), Null])[0];
    let id = r#"{"type":"int32","optional":false,"field":"id"}"#;
    let key =
        format!(r#"{{"type":"struct","fields":[{id}],"optional":false,"name":"p.db.t.Key"}}"#);
    assert_eq!(
        record.key,
        format!(r#"{{"schema":{key},"payload":{{"id":1}}}}"#)
    );
    let row = |field: &str| {
        let v = r#"{"type":"string","optional":true,"default":"x","field":"v"}"#;
        let rest = format!(r#""optional":true,"name":"p.db.t.Value","field":"{field}""#);
        format!(r#"{{"type":"struct","fields":[{id},{v}],{rest}}}"#)
    };
    let rest = concat!(
        r#"{"type":"struct","fields":[{"type":"string","optional":false,"field":"id"},"#,
        r#"{"type":"int64","optional":false,"field":"total_order"},"#,
        r#"{"type":"int64","optional":false,"field":"data_collection_order"}],"#,
        r#""optional":true,"name":"event.block","version":1,"field":"transaction"},"#,
        r#"{"type":"string","optional":false,"field":"op"},"#,
        r#"{"type":"int64","optional":true,"field":"ts_ms"},"#,
        r#"{"type":"int64","optional":true,"field":"ts_us"},"#,
        r#"{"type":"int64","optional":true,"field":"ts_ns"}],"#,
        r#""optional":false,"name":"p.db.t.Envelope","version":2}"#,
    );
    let fields = [&row("before"), &row("after"), SOURCE_SCHEMA, rest].join(",");
    let value = format!(r#"{{"schema":{{"type":"struct","fields":[{fields},"payload":{PAYLOAD}}}"#);
    assert_eq!(record.value, value);
    let (run_id, fixed) = record.headers.split_last().unwrap();
    let fixed_names = ["connectorLogicalName=p", "taskId=0", "connectorName=mysql"];
    assert_eq!(
        fixed,
        fixed_names.map(|own| format!("__debezium.context.{own}"))
    );
    let run_id = run_id.strip_prefix("__debezium.context.runId=").unwrap();
    assert_eq!(run_id.parse::<uuid::Uuid>().unwrap().get_version_num(), 7);
}

#[test]
fn each_record_shows_the_source_of_its_own_change() {
    let mut harness = Harness::new("include.query=true", COLUMNS);
    let row = [Int(1), Null];
    let first = harness.encode(Op::Read, &[], &row).unwrap();
    assert!(
        first[0]
            .value
            .contains(r#""row":2,"thread":36,"query":"UPDATE t"}"#)
    );
    type Edit = fn(&mut Source);
    let edits: [(Edit, &str); 9] = [
        (
            |s| s.snapshot = SnapshotMarker::Last,
            r#""snapshot":"last""#,
        ),
        (|s| s.committed_at = 5000, r#""ts_ms":5,"#),
        (|s| s.processed_at = 6, r#""ts_ns":6}"#),
        (|s| s.server_id = 0, r#""server_id":0"#),
        (|s| s.gtid = None, r#""gtid":null"#),
        (|s| s.file = "b\"", r#""file":"b\"""#),
        (|s| s.pos = 1 << 33, r#""pos":8589934592"#),
        (|s| s.thread = None, r#""thread":null"#),
        (|s| s.query = Some(""), r#""query":"""#),
    ];
    for (edit, expected) in edits {
        edit(&mut harness.source);
        let records = harness.encode(Op::Read, &[], &row).unwrap();
        assert!(records[0].value.contains(expected), "{expected}");
        assert_eq!(harness.encode(Op::Read, &[], &row).unwrap(), records);
    }
}

#[test]
fn a_delete_is_followed_by_a_tombstone() {
    let row = [Int(1), Null];
    let records = Harness::new("", COLUMNS).delete(&row);
    assert_eq!(ops(&records), ["d", "-"]);
    assert!(
        records[0]
            .value
            .starts_with(r#"{"before":{"id":1,"v":null},"after":null,"#)
    );
    assert_eq!(records[1].key, r#"{"id":1}"#);
    let keyless = Harness::new("", "id INT, v TEXT").delete(&row);
    assert_eq!((&*keyless[1].key, &*keyless[1].value), ("<null>", "<null>"));
    assert_eq!(
        ops(&Harness::new("tombstones.on.delete=false", COLUMNS).delete(&row)),
        ["d"]
    );
}

#[test]
fn a_key_change_is_a_delete_and_a_create() {
    let mut harness = Harness::new("provide.transaction.metadata=true", COLUMNS);
    let records = harness.update(&[Int(1), Null], &[Int(20), Null]);
    assert_eq!(ops(&records), ["d", "-", "c"]);
    let marks = records
        .iter()
        .map(|r| format!("{} {}", r.key, r.headers.join(" ")));
    let old = r#"{"id":1} __debezium.newkey={"id":20}"#;
    assert_eq!(
        Vec::from_iter(marks),
        [old, old, r#"{"id":20} __debezium.oldkey={"id":1}"#]
    );
    let order = |at: usize| between(&records[at].value, r#""transaction":"#, r#","op""#);
    assert_eq!(
        order(0),
        r#"{"id":"u:9","total_order":5,"data_collection_order":2}"#
    );
    assert_eq!(
        order(2),
        r#"{"id":"u:9","total_order":6,"data_collection_order":3}"#
    );
    assert_eq!(harness.records.counted_changes(), 2);
}

#[test]
fn a_key_changes_only_if_its_bytes_do() {
    let columns = "at DATETIME(6) NOT NULL, PRIMARY KEY (at)";
    let (old, new) = (
        [date("2020-01-02 0:0:0.000001")],
        [date("2020-01-02 0:0:0.000002")],
    );
    assert_eq!(
        ops(&Harness::new("", columns).update(&old, &new)),
        ["d", "-", "c"]
    );
    let mut in_millis = Harness::new("time.precision.mode=connect", columns);
    assert_eq!(ops(&in_millis.update(&old, &new)), ["u"]);
}

#[test]
fn a_truncate_goes_to_every_partition() {
    let records = Harness::new("", COLUMNS)
        .encode(Op::Truncate, &[], &[])
        .unwrap();
    assert_eq!(ops(&records), ["t"]);
    assert_eq!(
        (records[0].partition, &*records[0].key),
        (Partition::Every, "<null>")
    );
    assert!(
        records[0]
            .value
            .starts_with(r#"{"before":null,"after":null,"#)
    );
}

#[test]
fn operations_can_be_skipped() {
    let (old, new) = ([Int(1), Null], [Int(2), Null]);
    for (settings, expected) in [
        ("skipped.operations=t", "c u d - d - c"),
        ("skipped.operations=d,u", "c t"),
        (
            "skipped.operations=u\ntables.db.t.operations=u,t",
            "u d - c t",
        ),
        ("skip.messages.without.change=true", "c d - d - c t"),
    ] {
        let mut harness = Harness::new(settings, COLUMNS);
        let mut records = harness.encode(Op::Create, &[], &old).unwrap();
        records.extend(harness.update(&old, &old));
        records.extend(harness.delete(&old));
        records.extend(harness.update(&old, &new));
        records.extend(harness.encode(Op::Truncate, &[], &[]).unwrap());
        assert_eq!(ops(&records).join(" "), expected, "{settings}");
    }
}

#[test]
fn null_takes_the_default_only_on_request() {
    let setting = "value.converter.replace.null.with.default";
    let record =
        |value| Harness::new(&format!("{setting}={value}"), COLUMNS).create(&[Int(1), Null]);
    assert!(record(true).value.contains(r#""after":{"id":1,"v":"x"}"#));
    assert!(record(false).value.contains(r#""snapshot":null"#));
}

#[test]
fn a_short_row_is_an_error_and_leaves_no_record() {
    let mut harness = Harness::new("", COLUMNS);
    let error = harness
        .encode(Op::Update, &[Int(1), Null], &[Int(2)])
        .unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("db.t: cannot write value.after.v:"),
        "{error}"
    );
    assert!(harness.records.is_empty());
}

//! Kafka Connect's own transforms and predicates.

use super::*;
use crate::cell::Value::{Decimal, Double, Int, Null, Text, Timestamp, UInt};

const COLUMNS: &str = "id INT NOT NULL, v VARCHAR(9) DEFAULT '7', PRIMARY KEY (id)";
const ROW: [Cell; 2] = [Int(300), Text("12")];
const UNWRAP: &str = "io.debezium.transforms.ExtractNewRecordState";
const SCHEMAS: &str = "key.converter.schemas.enable=true\nvalue.converter.schemas.enable=true\n";

/// Each link is a class and its options, with spaces between.
fn chain(links: &[&str]) -> String {
    let names: Vec<_> = (0..links.len()).map(|at| format!("t{at}")).collect();
    let link = |(name, link): (&String, &&str)| {
        let package = if link.starts_with("io.") {
            ""
        } else {
            "org.apache.kafka.connect.transforms."
        };
        format!(
            "transforms.{name}.type={package}{}\n",
            link.replace(' ', &format!("\ntransforms.{name}."))
        )
    };
    let links: String = names.iter().zip(links).map(link).collect();
    format!(
        "time.precision.mode=connect\ntransforms={}\n{links}",
        names.join(",")
    )
}

fn unwrapped(link: &str) -> Harness {
    Harness::new(&chain(&[UNWRAP, link]), COLUMNS)
}

/// What `link` makes of column `c`, or the error.
fn converted(link: &str, kind: &str, cell: Cell) -> String {
    let settings = chain(&[UNWRAP, link]) + "value.converter.decimal.format=numeric";
    let harness = Harness::of(&settings, table(&format!("c {kind} NULL")));
    match harness.and_then(|mut harness| harness.encode(Op::Create, &[], &[cell])) {
        Ok(records) => between(&records[0].value, ":", "}").to_owned(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn cast_follows_java() {
    for (kind, cell, target, expected) in [
        ("INT", Int(300), "int8", "44"),
        ("INT", Int(2), "boolean", "true"),
        ("INT", Null, "string", "null"),
        ("DOUBLE", Double(-1e10), "int32", "-2147483648"),
        ("DOUBLE", Double(-1e10), "int16", "0"),
        ("DOUBLE", Double(0.5), "boolean", "false"),
        ("DOUBLE", Double(-1e10), "string", r#""-1.0E10""#),
        (
            "DECIMAL(30,2)",
            Decimal("-18446744073709551617.99"),
            "int64",
            "-1",
        ),
        ("DECIMAL(30,2)", Decimal("0.50"), "float32", "0.5"),
        (
            "BIGINT UNSIGNED",
            UInt(u64::MAX),
            "string",
            r#""18446744073709551615""#,
        ),
        ("TEXT", Text(" 1.5f"), "float64", "1.5"),
        ("TEXT", Text("TRUE"), "boolean", "true"),
        ("BLOB", Cell::Bytes(b"ab"), "string", r#""YWI=""#),
        ("DATE", date("1969-07-20"), "string", r#""1969-07-20""#),
        ("DATE", date("1969-07-20"), "int64", "-165"),
    ] {
        assert_eq!(
            converted(&format!("Cast$Value spec=c:{target}"), kind, cell),
            expected,
            "{cell:?} as {target}"
        );
    }
    for (text, target) in [("300", "int8"), ("1.5", "int32"), ("inf", "float32")] {
        let error = converted(&format!("Cast$Value spec=c:{target}"), "TEXT", Text(text));
        assert!(
            error.contains("Cast cannot read") && !error.contains(text),
            "{error}"
        );
    }
}

#[test]
fn cast_converts_the_default_and_a_whole_key() {
    let links = chain(&[
        UNWRAP,
        "Cast$Value spec=v:int16",
        "ExtractField$Key field=id",
        "Cast$Key spec=string",
    ]);
    let record = Harness::new(&(links + SCHEMAS), COLUMNS).create(&ROW);
    assert_eq!(
        record.key,
        r#"{"schema":{"type":"string","optional":false},"payload":"300"}"#
    );
    assert!(
        record
            .value
            .contains(r#"{"type":"int16","optional":true,"default":7,"field":"v"}"#)
    );
}

#[test]
fn timestamps_convert_between_every_form() {
    let at = date("2024-02-29 12:34:56.7000");
    for (kind, cell, options, expected) in [
        (
            "DATETIME(3)",
            at,
            "string format=yyyy/MM/dd-HH.SSS",
            r#""2024/02/29-12.007""#,
        ),
        (
            "DATETIME(3)",
            at,
            "unix unix.precision=seconds",
            "1709210096",
        ),
        ("DATETIME(3)", at, "Date", "19782"),
        ("DATETIME(3)", at, "Time", "45296007"),
        (
            "DATE",
            date("1970-01-02"),
            "unix unix.precision=nanoseconds",
            "86400000000000",
        ),
        (
            "BIGINT",
            Int(-1500),
            "Timestamp unix.precision=microseconds",
            "-1",
        ),
        ("BIGINT", Int(-1), "Date", "-1"),
        ("BIGINT", Null, "Date", "null"),
        (
            "TIMESTAMP(3)",
            Timestamp(1_500_000),
            "Timestamp format=yyyy-MM-dd'T'HH:mm:ss.SSSX",
            "1500",
        ),
    ] {
        let link = format!("TimestampConverter$Value field=c target.type={options}");
        assert_eq!(converted(&link, kind, cell), expected, "{options}");
    }
    let link = "TimestampConverter$Value field=c target.type=unix format=yyyy";
    assert!(converted(link, "INT", Int(1)).contains("time.precision.mode=connect"));
    let error = converted(link, "TEXT", Text("secret"));
    assert!(
        error.contains("does not match") && !error.contains("secret"),
        "{error}"
    );
}

#[test]
fn a_mask_has_the_fields_type() {
    for (kind, cell, replacement, expected) in [
        ("TEXT", Text("a"), "", r#""""#),
        ("TEXT", Text("a"), "***", r#""***""#),
        ("TEXT", Null, "***", "null"),
        ("INT", Int(5), "-3.9", "-3"),
        ("DOUBLE", Double(5.0), "", "0.0"),
        ("DECIMAL(9,2)", Decimal("5.25"), "1.5", "1.50"),
        ("DATE", date("2024-01-02"), "", "0"),
        ("BLOB", Null, "", "null"),
    ] {
        let link = format!("MaskField$Value fields=c,absent replacement={replacement}");
        assert_eq!(converted(&link, kind, cell), expected, "{kind}");
    }
    for (kind, cell) in [("INT", Int(5)), ("BLOB", Cell::Bytes(b"a"))] {
        assert!(
            converted("MaskField$Value fields=c replacement=x", kind, cell)
                .contains("cannot take this mask")
        );
    }
    let settings = chain(&[UNWRAP, "MaskField$Value fields=c"]);
    let odd_date = Harness::new(&settings, "c DATE NOT NULL").create(&[date("1987-02-31")]);
    assert!(!format!("{odd_date:?}").contains("1987"), "{odd_date:?}");
}

#[test]
fn fields_are_added_moved_and_dropped() {
    for (link, key, value) in [
        (
            "ReplaceField$Value renames=id:v,v:id",
            r#"{"id":300}"#,
            r#"{"v":300,"id":"12"}"#,
        ),
        (
            "ReplaceField$Value include=id,v blacklist=id",
            r#"{"id":300}"#,
            r#"{"v":"12"}"#,
        ),
        (
            "HoistField$Key field=k",
            r#"{"k":{"id":300}}"#,
            r#"{"id":300,"v":"12"}"#,
        ),
        ("ExtractField$Value field=v", r#"{"id":300}"#, r#""12""#),
        (
            "ValueToKey fields=v,id",
            r#"{"v":"12","id":300}"#,
            r#"{"id":300,"v":"12"}"#,
        ),
        (
            "InsertField$Key static.field=s? static.value=x topic.field=t! timestamp.field=at",
            r#"{"id":300,"t":"p.db.t","at":null,"s":"x"}"#,
            r#"{"id":300,"v":"12"}"#,
        ),
    ] {
        let record = unwrapped(link).create(&ROW);
        assert_eq!((&*record.key, &*record.value), (key, value), "{link}");
    }
}

#[test]
fn an_envelope_is_flattened_and_reached_into() {
    let links = chain(&[
        "ReplaceField$Value include=before,after,op",
        "Flatten$Value delimiter=_",
    ]);
    let record = Harness::new(&(links + SCHEMAS), COLUMNS).create(&ROW);
    assert!(record.value.ends_with(
        r#"{"before_id":null,"before_v":null,"after_id":300,"after_v":"12","op":"c"}}"#
    ));
    assert!(
        record
            .value
            .contains(r#"{"type":"int32","optional":true,"field":"after_id"}"#)
    );

    let mut harness = Harness::new(
        &chain(&["ExtractField$Value field=after.v field.syntax.version=V2"]),
        COLUMNS,
    );
    assert_eq!(harness.create(&ROW).value, r#""12""#);
    let values: Vec<_> = harness
        .delete(&ROW)
        .into_iter()
        .map(|record| record.value)
        .collect();
    assert_eq!(values, ["null", "<null>"]);
}

#[test]
fn a_schema_is_renamed() {
    let links = chain(&["SetSchemaMetadata$Key schema.name=a.B schema.version=3"]);
    let key = Harness::new(&(links + SCHEMAS), COLUMNS).create(&ROW).key;
    assert!(
        key.ends_with(r#""name":"a.B","version":3},"payload":{"id":300}}"#),
        "{key}"
    );
}

#[test]
fn null_takes_the_default_only_when_asked() {
    for link in [
        "ReplaceField$Value exclude=x",
        "Flatten$Value",
        "Cast$Value spec=id:int64",
    ] {
        assert_eq!(
            unwrapped(link).create(&[Int(1), Null]).value,
            r#"{"id":1,"v":null}"#
        );
        let mut replacing = unwrapped(&format!("{link} replace.null.with.default=true"));
        assert_eq!(
            replacing.create(&[Int(1), Null]).value,
            r#"{"id":1,"v":"7"}"#
        );
    }
}

#[test]
fn a_value_that_only_some_rows_have_keeps_its_old_schema_when_null() {
    let links = chain(&[UNWRAP, "ExtractField$Value field=v", "Cast$Value spec=int8"]);
    let mut harness = Harness::new(&(links + SCHEMAS), COLUMNS);
    assert_eq!(
        harness.create(&ROW).value,
        r#"{"schema":{"type":"int8","optional":true,"default":7},"payload":12}"#
    );
    let null = harness.create(&[Int(1), Null]).value;
    assert_eq!(
        null,
        r#"{"schema":{"type":"string","optional":true,"default":"7"},"payload":null}"#
    );
}

#[test]
fn a_tombstone_stays_one() {
    for link in [
        "MaskField$Value fields=v",
        "Flatten$Value",
        "InsertField$Value topic.field=t",
        "HeaderFrom$Value fields=v headers=h operation=move",
    ] {
        assert_eq!(unwrapped(link).delete(&ROW)[0].value, "<null>", "{link}");
    }
    let error = unwrapped("ValueToKey fields=v")
        .encode(Op::Delete, &ROW, &[])
        .unwrap_err();
    assert!(error.to_string().contains("RecordIsTombstone"), "{error}");
}

#[test]
fn headers_are_moved_inserted_and_dropped() {
    let links = [
        UNWRAP,
        "HeaderFrom$Value fields=id,v headers=a,b operation=move",
        "DropHeaders headers=a",
    ];
    let record = Harness::new(&chain(&links), COLUMNS).create(&ROW);
    assert_eq!(
        (&*record.value, record.headers),
        ("{}", vec!["b=12".to_owned()])
    );
    for (literal, header) in [
        ("007", "7"),
        ("1e3", "1000"),
        ("1.10", "1.1"),
        ("1.2.3", "1.2.3"),
        ("null", "<null>"),
        ("2024-01-02", "2024-01-02"),
    ] {
        let record =
            unwrapped(&format!("InsertHeader header=h value.literal={literal}")).create(&ROW);
        assert_eq!(record.headers, [format!("h={header}")]);
    }
}

#[test]
fn predicates_choose_the_records() {
    for (predicate, negate, kept) in [
        ("RecordIsTombstone", false, 1),
        (
            "TopicNameMatches\npredicates.p.pattern=p\\.db\\..*",
            false,
            0,
        ),
        ("TopicNameMatches\npredicates.p.pattern=db", false, 2),
        ("HasHeaderKey\npredicates.p.name=h", true, 2),
        ("HasHeaderKey\npredicates.p.name=H", true, 0),
    ] {
        let links = chain(&[
            "InsertHeader header=h value.literal=x",
            &format!("Filter predicate=p negate={negate}"),
        ]);
        let settings = format!(
            "{links}predicates=p\npredicates.p.type=org.apache.kafka.connect.transforms.predicates.{predicate}"
        );
        assert_eq!(
            Harness::new(&settings, COLUMNS).delete(&ROW).len(),
            kept,
            "{predicate}"
        );
    }
}

#[test]
fn regex_router_renames_only_a_topic_that_matches_whole() {
    assert_eq!(
        unwrapped(r"RegexRouter regex=p\.db\.(.*) replacement=x_$1")
            .create(&ROW)
            .topic,
        "x_t"
    );
    assert_eq!(
        unwrapped("RegexRouter regex=db replacement=x")
            .create(&ROW)
            .topic,
        "p.db.t"
    );
}

#[test]
fn timestamp_router_follows_the_records_timestamp() {
    use crate::record::{Expr, Fact, Outcome, Shape, transform::Chain};
    let settings = crate::config::Settings::from_pairs([
        ("transforms", "t"),
        ("transforms.t.type", "TimestampRouter"),
    ])
    .unwrap();
    let chain = Chain::new(&settings, &mut Vec::new()).unwrap();
    let topic = |timestamp| {
        let Ok(Outcome::Split(split)) = chain.apply(Shape {
            timestamp,
            ..Shape::new("a", None, None)
        }) else {
            panic!("no split")
        };
        let change = Change {
            op: Op::Create,
            before: &[],
            after: &[],
            source: &SOURCE,
            row: 0,
            transaction: None,
        };
        let arena = Bump::new();
        let day = match split
            .on
            .evaluate(&crate::record::Scope::new(&change, &arena))
            .unwrap()
        {
            Text(day) => Some(day),
            _ => None,
        };
        match (split.then)(day) {
            Ok(Outcome::Keep(shape)) => Some(shape.topic),
            _ => None,
        }
    };
    assert_eq!(
        topic(Expr::Fact(Fact::CommittedMillis)).unwrap(),
        "a-20231114"
    );
    assert_eq!(topic(Expr::NULL), None);
}

#[test]
fn a_shape_that_cannot_be_made_names_the_field() {
    for (link, expected) in [
        ("ExtractField$Value field=absent", "no field absent"),
        (
            "ReplaceField$Value renames=id:v",
            "two fields would be called v",
        ),
        ("InsertField$Value timestamp.field=at!", "no value for at"),
    ] {
        let harness = Harness::of(&chain(&[UNWRAP, link]), table(COLUMNS));
        let error = harness
            .and_then(|mut harness| harness.encode(Op::Create, &[], &ROW))
            .unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn a_bad_option_is_refused_by_name() {
    for (link, option) in [
        ("Cast spec=string", "type"),
        ("Filter$Key", "type"),
        ("Cast$Value spec=a:bytes", "spec"),
        ("Cast$Value spec=a:int8,string", "spec"),
        ("InsertField$Value offset.field=o", "offset.field"),
        ("InsertField$Value static.field=s", "static.value"),
        ("ReplaceField$Value renames=a", "renames"),
        (
            "HeaderFrom$Key fields=a,b headers=a operation=copy",
            "headers",
        ),
        ("TimestampConverter$Value target.type=string", "format"),
        ("TimestampRouter timestamp.format=yyyyT", "timestamp.format"),
        ("MaskField$Value field=a", "fields"),
    ] {
        let error = encoder(&chain(&[link])).err().unwrap();
        assert_eq!(error.setting, format!("transforms.t0.{option}"), "{link}");
    }
}

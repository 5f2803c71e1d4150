use super::*;
use crate::cell::Value::{Bytes, Decimal, Double, Float, Int, Null, Text, Time, Timestamp, UInt};

/// The schema of a lone column, without its braces and with short package names, and its value.
fn field(settings: &str, table: Table, cell: Cell) -> (String, String) {
    let settings = format!("value.converter.schemas.enable=true\n{settings}");
    let value = Harness::of(&settings, table).unwrap().create(&[cell]).value;
    let start = r#"{"schema":{"type":"struct","fields":[{"type":"struct","fields":[{"type":"#;
    let schema = between(&value, start, r#","field":"c"}"#)
        .replace("io.debezium.", "dbz.")
        .replace("org.apache.kafka.connect.data.", "kc.");
    (
        schema,
        between(&value, r#""after":{"c":"#, r#"},"source":{"#).to_owned(),
    )
}

/// `kind` is a type, and perhaps a logical name and its parameters, with spaces between.
#[track_caller]
fn check(settings: &str, column: &str, cell: Cell, kind: &str, value: &str) {
    let mut parts = kind.splitn(3, ' ');
    let mut schema = format!(r#""{}","optional":true"#, parts.next().unwrap());
    schema.extend(
        parts
            .next()
            .map(|name| format!(r#","name":"{name}","version":1"#)),
    );
    schema.extend(parts.next().map(|all| format!(r#","parameters":{all}"#)));
    let found = field(settings, table(&format!("c {column}")), cell);
    assert_eq!(
        found,
        (schema, value.to_owned()),
        "{column} with {settings}"
    );
    assert_eq!(
        field(settings, table(&format!("c {column}")), Null).1,
        "null"
    );
}

#[test]
#[rustfmt::skip]
fn numbers() {
    check("", "TINYINT", Int(-128), "int8", "-128");
    check("", "BOOLEAN", Int(7), "int8", "7");
    check("", "TINYINT UNSIGNED", UInt(255), "int16", "255");
    check("", "SMALLINT", Int(1), "int16", "1");
    check("", "SMALLINT ZEROFILL", UInt(1), "int32", "1");
    check("", "MEDIUMINT UNSIGNED", UInt(1), "int32", "1");
    check("", "INT UNSIGNED", UInt(1), "int64", "1");
    check("", "BIGINT UNSIGNED", UInt(u64::MAX), "int64", "18446744073709551615");
    check("bigint.unsigned.handling.mode=precise\ndecimal.handling.mode=string", "BIGINT UNSIGNED", UInt(u64::MAX),
        r#"bytes kc.Decimal {"scale":"0","connect.decimal.precision":"20"}"#, r#""AP//////////""#);
    let decimal = r#"bytes kc.Decimal {"scale":"2","connect.decimal.precision":"6"}"#;
    check("", "DECIMAL(6,2)", Decimal("-12.30"), decimal, r#""+zI=""#);
    check("value.converter.decimal.format=numeric", "DECIMAL(6,2)", Decimal("-12.30"), decimal, "-12.30");
    check("decimal.handling.mode=string", "DECIMAL(12,10)", Decimal("0.0000000001"), "string", r#""0.0000000001""#);
    check("decimal.handling.mode=double", "DECIMAL(6,2)", Decimal("-12.30"), "double", "-12.3");
    check("", "FLOAT", Float(1.2345678), "float", "1.2345678");
    check("", "FLOAT(5,2)", Float(1.1), "double", "1.100000023841858");
    check("", "REAL", Double(1e7), "double", "1.0E7");
    check("", "BIT(1)", UInt(1), "boolean", "true");
    check("", "BIT(10)", UInt(5), r#"bytes dbz.data.Bits {"length":"10"}"#, r#""BQA=""#);
}

#[test]
fn a_table_taken_over_keeps_boolean_and_real() {
    for (column, cell, kind, value) in [
        ("c BOOLEAN", Int(7), "boolean", "true"),
        ("c REAL", Double(1.23456789), "float", "1.2345679"),
    ] {
        let mut table = table(column);
        table.columns[0].declared.streamed = true;
        let schema = format!(r#""{kind}","optional":true"#);
        assert_eq!(field("", table, cell), (schema, value.to_owned()));
    }
}

#[test]
#[rustfmt::skip]
fn text_and_bytes() {
    check("", "TEXT", Text("é\"😀"), "string", r#""é\"\uD83D\uDE00""#);
    check("", "ENUM('a','b,c')", Text("b,c"), r#"string dbz.data.Enum {"allowed":"a,b\\,c"}"#, r#""b,c""#);
    check("", "SET('a','b')", Text("a,b"), r#"string dbz.data.EnumSet {"allowed":"a,b"}"#, r#""a,b""#);
    check("", "JSON", Text(r#"{"a": 1}"#), "string dbz.data.Json", r#""{\"a\": 1}""#);
    let bytes = Bytes(&[0xfb, 0xff][..]);
    check("", "BLOB", bytes, "bytes", r#""+/8=""#);
    check("binary.handling.mode=base64", "BINARY(2)", bytes, "string", r#""+/8=""#);
    check("binary.handling.mode=base64-url-safe", "BLOB", bytes, "string", r#""-_8=""#);
    check("binary.handling.mode=hex", "VARBINARY(5)", bytes, "string", r#""fbff""#);
}

#[test]
#[rustfmt::skip]
fn dates_and_times_in_each_mode() {
    let (day, at, time) = (date("2024-02-29"), date("2024-02-29 12:34:56.780000"), Time(45_296_789_000));
    check("", "YEAR", Int(0), "int32 dbz.time.Year", "0");
    check("", "DATE", date("0001-01-01"), "int32 dbz.time.Date", "-719162");
    check("enable.time.adjuster=true", "DATE", date("0001-01-01"), "int32 dbz.time.Date", "11323");
    check("", "TIME", Time(-3_020_399_000_000), "int64 dbz.time.MicroTime", "-3020399000000");
    check("", "DATETIME(3)", at, "int64 dbz.time.Timestamp", "1709210096780");
    check("", "DATETIME(4)", at, "int64 dbz.time.MicroTimestamp", "1709210096780000");
    check("", "TIMESTAMP NULL", Timestamp(1_000_000), "string dbz.time.ZonedTimestamp", r#""1970-01-01T00:00:01Z""#);
    check("", "TIMESTAMP(3) NULL", Timestamp(1_709_210_096_700_000), "string dbz.time.ZonedTimestamp", r#""2024-02-29T12:34:56.700Z""#);
    let mode = "time.precision.mode=connect";
    check(mode, "DATE", day, "int32 kc.Date", "19782");
    check(mode, "TIME(3)", time, "int32 kc.Time", "45296789");
    check(mode, "DATETIME(6)", date("1969-12-31 23:59:59.999999"), "int64 kc.Timestamp", "-1");
    check("time.precision.mode=microseconds", "DATETIME(2)", at, "int64 dbz.time.MicroTimestamp", "1709210096780000");
    let mode = "time.precision.mode=nanoseconds";
    check(mode, "TIME(3)", time, "int64 dbz.time.NanoTime", "45296789000000");
    check(mode, "DATETIME(2)", at, "int64 dbz.time.NanoTimestamp", "1709210096780000000");
    let mode = "time.precision.mode=isostring";
    check(mode, "DATE", day, "string dbz.time.IsoDate", r#""2024-02-29Z""#);
    check(mode, "TIME(6)", time, "string dbz.time.IsoTime", r#""12:34:56.789Z""#);
    check(mode, "DATETIME(6)", at, "string dbz.time.IsoTimestamp", r#""2024-02-29T12:34:56.78Z""#);
}

#[test]
fn structured_times_hold_odd_dates() {
    let columns = "d DATE, t TIME(3), dt DATETIME, ts TIMESTAMP(3) NULL";
    let row = [
        date("2024-02-00"),
        Time(-45_296_700_000),
        Null,
        Timestamp(1_709_210_096_700_000),
    ];
    let mut harness = Harness::new("time.precision.mode=structured", columns);
    let expected = concat!(
        r#"{"d":{"year":2024,"month":2,"day":0,"specialValue":null},"t":{"years":0,"months":0,"#,
        r#""days":0,"hours":-12,"minutes":-34,"seconds":-56,"nanos":-700000000,"precision":3},"#,
        r#""dt":null,"ts":{"year":2024,"month":2,"day":29,"hour":12,"minute":34,"second":56,"#,
        r#""nanos":700000000,"offsetSeconds":0,"zoneId":"Z","specialValue":null,"precision":3}}"#,
    );
    assert_eq!(harness.after(&row), expected);
    assert_eq!(harness.create(&row).headers, [""; 0]);
}

#[test]
fn a_time_beyond_its_mode_is_an_error_unless_null_is_asked_for() {
    for (mode, column, cell) in [
        ("connect", "c TIME", Time(90_000_000_000)),
        ("isostring", "c TIME", Time(-1_000_000)),
        ("nanoseconds", "c DATETIME", date("9999-12-31")),
    ] {
        let strict = format!("time.precision.mode={mode}");
        let error = Harness::new(&strict, column)
            .encode(Op::Create, &[], &[cell])
            .unwrap_err();
        assert!(
            error
                .to_string()
                .contains("value.after.c: this time.precision.mode"),
            "{error}"
        );
        let lenient = format!("{strict}\nevent.converting.failure.handling.mode=warn");
        assert_eq!(
            Harness::new(&lenient, column).after(&[cell]),
            r#"{"c":null}"#
        );
        let mut required = Harness::new(&lenient, &format!("{column} NOT NULL"));
        assert!(required.encode(Op::Create, &[], &[cell]).is_err());
    }
}

#[test]
fn odd_dates_keep_their_text_in_headers() {
    let columns = "d DATE, dt DATETIME(2) NOT NULL, ts TIMESTAMP NOT NULL, fine DATE";
    let row = [
        date("2020-00-10"),
        date("2023-02-29 1:2:3.450000"),
        Timestamp(0),
        date("2024-02-29"),
    ];
    let mut harness = Harness::new("", columns);
    let after = r#"{"d":null,"dt":0,"ts":"1970-01-01T00:00:00Z","fine":19782}"#;
    assert_eq!(harness.after(&row), after);
    let originals = [
        "d=2020-00-10",
        "dt=2023-02-29 01:02:03.45",
        "ts=0000-00-00 00:00:00",
    ];
    let headers = |image| originals.map(|own| format!("__rowtide.original.{image}.{own}"));
    assert_eq!(harness.create(&row).headers, headers("after"));
    let deleted = harness.delete(&row);
    assert_eq!(deleted[0].headers, headers("before"));
    assert_eq!(deleted[1].headers, [""; 0]);
    let excluded = Harness::new("column.exclude.list=db.t.d.?", columns).create(&row);
    assert_eq!(excluded.headers, headers("after")[2..]);
}

#[test]
fn defaults_are_rendered_like_values() {
    for (column, default) in [
        ("DECIMAL(6,2) DEFAULT '1.50'", Some(r#""AJY=""#)),
        ("BIT(10) DEFAULT b'101'", Some(r#""BQA=""#)),
        ("DATE DEFAULT '2020-01-02'", Some("18263")),
        ("DATE NOT NULL DEFAULT '0000-00-00'", Some("0")),
        ("DATE DEFAULT '0000-00-00'", None),
        ("DATETIME(2) DEFAULT CURRENT_TIMESTAMP(2)", Some("0")),
        (
            "TIMESTAMP(3) NOT NULL DEFAULT NOW(3)",
            Some(r#""1970-01-01T00:00:00Z""#),
        ),
        ("TIMESTAMP NULL DEFAULT CURRENT_TIMESTAMP", None),
        ("INT DEFAULT (1 + 1)", None),
    ] {
        let (schema, _) = field("", table(&format!("c {column}")), Null);
        assert_eq!(
            schema.split_once(r#""default":"#).map(|(_, d)| d),
            default,
            "{column}"
        );
    }
}

#[test]
fn geometry_and_vectors() {
    let stored =
        |srid: &str| hex::decode(format!("{srid}0101000000000000000000f03f0000000000000040"));
    let (plain, on_earth) = (stored("00000000").unwrap(), stored("e6100000").unwrap());
    let wkb = r#""wkb":"AQEAAAAAAAAAAADwPwAAAAAAAABA""#;
    let point = concat!(
        r#""struct","fields":[{"type":"double","optional":false,"field":"x"},"#,
        r#"{"type":"double","optional":false,"field":"y"},"#,
        r#"{"type":"bytes","optional":true,"field":"wkb"},"#,
        r#"{"type":"int32","optional":true,"field":"srid"}],"optional":true,"#,
        r#""name":"dbz.data.geometry.Point","version":1,"doc":"Geometry (POINT)""#,
    );
    let value = format!(r#"{{"x":1.0,"y":2.0,{wkb},"srid":null}}"#);
    assert_eq!(
        field("", table("c POINT"), Bytes(&plain)),
        (point.into(), value)
    );
    let geometry = concat!(
        r#""struct","fields":[{"type":"bytes","optional":false,"field":"wkb"},"#,
        r#"{"type":"int32","optional":true,"field":"srid"},{"type":"map","#,
        r#""keys":{"type":"string","optional":false},"values":{"type":"string","optional":false},"#,
        r#""optional":true,"field":"extensions"}],"optional":true,"#,
        r#""name":"dbz.data.geometry.Geometry","version":2,"doc":"Geometry""#,
    );
    let value = format!(r#"{{{wkb},"srid":4326,"extensions":null}}"#);
    let found = field("", table("c GEOMETRY NOT NULL"), Bytes(&on_earth));
    assert_eq!(found, (geometry.into(), value));
    let mut points = Harness::new("", "c POINT");
    assert_eq!(points.after(&[Null]), r#"{"c":null}"#);
    assert!(
        points
            .encode(Op::Create, &[], &[Bytes(&plain[..20])])
            .is_err()
    );

    let floats = [1.5f32, f32::NAN].map(f32::to_le_bytes).concat();
    let vector = concat!(
        r#""array","items":{"type":"float","optional":false},"optional":true,"#,
        r#""name":"dbz.data.FloatVector","version":1"#,
    );
    for (cell, value) in [
        (Bytes(&floats[..]), r#"[1.5,"NaN"]"#),
        (Bytes(&[]), "[]"),
        (Null, "null"),
    ] {
        assert_eq!(
            field("", table("c VECTOR(2)"), cell),
            (vector.into(), value.into())
        );
    }
}

#[test]
#[rustfmt::skip]
fn the_converters_that_ship_with_debezium() {
    let using = |class, options| format!("converters=c\nc.type=io.debezium.connector.binlog.converters.{class}\n{options}");
    let tiny = |options| using("TinyIntOneToBooleanConverter", options);
    check(&tiny(""), "TINYINT(1)", Int(2), "boolean", "true");
    check(&tiny(""), "TINYINT", Int(2), "int8", "2");
    check(&tiny("c.length.checker=false"), "TINYINT UNSIGNED", UInt(0), "boolean", "false");
    check(&tiny("c.selector=db.other.*"), "BOOLEAN", Int(2), "int8", "2");
    let sink = |options| using("JdbcSinkDataTypesConverter", options);
    check(&sink("c.selector.boolean=db.t.c"), "BOOLEAN", Int(7), "int16", "1");
    check(&sink("c.selector.real=.*\nc.treat.real.as.double=false"), "REAL", Double(1.5), "float", "1.5");
    let (schema, _) = field(&sink("c.selector.string=.*"), table("c TEXT CHARACTER SET latin1"), Null);
    assert!(schema.ends_with(r#"{"__debezium.source.column.character_set":"latin1"}"#));
    let options = "c.fallback.datetime=2000-01-01 00:00:00\nc.column.db.t.ts.fallback=2000-01-01T09:00:00+09:00";
    let columns = "d DATE NOT NULL, dt DATETIME NOT NULL, ts TIMESTAMP(3) NOT NULL";
    let mut harness = Harness::new(&using("ZeroDateFallbackConverter", options), columns);
    assert_eq!(harness.after(&[date("0-0-0"), date("0-0-0"), Timestamp(0)]),
        r#"{"d":null,"dt":946684800000,"ts":"2000-01-01T00:00:00Z"}"#);
    assert_eq!(encoder("converters=c\nc.type=com.example.Mine").err().unwrap().setting, "c.type");
}

#[test]
fn any_cell_in_any_column_gives_valid_json_or_an_error() {
    let columns = "TINYINT;BIGINT UNSIGNED;DECIMAL(65,30);FLOAT(5,2);BIT(64);TEXT;BLOB;YEAR;DATE;\
                   TIME(6);DATETIME(6);TIMESTAMP(6) NULL;POINT;GEOMETRY;VECTOR(2)";
    let modes = "adaptive_time_microseconds connect nanoseconds isostring structured";
    let mut random = fastrand::Rng::with_seed(11);
    let mut written = 0;
    for (column, mode) in columns
        .split(';')
        .flat_map(|c| modes.split(' ').map(move |m| (c, m)))
    {
        let settings = format!(
            "time.precision.mode={mode}
            enable.time.adjuster=true
            transforms=z
            transforms.z.type=io.debezium.transforms.TimezoneConverter
            transforms.z.converted.timezone=Pacific/Apia"
        );
        let mut harness = Harness::new(&settings, &format!("c {column}"));
        for _ in 0..30 {
            let bytes: Vec<_> = (0..random.usize(..30)).map(|_| random.u8(..)).collect();
            let text = String::from_utf8_lossy(&bytes);
            let number =
                [i64::MIN, i64::MAX, random.i64(..) >> random.u32(..64)][random.usize(..3)];
            let at = DateTime {
                year: random.u16(..) >> random.u32(..16),
                month: random.u8(..14),
                day: random.u8(..33),
                hour: random.u8(..),
                micros: random.u32(..),
                ..DateTime::default()
            };
            for cell in [
                Int(number),
                UInt(number.cast_unsigned()),
                Double(f64::from_bits(random.u64(..))),
                Float(f32::from_bits(random.u32(..))),
                Text(&*text),
                Decimal(&*text),
                Bytes(&bytes[..]),
                Cell::DateTime(at),
                Time(number),
                Timestamp(number),
            ] {
                for record in harness.encode(Op::Create, &[], &[cell]).unwrap_or_default() {
                    serde_json::from_str::<serde::de::IgnoredAny>(&record.value).unwrap();
                    written += 1;
                }
            }
        }
    }
    assert!(written > 5000, "{written}");
}

//! Random column types and values, weighted toward the extremes.

use std::ops::RangeInclusive;

use fastrand::Rng;
use lab::Server;

use super::reading::Ask;

pub struct Column {
    pub definition: String,
    pub ask: Ask,
    /// Makes an SQL expression.
    pub value: Box<dyn Fn(&mut Rng) -> String>,
}

/// The number of arms in [`column`].
pub const FAMILIES: u32 = 16;

pub fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

/// Either end of the range as often as anything between.
fn edgy(rng: &mut Rng, range: RangeInclusive<u32>) -> u32 {
    let any = rng.u32(range.clone());
    pick(rng, &[*range.start(), *range.end(), any, any])
}

pub fn digits(rng: &mut Rng, count: u32) -> String {
    let any = pick(rng, &["9", "0", "0001", "0123456789", "0123456789"]).as_bytes();
    (0..count).map(|_| char::from(pick(rng, any))).collect()
}

pub fn text(rng: &mut Rng, longest: u32) -> String {
    let alphabet: Vec<_> =
        "abZ09   \0\u{1}\u{8}\t\n\u{C}\r\u{1F}\u{7F}'\"\\/,.[*$é€ßЖ日本한\u{2028}😀"
            .chars()
            .collect();
    (0..edgy(rng, 0..=longest))
        .map(|_| pick(rng, &alphabet))
        .collect()
}

pub fn literal(text: &str) -> String {
    format!("_utf8mb4 x'{}'", hex::encode(text))
}

pub fn bytes(rng: &mut Rng, longest: u32) -> String {
    let byte = |rng: &mut Rng| edgy(rng, 0..=255) as u8;
    let bytes: Vec<_> = (0..edgy(rng, 0..=longest)).map(|_| byte(rng)).collect();
    format!("x'{}'", hex::encode(bytes))
}

pub fn double(rng: &mut Rng) -> String {
    let number = match rng.u8(..5) {
        0 => pick(
            rng,
            &[
                0.0,
                f64::MAX,
                f64::MIN_POSITIVE,
                5e-324,
                f32::MAX.into(),
                1e23,
            ],
        ),
        1 => f64::from_bits(rng.u64(..f64::MAX.to_bits())),
        2 => f32::from_bits(rng.u32(..f32::MAX.to_bits())).into(),
        _ => {
            let count = rng.u32(0..=17);
            format!("1.{}e{}", digits(rng, count), rng.i32(-18..=18))
                .parse()
                .unwrap()
        }
    };
    format!("{}{number:e}", pick(rng, &["", "-"]))
}

pub fn date(rng: &mut Rng) -> String {
    let [year, month, day] = [0..=9999, 0..=12, 0..=31].map(|range| edgy(rng, range));
    format!("{year:04}-{month:02}-{day:02}")
}

pub fn clock(rng: &mut Rng, last_hour: u32) -> String {
    let [hour, minute, second] = [0..=last_hour, 0..=59, 0..=59].map(|range| edgy(rng, range));
    format!("{hour:02}:{minute:02}:{second:02}.{}", digits(rng, 6))
}

fn with(definition: String, ask: Ask, value: impl Fn(&mut Rng) -> String + 'static) -> Column {
    Column {
        definition,
        ask,
        value: Box::new(value),
    }
}

pub fn column(rng: &mut Rng, family: u32, server: Server) -> Column {
    let sign = pick(rng, &["", "", "UNSIGNED", "ZEROFILL"]);
    let charset = pick(
        rng,
        &[
            "utf8mb4", "utf8mb4", "utf8", "latin1", "cp1251", "ascii", "ucs2", "utf16", "utf16le",
            "utf32",
        ],
    );
    let size = pick(rng, &["TINY", "", "MEDIUM", "LONG"]);
    let length = edgy(rng, 0..=255);
    let any_length = rng.u32(1..600);
    let long_length = pick(rng, &[0, 63, 64, 85, 86, 254, 255, 256, any_length]);
    let compressed = if server.is_mariadb() && rng.bool() {
        "COMPRESSED"
    } else {
        ""
    };
    match family {
        0 => integer(rng, sign),
        1 => decimal(rng, sign, if server.is_mariadb() { 38 } else { 30 }),
        2 => {
            let (name, ask) = pick(rng, &[("FLOAT", Ask::Float), ("DOUBLE", Ask::Double)]);
            with(
                format!("{name}{} {sign}", pick(rng, &["", "", "(7,3)", "(30,12)"])),
                ask,
                double,
            )
        }
        3 => {
            let bits = edgy(rng, 1..=64);
            with(format!("BIT({bits})"), Ask::Unsigned, move |rng| {
                (word(rng) >> (64 - bits)).to_string()
            })
        }
        4 => with(
            format!("CHAR({length}) CHARSET {charset}"),
            Ask::Text,
            move |rng| literal(&text(rng, length)),
        ),
        5 => with(
            format!("VARCHAR({long_length}) {compressed} CHARSET {charset}"),
            Ask::Text,
            move |rng| literal(&text(rng, long_length)),
        ),
        6 => with(
            format!("{size}TEXT {compressed} CHARSET {charset}"),
            Ask::Text,
            |rng| literal(&text(rng, 400)),
        ),
        7 => with(format!("BINARY({length})"), Ask::Bytes, move |rng| {
            bytes(rng, length)
        }),
        8 if rng.bool() => with(
            format!("VARBINARY({long_length}) {compressed}"),
            Ask::Bytes,
            move |rng| bytes(rng, long_length),
        ),
        8 => with(format!("{size}BLOB {compressed}"), Ask::Bytes, |rng| {
            bytes(rng, 400)
        }),
        9 => labelled(rng),
        10 if rng.bool() => with("DATE".into(), Ask::DateTime, |rng| {
            format!("'{}'", date(rng))
        }),
        10 => with("YEAR".into(), Ask::Signed, |rng| {
            edgy(rng, 1900..=2155).to_string()
        }),
        11..=13 => temporal(family - 11, rng.u32(0..=6)),
        14 => spatial(rng),
        _ => particular(rng, server),
    }
}

fn word(rng: &mut Rng) -> u64 {
    let any = rng.u64(..);
    pick(rng, &[0, u64::MAX, 1 << 63, (1 << 63) - 1, any, any])
}

fn integer(rng: &mut Rng, sign: &'static str) -> Column {
    let (name, bits) = pick(
        rng,
        &[
            ("TINYINT", 8),
            ("SMALLINT", 16),
            ("MEDIUMINT", 24),
            ("INT", 32),
            ("BIGINT", 64),
        ],
    );
    let ask = if sign.is_empty() {
        Ask::Signed
    } else {
        Ask::Unsigned
    };
    with(format!("{name} {sign}"), ask, move |rng| match ask {
        Ask::Signed => (word(rng).cast_signed() >> (64 - bits)).to_string(),
        _ => (word(rng) >> (64 - bits)).to_string(),
    })
}

pub fn decimal(rng: &mut Rng, sign: &str, max_scale: u32) -> Column {
    let precision = edgy(rng, 1..=65);
    let scale = edgy(rng, 0..=precision.min(max_scale));
    with(
        format!("DECIMAL({precision},{scale}) {sign}"),
        Ask::Decimal,
        move |rng| {
            let whole = edgy(rng, 0..=precision - scale);
            format!(
                "'{}0{}.{}0'",
                pick(rng, &["", "-"]),
                digits(rng, whole),
                digits(rng, scale)
            )
        },
    )
}

fn labelled(rng: &mut Rng) -> Column {
    let (name, count) = match rng.bool() {
        true => ("ENUM", pick(rng, &[1, 3, 255, 256, 300])),
        false => ("SET", pick(rng, &[1, 8, 9, 24, 25, 32, 33, 64])),
    };
    let comma = if name == "ENUM" { "," } else { "" };
    let stems = ["a", "it''s", "\\\\", " é€", "\"", "\\n", comma];
    let mut labels: Vec<_> = (0..count)
        .map(|n| format!("'{}{n}'", pick(rng, &stems)))
        .collect();
    if rng.bool() {
        labels[rng.usize(..count.min(3))] = "''".into();
    }
    let charset = pick(rng, &["utf8mb4", "latin1", "utf16", "cp1250"]);
    with(
        format!("{name}({}) CHARSET {charset}", labels.join(",")),
        Ask::Text,
        move |rng| match name {
            "ENUM" => edgy(rng, 0..=count as u32).to_string(),
            _ => (word(rng) >> (64 - count)).to_string(),
        },
    )
}

/// TIME, DATETIME or TIMESTAMP.
pub fn temporal(which: u32, fraction: u32) -> Column {
    match which {
        0 => with(format!("TIME({fraction})"), Ask::Time, |rng| {
            let last_hour = pick(rng, &[0, 838]);
            format!("'{}{}'", pick(rng, &["", "-"]), clock(rng, last_hour))
        }),
        1 => with(format!("DATETIME({fraction})"), Ask::DateTime, |rng| {
            format!("'{} {}'", date(rng), clock(rng, 23))
        }),
        _ => with(
            format!("TIMESTAMP({fraction})"),
            Ask::Timestamp,
            |rng| match rng.u8(..8) {
                0 => "0".into(),
                _ => format!(
                    "FROM_UNIXTIME({}.{})",
                    edgy(rng, 1..=i32::MAX as u32),
                    digits(rng, 6)
                ),
            },
        ),
    }
}

fn spatial(rng: &mut Rng) -> Column {
    let (name, shape) = pick(
        rng,
        &[
            ("POINT", "POINT(1.5 -2)"),
            ("GEOMETRY", "POINT(0 0)"),
            ("LINESTRING", "LINESTRING(0 0, 1 1)"),
            (
                "GEOMETRYCOLLECTION",
                "GEOMETRYCOLLECTION(POLYGON((0 0, 1 0, 1 1, 0 0)))",
            ),
        ],
    );
    with(name.into(), Ask::Bytes, move |rng| {
        format!("ST_GeomFromText('{shape}', {})", pick(rng, &[0, 4326]))
    })
}

/// The types that only some servers have.
pub fn particular(rng: &mut Rng, server: Server) -> Column {
    let groups = |rng: &mut Rng, count| {
        let group = |_| format!("{:04x}", if rng.bool() { 0 } else { edgy(rng, 0..=0xFFFF) });
        (0..count).map(group).collect::<String>()
    };
    match (server, rng.u8(..4)) {
        (Server::MariaDb, 0) => with("UUID".into(), Ask::Text, move |rng| {
            let (version, variant) = (rng.u8(0..8), pick(rng, &["8", "b", "c"]));
            format!(
                "'{}{version}{:03x}{variant}100{}'",
                groups(rng, 3),
                rng.u16(..0x1000),
                groups(rng, 3)
            )
        }),
        (Server::MariaDb, 1) => with("INET4".into(), Ask::Text, move |rng| {
            format!("x'{}'", groups(rng, 2))
        }),
        (Server::MariaDb, 2) => with("INET6".into(), Ask::Text, move |rng| {
            let count = pick(rng, &[2, 3, 8, 8]);
            format!("x'{:0>32}'", groups(rng, count))
        }),
        (Server::MySql9, 0 | 1) => {
            let dimensions = pick(rng, &[1, 3, 100]);
            with(format!("VECTOR({dimensions})"), Ask::Bytes, move |rng| {
                let numbers: Vec<_> = (0..edgy(rng, 1..=dimensions))
                    .map(|_| rng.f32() - 0.5)
                    .collect();
                format!("STRING_TO_VECTOR('{numbers:?}')")
            })
        }
        _ => with("JSON".into(), Ask::Json, |rng| {
            format!("JSON_ARRAY({}, {})", double(rng), literal(&text(rng, 9)))
        }),
    }
}

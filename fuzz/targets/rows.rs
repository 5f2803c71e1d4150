//! The input picks columns, for which the target writes a definition and a table map that agree.
//! The rest is the map's optional fields and the row images, so no seeds are needed.
#![no_main]

use std::sync::LazyLock;

use bumpalo::Bump;
use libfuzzer_sys::fuzz_target;
use rowtide_fuzz::catalog::{Column, ColumnType, Table};
use rowtide_fuzz::dialect;
use rowtide_fuzz::mysql::charset::Charsets;
use rowtide_fuzz::mysql::rows::{RowDecoder, RowError, RowsEvent, TableMap};

/// A type in SQL, and its code and parameters in a table map.
const TYPES: &[(&str, &[u8])] = &[
    ("TINYINT", &[1]),
    ("SMALLINT UNSIGNED", &[2]),
    ("MEDIUMINT", &[9]),
    ("INT UNSIGNED", &[3]),
    ("BIGINT", &[8]),
    ("FLOAT", &[4, 4]),
    ("DOUBLE", &[5, 8]),
    ("DECIMAL(65,30)", &[246, 65, 30]),
    ("DECIMAL(9,9)", &[246, 9, 9]),
    ("DECIMAL(1,0)", &[246, 1, 0]),
    ("BIT(9)", &[16, 1, 1]),
    ("BIT(64)", &[16, 0, 8]),
    ("CHAR(3)", &[254, 254, 12]),
    ("CHAR(255) CHARSET utf32", &[254, 0xCE, 0xFC]),
    ("BINARY(4)", &[254, 254, 4]),
    ("VARCHAR(9) CHARSET utf16le", &[15, 36, 0]),
    ("VARCHAR(64)", &[141, 1, 1]),
    ("VARBINARY(9)", &[15, 9, 0]),
    ("TINYTEXT CHARSET ucs2", &[252, 1]),
    ("MEDIUMBLOB", &[252, 3]),
    ("TINYBLOB", &[140, 1]),
    ("ENUM('a','b')", &[254, 247, 1]),
    ("SET('','a','b')", &[254, 248, 1]),
    ("JSON", &[245, 4]),
    ("POINT", &[255, 4]),
    ("VECTOR(2)", &[242, 4]),
    ("UUID", &[254, 254, 16]),
    ("INET4", &[254, 254, 4]),
    ("INET6", &[254, 254, 16]),
    ("YEAR", &[13]),
    ("DATE", &[10]),
];

static COLUMNS: LazyLock<Vec<(Column, Vec<u8>)>> = LazyLock::new(|| {
    let mut types: Vec<_> = TYPES
        .iter()
        .map(|(sql, logged)| (sql.to_string(), logged.to_vec()))
        .collect();
    for (name, old, current) in [("TIME", 11, 19), ("DATETIME", 12, 18), ("TIMESTAMP", 7, 17)] {
        for digits in 0..=6 {
            types.extend(
                [vec![old], vec![current, digits]]
                    .map(|logged| (format!("{name}({digits})"), logged)),
            );
        }
    }
    let column = |(sql, logged)| {
        let sql = format!("CREATE TABLE t (c {sql} NULL) CHARSET=utf8mb4");
        let table = [3, 1]
            .into_iter()
            .find_map(|server| Table::from_show_create("d", &sql, dialect(server)).ok());
        (table.expect(&sql).columns.remove(0), logged)
    };
    let columns: Vec<_> = types.into_iter().map(column).collect();
    assert!(
        columns
            .iter()
            .any(|(column, _)| column.kind == ColumnType::Json)
    );
    columns
});

fuzz_target!(|input: &[u8]| {
    let _ = decode(input);
});

fn decode(input: &[u8]) -> Option<Result<(), RowError>> {
    let (&[server, event_type, count, optional], mut rest) = input.split_first_chunk()?;
    let picks = rest.split_off(..usize::from(count % 10))?;
    let picked = picks
        .iter()
        .map(|pick| &COLUMNS[usize::from(*pick) % COLUMNS.len()]);
    let table = Table {
        columns: picked.clone().map(|(column, _)| column.clone()).collect(),
        ..Table::default()
    };
    let count = [picks.len() as u8];
    let every_column = &[0xFF; 2][..picks.len().div_ceil(8)];

    // The high bits of the first byte leave the whole map, or the whole event, to the input.
    let mut map = b"\0\0\0\0\0\0\0\0\x01d\0\x01t\0".to_vec();
    if server & 0x80 == 0 {
        let codes: Vec<_> = picked.clone().map(|(_, logged)| logged[0]).collect();
        let parameters: Vec<_> = picked
            .flat_map(|(_, logged)| &logged[1..])
            .copied()
            .collect();
        map.extend(
            [
                &count,
                &*codes,
                &[parameters.len() as u8],
                &parameters,
                every_column,
            ]
            .concat(),
        );
    }
    map.extend(rest.split_off(..usize::from(optional))?);
    let mut event = vec![0; 8];
    if server & 0x40 == 0 {
        let extra: &[u8] = if matches!(event_type, 30..=39 | 169..) {
            &[2, 0]
        } else {
            &[]
        };
        let images = 1 + usize::from(matches!(event_type, 24 | 31 | 39 | 167 | 170));
        event.extend([extra, &count, &every_column.repeat(images)].concat());
    }
    event.extend(rest);

    Some(TableMap::parse(&map, dialect(server)).and_then(|map| {
        let decoder = RowDecoder::new(&table, &map, &Charsets::default())?;
        let event = RowsEvent::parse(event_type, &event)?;
        let (mut rows, mut arena) = (decoder.rows(&event)?, Bump::new());
        while let Some((before, after)) = rows.next_row(&arena)? {
            assert_eq!(before.len().max(after.len()), picks.len());
            arena.reset();
        }
        Ok(())
    }))
}

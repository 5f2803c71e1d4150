//! The input is a script, with `;` between statements, applied to a catalog that has two tables.
//! Its last three bytes also choose the server and the sql_mode.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rowtide_fuzz::catalog::{Catalog, Session, Statement, TableName};
use rowtide_fuzz::dialect;

const SETUP: &str = "CREATE DATABASE d;
    CREATE TABLE t (a INT PRIMARY KEY, b VARCHAR(9) DEFAULT 'x', c ENUM('x', 'y'), UNIQUE k (b));
    CREATE TABLE u (a INT, b TEXT CHARSET latin1, c TIMESTAMP, FOREIGN KEY (a) REFERENCES t (a) ON DELETE CASCADE)";

/// The bits of sql_mode that change what a statement means.
const MODES: [u8; 9] = [0, 2, 9, 10, 12, 20, 22, 32, 34];

thread_local! {
    static START: Catalog = {
        let mut catalog = Catalog::default();
        apply(&mut catalog, SETUP, [0; 3]);
        assert_eq!(catalog.tables().len(), 2);
        catalog
    };
}

fuzz_target!(|input: &[u8]| {
    if let Some((script, choices)) = input.split_last_chunk() {
        let mut catalog = START.with(Catalog::clone);
        apply(&mut catalog, &String::from_utf8_lossy(script), *choices);
        for table in catalog.tables() {
            assert!(
                table
                    .key_columns()
                    .iter()
                    .all(|at| *at < table.columns.len())
            );
            // A definition that the checkpoint could not read back would stop every restart.
            let saved = serde_json::to_string(table).unwrap();
            serde_json::from_str::<rowtide_fuzz::catalog::Table>(&saved).expect(&saved);
        }
    }
});

fn apply(catalog: &mut Catalog, script: &str, [server, low, high]: [u8; 3]) {
    let chosen = u16::from_le_bytes([low, high]);
    let modes = MODES
        .iter()
        .enumerate()
        .filter(|(at, _)| chosen >> at & 1 == 1);
    let session = Session {
        dialect: dialect(server),
        database: Some("d"),
        sql_mode: modes.map(|(_, bit)| 1 << bit).sum(),
        server_charset: "utf8mb4",
        explicit_defaults_for_timestamp: server & 8 == 0,
    };
    for sql in script.split(';') {
        if let Statement::Ddl(ddl) = Statement::parse(sql, &session) {
            ddl.touches(&TableName::new("d", "t"));
            catalog.apply(&ddl);
        }
    }
}

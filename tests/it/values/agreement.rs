//! What the decoder refuses.

use lab::{MySql, Server};
use rowtide::cell::OwnedCell;
use rowtide::mysql::rows::RowError;

use super::reading::{Ask, Bench};

/// The column in the table, and one that differs from it.
const SEEN_IN_ANY_MAP: &[(&str, &str)] = &[
    ("c INT", "c INT, d INT"),
    ("c INT", "c BIGINT"),
    ("c INT", "c FLOAT"),
    ("c INT", "c INT NOT NULL"),
    ("c DECIMAL(9,2)", "c DECIMAL(9,3)"),
    ("c BIT(9)", "c BIT(10)"),
    ("c CHAR(200)", "c CHAR(136)"),
    ("c VARCHAR(9)", "c VARCHAR(10)"),
    ("c VARCHAR(9)", "c VARCHAR(9) CHARSET latin1"),
    ("c TEXT", "c LONGTEXT"),
    ("c TIME(3)", "c TIME(4)"),
    ("c DATETIME", "c TIMESTAMP NULL"),
    ("c ENUM('a')", "c SET('a')"),
];

const SEEN_IN_A_FULL_MAP: &[(&str, &str)] = &[
    ("c INT", "d INT"),
    ("c INT", "c INT UNSIGNED"),
    ("c TEXT CHARSET latin2", "c TEXT CHARSET latin1"),
    ("c TEXT", "c BLOB"),
    ("c BLOB", "c TEXT"),
    ("c POINT", "c POLYGON"),
    ("c ENUM('a','b')", "c ENUM('b','a')"),
    ("c SET('a','b')", "c SET('a')"),
];

#[test]
fn a_wrong_definition_is_refused() {
    let mut bench = Bench::start(MySql::builder());
    bench.set_row_metadata("FULL");
    let has_full_maps = bench.mysql.server() != Server::MySql57;
    let create = |column| format!("CREATE TABLE t (y YEAR, {column}) CHARSET=utf8mb4");
    for (real, wrong) in SEEN_IN_ANY_MAP
        .iter()
        .chain(SEEN_IN_A_FULL_MAP.iter().filter(|_| has_full_maps))
    {
        bench.skip_log();
        bench.writer.run(&format!(
            "{}; INSERT INTO t VALUES (); DROP TABLE t",
            create(real)
        ));
        let (real, wrong) = (bench.define(&create(real)), bench.define(&create(wrong)));
        assert_eq!(bench.logged(&real).unwrap().len(), 1);
        let outcome = bench.logged(&wrong);
        assert!(
            matches!(outcome, Err(RowError::Mismatch(_))),
            "{outcome:?} for {wrong:?}"
        );
    }
}

#[test]
fn a_partial_image_and_an_unknown_label_are_refused() {
    let mut bench = Bench::start(MySql::builder());
    bench.writer.run(
        "CREATE TABLE t (id INT PRIMARY KEY, c ENUM('a', 'b')); INSERT INTO t VALUES (1, 'b')",
    );
    let stale = bench.define("CREATE TABLE t (id INT PRIMARY KEY, c ENUM('a')) CHARSET=utf8mb4");
    let outcome = bench.logged(&stale);
    assert!(
        matches!(&outcome, Err(RowError::Value { column, .. }) if column == "c"),
        "{outcome:?}"
    );

    bench
        .writer
        .run("SET binlog_row_image = MINIMAL; DELETE FROM t");
    let table = bench.table("t");
    assert!(matches!(bench.logged(&table), Err(RowError::PartialImage)));
}

mod once {
    use super::*;

    #[test]
    fn a_full_map_restores_labels_that_the_server_shows_as_question_marks() {
        let mut bench = Bench::start(MySql::builder().server(Server::MySql84));
        bench.set_row_metadata("FULL");
        bench
            .writer
            .run("CREATE TABLE t (c ENUM('a', 'b😀')); INSERT INTO t VALUES (2)");
        assert_eq!(
            bench.assert_reads_alike("t", &[Ask::Text]),
            [[OwnedCell::Text("b😀".into())]]
        );
    }
}

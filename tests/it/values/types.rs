use fastrand::Rng;
use lab::{MySql, Server};

use super::generate::{self, Column, FAMILIES};
use super::reading::{Ask, Bench, Row, assert_same};

/// Creates and fills a table, and checks every way to read it.
fn check(bench: &mut Bench, rng: &mut Rng, columns: &[Column], rows: usize) -> (String, Vec<Row>) {
    let name = lab::unique("t");
    let nullable: Vec<_> = columns
        .iter()
        .map(|column| column.ask == Ask::Timestamp || rng.bool())
        .collect();
    let definitions: String = (columns.iter().zip(&nullable).enumerate())
        .map(|(at, (column, nullable))| {
            let not = if *nullable { "" } else { "NOT" };
            format!(", c{at} {} {not} NULL", column.definition)
        })
        .collect();
    bench.writer.run(&format!(
        "CREATE TABLE {name} (id INT PRIMARY KEY{definitions})"
    ));
    let row = |id| {
        let value = |(column, nullable): (&Column, &bool)| match *nullable && rng.u8(..6) == 0 {
            true => ", NULL".to_owned(),
            false => format!(", {}", (column.value)(rng)),
        };
        format!(
            "({id}{})",
            columns.iter().zip(&nullable).map(value).collect::<String>()
        )
    };
    let values: Vec<_> = (0..rows).map(row).collect();
    bench.skip_log();
    bench
        .writer
        .run(&format!("INSERT INTO {name} VALUES {}", values.join(", ")));
    let asks: Vec<_> = [Ask::Signed]
        .into_iter()
        .chain(columns.iter().map(|column| column.ask))
        .collect();
    let rows = bench.assert_reads_alike(&name, &asks);
    (name, rows)
}

#[test]
fn random_tables_read_alike() {
    let (mut bench, mut rng) = (Bench::start(MySql::builder()), lab::seeded());
    let server = bench.mysql.server();
    for round in 0..60 {
        bench.set_row_metadata(["FULL", "MINIMAL"][round % 2]);
        if server.is_mariadb() {
            bench
                .writer
                .run(&format!("SET GLOBAL log_bin_compress = {}", round % 3 == 0));
            bench.writer.run(&format!(
                "SET column_compression_zlib_wrap = {}",
                rng.bool()
            ));
        }
        let column = |_| {
            let family = rng.u32(..FAMILIES);
            generate::column(&mut rng, family, server)
        };
        let columns: Vec<_> = (0..4 + round % 17).map(column).collect();
        let (name, rows) = check(&mut bench, &mut rng, &columns, 20);

        bench.skip_log();
        bench.writer.run(&format!(
            "UPDATE {name} SET id = id + 100; DELETE FROM {name} ORDER BY id"
        ));
        let table = bench.table(&name);
        let (before, after): (Vec<_>, Vec<_>) = bench.logged(&table).unwrap().into_iter().unzip();
        assert_same("binlog", &table, &before[..rows.len()], &rows);
        assert_same(
            "binlog",
            &table,
            &after[..rows.len()],
            &before[rows.len()..],
        );
        assert!(after[rows.len()..].iter().all(Vec::is_empty));
    }
}

#[test]
fn times_of_every_precision_and_format_read_alike() {
    let (mut bench, mut rng) = (Bench::start(MySql::builder()), lab::seeded());
    let columns: Vec<_> = (0..21).map(|n| generate::temporal(n / 7, n % 7)).collect();
    check(&mut bench, &mut rng, &columns, 200);
    // Only MariaDB can still create the old formats.
    if bench.dialect.mariadb {
        bench.writer.run("SET GLOBAL mysql56_temporal_format = OFF");
        let (name, _) = check(&mut bench, &mut rng, &columns, 200);
        let (_, shown): (String, String) = bench.writer.value(&format!("SHOW CREATE TABLE {name}"));
        assert!(shown.contains("mariadb-5.3"), "{shown}");
    }
}

#[test]
fn the_types_of_this_server_alone_read_alike() {
    let (mut bench, mut rng) = (Bench::start(MySql::builder()), lab::seeded());
    bench.set_row_metadata("FULL");
    let server = bench.mysql.server();
    let mut columns: Vec<_> = (0..16)
        .map(|_| generate::particular(&mut rng, server))
        .collect();
    // Its character set is found in the table map by counting the columns before it.
    columns.push(generate::column(&mut rng, 5, server));
    check(&mut bench, &mut rng, &columns, 150);
}

#[test]
fn generated_invisible_and_padded_columns_read_alike() {
    let mut bench = Bench::start(MySql::builder());
    let invisible = if bench.mysql.server() == Server::MySql57 {
        ""
    } else {
        "INVISIBLE"
    };
    bench.writer.run(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY, c CHAR(5), wide CHAR(5) CHARSET utf32, hidden INT {invisible} DEFAULT 7,
           twice INT AS (id * 2) VIRTUAL, thrice INT AS (id * 3) STORED, raw ENUM('a', 'b') CHARSET binary);
         SET sql_mode = 'PAD_CHAR_TO_FULL_LENGTH';
         INSERT INTO t (id, c, wide, raw) VALUES (1, ' a ', ' b ', 'b'), (2, '', '', 'a')"
    ));
    use Ask::{Signed, Text};
    bench.assert_reads_alike("t", &[Signed, Text, Text, Signed, Signed, Signed, Text]);
}

mod on_mariadb {
    use rowtide::cell::OwnedCell;
    use rowtide::mysql::rows::inflate_event;

    use super::*;

    fn mariadb() -> Bench {
        let builder = MySql::builder().server(Server::MariaDb);
        Bench::start(
            builder
                .flag("--binlog-row-metadata=FULL")
                .flag("--log-bin-compress"),
        )
    }

    #[test]
    fn mariadb_hides_its_own_columns_and_past_versions() {
        let mut bench = mariadb();
        bench.writer.run(
            "CREATE TABLE t (id INT PRIMARY KEY, name TEXT UNIQUE, year YEAR(2)) WITH SYSTEM VERSIONING;
             INSERT INTO t VALUES (1, 'a', 1999), (2, 'b', 2001);
             UPDATE t SET name = 'c' WHERE id = 1; DELETE FROM t WHERE id = 2",
        );
        let table = bench.table("t");
        let row = |id, name: &str, year| {
            let mut row = vec![
                OwnedCell::Int(id),
                OwnedCell::Text(name.into()),
                OwnedCell::Int(year),
            ];
            row.resize(6, OwnedCell::Null);
            row
        };
        let changes = [
            (vec![], row(1, "a", 1999)),
            (vec![], row(2, "b", 2001)),
            (row(1, "a", 1999), row(1, "c", 1999)),
            (vec![], vec![]),
            (row(2, "b", 2001), vec![]),
        ];
        assert_eq!(bench.logged(&table).unwrap(), changes);
        assert_eq!(bench.snapshot(&table), [row(1, "c", 1999)]);
    }

    #[test]
    fn a_compressed_statement_is_inflated() {
        const COMPRESSED_QUERY: u8 = 165;
        let mut bench = mariadb();
        let sql = format!("CREATE TABLE t (id INT) COMMENT '{}'", "tide ".repeat(200));
        bench.writer.run(&sql);
        let events = bench.events();
        let (_, body) = events
            .iter()
            .find(|(kind, _)| *kind == COMPRESSED_QUERY)
            .unwrap();
        let (database, status) = (usize::from(body[8]), usize::from(body[11]));
        let text = &body[13 + status + database + 1..];
        assert_eq!(inflate_event(text).unwrap(), sql.as_bytes());
        assert!(inflate_event(&text[..text.len() - 1]).is_err());
    }
}

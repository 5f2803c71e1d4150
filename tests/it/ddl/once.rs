//! Text that no server would accept.

use rowtide::catalog::{Catalog, Dialect, Effect, Session, Statement};

const CORPUS: [&str; 3] = [
    include_str!("columns.sql"),
    include_str!("changes.sql"),
    include_str!("spelling.sql"),
];

fn apply(catalog: &mut Catalog, sql: &str, mariadb: bool, sql_mode: u64) -> Vec<Effect> {
    let session = Session {
        dialect: Dialect {
            mariadb,
            version: 101_100,
            lower_case_names: false,
        },
        database: Some("d"),
        sql_mode,
        server_charset: "utf8mb4",
        explicit_defaults_for_timestamp: sql_mode & 1 == 0,
    };
    catalog.insert_database("d", "utf8mb4");
    match Statement::parse(sql, &session) {
        Statement::Ddl(ddl) => catalog.apply(&ddl),
        _ => Vec::new(),
    }
}

#[test]
fn damaged_statements_leave_a_catalog_that_can_be_stored() {
    let statements = CORPUS.iter().flat_map(|text| text.split(";\n"));
    let statements = statements.map(|it| it.trim_start().split_once("] ").map_or(it, |it| it.1));
    let statements: Vec<Vec<_>> = statements
        .map(|sql| {
            sql.split_inclusive(|it: char| !it.is_alphanumeric())
                .collect()
        })
        .collect();
    let mut pieces = statements.concat();
    pieces.extend(
        [
            "4294967295",
            "99999999999999999999",
            "1e999",
            "-",
            "\0",
            "\u{fffd}",
        ]
        .repeat(50),
    );
    let mut rng = lab::seeded();
    let mut defined = 0;
    for _ in 0..30 {
        let (mut catalog, mariadb) = (Catalog::default(), rng.bool());
        for statement in &statements {
            let mut statement = statement.clone();
            for _ in 0..rng.u8(..3).min(statement.len() as u8) {
                let at = rng.usize(..statement.len());
                statement[at] = rng.choice(&pieces).unwrap();
            }
            let mode = if rng.bool() { rng.u64(..) } else { 0 };
            for effect in apply(&mut catalog, &statement.concat(), mariadb, mode) {
                if let Effect::Created(table) | Effect::Altered { table, .. } = effect {
                    let stored = serde_json::to_string(&table).unwrap();
                    assert_eq!(table, serde_json::from_str(&stored).unwrap());
                    defined += 1;
                }
            }
        }
    }
    assert!(defined > 500, "only {defined} statements reached the model");
}

/// Recursion would overflow the stack here, and quadratic work would not end.
#[test]
fn endless_statements_make_their_table_unknown() {
    for (head, repeated) in [
        ("CREATE TABLE t (a INT DEFAULT ", "("),
        ("CREATE TABLE t (a INT DEFAULT ", "CASE "),
        ("CREATE TABLE t (a INT DEFAULT ", "1e+"),
        ("CREATE TABLE t (a INT ", "/*!"),
        ("CREATE TABLE t (a INT ", "/*"),
        ("CREATE TABLE t (a INT COMMENT '", "\\'\n"),
        ("CREATE TABLE t (a ENUM(", "'',"),
        ("ALTER TABLE t ", "ADD IF NOT EXISTS a INT,"),
        ("ALTER TABLE t ", "ADD KEY IF NOT EXISTS (a),"),
        ("ALTER TABLE t ", "DROP a,"),
    ] {
        let mut catalog = Catalog::default();
        apply(&mut catalog, "CREATE TABLE t (a INT)", true, 0);
        let sql = head.to_owned() + &repeated.repeat(300_000 / repeated.len());
        let effects = apply(&mut catalog, &sql, true, 0);
        assert!(
            matches!(effects[..], [.., Effect::Unknown { .. }]),
            "{head}{repeated}"
        );
    }
}

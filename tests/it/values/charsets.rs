use lab::MySql;
use rowtide::mysql::charset::{CharsetError, Charsets, of_collation};

use super::reading::{Ask, Bench};

const UNICODE: [&str; 7] = [
    "utf8", "utf8mb3", "utf8mb4", "ucs2", "utf16", "utf16le", "utf32",
];

/// Stores each byte string that the server takes for one character, assigned or not, and every
/// character of Unicode that it can convert to the set.
#[test]
fn every_character_of_every_set_reads_alike() {
    let mut bench = Bench::start(MySql::builder());
    bench.set_row_metadata("FULL");
    let bytes: Vec<_> = (0..256).map(|n| format!("({n})")).collect();
    bench.writer.run(&format!(
        "CREATE TABLE bytes (n INT); INSERT INTO bytes VALUES {};
         SET group_concat_max_len = 10000000, max_error_count = 0",
        bytes.join(",")
    ));
    let characters: String = ('\0'..='\u{FFFF}')
        .chain(('\u{10000}'..=char::MAX).step_by(251))
        .chain([char::MAX])
        .collect();
    bench.writer.run(&format!(
        "SET @unicode = _utf8mb4 x'{}'",
        hex::encode(characters)
    ));
    let sets: Vec<(String, u8)> = bench.writer.query(
        "SELECT character_set_name, maxlen FROM information_schema.character_sets WHERE character_set_name != 'binary'",
    );
    assert!(sets.len() >= 39);
    for (set, width) in sets {
        let is_unicode = UNICODE.contains(&set.as_str());
        // MySQL 9 no longer stores bytes above 127 as ASCII.
        let is_checked = set == "ascii" && bench.dialect.version / 10_000 == 9;
        let codes = [
            (!is_checked, "a.n", "bytes a"),
            (width > 1, "a.n, b.n", "bytes a JOIN bytes b ON a.n > 127"),
            (
                width == 3,
                "143, a.n, b.n",
                "bytes a JOIN bytes b ON a.n > 127 AND b.n > 127",
            ),
            (
                width == 4,
                "a.n, 49, b.n, 57",
                "bytes a JOIN bytes b ON a.n > 127 AND b.n > 127",
            ),
        ];
        bench.writer.run(&format!(
            "CREATE TABLE t_{set} (id SERIAL, c MEDIUMTEXT CHARSET {set})"
        ));
        bench.skip_log();
        bench.writer.run(&format!(
            "INSERT INTO t_{set} (c) VALUES (CONVERT(@unicode USING {set}))"
        ));
        for (_, code, tables) in codes
            .into_iter()
            .filter(|(applies, ..)| *applies && !is_unicode)
        {
            let text = format!("CONVERT(CHAR({code}, 32) USING {set})");
            bench.writer.run(&format!(
                "INSERT INTO t_{set} (c) SELECT GROUP_CONCAT({text} SEPARATOR '') FROM {tables} WHERE CHAR_LENGTH({text}) = 2"
            ));
        }
        bench.assert_reads_alike(&format!("t_{set}"), &[Ask::Unsigned, Ask::Text]);
    }
}

#[test]
fn a_set_is_fetched_alike_whatever_the_session() {
    let bytes: Vec<u8> = (0..=255).chain((0..=255).rev()).collect();
    let mut session = MySql::shared().session();
    let mut decoded = |settings, set| {
        let mut charsets = Charsets::default();
        session.run(settings);
        session
            .with(async |connection| charsets.load(connection, set).await)
            .unwrap();
        charsets.decode(set, &bytes).unwrap()
    };
    for set in ["ascii", "cp1250", "sjis"] {
        assert_eq!(
            decoded(
                "SET sql_mode = 'TRADITIONAL,ANSI', sql_select_limit = 1, NAMES latin1",
                set
            ),
            decoded(
                "SET sql_mode = '', sql_select_limit = DEFAULT, NAMES utf8mb4",
                set
            ),
        );
    }
}

#[test]
fn every_collation_id_names_its_set() {
    let mysql = MySql::shared();
    let mariadb = mysql.server().is_mariadb();
    let view = if mariadb {
        "collation_character_set_applicability"
    } else {
        "collations"
    };
    let sql = format!("SELECT id, character_set_name FROM information_schema.{view}");
    let collations: Vec<(u64, String)> = mysql.session().query(&sql);
    assert!(collations.len() > 200);
    for (id, set) in collations {
        let set = if set == "utf8" { "utf8mb3" } else { &set };
        assert_eq!(of_collation(id, mariadb), Some(set), "collation {id}");
    }
}

#[test]
fn a_name_that_is_no_character_set_is_refused() {
    let mut charsets = Charsets::default();
    for name in ["klingon", "latin1' OR '1", ""] {
        let load = async |connection: &mut _| charsets.load(connection, name).await;
        let loaded = MySql::shared().session().with(load);
        assert!(
            matches!(loaded, Err(CharsetError::Unknown(_))),
            "{loaded:?}"
        );
    }
}

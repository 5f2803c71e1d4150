//! Random statements. The server refuses many, and the model must follow the rest.
//!
//! Foreign keys are left to the corpus: whether the index made for one outlives a later statement
//! is not always up to the text.

use fastrand::Rng;
use lab::MySql;
use rowtide::catalog::Effect;

use super::follower::Follower;

const ACCEPTED: usize = 250;

const NAMES: &[&str] = &["a", "b", "c", "d", "e", "f", "A", "`B`", "é", "É", "a_2"];
const INDEXES: &[&str] = &["a", "b", "c", "a_2", "b_2", "k", "K2"];
const TABLES: &[&str] = &["t", "u", "d.t", "e.t"];
const CHARSETS: &[&str] = &[
    "latin1", "utf8", "utf8mb4", "ascii", "gbk", "utf16", "binary",
];
const MODES: &[&str] = &[
    "STRICT_ALL_TABLES",
    "ANSI_QUOTES",
    "NO_BACKSLASH_ESCAPES",
    "REAL_AS_FLOAT",
];

/// Types, each with defaults that suit it.
const TYPES: &[(&[&str], &[&str])] = &[
    (
        &[
            "INT",
            "INT",
            "BIGINT UNSIGNED",
            "BOOL",
            "INT3 ZEROFILL",
            "SERIAL",
            "BIT(9)",
            "YEAR",
        ],
        &["0", "'7'", "1.5", "TRUE", "b'101'"],
    ),
    (
        &["DECIMAL", "NUMERIC(6,2)", "REAL", "FLOAT(30)", "FLOAT(7,3)"],
        &["-1.005", "'2.5'", "1e2", "0"],
    ),
    (
        &[
            "CHAR(5)",
            "VARCHAR(9)",
            "VARCHAR(300)",
            "VARCHAR(900)",
            "VARCHAR(20000)",
            "NCHAR(6)",
        ],
        &["''", "'x '", "'é'", r"'\n'", "12"],
    ),
    (&["INT"], &["1"]),
    (&["BINARY(4)", "VARBINARY(9)"], &["'ab'", "0xff00"]),
    (
        &[
            "TINYTEXT",
            "TEXT",
            "TEXT(100)",
            "LONG",
            "BLOB",
            "BLOB(70000)",
            "JSON",
        ],
        &["NULL"],
    ),
    (
        &["ENUM('x','y ','é')", r"SET('y','x','\t')"],
        &["'x'", "'Y'"],
    ),
    (
        &[
            "DATE",
            "DATETIME",
            "DATETIME(2)",
            "TIMESTAMP",
            "TIMESTAMP",
            "TIMESTAMP(3)",
        ],
        &["'2020-1-2'", "'2001-02-03 04:05:06.789'", "0", "NOW()"],
    ),
    (&["TIME", "TIME(2)"], &["'-1:2:3.456'", "130"]),
];

struct Generator {
    rng: Rng,
    /// The columns of the table at hand, which most clauses should name.
    columns: Vec<String>,
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        self.rng.choice(choices).unwrap()
    }

    fn sometimes(&mut self, one_in: u8, text: impl FnOnce(&mut Self) -> String) -> String {
        match self.rng.u8(..one_in) {
            0 => text(self),
            _ => String::new(),
        }
    }

    fn rarely(&mut self, choices: &[&'static str]) -> String {
        self.sometimes(8, |it| it.pick(choices).to_owned())
    }

    fn list(&mut self, most: usize, item: fn(&mut Self) -> String) -> String {
        let count = self.rng.usize(1..=most);
        (0..count)
            .map(|_| item(self))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn old(&mut self) -> String {
        let known = self.rng.choice(&self.columns).cloned();
        known.unwrap_or_else(|| self.pick(NAMES).to_owned())
    }

    fn fresh(&mut self) -> String {
        let name = self.pick(NAMES).to_owned();
        self.columns.push(name.clone());
        name
    }

    fn definition(&mut self) -> String {
        let (types, defaults) = *self.rng.choice(TYPES).unwrap();
        let kind = self.pick(types);
        let mut text = kind.to_owned();
        if ["CHAR", "VARCHAR", "TEXT", "TINYTEXT", "ENUM"]
            .iter()
            .any(|it| kind.starts_with(it))
        {
            text += &self.sometimes(3, |it| format!(" CHARSET {}", it.pick(CHARSETS)));
        }
        text += self.pick(&["", "", " NULL", " NOT NULL", " NOT NULL"]);
        text += &self.sometimes(3, |it| format!(" DEFAULT {}", it.pick(defaults)));
        text + &self.rarely(&[" UNIQUE", " UNIQUE", " PRIMARY KEY", " COMMENT 'c'"])
    }

    fn place(&mut self) -> String {
        self.sometimes(2, |it| match it.rng.u8(..3) {
            0 => " FIRST".to_owned(),
            _ => format!(" AFTER {}", it.old()),
        })
    }

    fn key(&mut self) -> String {
        let name = self.sometimes(3, |it| it.pick(INDEXES).to_owned());
        let parts = self.list(2, |it| it.old() + &it.rarely(&["(3)", "(9)"]));
        match self.rng.u8(..6) {
            0 => format!("PRIMARY KEY ({parts})"),
            1 => format!("KEY {name} ({parts})"),
            _ => format!("UNIQUE {name} ({parts})"),
        }
    }

    fn clause(&mut self) -> String {
        let old = self.old();
        // Only MariaDB takes these.
        let (exists, absent) = (self.rarely(&["IF EXISTS"]), self.rarely(&["IF NOT EXISTS"]));
        match self.rng.u8(..20) {
            0..4 => format!(
                "ADD {absent} {} {}{}",
                self.fresh(),
                self.definition(),
                self.place()
            ),
            4..6 => format!("DROP {exists} {old}"),
            6..9 => format!(
                "MODIFY {exists} {old} {}{}",
                self.definition(),
                self.place()
            ),
            9..11 => format!(
                "CHANGE {exists} {old} {} {}{}",
                self.fresh(),
                self.definition(),
                self.place()
            ),
            11 => format!("RENAME COLUMN {old} TO {}", self.fresh()),
            12 => format!(
                "ALTER {old} {}",
                self.pick(&["DROP DEFAULT", "SET DEFAULT '1'", "SET DEFAULT NULL"])
            ),
            13..16 => format!("ADD {}", self.key()),
            16 => format!("DROP KEY {exists} {}", self.pick(INDEXES)),
            17 => format!(
                "{} {}",
                self.pick(&["CONVERT TO CHARSET", "CHARSET"]),
                self.pick(CHARSETS)
            ),
            18 => format!(
                "RENAME KEY {} TO {}",
                self.pick(INDEXES),
                self.pick(INDEXES)
            ),
            _ => self
                .pick(&[
                    "DROP PRIMARY KEY",
                    "ENGINE MyISAM",
                    "ENGINE InnoDB",
                    "RENAME u",
                    "FORCE",
                ])
                .to_owned(),
        }
    }

    fn statement(&mut self, follower: &Follower) -> String {
        let tables = follower.catalog.tables();
        let known = self.rng.choice(tables.collect::<Vec<_>>());
        let columns = known.iter().flat_map(|table| &table.columns);
        self.columns = columns
            .filter(|it| !it.internal)
            .map(|it| it.name.clone())
            .collect();
        let old = known.map_or("t".to_owned(), |table| table.name.quoted());
        let new = self.pick(TABLES);
        match self.rng.u8(..60) {
            0..8 => {
                self.columns.clear();
                let columns = self.list(4, |it| format!("{} {}", it.fresh(), it.definition()));
                let keys = self.sometimes(2, |it| format!(", {}", it.list(2, Self::key)));
                let charset = self.sometimes(3, |it| format!(" CHARSET {}", it.pick(CHARSETS)));
                format!(
                    "CREATE TABLE {} {new} ({columns}{keys}){charset}",
                    self.rarely(&["IF NOT EXISTS"])
                )
            }
            8 => format!("CREATE TABLE {new} LIKE {old}"),
            9 => format!("DROP TABLE {old}"),
            10 => format!("RENAME TABLE {old} TO spare, {new} TO {old}, spare TO {new}"),
            11 => format!("ALTER DATABASE e CHARSET {}", self.pick(CHARSETS)),
            12 => {
                let modes: Vec<_> = MODES.iter().copied().filter(|_| self.rng.bool()).collect();
                format!("SET sql_mode = '{}'", modes.join(","))
            }
            13 => format!("SET explicit_defaults_for_timestamp = {}", self.rng.u8(..2)),
            _ => format!("ALTER TABLE {old} {}", self.list(3, Self::clause)),
        }
    }
}

#[test]
fn random_statements_leave_the_model_equal_to_the_server() {
    let mut follower = Follower::start(MySql::builder());
    follower.run("CREATE DATABASE e").unwrap();
    let mut generator = Generator {
        rng: lab::seeded(),
        columns: Vec::new(),
    };
    let mut accepted = Vec::new();
    while accepted.len() < ACCEPTED {
        let sql = generator.statement(&follower);
        let before = follower.catalog.clone();
        let Ok(effects) = follower.run(&sql) else {
            continue;
        };
        accepted.push(sql);
        // The one thing here that the model declines to follow.
        if let [.., Effect::Unknown { table, reason }] = &effects[..]
            && reason.contains("leaves the size")
        {
            follower
                .run(&format!("DROP TABLE {}", table.quoted()))
                .unwrap();
            continue;
        }
        let mut found = follower.differences(&effects);
        // Of several unique keys that would do, MariaDB may promote another.
        found.retain(|line| !(follower.dialect.mariadb && line.contains("key column")));
        if !found.is_empty() {
            let changed = before
                .tables()
                .filter(|it| follower.catalog.table(&it.name) != Some(it));
            let changed = serde_json::to_string(&changed.collect::<Vec<_>>()).unwrap();
            let (history, found) = (accepted.join(";\n"), found.join("\n"));
            panic!("after {history}\n\nwas: {changed}\n{found}");
        }
    }
}

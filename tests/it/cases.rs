//! Runs each file of `tests/cases`, or the file or folder that `ROWTIDE_TEST_CASES` names.
//!
//! A case is SQL for the database `app`. rowtide catches up and stops at each `-- streaming` or
//! `-- restart` line and at the end, and a fresh connector then takes a snapshot. Each time, the
//! topics must equal the tables. `docs/testing.md` lists the other directives.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs, thread};

use fancy_regex::Regex;
use lab::oracle::Check;
use lab::{Connector, MySql, Server};

#[test]
fn every_case_replays_to_its_tables() {
    let mysql = MySql::builder().start();
    let mut cases: Vec<_> = files()
        .into_iter()
        .map(|file| (fs::read_to_string(&file).unwrap(), file))
        .collect();
    cases.retain(|(text, _)| applies(text, mysql.server()));
    assert!(
        !cases.is_empty(),
        "no case applies to {}",
        mysql.server().name()
    );

    let (queue, failed) = (Mutex::new(cases.iter()), Mutex::new(Vec::new()));
    let take = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        // A run mostly waits for the broker.
        for _ in 0..8 {
            scope.spawn(|| {
                while let Some((text, file)) = take() {
                    if catch_unwind(AssertUnwindSafe(|| run(&mysql, text))).is_err() {
                        eprintln!("^ in {}", file.display());
                        failed.lock().unwrap().push(file.file_stem().unwrap());
                    }
                }
            });
        }
    });
    let failed = failed.into_inner().unwrap();
    assert!(
        failed.is_empty(),
        "{} of {} cases failed: {failed:?}",
        failed.len(),
        cases.len()
    );
}

fn files() -> Vec<PathBuf> {
    let own = || Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let path = env::var_os("ROWTIDE_TEST_CASES").map_or_else(own, PathBuf::from);
    if path.is_file() {
        return vec![path];
    }
    let mut files: Vec<_> = fs::read_dir(path)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "sql"));
    files.sort();
    files
}

/// The text after each `-- NAME: `.
fn directives<'a>(text: &'a str, name: &str) -> Vec<&'a str> {
    let prefix = format!("-- {name}: ");
    text.lines()
        .filter_map(|line| line.strip_prefix(&prefix))
        .collect()
}

fn applies(text: &str, server: Server) -> bool {
    let servers: Vec<_> = directives(text, "servers")
        .iter()
        .flat_map(|line| line.split(' '))
        .map(Server::named)
        .collect();
    servers.is_empty() || servers.contains(&server)
}

fn run(mysql: &MySql, text: &str) {
    let database = mysql.create_database("case");
    // Cases run side by side, so `app`, and names that start with `app_`, become the case's own.
    let text = Regex::new(r"\bapp(?=\b|_)")
        .unwrap()
        .replace_all(text, &database.name)
        .replace("\n-- restart\n", "\n-- streaming\n");
    let connector = || {
        // TLS has its own tests, and would take much of each short run.
        let roomy = Connector::new(&database)
            .with("database.ssl.mode", "disabled")
            .with("producer.override.max.request.size", 20 << 20);
        let settings = directives(&text, "set")
            .into_iter()
            .map(|line| line.split_once('=').unwrap());
        settings.fold(roomy, |connector, (name, value)| {
            connector.with(name, value)
        })
    };
    let (resumed, unlogged) = (connector(), directives(&text, "unlogged"));
    let mut outcomes = Vec::new();
    for part in text.split("\n-- streaming\n") {
        database.run(part);
        outcomes.push(resumed.catch_up());
        resumed.assert(&Check {
            unlogged: if outcomes.len() > 1 { &unlogged } else { &[] },
            ..Check::default()
        });
    }
    assert!(outcomes.len() > 1, "the case has no `-- streaming` line");
    for table in directives(&text, "warned") {
        let name = format!("{}.{table}", database.name);
        let warns = |line: &str| line.contains("WARN") && line.replace('`', "").contains(&name);
        assert!(
            outcomes
                .iter()
                .flat_map(|outcome| outcome.log.lines())
                .any(warns),
            "no warning names {name}: {outcomes:#?}"
        );
    }
    let fresh = connector();
    fresh.catch_up();
    fresh.assert_exact();
    // Each later start would read its definitions.
    mysql.run(&format!("DROP DATABASE {}", database.name));
}

//! `cargo xtask migrations FOLDER`: runs a history of migrations under rowtide.
//!
//! The folder's `.sql` files run in name order, in a database named after the folder: once while
//! rowtide streams, and once while it is stopped. After each statement that changes a table's
//! columns, a row is written to that table, read back and deleted. At the end every row is rewritten.
//! Then the topics must hold each of those rows as it was read, they must replay to the tables, and
//! the checkpoint's definitions must equal `information_schema`.

#[path = "../it/ddl/described.rs"]
mod described;
mod rows;
mod script;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use lab::{Connector, MySql, Server, scratch};
use rowtide::catalog::{Catalog, TableName};
use rowtide::checkpoint::{Journal, Store};
use rowtide::config::Config;

use rows::Writer;

#[derive(Parser)]
#[command(bin_name = "cargo xtask migrations")]
struct Options {
    /// A folder of .sql files
    folder: PathBuf,
}

fn main() -> ExitCode {
    let folder = Options::parse().folder;
    let Ok(entries) = fs::read_dir(&folder) else {
        eprintln!(
            "error: {} is not a folder that can be read",
            folder.display()
        );
        return ExitCode::FAILURE;
    };
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|it| it == "sql"));
    files.sort();
    if files.is_empty() {
        eprintln!("error: {} has no .sql files", folder.display());
        return ExitCode::FAILURE;
    }
    let name = folder
        .canonicalize()
        .unwrap()
        .file_name()
        .unwrap()
        .to_owned();
    let passed = [true, false].map(|streaming| check(&name.to_string_lossy(), &files, streaming));
    ExitCode::from(u8::from(passed.contains(&false)))
}

fn check(name: &str, files: &[PathBuf], streaming: bool) -> bool {
    let mysql = MySql::builder().start();
    let (database, pulse) = (mysql.database(name), mysql.create_database("pulse"));
    mysql.run(&format!("CREATE DATABASE `{name}`"));
    pulse.run("CREATE TABLE files (n INT PRIMARY KEY)");
    let connector = Connector::new(&pulse).without("database.include.list");
    let state = scratch();
    let run = || {
        connector
            .command(&["run"])
            .args(["--state-dir"])
            .args([state.path()])
    };
    let catch_up = || run().args(["--until-caught-up"]).finish().success();
    catch_up();

    let mut running = streaming.then(|| run().spawn());
    let mut writer = Writer::new(&mysql, &pulse.name);
    let mut statements = 0;
    for (file, number) in files.iter().zip(1..) {
        let mut session = database.session();
        session.run("SET NAMES utf8mb4");
        for statement in script::statements(&fs::read_to_string(file).unwrap()) {
            if let Err(error) = session.try_run(&statement) {
                panic!("{}: {error}\nin: {statement:.2000}", file.display());
            }
            writer.sample_changed_tables();
            statements += 1;
        }
        pulse.run(&format!("INSERT INTO files VALUES ({number})"));
        if let Some(running) = &mut running {
            running.wait_until("the file's changes", || connector.count("files") == number);
        }
    }
    writer.rewrite_all();
    let mut log = running.map_or_else(String::new, |it| it.terminate().success().log);
    log += &catch_up().log;

    let mut found = writer.missing_samples(&connector);
    let mut session = mysql.session();
    let databases = writer.databases();
    let databases: Vec<_> = databases.iter().map(String::as_str).collect();
    found.extend(writer.topic_differences(&connector));
    let catalog = saved_catalog(&connector, state.path());
    let names = described::table_names(&mut session, &databases);
    let saved = catalog
        .tables()
        .filter(|it| databases.contains(&it.name.database.as_str()));
    let mut saved_names = Vec::<TableName>::new();
    for table in saved {
        found.extend(described::differences(&mut session, table));
        saved_names.push(table.name.clone());
    }
    if saved_names != names {
        found.push(format!(
            "the checkpoint has {saved_names:?}, the server {names:?}"
        ));
    }
    // Asking the server would hide a statement that was not followed.
    let asked = log.lines().filter(|line| line.contains("definition"));
    found.extend(asked.map(str::to_owned));

    found.iter().take(30).for_each(|line| println!("  {line}"));
    println!(
        "{name} on {}, rowtide {}: {statements} statements, {} tables, {}: {} differences",
        Server::chosen().name(),
        if streaming { "streaming" } else { "stopped" },
        names.len(),
        writer.summary(),
        found.len(),
    );
    found.is_empty()
}

fn saved_catalog(connector: &Connector, folder: &Path) -> Catalog {
    let config = Config::load(connector.file().to_str().unwrap(), &Default::default()).unwrap();
    let mut journal = Journal::in_folder(&config, folder).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let checkpoint = runtime.block_on(Store::peek(&mut journal)).unwrap();
    checkpoint
        .expect("no checkpoint was saved")
        .catalog()
        .clone()
}

//! `cargo xtask demo`: a small shop in MySQL, rowtide, and its events as read back from Kafka.

use std::thread;
use std::time::{Duration, Instant};

use clap::Parser;
use fastrand::Rng;
use lab::{Connector, Kafka, MySql, Record};
use serde_json::Value;

/// Streams a small shop from a throw-away MySQL to a throw-away Kafka and prints the events
#[derive(Parser)]
#[command(bin_name = "cargo xtask demo")]
struct Options {
    /// Ends after streaming this long, instead of at Ctrl-C
    #[arg(long)]
    seconds: Option<u64>,
}

const TABLES: [&str; 2] = ["customers", "orders"];

fn main() {
    let options = Options::parse();
    println!("Starting MySQL and Kafka...");
    let (mysql, kafka) = thread::scope(|scope| {
        let kafka = scope.spawn(|| Kafka::start(&[]));
        (MySql::builder().start(), kafka.join().unwrap())
    });
    mysql.run("CREATE DATABASE shop");
    let shop = mysql.database("shop");
    shop.run(include_str!("shop.sql"));

    let mut connector = Connector::with_kafka(&shop, &kafka)
        .with("topic.prefix", "demo")
        .with("decimal.handling.mode", "string");
    connector.name = "demo".into();
    let topics = TABLES.map(|table| connector.topic(table));
    println!(
        "MySQL    127.0.0.1:{}, user cdc, password cdc",
        mysql.port()
    );
    println!(
        "Kafka    {}, topics {}",
        kafka.address(),
        topics.join(" and ")
    );
    println!(
        "rowtide  run {} --kafka {}\n",
        connector.file().display(),
        kafka.address()
    );
    let mut rowtide = connector.start();
    rowtide.wait_until("the snapshot", || {
        TABLES.iter().all(|table| connector.count(table) > 0)
    });

    let (events, began) = (kafka.tail(&topics), Instant::now());
    let (mut random, mut session, mut next_write) = (Rng::new(), shop.session(), began);
    let mut printed = 0;
    while options
        .seconds
        .is_none_or(|seconds| began.elapsed().as_secs() < seconds)
    {
        rowtide.process.assert_running("the end of the demo");
        if Instant::now() >= next_write {
            session.run(&trade(&mut random));
            next_write += Duration::from_millis(500);
        }
        if let Some(record) = events.next(Duration::from_millis(50)) {
            printed += 1;
            print(&record, printed == 1);
        }
    }
    rowtide.terminate().success();
    println!("\nPrinted {printed} records. The servers and their data are now removed.");
}

fn trade(random: &mut Rng) -> String {
    let (customer, cents) = (random.u8(1..=3), random.u32(100..20_000));
    match random.u8(..8) {
        0..3 => {
            format!("INSERT INTO orders (customer_id, total) VALUES ({customer}, {cents} / 100)")
        }
        3..6 => {
            "UPDATE orders SET status = status + 1 WHERE status != 'shipped' ORDER BY id LIMIT 1"
                .into()
        }
        _ => "DELETE FROM orders WHERE status = 'shipped' ORDER BY id LIMIT 1".into(),
    }
}

fn print(record: &Record, in_full: bool) {
    let event = record.payload();
    if in_full {
        println!(
            "The first event in full, without its schema; then one line for each:\n{event:#}\n"
        );
    }
    let (action, row) = match event["op"].as_str() {
        Some("r") => ("snapshot", event["after"].to_string()),
        Some("c") => ("insert", event["after"].to_string()),
        Some("u") => ("update", changes(&event["before"], &event["after"])),
        Some(_) => ("delete", event["before"].to_string()),
        None => ("tombstone", String::new()),
    };
    println!(
        "{:<20} {:<10} {action:<9} {row}",
        record.topic,
        record.key_payload().to_string()
    );
}

fn changes(before: &Value, after: &Value) -> String {
    let changed = after
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(column, value)| before[column] != **value);
    changed
        .map(|(column, value)| format!("{column}: {} -> {value}", before[column]))
        .collect::<Vec<_>>()
        .join(", ")
}

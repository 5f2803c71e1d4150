//! The tables and the load that several subjects share.

use std::time::Duration;

use fastrand::Rng;
use lab::{Connector, Database, MySql, Running, Writers};

/// A database whose table `items` has the one row `(1, 'first')`.
pub fn small(mysql: &MySql) -> Database<'_> {
    let database = mysql.create_database("small");
    database.run("CREATE TABLE items (id INT PRIMARY KEY, name VARCHAR(100)); INSERT INTO items VALUES (1, 'first')");
    database
}

pub const ORDERS: u32 = 2000;

/// A database for [`writers`]. Its `ledger` is only appended to, so no later change hides a lost one.
pub fn busy(mysql: &MySql) -> Database<'_> {
    let database = mysql.create_database("busy");
    database.create_numbers(ORDERS);
    database.run(
        "CREATE TABLE orders (id INT PRIMARY KEY, version BIGINT NOT NULL, note VARCHAR(200));
         CREATE TABLE tags (name VARCHAR(20), shelf INT UNSIGNED, version BIGINT NOT NULL, PRIMARY KEY (name, shelf));
         CREATE TABLE ledger (id BIGINT PRIMARY KEY);
         INSERT INTO orders SELECT n, 0, REPEAT(LEFT(SHA2(n, 256), 40), 5) FROM numbers;
         INSERT INTO tags SELECT CONCAT(ELT(1 + n % 3, 'a', 'B', 'é'), n % 50), 4000000000 + n, 0 FROM numbers WHERE n <= 300;
         DROP TABLE numbers",
    );
    database
}

pub fn writers(database: &Database) -> Writers {
    Writers::start(database, 2, Duration::from_millis(20), transaction)
}

fn transaction(random: &mut Rng, serial: u64) -> String {
    let (id, other, shelf) = (
        random.u32(1..=ORDERS),
        random.u32(1..=ORDERS * 2),
        4_000_000_000 + random.u32(1..=300),
    );
    let change = match random.u8(..7) {
        0 => format!("REPLACE INTO orders VALUES ({other}, {serial}, NULL)"),
        1 => format!("DELETE FROM orders WHERE id = {id}"),
        2 => format!("UPDATE IGNORE orders SET id = {other} WHERE id = {id}"),
        3 => format!("UPDATE orders SET version = {serial} WHERE id BETWEEN {id} AND {id} + 5"),
        4 => format!("UPDATE tags SET version = {serial} WHERE shelf = {shelf}"),
        5 => format!("UPDATE tags SET name = UPPER(name) WHERE shelf = {shelf}"),
        _ => format!("UPDATE tags SET name = 'z{serial}' WHERE shelf = {shelf}"),
    };
    format!("BEGIN; {change}; INSERT INTO ledger VALUES ({serial}); COMMIT")
}

/// Waits until a table's topic has this many more records.
#[track_caller]
pub fn wait_for_more(running: &mut Running, connector: &Connector, table: &str, records: u64) {
    let goal = connector.count(table) + records;
    wait_for_count(running, connector, table, goal);
}

#[track_caller]
pub fn wait_for_count(running: &mut Running, connector: &Connector, table: &str, records: u64) {
    running.wait_until(&format!("{records} records of {table}"), || {
        connector.count(table) >= records
    });
}

/// Each record of a table's topic as its op and key, such as `c2`; a tombstone's op is `-`.
pub fn history(connector: &Connector, table: &str) -> String {
    let brief = |record: &lab::Record| {
        format!(
            "{}{}",
            record.payload()["op"].as_str().unwrap_or("-"),
            record.key_payload()["id"]
        )
    };
    connector
        .records(table)
        .iter()
        .map(brief)
        .collect::<Vec<_>>()
        .join(" ")
}

//! Debezium's side: one worker that runs every variant at once.

use std::thread;
use std::time::Duration;

use lab::{Connect, Kafka, MySql, Position, wait_for};
use serde_json::json;

use crate::allowances::give_corrected_defaults;
use crate::variant::Variant;

/// Not rowtide's account, so that the server's list of readers tells the two apart.
const USER: &str = "debezium";

pub struct Debezium {
    connect: Connect,
    /// The connectors that have not failed.
    running: Vec<String>,
    pub failures: Vec<String>,
    pub kafka: Kafka,
}

impl Debezium {
    /// Returns once each connector has read its snapshot.
    pub fn start(mysql: &MySql, variants: &[Variant]) -> Debezium {
        mysql.run(&format!(
            "SET sql_log_bin = 0; CREATE USER {USER} IDENTIFIED BY '{USER}';
             GRANT SELECT, RELOAD, LOCK TABLES, SHOW DATABASES, REPLICATION SLAVE, REPLICATION CLIENT
             ON *.* TO {USER}"
        ));
        let kafka = crate::start_kafka();
        let worker = [("offset.flush.interval.ms", "2000")];
        let connect = Connect::start(&kafka, &worker);
        for (variant, server_id) in variants.iter().zip(1000..) {
            let mut config = variant.settings.clone();
            give_corrected_defaults(&mut config);
            let surroundings = [
                ("name", variant.name.as_str()),
                ("database.hostname", "127.0.0.1"),
                ("database.port", &mysql.port().to_string()),
                ("database.user", USER),
                ("database.password", USER),
                ("database.server.id", &server_id.to_string()),
                // No connector restarts, and a history topic each would double the work.
                (
                    "schema.history.internal",
                    "io.debezium.relational.history.MemorySchemaHistory",
                ),
            ];
            config.extend(surroundings.map(|(name, value)| (name.into(), value.into())));
            let path = format!("/connectors/{}/config", variant.name);
            wait_for("Connect to take a config", || {
                let reply = connect.call("PUT", &path, Some(&json!(config)));
                assert!(reply.status != 400, "{}: {}", variant.name, reply.text);
                reply.status < 300
            });
        }
        let mut debezium = Debezium {
            connect,
            running: variants.iter().map(|own| own.name.clone()).collect(),
            failures: Vec::new(),
            kafka,
        };
        let mut session = mysql.session();
        let readers = format!(
            "SELECT COUNT(*) FROM information_schema.processlist
             WHERE user = '{USER}' AND command LIKE 'Binlog Dump%'"
        );
        for count in 1..=variants.len() {
            debezium.wait_until("Debezium's snapshots", |debezium| {
                session.value::<usize>(&readers) >= count.min(debezium.running.len())
            });
        }
        debezium
    }

    /// Connect commits an offset only when Kafka has all the records before it.
    pub fn catch_up(&mut self, last: &Position) {
        for name in self.running.clone() {
            let path = format!("/connectors/{name}/offsets");
            // An offset that still moves is no hang, however long a large folder takes.
            let mut reached = None;
            while self.running.contains(&name) && reached.as_ref() < Some(last) {
                self.wait_until(&format!("Debezium's {name}"), |debezium| {
                    let reply = debezium.connect.call("GET", &path, None).json();
                    let offset = &reply["offsets"][0]["offset"];
                    let position = offset["pos"].as_u64().map(|pos| Position {
                        file: offset["file"].as_str().unwrap().into(),
                        offset: pos,
                    });
                    let before = std::mem::replace(&mut reached, position);
                    reached != before || !debezium.running.contains(&name)
                });
            }
        }
    }

    fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        wait_for(what, || {
            if condition(self) {
                return true;
            }
            // Asking more often would take the cores from the worker.
            thread::sleep(Duration::from_millis(500));
            self.note_failures();
            false
        });
    }

    fn note_failures(&mut self) {
        let all = self.connect.call("GET", "/connectors?expand=status", None);
        let all = all.json();
        self.running.retain(|name| {
            let trace = all[name]["status"]["tasks"][0]["trace"].as_str();
            self.failures.extend(trace.map(|trace| {
                let causes = trace.lines().filter(|line| !line.starts_with('\t'));
                let causes: Vec<_> = causes.collect();
                format!("{name}: Debezium failed: {}", causes.join("\n    "))
            }));
            trace.is_none()
        });
    }
}

//! How each figure is taken. CPU time and memory are those of the connector's process alone.

use std::thread;
use std::time::{Duration, Instant};

use lab::{PATIENCE, Usage};

use crate::Entry;

/// Each figure's heading and value.
pub type Figures = Vec<(&'static str, String)>;

impl Entry<'_> {
    fn published(&self) -> u64 {
        self.connector.kafka.end_offset(&self.topic, 0)
    }

    /// Waits until the topic has `goal` records. Returns how many it has, and the most memory seen.
    fn wait_for_records(&self, connector: u32, goal: u64) -> (u64, u64) {
        let (mut seen, mut peak, mut moved) = (0, 0, Instant::now());
        loop {
            let (published, resident) = (self.published(), Usage::of(connector).resident_bytes);
            peak = peak.max(resident);
            if published >= goal {
                return (published, peak);
            }
            if published > seen {
                (seen, moved) = (published, Instant::now());
            }
            // A process that has ended has no memory.
            assert!(
                resident > 0 && moved.elapsed() < PATIENCE,
                "{} stopped at {seen} of {goal} records",
                self.program.name()
            );
            thread::sleep(Duration::from_millis(if seen == 0 { 10 } else { 20 }));
        }
    }

    /// Publishes a backlog. Rates run from the first records in the topic to the last, so start-up is left out.
    pub fn throughput(&self, records: u64) -> Figures {
        let (mysql, kafka) = (self.connector.database.mysql, self.connector.kafka);
        let figures = self.program.during(&self.connector, |connector| {
            let cpu = || {
                [connector, mysql.process_id(), kafka.process_id()]
                    .map(|process| Usage::of(process).cpu)
            };
            let (first, _) = self.wait_for_records(connector, 1);
            assert!(first < records, "all records came at once; raise --rows");
            let (began, before) = (Instant::now(), cpu());
            let (_, peak) = self.wait_for_records(connector, records);
            let (seconds, after, rows) = (
                began.elapsed().as_secs_f64(),
                cpu(),
                (records - first) as f64,
            );
            let [own, in_mysql, in_kafka] =
                [0, 1, 2].map(|index| (after[index] - before[index]).as_secs_f64());
            vec![
                ("Rows per s", format!("{:.0}", rows / seconds)),
                ("Rows per CPU s", format!("{:.0}", rows / own)),
                ("Peak RSS, MB", (peak >> 20).to_string()),
                ("CPU µs per row", format!("{:.2}", own / rows * 1e6)),
                ("... in MySQL", format!("{:.2}", in_mysql / rows * 1e6)),
                ("... in Kafka", format!("{:.2}", in_kafka / rows * 1e6)),
            ]
        });
        assert_eq!(
            self.published(),
            records,
            "{} published a wrong number of records",
            self.program.name()
        );
        kafka.delete_topic(&self.topic);
        figures
    }

    /// From the start of an INSERT to its record at a consumer. The first third is warm-up.
    pub fn latency(
        &self,
        per_second: u32,
        seconds: u32,
        mut insert: impl FnMut() + Send,
    ) -> Figures {
        let tail = self.connector.kafka.tail(&[&self.topic]);
        let arrival = || {
            tail.next(PATIENCE)
                .map(|_| Instant::now())
                .expect("no record came")
        };
        let mut delays = self.program.during(&self.connector, |_| {
            insert();
            arrival();
            thread::scope(|scope| {
                let writer = scope.spawn(|| {
                    let began = Instant::now();
                    let send = |number| {
                        thread::sleep(
                            (Duration::from_secs(1) * number / per_second)
                                .saturating_sub(began.elapsed()),
                        );
                        let sent = Instant::now();
                        insert();
                        sent
                    };
                    (0..per_second * seconds).map(send).collect::<Vec<_>>()
                });
                let arrivals: Vec<_> = (0..per_second * seconds).map(|_| arrival()).collect();
                writer
                    .join()
                    .unwrap()
                    .into_iter()
                    .zip(arrivals)
                    .map(|(sent, arrived)| arrived - sent)
                    .collect::<Vec<_>>()
            })
        });
        delays.drain(..delays.len() / 3);
        delays.sort();
        let percentile = |rank: usize| {
            format!(
                "{:.2}",
                delays[delays.len() * rank / 100].as_secs_f64() * 1e3
            )
        };
        vec![
            ("Median, ms", percentile(50)),
            ("99th percentile, ms", percentile(99)),
        ]
    }

    /// From the start command to the first record. Debezium's JVM is running already.
    pub fn start_up(&self) -> Figures {
        let began = Instant::now();
        self.program.during(&self.connector, |connector| {
            self.wait_for_records(connector, 1);
            vec![
                (
                    "First record, s",
                    format!("{:.2}", began.elapsed().as_secs_f64()),
                ),
                (
                    "RSS, MB",
                    (Usage::of(connector).resident_bytes >> 20).to_string(),
                ),
            ]
        })
    }
}

//! Counts what was compared, and prints each kind of difference once.

use std::collections::BTreeMap;

use lab::Record;

use crate::allowances::Allowances;
use crate::difference::{self, Difference};

#[derive(Default)]
pub struct Report {
    pub failures: Vec<String>,
    topics: usize,
    records: usize,
    allowed: BTreeMap<&'static str, usize>,
    /// For each path and pair of texts, the topics that show it.
    differences: BTreeMap<[String; 3], BTreeMap<String, usize>>,
}

impl Report {
    pub fn compare(&mut self, debezium: &[Record], rowtide: &[Record], allowances: &Allowances) {
        self.topics += 1;
        self.records += debezium.len();
        // How many heartbeats a run sends depends on how long it takes.
        let is_heartbeat = |record: &Record| difference::text(&record.key).contains("serverName");
        let [debezium, rowtide] = [debezium, rowtide].map(|records| {
            if records.iter().all(is_heartbeat) {
                &records[..records.len().min(1)]
            } else {
                records
            }
        });
        difference::between_topics(
            debezium,
            rowtide,
            &mut |found| match allowances.covering(&found) {
                Some(name) => *self.allowed.entry(name).or_default() += 1,
                None => self.note(&found),
            },
        );
    }

    fn note(&mut self, found: &Difference) {
        const CONTEXT: usize = 150;
        let letters = found.debezium.chars().zip(found.rowtide.chars());
        let start = letters.take_while(|(a, b)| a == b).count();
        let excerpt = |text: &str| {
            let letters = text.chars().skip(start.saturating_sub(CONTEXT));
            letters
                .take(2 * CONTEXT)
                .collect::<String>()
                .replace('\n', " ")
        };
        let (theirs, ours) = (excerpt(found.debezium), excerpt(found.rowtide));
        let topics = self.differences.entry([found.path.into(), theirs, ours]);
        let topic = found.record.topic.clone();
        *topics.or_default().entry(topic).or_default() += 1;
    }

    /// Tells whether the two sides agree.
    pub fn print(&self, most: usize) -> bool {
        for ([path, debezium, rowtide], topics) in self.differences.iter().take(most) {
            let names: Vec<_> = topics.keys().take(3).map(String::as_str).collect();
            let (count, names) = (topics.values().sum::<usize>(), names.join(", "));
            println!(
                "{path}: {count} in {} topics, such as {names}",
                topics.len()
            );
            println!("    Debezium {debezium}\n    rowtide  {rowtide}");
        }
        for failure in &self.failures {
            println!("{failure}");
        }
        for (name, count) in &self.allowed {
            println!("{count:>8} allowed: {name}");
        }
        println!(
            "{} records in {} topics: {} kinds of difference, {} failed connectors",
            self.records,
            self.topics,
            self.differences.len(),
            self.failures.len()
        );
        self.records > 0 && self.differences.is_empty() && self.failures.is_empty()
    }
}

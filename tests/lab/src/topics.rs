//! Reading records back.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::Value;

use crate::PATIENCE;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

impl Record {
    /// The value as JSON, without its schema if it has one; null for a tombstone.
    pub fn payload(&self) -> Value {
        payload(self.value.as_deref())
    }

    /// The key as JSON, without its schema if it has one.
    pub fn key_payload(&self) -> Value {
        payload(self.key.as_deref())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(found, _)| found == name)?;
        Some(str::from_utf8(value.as_ref()?).unwrap())
    }

    fn from_message(message: &BorrowedMessage) -> Record {
        let headers = message.headers().into_iter().flat_map(Headers::iter);
        Record {
            topic: message.topic().into(),
            partition: message.partition(),
            offset: message.offset(),
            timestamp: message.timestamp().to_millis(),
            key: message.key().map(Vec::from),
            value: message.payload().map(Vec::from),
            headers: headers
                .map(|header| (header.key.into(), header.value.map(Vec::from)))
                .collect(),
        }
    }
}

fn payload(json: Option<&[u8]>) -> Value {
    let mut value = json.map_or(Value::Null, |json| serde_json::from_slice(json).unwrap());
    if value.get("schema").is_some() && value.get("payload").is_some() {
        value["payload"].take()
    } else {
        value
    }
}

/// A read_committed consumer of fixed partitions.
pub struct Tail {
    consumer: BaseConsumer,
}

impl Tail {
    pub(crate) fn new(mut config: ClientConfig, partitions: &[(String, i32, u64)]) -> Tail {
        config
            .set("group.id", "lab")
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true");
        config
            .set("fetch.wait.max.ms", "20")
            .set("fetch.queue.backoff.ms", "5")
            .set("fetch.error.backoff.ms", "20");
        config.set("receive.message.max.bytes", "1000000000");
        let consumer: BaseConsumer = config.create().unwrap();
        let mut assignment = TopicPartitionList::new();
        for (topic, partition, _) in partitions {
            assignment
                .add_partition_offset(topic, *partition, Offset::Beginning)
                .unwrap();
        }
        consumer.assign(&assignment).unwrap();
        Tail { consumer }
    }

    /// The next record, or none if none comes in time.
    pub fn next(&self, timeout: Duration) -> Option<Record> {
        loop {
            match self.consumer.poll(timeout)? {
                Err(KafkaError::PartitionEOF(_)) => {}
                message => return Some(Record::from_message(&message.unwrap())),
            }
        }
    }

    /// Reads until each partition has reached the offset given for it.
    pub(crate) fn read_to(self, ends: &[(String, i32, u64)]) -> Vec<Record> {
        let mut records = Vec::new();
        loop {
            // An end-of-partition event does not name its topic, so it only prompts a look.
            let positions = self.consumer.position().unwrap();
            let reached = |(topic, partition, end): &(String, i32, u64)| {
                let position = positions
                    .find_partition(topic, *partition)
                    .unwrap()
                    .offset()
                    .to_raw();
                position.unwrap_or(0).max(0).cast_unsigned() >= *end
            };
            if ends.iter().all(reached) {
                return records;
            }
            loop {
                match self
                    .consumer
                    .poll(PATIENCE)
                    .expect("gave up reading a topic")
                {
                    Err(KafkaError::PartitionEOF(_)) => break,
                    message => records.push(Record::from_message(&message.unwrap())),
                }
            }
        }
    }
}

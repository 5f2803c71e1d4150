//! What one side published: in its broker, or in a folder that an earlier run saved.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use lab::{Kafka, Record};

/// In a saved record, this stands for the server's UUID, which each run draws anew.
const ANY_SERVER: &str = "<server_uuid>";

/// Partition, key, headers and value. Every converter that is compared writes UTF-8.
type Line = (i32, Option<String>, Vec<Header>, Option<String>);
type Header = (String, Option<String>);

pub enum Topics<'a> {
    Broker(&'a Kafka),
    Folder { path: &'a Path, server: &'a str },
}

impl Topics<'_> {
    pub fn names(&self) -> BTreeSet<String> {
        let mut names: BTreeSet<String> = match self {
            Topics::Broker(kafka) => kafka.topics("").into_iter().collect(),
            Topics::Folder { path, .. } => (fs::read_dir(path).unwrap())
                .map(|entry| entry.unwrap().file_name().to_string_lossy().into())
                .collect(),
        };
        let own_state = ["__consumer_offsets", "__rowtide.", "connect_0"];
        names.retain(|name| !own_state.iter().any(|own| name.starts_with(own)));
        names
    }

    /// The records of these topics, by topic and partition.
    pub fn read(&self, names: &[String]) -> Vec<Record> {
        match self {
            Topics::Broker(kafka) => kafka.read_all(names),
            Topics::Folder { path, server } => {
                let saved = names.iter().filter(|name| path.join(name).exists());
                saved.flat_map(|name| load(path, name, server)).collect()
            }
        }
    }
}

/// Writes a file for each topic, with a line for each record.
pub fn save(records: &[Record], folder: &Path, server: &str) {
    fs::create_dir_all(folder).unwrap();
    let text = |bytes: &Option<Vec<u8>>| Some(String::from_utf8(bytes.clone()?).unwrap());
    for records in records.chunk_by(|a, b| a.topic == b.topic) {
        let lines = records.iter().map(|record| {
            let headers = record.headers.iter();
            let headers = headers.map(|(name, value)| (name.clone(), text(value)));
            let (key, value) = (text(&record.key), text(&record.value));
            let line: Line = (record.partition, key, headers.collect(), value);
            serde_json::to_string(&line).unwrap() + "\n"
        });
        let lines = lines.collect::<String>().replace(server, ANY_SERVER);
        fs::write(folder.join(&records[0].topic), lines).unwrap();
    }
}

fn load(folder: &Path, topic: &str, server: &str) -> Vec<Record> {
    let bytes = |text: Option<String>| text.map(String::into_bytes);
    let record = |line| {
        let (partition, key, headers, value): Line = serde_json::from_str(line).unwrap();
        let headers = headers.into_iter();
        Record {
            topic: topic.into(),
            partition,
            key: bytes(key),
            value: bytes(value),
            headers: headers.map(|(name, text)| (name, bytes(text))).collect(),
            ..Record::default()
        }
    };
    let lines = fs::read_to_string(folder.join(topic)).unwrap();
    let lines = lines.replace(ANY_SERVER, server);
    lines.lines().map(record).collect()
}

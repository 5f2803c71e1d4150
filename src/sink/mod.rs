//! Where records go, and how far they have been acknowledged.

mod client;
mod cluster;
mod kafka;
mod ledger;
mod login;
mod pacer;
mod producer;
pub mod registry;
mod stdout;
mod topic_reader;

pub use cluster::Cluster;
pub use kafka::{Barrier, KafkaSink};
pub use producer::Producer;
pub use stdout::StdoutSink;
pub use topic_reader::TopicReader;

use crate::encode::Records;
use crate::fault::Result;

pub enum Sink {
    Kafka(Box<KafkaSink>),
    Stdout(StdoutSink),
}

impl Sink {
    /// Waits for room, then takes all of the records at once: a cancelled call has taken none.
    pub async fn send(&mut self, records: &Records) -> Result<()> {
        match self {
            Self::Kafka(sink) => sink.send(records).await,
            Self::Stdout(sink) => sink.send(records),
        }
    }

    /// Called before a wait, so that no record sits in a buffer meanwhile. Says when to call again.
    pub fn flush(&mut self) -> Result<Option<tokio::time::Instant>> {
        match self {
            Self::Kafka(sink) => Ok(sink.flush()),
            Self::Stdout(sink) => sink.flush().map(|()| None),
        }
    }

    /// Passes once all records so far are acknowledged. It must pass before the next is made.
    pub fn barrier(&mut self) -> Result<Barrier> {
        match self {
            Self::Kafka(sink) => Ok(sink.barrier()),
            Self::Stdout(sink) => sink.flush().map(|()| Barrier::PASSED),
        }
    }
}

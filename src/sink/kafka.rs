//! Sends changes to Kafka within a budget of unacknowledged bytes.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use rdkafka::Message;
use tokio::time::Instant;

use super::pacer::Pacer;
use super::producer::Outgoing;
use super::{Cluster, Producer, TopicReader};
use crate::backoff::Backoff;
use crate::config::{KafkaSettings, RetrySettings};
use crate::encode::{Partition, Record, Records};
use crate::fault::Result;

const BUDGET: u64 = 8 << 20;

/// How many keys are remembered to avoid sending a tombstone twice.
const MAX_CLEARED_KEYS: usize = 100_000;

/// Records this close together share a topic's first batch, which has to wait for metadata.
const ONE_BATCH: Duration = Duration::from_millis(1);

/// librdkafka sends nothing more to a partition while this many records are under way.
const LONE_BATCH: u8 = 5;

pub struct KafkaSink {
    producer: Arc<Producer>,
    settings: KafkaSettings,
    backoff: Backoff,
    /// Topics that need no more care.
    ready: HashSet<String>,
    /// Topics whose first records may be under way: since when, and how many.
    young: HashMap<String, (Instant, u8)>,
    cluster: Option<Cluster>,
    lane: usize,
    sent: [u64; 2],
    /// The total of `sent` past which the ledger must be consulted.
    allowance: u64,
    pacer: Pacer,
}

/// Passes once the records before it are acknowledged.
pub struct Barrier(Option<(Arc<Producer>, usize, u64)>);

impl Barrier {
    pub const PASSED: Self = Self(None);

    pub async fn passed(self) {
        if let Some((producer, lane, sent)) = self.0 {
            producer
                .await_acknowledged(&producer.ledger().lanes[lane], sent)
                .await;
        }
    }
}

impl KafkaSink {
    pub fn new(producer: Arc<Producer>, settings: KafkaSettings, retry: &RetrySettings) -> Self {
        Self {
            pacer: Pacer::new(producer.linger),
            producer,
            settings,
            backoff: Backoff::new(retry),
            ready: HashSet::default(),
            young: HashMap::default(),
            cluster: None,
            lane: 0,
            sent: [0; 2],
            allowance: BUDGET,
        }
    }

    pub(super) async fn send(&mut self, records: &Records) -> Result<()> {
        if self.total_sent() > self.allowance {
            Box::pin(self.await_backlog(BUDGET * 3 / 4)).await;
        }
        for record in records.iter() {
            if !self.ready.contains(record.topic) {
                Box::pin(self.prepare(record.topic)).await?;
            }
            if record.partition == Partition::Every {
                return Box::pin(self.truncate(records, record.topic)).await;
            }
        }
        records
            .iter()
            .try_for_each(|record| self.enqueue(record, None))
    }

    pub(super) fn barrier(&mut self) -> Barrier {
        let closed = self.lane;
        self.lane = 1 - closed;
        Barrier(Some((self.producer.clone(), closed, self.sent[closed])))
    }

    pub(super) fn flush(&mut self) -> Option<Instant> {
        let (sent, acknowledged) = (self.total_sent(), &self.producer.ledger().changes);
        if self.pacer.due(sent, acknowledged.get())? <= Instant::now() {
            self.pacer.pushed(sent, acknowledged.get());
            self.producer.push();
        }
        self.pacer.due(sent, acknowledged.get())
    }

    fn total_sent(&self) -> u64 {
        self.sent[0] + self.sent[1]
    }

    /// Waits until no more than `bytes` are unacknowledged.
    async fn await_backlog(&mut self, bytes: u64) {
        let acknowledged = &self.producer.ledger().changes;
        self.producer
            .await_acknowledged(acknowledged, self.total_sent().saturating_sub(bytes))
            .await;
        self.allowance = acknowledged.get() + BUDGET;
    }

    fn enqueue(&mut self, record: Record<'_>, partition: Option<i32>) -> Result<()> {
        let Record {
            topic,
            timestamp,
            key,
            value,
            headers,
            ..
        } = record;
        let partition = match record.partition {
            Partition::Fixed(fixed) => Some(fixed),
            Partition::ByKey | Partition::Every => partition,
        };
        self.sent[self.lane] += self.producer.enqueue(
            self.lane,
            Outgoing {
                topic,
                partition,
                timestamp,
                key,
                value,
                headers,
            },
        )?;
        Ok(())
    }

    /// Asks the cluster until it answers.
    async fn ask<T>(&mut self, question: impl AsyncFn(&Cluster) -> Result<T>) -> Result<T> {
        let cluster = match &self.cluster {
            Some(cluster) => cluster,
            None => self.cluster.insert(Cluster::new(&self.settings)?),
        };
        let mut backoff = self.backoff.clone();
        loop {
            match question(cluster).await {
                Ok(answer) => return Ok(answer),
                Err(fault) => backoff.after(fault).await?,
            }
        }
    }

    /// A new topic often refuses its first batch. If a second one overtook it, the connector would
    /// have to go back and repeat records, so a small first batch is awaited.
    async fn prepare(&mut self, topic: &str) -> Result<()> {
        match self.young.get_mut(topic) {
            None => {
                if let Some(spec) = self.settings.topic_creation(topic) {
                    self.ask(async |cluster| cluster.ensure(topic, &spec).await)
                        .await?;
                }
                self.young.insert(topic.to_owned(), (Instant::now(), 1));
            }
            Some((since, _)) if since.elapsed() > ONE_BATCH => {
                self.producer.push();
                self.await_backlog(0).await;
                self.ready.extend(self.young.drain().map(|(name, _)| name));
            }
            Some((_, LONE_BATCH)) => {
                self.young.remove(topic);
                self.ready.insert(topic.to_owned());
            }
            Some((_, count)) => *count += 1,
        }
        Ok(())
    }

    /// Clears each partition: with the truncate event, or with tombstones where compaction would
    /// refuse a record without a key.
    async fn truncate(&mut self, records: &Records, topic: &str) -> Result<()> {
        self.await_backlog(0).await;
        // A topic that does not exist holds nothing to clear.
        let Some(partitions) = self
            .ask(async |cluster| cluster.partitions(topic).await)
            .await?
        else {
            return Ok(());
        };
        let settings = self
            .ask(async |cluster| cluster.settings(topic).await)
            .await?;
        if settings
            .get("cleanup.policy")
            .is_some_and(|policy| policy.contains("compact"))
        {
            return self.bury_keys(topic, partitions).await;
        }
        (0..partitions).try_for_each(|partition| {
            records
                .iter()
                .try_for_each(|record| self.enqueue(record, Some(partition)))
        })
    }

    async fn bury_keys(&mut self, topic: &str, partitions: i32) -> Result<()> {
        let mut reader = TopicReader::new(&self.settings, topic, partitions)?;
        let mut buried = HashSet::default();
        while let Some(record) = reader.next().await? {
            let (partition, key) = (record.partition(), record.key());
            if buried.len() >= MAX_CLEARED_KEYS {
                buried.clear();
            }
            // A digest stands for the key, whose schema may be long.
            let digest = openssl::sha::sha256(key.unwrap_or_default());
            if record.payload().is_some() && buried.insert((partition, digest)) {
                let tombstone = Outgoing {
                    topic,
                    partition: Some(partition),
                    timestamp: None,
                    key,
                    value: None,
                    headers: [].into_iter(),
                };
                self.sent[self.lane] += self.producer.enqueue(self.lane, tombstone)?;
            }
            if self.total_sent() > self.allowance {
                self.await_backlog(BUDGET * 3 / 4).await;
            }
        }
        Ok(())
    }
}
